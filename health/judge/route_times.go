package judge

import "time"

// TimedRoute is a route with the time that one token spends on each hop. Times are in seconds.
type TimedRoute struct {
	// MeasuredAt is when the monitor sent tokens along it. If it is zero, the times are estimates from what servers announce.
	MeasuredAt time.Time
	Hops       []TimedHop
	// Seconds is the sum of the hops and WayBack, which is the delay from the last server to the client in an estimate.
	Seconds, WayBack float64
}

// TimedHop is one hop's share of a token's time.
type TimedHop struct {
	Hop
	Seconds float64
	// Delay is the part of an estimate that is spent on the way to the server. A measurement cannot tell it apart.
	Delay float64
}

// TimedRoute returns the route that passed its trial, or else the fastest route with its estimate, or nil if there is neither.
func (m *Model) TimedRoute() *TimedRoute {
	if m.Inference.Outcome == Passed {
		route := &TimedRoute{MeasuredAt: m.Inference.At}
		for _, hop := range m.Inference.Hops {
			route.add(TimedHop{Hop: Hop{hop.PeerID, hop.Range}, Seconds: hop.Step.Seconds()})
		}
		return route
	}
	if m.Estimate() == nil {
		return nil
	}
	route := &TimedRoute{Seconds: unknownDelay, WayBack: unknownDelay}
	var from *arrival
	for _, hop := range m.FastestRoute.Hops {
		a := newArrival(m.Server(hop.PeerID))
		delay := a.delay(from, unknownDelay)
		route.add(TimedHop{hop, finite(a.hopSeconds(from, delay)), delay})
		from = a
	}
	return route
}

func (r *TimedRoute) add(hop TimedHop) {
	r.Hops, r.Seconds = append(r.Hops, hop), finite(r.Seconds+hop.Seconds)
}

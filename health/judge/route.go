package judge

import (
	"cmp"
	"math"
	"slices"

	"github.com/swarmvitals/swarmvitals/health/blocks"
)

// The constants by which a Petals client chooses its route. Times are in seconds.
const (
	defaultInferenceRPS = 300
	entryOverhead       = 0.018
	unknownDelay        = 0.15
	maxDelay            = 5
	// noRoomPenalty is for a server whose cache has no room for the session.
	noRoomPenalty = 10
)

// wrongOutputPenalty makes a server whose output is in doubt the last resort. A client knows nothing of that doubt.
const wrongOutputPenalty = 1000

// arrival is the cheapest known way to the end of one server's span.
type arrival struct {
	server *Server
	// perBlock is the server's time for one block, and penalty what entering it costs besides time.
	perBlock, penalty float64
	// seconds is the cost by which routes are chosen, which is no forecast.
	seconds float64
	from    *arrival // nil for a first hop
	reached bool
}

func newArrival(s *Server) *arrival {
	a := &arrival{server: s, perBlock: 1 / cmp.Or(s.Claims.BlocksPerSecond, defaultInferenceRPS)}
	if sessions, known := s.Sessions(); known && sessions == 0 {
		a.penalty += noRoomPenalty
	}
	if s.Full { // its cache is not just short of a long session, but full
		a.penalty += noRoomPenalty
	}
	if s.WrongOutput() {
		a.penalty += wrongOutputPenalty
	}
	return a
}

// firstBlock returns the block at which a hop after from begins.
func firstBlock(from *arrival) int {
	if from == nil {
		return 0
	}
	return from.server.End
}

// hopSeconds is the time of entering a's server after from, with the given one-way delay, and running to its end.
func (a *arrival) hopSeconds(from *arrival, delay float64) float64 {
	return entryOverhead + delay + float64(a.server.End-firstBlock(from))*a.perBlock
}

// offer considers entering a's server after from.
func (a *arrival) offer(from *arrival, delay float64) {
	seconds := a.hopSeconds(from, delay) + a.penalty
	if from != nil {
		seconds += from.seconds
	}
	if !a.reached || seconds < a.seconds {
		a.seconds, a.from, a.reached = seconds, from, true
	}
}

// delay returns the one-way delay from one server to a's. failedPing is what a failed ping counts as.
func (a *arrival) delay(from *arrival, failedPing float64) float64 {
	if from == nil {
		return unknownDelay
	}
	switch roundTrip, pinged := from.server.Info.NextPings[a.server.PeerID]; {
	case !pinged:
		return unknownDelay
	case math.IsInf(roundTrip, 1):
		return failedPing
	default:
		return min(roundTrip/2, maxDelay)
	}
}

// arrivalsByEnd returns the working servers, capped ones aside, that some path leads to, by the end of their spans and from the cheapest.
// A client enters a span at any block and leaves it only at its end.
func (m *Model) arrivalsByEnd() [][]*arrival {
	endingAt := make([][]*arrival, m.NumBlocks+1)
	for i := range m.Servers {
		if s := &m.Servers[i]; s.Works() && !s.Capped && m.InChain(s) {
			endingAt[s.End] = append(endingAt[s.End], newArrival(s))
		}
	}
	for end := range endingAt {
		for _, a := range endingAt[end] {
			if a.server.Start == 0 {
				a.offer(nil, unknownDelay)
			}
			for _, previous := range endingAt[a.server.Start:end] {
				a.offerEach(previous)
			}
		}
		endingAt[end] = slices.DeleteFunc(endingAt[end], func(a *arrival) bool { return !a.reached })
		slices.SortStableFunc(endingAt[end], func(a, b *arrival) int { return cmp.Compare(a.seconds, b.seconds) })
	}
	return endingAt
}

func routeOf(endingAt [][]*arrival) *Route {
	numBlocks := len(endingAt) - 1
	if len(endingAt[numBlocks]) == 0 {
		return nil
	}
	route, seconds, grounded := &Route{}, unknownDelay, true
	for a := endingAt[numBlocks][0]; a != nil; a = a.from {
		route.Hops = append(route.Hops, Hop{a.server.PeerID, blocks.Range{Start: firstBlock(a.from), End: a.server.End}})
		// A client avoids a hop whose ping failed. If it takes one all the same, it runs at the link's real speed.
		seconds += a.hopSeconds(a.from, a.delay(a.from, unknownDelay))
		grounded = grounded && !a.server.Claims.Placeholder
	}
	if grounded {
		route.TokensPerSecond = 1 / seconds
	}
	slices.Reverse(route.Hops)
	return route
}

// offerEach considers servers that all end at one block, given from the cheapest.
func (a *arrival) offerEach(previous []*arrival) {
	bound := math.Inf(1)
	for _, from := range previous {
		if from.seconds > bound { // even a delay of zero could not win
			return
		}
		delay := a.delay(from, maxDelay)
		a.offer(from, delay)
		bound = min(bound, from.seconds+delay)
	}
}

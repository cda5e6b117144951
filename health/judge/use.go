package judge

import (
	"cmp"
	"math"
	"slices"

	"github.com/swarmvitals/swarmvitals/health/blocks"
)

// Reason says why a server is or is not on the route that a client would take.
type Reason string

// The reasons.
const (
	OnRoute Reason = "on_route"
	// AsGood means that a route through it is about as fast, so that clients near it will take that one.
	AsGood     Reason = "as_good"
	NotWorking Reason = "not_working"
	NoRoute    Reason = "no_route"
	BySpeed    Reason = "speed"
	ByPings    Reason = "pings"
	ByRelay    Reason = "relay"
	ByCache    Reason = "cache"
	BySpan     Reason = "span"
	ByOutput   Reason = "output"
	// OffChain means that clients have no choice of spans, and that its span is not one of theirs.
	OffChain Reason = "off_chain"
)

// asGoodWithin is by what share of the best route's time another can be slower and still be AsGood.
const asGoodWithin = 0.05

// Use says whether clients would route through a server. It is an estimate from the rates and pings that servers announce.
type Use struct {
	Reason Reason
	// Blocks are those that it runs on the best route through it. They are empty if no route leads through it.
	Blocks blocks.Range
	// ExtraSeconds is by how much that route costs more than the best, for each token.
	ExtraSeconds float64
	// Own and Others compare it with the best route: in blocks a second for BySpeed, and as round trips in seconds for ByPings and ByRelay.
	Own, Others float64
}

// departure is the cheapest way on from the end of a server's span to the end of the model.
type departure struct {
	seconds float64
	next    *arrival // nil at the model's end
}

// judgeUse says of each server whether it is on the route, and if not, what costs it most.
// endingAt has the arrivals from which the route was chosen.
func (m *Model) judgeUse(endingAt [][]*arrival) {
	for i := range m.Servers {
		switch s := &m.Servers[i]; {
		case !s.Works() || s.Capped:
			s.Use.Reason = NotWorking
		case m.FastestRoute == nil:
			s.Use.Reason = NoRoute
		case !m.InChain(s):
			s.Use.Reason = OffChain
		default:
			s.Use.Reason = BySpan // unless some route enters it
		}
	}
	if m.FastestRoute == nil {
		return
	}
	best := summarise(endingAt[m.NumBlocks][0])
	for a, onward := range departures(endingAt) {
		a.server.Use = best.compare(a, onward)
	}
	for _, hop := range m.FastestRoute.Hops {
		m.Server(hop.PeerID).Use = Use{Reason: OnRoute, Blocks: hop.Range}
	}
}

// departures works back from the model's end. It leaves out the servers from which no way leads there.
func departures(endingAt [][]*arrival) map[*arrival]departure {
	onward := map[*arrival]departure{}
	var open []*arrival // those that have a way on, and start at or before the present block
	for end := len(endingAt) - 1; end > 0; end-- {
		if len(endingAt[end]) == 0 {
			continue
		}
		open = slices.DeleteFunc(open, func(a *arrival) bool { return a.server.Start > end })
		choices := make([]departure, len(open))
		for i, next := range open {
			choices[i] = departure{next.hopSeconds(endingAt[end][0], 0) + next.penalty + onward[next].seconds, next}
		}
		slices.SortStableFunc(choices, func(a, b departure) int { return cmp.Compare(a.seconds, b.seconds) })
		for _, a := range endingAt[end] {
			var best departure
			for _, choice := range choices {
				if best.next != nil && choice.seconds >= best.seconds { // even a delay of zero could not win
					break
				}
				if choice.seconds += choice.next.delay(a, maxDelay); best.next == nil || choice.seconds < best.seconds {
					best = choice
				}
			}
			if best.next != nil || end == len(endingAt)-1 {
				onward[a], open = best, append(open, a)
			}
		}
	}
	return onward
}

// yardstick is the best route, as other routes are measured against it.
type yardstick struct {
	seconds float64
	// computeUpTo has, for each block, the time that the route's servers take for the blocks before it.
	computeUpTo []float64
	// delay is its mean one-way delay between two servers.
	delay float64
	// hopStarts has, by the block at which a hop of it ends, the block at which that hop starts.
	hopStarts map[int]int
}

func summarise(last *arrival) yardstick {
	y := yardstick{seconds: last.seconds, computeUpTo: make([]float64, last.server.End+1), delay: unknownDelay, hopStarts: map[int]int{}}
	delays, links := 0.0, 0
	for a := last; a != nil; a = a.from {
		for block := firstBlock(a.from); block < a.server.End; block++ {
			y.computeUpTo[block+1] = a.perBlock
		}
		y.hopStarts[a.server.End] = firstBlock(a.from)
		if a.from != nil {
			delays, links = delays+a.delay(a.from, maxDelay), links+1
		}
	}
	for block := 1; block < len(y.computeUpTo); block++ {
		y.computeUpTo[block] += y.computeUpTo[block-1]
	}
	if links > 0 {
		y.delay = delays / float64(links)
	}
	return y
}

// compare splits what the best route through a's server costs over the best of all, and names the largest part.
// What its own speed, pings and cache do not explain is due to where its span lies: more hops, or slower neighbours.
func (y yardstick) compare(a *arrival, onward departure) Use {
	s := a.server
	use := Use{Reason: BySpan, Blocks: blocks.Range{Start: firstBlock(a.from), End: s.End}, ExtraSeconds: finite(max(a.seconds+onward.seconds-y.seconds, 0))}
	length, routeCompute := float64(use.Blocks.Len()), y.computeUpTo[s.End]-y.computeUpTo[use.Blocks.Start]
	speed := max(length*a.perBlock-routeCompute, 0)
	var in, out float64
	if a.from != nil {
		in = a.delay(a.from, maxDelay)
	}
	if onward.next != nil {
		out = onward.next.delay(a, maxDelay)
	}
	pings := max(in-y.delay, 0) + max(out-y.delay, 0)
	rest := use.ExtraSeconds - speed - pings - a.penalty
	if start, endsAHop := y.hopStarts[s.End]; endsAHop && s.Start <= start { // it could stand in for that hop, so its span costs nothing
		rest = 0
	}
	switch largest := max(speed, pings, a.penalty, rest); {
	case use.ExtraSeconds <= asGoodWithin*y.seconds:
		use.Reason = AsGood
	case s.WrongOutput():
		use.Reason = ByOutput
	case a.penalty > 0 && largest == a.penalty:
		use.Reason = ByCache
	case largest == speed:
		use.Reason, use.Own, use.Others = BySpeed, finite(1/a.perBlock), finite(length/routeCompute)
	case largest == pings:
		if use.Reason, use.Own, use.Others = ByPings, 2*max(in, out), 2*y.delay; s.UsesRelay() {
			use.Reason = ByRelay
		}
	}
	return use
}

// finite keeps absurd announced rates from making a figure that JSON cannot hold.
func finite(x float64) float64 {
	if math.IsNaN(x) {
		return 0
	}
	return min(x, math.MaxFloat64)
}

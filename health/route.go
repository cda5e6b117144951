package health

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// The constants by which a Petals client chooses its route. Times are in seconds.
const (
	defaultInferenceRPS = 300
	entryOverhead       = 0.018
	unknownDelay        = 0.15
	maxDelay            = 5
)

// arrival is the cheapest known way to the end of one server's span.
type arrival struct {
	server  *Server
	seconds float64
	from    *arrival // nil for a first hop
	reached bool
}

// offer considers entering a's server after from, with the given one-way delay.
func (a *arrival) offer(from *arrival, delay float64) {
	block, seconds := 0, entryOverhead+delay
	if from != nil {
		block, seconds = from.server.End, seconds+from.seconds
	}
	rps := float64(defaultInferenceRPS)
	if announced := a.server.Info.InferenceRPS; announced != nil && *announced > 0 {
		rps = *announced
	}
	seconds += float64(a.server.End-block) / rps
	if !a.reached || seconds < a.seconds {
		a.seconds, a.from, a.reached = seconds, from, true
	}
}

// fastestRoute returns the cheapest path over the online servers, or nil. A client enters a span at any block
// and leaves it only at its end.
func fastestRoute(numBlocks int, servers []Server) *Route {
	endingAt := make([][]*arrival, numBlocks+1)
	for i := range servers {
		if s := &servers[i]; s.State == Online {
			endingAt[s.End] = append(endingAt[s.End], &arrival{server: s})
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
	if len(endingAt[numBlocks]) == 0 {
		return nil
	}
	last := endingAt[numBlocks][0]
	route := &Route{TokensPerSecond: 1 / (last.seconds + unknownDelay)}
	for a := last; a != nil; a = a.from {
		hop := Hop{a.server.PeerID, Range{0, a.server.End}}
		if a.from != nil {
			hop.Start = a.from.server.End
		}
		route.Hops = append(route.Hops, hop)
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
		delay := unknownDelay
		if roundTrip, ok := from.server.Info.NextPings[a.server.PeerID]; ok {
			delay = min(roundTrip/2, maxDelay)
		}
		a.offer(from, delay)
		bound = min(bound, from.seconds+delay)
	}
}

// Placement returns where a new server with room for this many blocks helps most, by Petals' own rule:
// the window whose throughputs, sorted ascending, compare lowest, and the earliest of equals.
// It refuses while the model has Unanswered blocks, which would look like the weakest.
func (m *Model) Placement(blocks int) (Range, error) {
	if len(m.Unanswered) > 0 {
		return Range{}, fmt.Errorf("no node answered for %s, so the best range is unknown", DescribeBlocks(m.Unanswered))
	}
	if blocks < 1 || blocks > m.NumBlocks {
		return Range{}, fmt.Errorf("the number of blocks must be from 1 to %d, the length of this model", m.NumBlocks)
	}
	levels := make([]float64, len(m.Blocks))
	for i, b := range m.Blocks {
		levels[i] = b.Throughput
	}
	slices.Sort(levels)
	levels = slices.Compact(levels)
	level := func(block int) int {
		i, _ := slices.BinarySearch(levels, m.Blocks[block].Throughput)
		return i
	}
	// surplus is how many more blocks of each level the sliding window has than the best one.
	// The window that has more of the lowest level at which they differ compares lower.
	surplus := make([]int, len(levels))
	best := 0
	for start := 1; start+blocks <= m.NumBlocks; start++ {
		surplus[level(start-1)]--
		surplus[level(start+blocks-1)]++
		if i := slices.IndexFunc(surplus, func(n int) bool { return n != 0 }); i >= 0 && surplus[i] > 0 {
			best = start
			clear(surplus)
		}
	}
	return Range{best, best + blocks}, nil
}

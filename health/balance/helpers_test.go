package balance_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/swarmvitals/swarmvitals/health/balance"
)

func span(start, end int, throughput float64, adapters ...string) balance.Span {
	return balance.Span{Start: start, End: end, Throughput: throughput, Adapters: adapters}
}

// lopsided is 25 servers of a model of 80 blocks, crowded on its first half. The adapter lacks blocks 50–65.
func lopsided() balance.Layout {
	const lora = "med-lora"
	return balance.Layout{Blocks: 80, Spans: []balance.Span{
		span(0, 40, 1400, lora), span(0, 40, 1400, lora), span(0, 40, 1400), span(10, 50, 1400, lora),
		span(0, 30, 900), span(5, 35, 900), span(20, 50, 900),
		span(0, 20, 700), span(0, 20, 700), span(10, 30, 700), span(20, 40, 700), span(30, 50, 700, lora),
		span(0, 12, 250), span(12, 24, 250), span(24, 36, 250), span(48, 60, 250), span(50, 62, 250),
		span(0, 16, 150), span(8, 24, 150), span(60, 68, 120), span(30, 40, 150),
		span(66, 80, 500, lora), span(68, 80, 500, lora), span(74, 80, 80), span(40, 50, 300),
	}}
}

// smallSwarm has few enough layouts to try them all. Most of its servers crowd on the first blocks.
func smallSwarm(seed uint64) balance.Layout {
	random := rand.New(rand.NewPCG(seed, 1))
	l := balance.Layout{Blocks: 6 + random.IntN(5)}
	for range 4 + random.IntN(3) {
		length := 2 + random.IntN(l.Blocks-3)
		start := random.IntN(l.Blocks - length + 1)
		if random.IntN(3) == 0 {
			start /= 3
		}
		l.Spans = append(l.Spans, span(start, start+length, float64(50+10*random.IntN(140))))
	}
	return l
}

func largeSwarm(servers int) balance.Layout {
	random := rand.New(rand.NewPCG(7, 7))
	l := balance.Layout{Blocks: 80}
	for range servers {
		length := 4 + random.IntN(37)
		start := min(random.IntN(81-length), random.IntN(81-length))
		l.Spans = append(l.Spans, span(start, start+length, 50+1400*random.Float64()))
		if random.IntN(10) == 0 {
			l.Spans[len(l.Spans)-1].Adapters = []string{"lora"}
		}
	}
	return l
}

// What follows shares nothing with the planner, so that it can judge it.

func weakest(l balance.Layout) float64 {
	load := make([]float64, l.Blocks)
	for _, s := range l.Spans {
		for block := s.Start; block < s.End; block++ {
			load[block] += s.Throughput
		}
	}
	return slices.Min(load)
}

// holds reports whether a span outside those in except surely has a block, with an adapter unless that is empty.
func holds(l balance.Layout, block int, adapter string, except ...int) bool {
	for i, s := range l.Spans {
		fits := s.Start <= block && block < s.End && (adapter == "" || slices.Contains(s.Adapters, adapter))
		if fits && !s.Unsure && !slices.Contains(except, i) {
			return true
		}
	}
	return false
}

func canStop(l balance.Layout, spans ...int) bool {
	for _, i := range spans {
		for block := l.Spans[i].Start; block < l.Spans[i].End; block++ {
			lost := func(adapter string) bool { return !holds(l, block, adapter, spans...) }
			if lost("") || slices.ContainsFunc(l.Spans[i].Adapters, lost) {
				return false
			}
		}
	}
	return true
}

func moved(l balance.Layout, i, to int) balance.Layout {
	l.Spans = slices.Clone(l.Spans)
	l.Spans[i].Start, l.Spans[i].End = to, to+l.Spans[i].End-l.Spans[i].Start
	return l
}

// follow makes the moves, and fails the test for one that is not safe or not as it says.
func follow(t testing.TB, l balance.Layout, moves []balance.Move) balance.Layout {
	t.Helper()
	for _, m := range moves {
		if s := l.Spans[m.Span]; s.Start != m.From || m.From == m.To || s.Unsure || s.Fixed || !canStop(l, m.Span) {
			t.Fatalf("%+v cannot be made in %+v", m, l)
		}
		l = moved(l, m.Span, m.To)
		if got := weakest(l); got < m.Weakest-1 || got > m.Weakest+1 {
			t.Fatalf("after %+v the weakest block has %v", m, got)
		}
	}
	return l
}

// exhaust tries every sequence of safe moves. Item n of its result is the best weakest block that n moves reach.
func exhaust(l balance.Layout) []float64 {
	key := func(l balance.Layout) (key int) {
		for i, s := range l.Spans {
			key |= (1 + s.Start) << (4 * i)
		}
		return key
	}
	var best []float64
	record, seen := 0.0, map[int]bool{key(l): true}
	for level := []balance.Layout{l}; len(level) > 0; {
		var next []balance.Layout
		for _, at := range level {
			record = max(record, weakest(at))
			for i, s := range at.Spans {
				// All layouts that differ only in this span have the same moves for it.
				others := key(at) &^ (15 << (4 * i))
				if seen[others] || !canStop(at, i) {
					continue
				}
				seen[others] = true
				for to := range at.Blocks - (s.End - s.Start) + 1 {
					if after := others | (1+to)<<(4*i); !seen[after] {
						seen[after] = true
						next = append(next, moved(at, i, to))
					}
				}
			}
		}
		best, level = append(best, record), next
	}
	return best
}

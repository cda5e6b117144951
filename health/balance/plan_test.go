package balance_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/swarmvitals/swarmvitals/health/balance"
	"github.com/swarmvitals/swarmvitals/health/dialect"
)

func TestPlanIsWithinFivePercentOfAnExhaustiveSearch(t *testing.T) {
	lowest, longer, moving := 1.0, 0, 0
	for seed := range uint64(200) {
		l := smallSwarm(seed)
		if seed%4 == 0 {
			l.Spans[0].Adapters, l.Spans[1].Adapters = []string{"lora"}, []string{"lora"}
		}
		moves, byMoves := l.Plan(), exhaust(l)
		got, best := weakest(follow(t, l, moves)), byMoves[len(byMoves)-1]
		if got < 0.95*best {
			t.Errorf("seed %d: the plan reaches %v, and the best is %v", seed, got, best)
		}
		if best == 0 || seed%4 == 0 { // further moves can fill some of a gap, or an adapter's
			continue
		}
		fewest := slices.IndexFunc(byMoves, func(weakest float64) bool { return weakest >= 0.95*best })
		if len(moves) > fewest+1 {
			t.Errorf("seed %d: the plan has %d moves, and %d would do", seed, len(moves), fewest)
		}
		lowest, longer, moving = min(lowest, got/best), longer+min(len(moves)-fewest, 1), moving+min(fewest, 1)
	}
	t.Logf("the worst plan reaches %.3f of the best; %d of %d plans have one move more than 95%% takes", lowest, longer, moving)
	if moving < 100 || longer > moving/10 { // a further move can be for doing no worse than Petals
		t.Error("the swarms need too few moves, or the plans have too many")
	}
}

func TestPlanOfALopsidedSwarm(t *testing.T) {
	l := lopsided()
	moves := l.Plan()
	after := follow(t, l, moves)
	t.Logf("%+v", moves)
	// An even spread, which no layout beats, would give each block 5,172.
	if got := weakest(after); got < 0.93*5172 || len(moves) > 8 || moves[0].Weakest != 1520 {
		t.Errorf("%d moves reach %v, and the first %v", len(moves), got, moves[0].Weakest)
	}
	for block := range l.Blocks {
		if !holds(after, block, "med-lora") {
			t.Errorf("the adapter still lacks block %d", block)
		}
	}
	if again := after.Plan(); len(again) > 0 {
		t.Errorf("once it is followed, the plan is %+v", again)
	}
}

func TestPlan(t *testing.T) {
	unsure := func(s balance.Span) balance.Span {
		s.Unsure = true
		return s
	}
	toTheEnd := func(weakest float64) []balance.Move {
		return []balance.Move{{Span: 1, From: 0, To: 4, Weakest: weakest}}
	}
	fixed := func(s balance.Span) balance.Span {
		s.Fixed = true
		return s
	}
	for name, c := range map[string]struct {
		spans []balance.Span
		want  []balance.Move
	}{
		"no server":                  {},
		"a balanced swarm":           {spans: []balance.Span{span(0, 4, 100), span(4, 8, 100), span(0, 8, 10)}},
		"sole servers stay":          {spans: []balance.Span{span(0, 4, 1000), span(2, 6, 10)}},
		"a gap is filled":            {[]balance.Span{fixed(span(0, 4, 9)), span(0, 4, 5)}, toTheEnd(5)},
		"a loading server fills it":  {spans: []balance.Span{span(0, 4, 5), span(0, 4, 5), unsure(span(4, 8, 50))}},
		"nothing rests on a doubt":   {spans: []balance.Span{span(0, 4, 100), unsure(span(0, 4, 100)), span(4, 8, 1)}},
		"an adapter's holder stays":  {spans: []balance.Span{span(0, 4, 90, "a"), span(0, 4, 90, "b"), span(4, 8, 1)}},
		"an adapter's gap is filled": {[]balance.Span{fixed(span(0, 4, 1, "a")), span(0, 4, 1, "a"), span(0, 8, 500)}, toTheEnd(501)},
		"absurd figures":             {[]balance.Span{fixed(span(0, 4, math.MaxFloat64)), span(0, 4, math.Inf(1)), span(4, 8, math.NaN())}, toTheEnd(1e8)},
	} {
		t.Run(name, func(t *testing.T) {
			got := balance.Layout{Blocks: 8, Spans: c.spans}.Plan()
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestPlanFillsWhatItCanOfAGap(t *testing.T) {
	l := balance.Layout{Blocks: 8, Spans: []balance.Span{span(0, 4, 9), span(0, 2, 5), span(7, 8, 1)}}
	if got := l.Plan(); len(got) != 1 || got[0].Span != 1 || got[0].Missing != 1 {
		t.Errorf("the plan is %+v", got)
	}
}

func TestAModelThatIsDownCanBeMendedByAMoveThatUncoversBlocks(t *testing.T) {
	l := balance.Layout{Blocks: 8, Spans: []balance.Span{span(0, 4, 20), span(2, 6, 10)}}
	if diff := cmp.Diff([]balance.Move{{Span: 1, From: 2, To: 4, Weakest: 10}}, l.PlanWhileDown()); diff != "" {
		t.Error(diff)
	}
	l.Blocks = 9
	if moves := l.PlanWhileDown(); moves != nil {
		t.Errorf("spans that are too short get %+v", moves)
	}
}

func TestPlanTiles(t *testing.T) {
	for name, c := range map[string]struct {
		spans   []balance.Span
		moves   int
		weakest float64
	}{
		"an overlap and a gap":           {[]balance.Span{span(0, 8, 10), span(4, 12, 10)}, 1, 10},
		"all is covered, and none tiles": {[]balance.Span{span(0, 8, 10), span(6, 14, 10), span(12, 16, 1)}, 1, 10},
		"lengths that cannot tile":       {[]balance.Span{span(0, 8, 10), span(4, 16, 10)}, 0, 0},
		"all on the default blocks":      {slices.Repeat([]balance.Span{span(0, 4, 10)}, 8), 6, 20},
		"two short spans for a long one": {[]balance.Span{span(0, 8, 20), span(8, 16, 5), span(0, 4, 10), span(0, 4, 10)}, 2, 15},
		"a wide span leads astray":       {[]balance.Span{span(0, 4, 5), span(4, 8, 5), span(8, 16, 5), span(2, 10, 5)}, 1, 5},
		"a chain's only link stays":      {[]balance.Span{span(0, 8, 90), span(8, 16, 1), span(2, 6, 90)}, 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			l := balance.Layout{Blocks: 16, Spans: c.spans, Dialect: dialect.KwaaiNet}
			moves := l.Plan()
			for _, m := range moves {
				reloading := balance.Layout{Blocks: 16, Spans: slices.Delete(slices.Clone(l.Spans), m.Span, m.Span+1)}
				if tiles(l, 0) && !tiles(reloading, 0) {
					t.Errorf("%+v breaks the chain", m)
				}
				l = moved(l, m.Span, m.To)
			}
			if len(moves) != c.moves || l.Weakest() != c.weakest || tiles(l, 0) != (c.weakest > 0) {
				t.Errorf("%+v lead to %+v", moves, l)
			}
		})
	}
}

func tiles(l balance.Layout, from int) bool {
	return from == l.Blocks || slices.ContainsFunc(l.Spans, func(s balance.Span) bool { return s.Start == from && tiles(l, s.End) })
}

func TestPlanOfManyServersNearsAnEvenSpread(t *testing.T) {
	for _, servers := range []int{60, 300} {
		l, even := largeSwarm(servers), 0.0
		for _, s := range l.Spans {
			even += s.Throughput * float64(s.End-s.Start) / float64(l.Blocks)
		}
		moves := l.Plan()
		if got := weakest(follow(t, l, moves)); got < 0.94*even || len(moves) > servers*3/5 {
			t.Errorf("%d moves of %d servers reach %.0f of %.0f", len(moves), servers, got, even)
		}
	}
}

func TestDoublingFindsWhatTryingEveryMoveFinds(t *testing.T) {
	found := 0
	for seed := range uint64(1000) {
		l := smallSwarm(seed)
		now, best := weakest(l), 0.0
		for i, s := range l.Spans {
			for to := 0; to+s.End-s.Start <= l.Blocks && canStop(l, i); to++ {
				best = max(best, weakest(moved(l, i, to)))
			}
		}
		move, ok := l.Doubling()
		if ok != (now > 0 && best > 2*now) || ok && weakest(follow(t, l, []balance.Move{move})) != best {
			t.Fatalf("seed %d: from %v the best move reaches %v, and Doubling gives %+v, %t", seed, now, best, move, ok)
		}
		if ok {
			found++
		}
	}
	if move, _ := lopsided().Doubling(); move.Weakest != 1520 || found < 50 {
		t.Errorf("the lopsided swarm gets %+v, and %d small ones get a move", move, found)
	}
	tiled := balance.Layout{Blocks: 16, Dialect: dialect.KwaaiNet, Spans: []balance.Span{span(0, 8, 50), span(0, 8, 50), span(8, 16, 10)}}
	if move, _ := tiled.Doubling(); move.To != 8 || move.Weakest != 50 {
		t.Errorf("spans that tile get %+v", move)
	}
}

func TestEachBatchCanRestartTogether(t *testing.T) {
	layouts := []balance.Layout{lopsided(), largeSwarm(100)}
	for seed := range uint64(200) {
		layouts = append(layouts, smallSwarm(seed))
	}
	for _, l := range layouts {
		var all []int
		for i := range l.Spans {
			all = append(all, i)
		}
		batches, alone := l.Batches(all)
		if listed := slices.Sorted(slices.Values(append(slices.Concat(batches...), alone...))); !slices.Equal(listed, all) {
			t.Fatalf("%v and %v are not each server once", batches, alone)
		}
		unsafe := slices.ContainsFunc(batches, func(batch []int) bool { return !canStop(l, batch...) })
		if unsafe || len(batches) > 3 || slices.ContainsFunc(alone, func(i int) bool { return canStop(l, i) }) {
			t.Errorf("%+v gets the batches %v, and %v alone", l, batches, alone)
		}
	}
}

func BenchmarkPlan(b *testing.B) {
	for _, l := range []balance.Layout{lopsided(), largeSwarm(100), largeSwarm(1000), largeSwarm(10000)} {
		b.Run(fmt.Sprint(len(l.Spans)), func(b *testing.B) {
			var moves []balance.Move
			for b.Loop() {
				moves = l.Plan()
			}
			even := 0.0
			for _, s := range l.Spans {
				even += s.Throughput * float64(s.End-s.Start) / float64(l.Blocks)
			}
			b.ReportMetric(float64(len(moves)), "moves")
			b.ReportMetric(moves[len(moves)-1].Weakest/even, "of-even")
		})
	}
}

// BenchmarkDoubling has the worst case: one weak block, which any of the servers could mend.
func BenchmarkDoubling(b *testing.B) {
	l := largeSwarm(10000)
	l.Blocks++
	l.Spans = append(l.Spans, span(80, 81, 1))
	for b.Loop() {
		if _, ok := l.Doubling(); !ok {
			b.Fatal("no move")
		}
	}
}

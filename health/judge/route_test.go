package judge_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/ask"
	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

var epoch = time.Unix(1.8e9, 0).UTC()

// randomModel has few distinct rates, so that ties are common.
func randomModel(seed uint64) *judge.Model {
	random := rand.New(rand.NewPCG(seed, 0))
	pick := func(values ...any) any { return values[random.IntN(len(values))] }
	m := healthtest.Model{Prefix: "m", Blocks: 1 + random.IntN(14)}
	ids := make([]string, random.IntN(10))
	for i := range ids {
		ids[i] = healthtest.PeerID(fmt.Sprint(i))
	}
	for i := range ids {
		a, b := random.IntN(m.Blocks+4)-2, random.IntN(m.Blocks+4)-2
		start := min(max(min(a, b), 0), m.Blocks-1)
		pings := map[string]any{}
		for _, id := range ids {
			if random.IntN(2) == 0 {
				pings[id] = pick(0.0, 0.02, 0.3, 0.9, 30.0, math.Inf(1))
			}
		}
		m.Servers = append(m.Servers, healthtest.Server{
			Name: fmt.Sprint(i), Start: start, End: min(max(a, b, start+1), m.Blocks), Throughput: pick(10.0, 20.0, 30.0).(float64),
			State:  pick(judge.Online, judge.Online, judge.Online, judge.Online, judge.Joining, judge.Offline, judge.Unreachable).(judge.State),
			Fields: map[string]any{"inference_rps": pick(nil, 0.0, 2.0, 10.0, 500.0), "next_pings": pings},
		})
	}
	return &healthtest.Report(epoch, m).Models[0]
}

// hopSeconds restates Petals' costs.
func hopSeconds(from, to *judge.Server) float64 {
	seconds, block, rps := 0.168, 0, 300.0
	if from != nil {
		if ping, ok := from.Info.NextPings[to.PeerID]; ok {
			seconds = 0.018 + min(ping/2, 5)
		}
		block = from.End
	}
	if to.Info.InferenceRPS != nil && *to.Info.InferenceRPS != 0 {
		rps = *to.Info.InferenceRPS
	}
	return seconds + float64(to.End-block)/rps
}

// cheapestFrom tries every path.
func cheapestFrom(m *judge.Model, from *judge.Server, block int) float64 {
	if block == m.NumBlocks {
		return 0.15
	}
	best := math.Inf(1)
	for i := range m.Servers {
		if to := &m.Servers[i]; to.State == judge.Online && to.Start <= block && block < to.End {
			best = min(best, hopSeconds(from, to)+cheapestFrom(m, to, to.End))
		}
	}
	return best
}

func TestFastestRouteAgreesWithBruteForce(t *testing.T) {
	longRoutes := 0
	for seed := range uint64(1500) {
		m := randomModel(seed)
		want := cheapestFrom(m, nil, 0)
		if none := math.IsInf(want, 1); none != (m.FastestRoute == nil) || none == m.Whole() {
			t.Fatalf("seed %d: route %v, whole %t, brute force %v", seed, m.FastestRoute, m.Whole(), want)
		} else if none {
			continue
		}
		var from *judge.Server
		seconds, block, failedPings := 0.15, 0, 0.0
		for _, hop := range m.FastestRoute.Hops {
			to := &m.Servers[slices.IndexFunc(m.Servers, func(s judge.Server) bool { return s.PeerID == hop.PeerID })]
			if hop.Start != block || hop.Start < to.Start || hop.End != to.End || to.State != judge.Online {
				t.Fatalf("seed %d: %v is no path", seed, m.FastestRoute.Hops)
			}
			if from != nil && math.IsInf(from.Info.NextPings[to.PeerID], 1) {
				failedPings++
			}
			seconds, block, from = seconds+hopSeconds(from, to), hop.End, to
		}
		forecast := want - failedPings*(5-0.15) // a failed ping steers the route, and says nothing of its speed
		if block != m.NumBlocks || math.Abs(seconds-want) > 1e-9 || math.Abs(1/m.FastestRoute.TokensPerSecond-forecast) > 1e-9 {
			t.Fatalf("seed %d: %+v takes %v s, and brute force finds %v", seed, m.FastestRoute, seconds, want)
		}
		if len(m.FastestRoute.Hops) > 1 {
			longRoutes++
		}
	}
	if longRoutes < 50 {
		t.Errorf("only %d routes had several hops", longRoutes)
	}
}

func TestPlacementAgreesWithBruteForce(t *testing.T) {
	for seed := range uint64(600) {
		m := randomModel(seed)
		throughputs := make([]float64, m.NumBlocks)
		for _, s := range m.Servers {
			for block := s.Start; block < s.End && (s.State == judge.Online || s.State == judge.Joining); block++ {
				throughputs[block] += s.Info.Throughput
			}
		}
		for n := 1; n <= m.NumBlocks; n++ {
			window := func(start int) []float64 { return slices.Sorted(slices.Values(throughputs[start : start+n])) }
			best := 0
			for start := range m.NumBlocks - n + 1 {
				if slices.Compare(window(start), window(best)) < 0 {
					best = start
				}
			}
			if got, err := ask.Join(m, ask.Offer{Blocks: n}, ask.Operator{}); err != nil || got.Range != (blocks.Range{Start: best, End: best + n}) {
				t.Fatalf("seed %d: Placement(%d) over %v = %v, %v; want it at %d", seed, n, throughputs, got, err, best)
			}
		}
		for _, n := range []int{-1, m.NumBlocks + 1} {
			if _, err := ask.Join(m, ask.Offer{Blocks: n}, ask.Operator{}); err == nil {
				t.Fatalf("Placement(%d) of %d blocks succeeded", n, m.NumBlocks)
			}
		}
	}
}

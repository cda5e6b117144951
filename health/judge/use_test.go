package judge_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

func TestASlowServerOfAllBlocksIsPassedOverForItsSpeed(t *testing.T) {
	for _, throughput := range []float64{10, 100, 200} {
		m := healthtest.Report(epoch, healthtest.Model{Prefix: "m", Blocks: 8, Servers: []healthtest.Server{
			{Name: "fast", End: 8, Throughput: 4000}, {Name: "front", End: 7, Throughput: 4000}, {Name: "slow", End: 8, Throughput: throughput},
		}}).Model("m")
		if use := m.Server(healthtest.PeerID("slow")).Use; use.Reason != judge.BySpeed {
			t.Errorf("at %v tokens a second it has %+v", throughput, use)
		}
	}
}

func TestWhyAServerIsIdle(t *testing.T) {
	type fields = map[string]any
	for _, c := range []struct {
		mine healthtest.Server
		ping float64
		want judge.Reason
		says string
	}{
		{healthtest.Server{Start: 4, End: 8, Throughput: 4000}, 0.01, judge.OnRoute, "blocks 4–7"},
		{healthtest.Server{Start: 4, End: 8, Throughput: 399}, 0.01, judge.AsGood, "about as fast"},
		{healthtest.Server{Start: 4, End: 8, Throughput: 40}, 0.01, judge.BySpeed, "10 blocks a second, and the route's servers through 100"},
		{healthtest.Server{Start: 4, End: 8, Throughput: 400}, 0.4, judge.ByPings, "400 ms, against 10 ms"},
		{healthtest.Server{Start: 4, End: 8, Throughput: 400}, math.Inf(1), judge.ByPings, "fail"},
		{healthtest.Server{Start: 4, End: 8, Throughput: 400, Fields: fields{"using_relay": true}}, 0.4, judge.ByRelay, "--public_ip"},
		{healthtest.Server{Start: 4, End: 8, Throughput: 4000, Fields: fields{"cache_tokens_left": 100}}, 0.01, judge.ByCache, "--attn_cache_tokens"},
		{healthtest.Server{Start: 5, End: 7, Throughput: 4000}, 0.01, judge.BySpan, "no route has such an end"},
		{healthtest.Server{Start: 4, End: 5, Throughput: 400, Fields: fields{"next_pings": fields{healthtest.PeerID("back"): 0.01}}}, 0.01, judge.BySpan, "more hops"},
		{healthtest.Server{Start: 4, End: 8, State: judge.Joining}, 0.01, judge.NotWorking, "joining"},
	} {
		c.mine.Name = "mine"
		pings := fields{healthtest.PeerID("mine"): c.ping, healthtest.PeerID("back"): 0.01}
		r := healthtest.Report(time.Now(), healthtest.Model{Prefix: "m", Blocks: 8, Servers: []healthtest.Server{
			{Name: "front", End: 4, Throughput: 400, Fields: fields{"next_pings": pings}}, {Name: "back", Start: 4, End: 8, Throughput: 400}, c.mine,
		}})
		s := r.Peer(healthtest.PeerID("mine")).Servers[0]
		if summary, advice := s.DescribeUse(); s.Use.Reason != c.want || !strings.Contains(summary+advice, c.says) {
			t.Errorf("%+v is %s: %s %s; want %s and %q", c.mine, s.Use.Reason, summary, advice, c.want, c.says)
		}
	}
}

// The cost of the best route through each server is checked against trying every route.
func TestExtraSecondsAreThoseOfTheBestRouteThroughAServer(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		model := healthtest.Model{Prefix: "m", Blocks: 6}
		for i := range 7 {
			start, pings := random.IntN(6), map[string]any{}
			for range 3 {
				pings[healthtest.PeerID(fmt.Sprint(random.IntN(7)))] = random.Float64()
			}
			model.Servers = append(model.Servers, healthtest.Server{
				Name: fmt.Sprint(i), Start: start * (i % 3 / 2), End: start + 1 + random.IntN(6-start), Throughput: 20 + 200*random.Float64(), Fields: map[string]any{"next_pings": pings},
			})
		}
		m := healthtest.Report(time.Now(), model).Models[0]
		through, best := map[string]float64{}, math.Inf(1)
		var walk func(path []*judge.Server, block int, seconds float64)
		walk = func(path []*judge.Server, block int, seconds float64) {
			for _, s := range path {
				if old, known := through[s.PeerID]; block == 6 && (!known || seconds < old) {
					through[s.PeerID], best = seconds, min(best, seconds)
				}
			}
			for i := range m.Servers {
				if s, delay := &m.Servers[i], 0.15; s.Start <= block && block < s.End {
					if len(path) > 0 {
						if ping, ok := path[len(path)-1].Info.NextPings[s.PeerID]; ok {
							delay = ping / 2
						}
					}
					walk(append(path[:len(path):len(path)], s), s.End, seconds+0.018+delay + float64(s.End-block) / *s.Info.InferenceRPS)
				}
			}
		}
		walk(nil, 0, 0)
		for _, s := range m.Servers {
			seconds, usable := through[s.PeerID]
			if usable != (s.Use.Blocks.Len() > 0) || (usable && math.Abs(seconds-best-s.Use.ExtraSeconds) > 1e-9) {
				t.Fatalf("%+v has %+v, want %v more than %v", s.Range, s.Use, seconds-best, best)
			}
		}
	}
}

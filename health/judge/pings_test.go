package judge_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

func TestPingQualities(t *testing.T) {
	const fine, slow, cut = judge.PingFine, judge.PingSlow, judge.PingCut
	for name, c := range map[string]struct {
		seconds []float64
		want    []judge.PingQuality
	}{
		"three times the median":   {[]float64{0.04, 0.04, 0.04, 0.11, 0.13, math.Inf(1)}, []judge.PingQuality{cut, slow, fine, fine, fine, fine}},
		"jitter on a LAN":          {[]float64{0.001, 0.001, 0.001, 0.02, 0.06}, []judge.PingQuality{slow, fine, fine, fine, fine}},
		"slow with none to better": {[]float64{0.6}, []judge.PingQuality{slow}},
		"all cut":                  {[]float64{math.Inf(1)}, []judge.PingQuality{cut}},
	} {
		pings := map[string]any{healthtest.PeerID("loading"): math.Inf(1), healthtest.PeerID("stranger"): 9.0, healthtest.PeerID("origin"): 9.0}
		servers := []healthtest.Server{{Name: "origin", End: 1, Fields: map[string]any{"next_pings": pings}}, {Name: "loading", End: 2, State: judge.Joining}}
		for i, seconds := range c.seconds {
			pings[healthtest.PeerID(fmt.Sprint(i))] = seconds
			servers = append(servers, healthtest.Server{Name: fmt.Sprint(i), Start: 1, End: 2})
		}
		var got []judge.PingQuality
		for _, p := range healthtest.Report(epoch, healthtest.Model{Prefix: "m", Blocks: 2, Servers: servers}).Model("m").Pings().All {
			got = append(got, p.Quality)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}

func TestHopTimesAddUpToTheSpeed(t *testing.T) {
	o := healthtest.Observation(epoch, healthtest.Large(200)...)
	for _, m := range judge.Assess(o).Models {
		route := m.TimedRoute()
		if len(route.Hops) != len(m.FastestRoute.Hops) || !route.MeasuredAt.IsZero() || math.Abs(route.Seconds*m.FastestRoute.TokensPerSecond-1) > 1e-9 {
			t.Errorf("%s: %+v for an estimate of %v tokens a second", m.Prefix, route, m.FastestRoute.TokensPerSecond)
		}
	}
	route := judge.Assess(healthtest.Tried(o, 250*time.Millisecond, nil)).Models[0].TimedRoute()
	if !route.MeasuredAt.Equal(epoch) || route.Hops[0].Seconds != 0.25 || route.Seconds != 0.25*float64(len(route.Hops)) {
		t.Errorf("the measured route is %+v", route)
	}
}

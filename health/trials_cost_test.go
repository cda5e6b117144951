//go:build integration

package health_test

import (
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
)

// The costliest case: the server replies in float32, is on the route, and has another to be compared with.
func TestIntegrationAWideServerAveragesUnder2MBAPeriod(t *testing.T) {
	const period, periods = 10 * time.Minute, 36
	w := newTrying(t, period)
	n := sim.Must(w.Add("wide", sim.NodeOptions{Compute: sim.Compute{Hidden: 8192}}))
	other := sim.Must(w.Add("other", sim.NodeOptions{Compute: sim.Compute{Hidden: 8192}}))
	w.Announce(n, "m", 0, 20, sim.Info{InferenceRPS: 2, TorchDtype: "float32", QuantType: "none"})
	w.Announce(other, "m", 0, 20, sim.Info{InferenceRPS: 1, TorchDtype: "float32", QuantType: "none"})
	w.Index(sim.PetalsIndex, "m", 20, "")
	w.expect(judge.Healthy, judge.Passed)
	first := n.Sessions()
	for range 10 * periods { // a crawl a minute
		w.age(period / 10)
		w.expect(judge.Healthy, judge.Passed)
	}
	all := n.Sessions()
	in, out := float64(all.BytesIn-first.BytesIn)/1e6/periods, float64(all.BytesOut-first.BytesOut)/1e6/periods
	t.Logf("a period has %.2f MB in, %.2f MB out and %.1f sessions. The first had %.1f MB in.",
		in, out, float64(all.Total-first.Total)/periods, float64(first.BytesIn)/1e6)
	if max(in, out) > 2 || min(in, out) < 1 {
		t.Error("that is not between 1 and 2 MB")
	}
}

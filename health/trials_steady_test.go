package health_test

import (
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/trial"
	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

func TestALesserFaultDoesNotConfirmAHang(t *testing.T) {
	w := newTrying(t, onlyOnce)
	n := w.host("busy", 0, 8, sim.Compute{Error: "Could not allocate 4096 bytes immediately: out of memory", Steps: 1}, float32Server)
	var nextFault sync.WaitGroup
	t.Cleanup(nextFault.Wait)
	nextFault.Go(func() {
		for n.Compute().Steps > 0 && t.Context().Err() == nil {
			time.Sleep(time.Millisecond)
		}
		n.SetCompute(sim.Compute{Hangs: true, Steps: 1})
	})
	w.expect(health.Healthy, health.Passed)
}

func TestAFailingServerIsNotMendedByBeingUnreachable(t *testing.T) {
	w := newTrying(t, onlyOnce)
	n := w.host("failing", 0, 8, sim.Compute{Error: "CUDA error"}, float32Server)
	w.expect(health.Broken, health.Failed)
	n.Stop()
	w.round()
	w.expect(health.Broken, health.NotChecked)
	if err := n.Restart(); err != nil {
		t.Fatal(err)
	}
	w.crawl()
	if m := w.lastReport.Model("m"); m.Servers[0].State != health.Online || m.Verdict != health.Broken {
		t.Errorf("before its next trial the server is %s, and the model %s", m.Servers[0].State, m.Verdict)
	}
	n.SetCompute(sim.Compute{})
	w.round()
	w.expect(health.Healthy, health.Passed)
}

func TestAnErrorOfTheGPUIsNoMisunderstanding(t *testing.T) {
	w := newTrying(t, onlyOnce)
	n := w.host("failing", 0, 8, sim.Compute{Error: "CUDA error: invalid configuration argument"}, float32Server)
	w.expect(health.Broken, health.Failed)
	w.expectPeer(n, health.Online, finding.InferenceError)
}

func TestTrialsSavedByAFastClockAreRepeated(t *testing.T) {
	w := newTrying(t, onlyOnce)
	n := w.host("failing", 0, 8, sim.Compute{Error: "CUDA error"}, float32Server)
	w.expect(health.Broken, health.Failed)
	servers, id := w.observed.Reading.Trials.Models["m"].Servers, n.ID().String()
	saved := servers[id]
	saved.Time = saved.Time.Add(time.Hour)
	servers[id] = saved
	w.restart()
	n.SetCompute(sim.Compute{})
	w.round()
	w.expect(health.Healthy, health.Passed)
}

func TestAFullCacheIsNotCalledWrongOutput(t *testing.T) {
	w := newTrying(t, onlyOnce)
	w.host("full", 0, 8, sim.Compute{Error: "Could not allocate 4096 bytes immediately: out of memory"}, float32Server)
	if summary := w.expect(health.Degraded, health.Failed).Inference.Summary; !strings.Contains(summary, "No route has room") {
		t.Errorf("the summary is %q", summary)
	}
}

func TestDamagedTrialsAreRefused(t *testing.T) {
	for stored, sound := range map[string]bool{
		`{"servers": {"a": {"start": 2, "end": 4, "step_ns": 1000, "outputs": [1, 0]}}, "route": {"hops": [{"start": 0, "end": 8}]}}`: true,

		`{"servers": {"a": {"start": 2, "end": 4, "outputs": [1, 1, 1]}}}`:           false,
		`{"servers": {"a": {"start": -1, "end": 4}}}`:                                false,
		`{"servers": {"a": {"start": 0, "end": 4, "step_ns": 4000000000000000000}}}`: false,
		`{"servers": {"a": {"start": 0, "end": 4, "result": "failed"}}}`:             false,
		`{"outputs": {"3": [{"id": 1, "sketch": "wH8="}]}}`:                          false,
		`{"route": {"hops": [{"start": 5, "end": 4}]}}`:                              false,
		`{"route": {"hops": [{"start": 0, "end": 8}], "first_token_ns": -1}}`:        false,
	} {
		var tried trial.Model
		if err := json.Unmarshal([]byte(stored), &tried); err != nil {
			t.Fatal(err)
		}
		o := healthtest.Observation(epoch, healthtest.Model{Prefix: "m", Blocks: 8})
		o.Reading.Trials = &trial.Results{Models: map[string]trial.Model{"m": tried}}
		if err := o.Validate(); (err == nil) != sound {
			t.Errorf("%s gives %v", stored, err)
		}
	}
}

package health_test

import (
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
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
	w.expect(judge.Healthy, judge.Passed)
}

func TestAFailingServerIsNotMendedByBeingUnreachable(t *testing.T) {
	w := newTrying(t, onlyOnce)
	n := w.host("failing", 0, 8, sim.Compute{Error: "CUDA error"}, float32Server)
	w.expect(judge.Broken, judge.Failed)
	n.Stop()
	w.round()
	w.expect(judge.Broken, judge.NotChecked)
	if err := n.Restart(); err != nil {
		t.Fatal(err)
	}
	w.crawl()
	if m := w.lastReport.Model("m"); m.Servers[0].State != judge.Online || m.Verdict != judge.Broken {
		t.Errorf("before its next trial the server is %s, and the model %s", m.Servers[0].State, m.Verdict)
	}
	n.SetCompute(sim.Compute{})
	w.round()
	w.expect(judge.Healthy, judge.Passed)
}

func TestTrialsSavedByAFastClockAreRepeated(t *testing.T) {
	w := newTrying(t, onlyOnce)
	n := w.host("failing", 0, 8, sim.Compute{Error: "CUDA error"}, float32Server)
	w.expect(judge.Broken, judge.Failed)
	servers, id := w.observed.Reading.Trials.Models["m"].Servers, n.ID().String()
	saved := servers[id]
	saved.Time = saved.Time.Add(time.Hour)
	servers[id] = saved
	w.restart()
	n.SetCompute(sim.Compute{})
	w.round()
	w.expect(judge.Healthy, judge.Passed)
}

func TestAFullCacheIsNotCalledWrongOutput(t *testing.T) {
	w := newTrying(t, onlyOnce)
	w.host("full", 0, 8, sim.Compute{Error: "Could not allocate 4096 bytes immediately: out of memory"}, float32Server)
	if summary := w.expect(judge.Degraded, judge.Failed).Inference.Summary; !strings.Contains(summary, "No route has room") {
		t.Errorf("the summary is %q", summary)
	}
}

func TestDamagedTrialsAreRefused(t *testing.T) {
	for stored, sound := range map[string]bool{
		`{"servers": {"a": {"start": 2, "end": 4, "step_ns": 1000}}, "route": {"hops": [{"start": 0, "end": 8}]}}`: true,

		`{"servers": {"a": {"start": 2, "end": 4, "tag": 7}}}`:                       false,
		`{"servers": {"a": {"start": -1, "end": 4}}}`:                                false,
		`{"servers": {"a": {"start": 0, "end": 4, "step_ns": 4000000000000000000}}}`: false,
		`{"questions": [{"end": 1, "answers": [{"tags": [1], "tokens": [{}]}]}]}`:    false,
		`{"route": {"hops": [{"start": 5, "end": 4}]}}`:                              false,
		`{"route": {"hops": [{"start": 0, "end": 8}], "first_token_ns": -1}}`:        false,
	} {
		var tried seen.ModelTrials
		if err := json.Unmarshal([]byte(stored), &tried); err != nil {
			t.Fatal(err)
		}
		o := healthtest.Observation(epoch, healthtest.Model{Prefix: "m", Blocks: 8})
		o.Reading.Trials = &seen.Trials{Models: map[string]seen.ModelTrials{"m": tried}}
		if err := o.Validate(); (err == nil) != sound {
			t.Errorf("%s gives %v", stored, err)
		}
	}
}

func TestOnlyAPassEndsAFault(t *testing.T) {
	for name, c := range map[string]struct {
		event func(trying, *sim.Node)
		want  judge.Verdict
	}{
		"the monitor was off for long": {func(w trying, n *sim.Node) {
			servers := w.observed.Reading.Trials.Models["m"].Servers
			old := servers[n.ID().String()]
			old.Time = old.Time.Add(-5 * time.Hour)
			servers[n.ID().String()] = old
			w.restart()
		}, judge.Broken},
		"trials are turned off": {func(w trying, _ *sim.Node) {
			w.config.InferencePeriod = 0
			w.restart()
		}, judge.Unknown},
		"it loads its blocks again": {func(w trying, n *sim.Node) {
			w.Announce(n, "m", 0, 8, sim.Info{State: sim.Joining})
			w.round()
			w.Announce(n, "m", 0, 8, float32Server)
		}, judge.Broken},
		"it announces another precision": {func(w trying, n *sim.Node) { w.Announce(n, "m", 0, 8, sim.Info{TorchDtype: "float16"}) }, judge.Unknown},
	} {
		t.Run(name, func(t *testing.T) {
			w := newTrying(t, onlyOnce)
			n := w.host("failing", 0, 8, sim.Compute{Error: "CUDA error"}, float32Server)
			w.expect(judge.Broken, judge.Failed)
			c.event(w, n)
			for range 2 {
				if m := w.crawl().Model("m"); m.Verdict != c.want {
					t.Fatalf("before another trial the model is %s, with %v", m.Verdict, m.Findings)
				}
			}
			n.SetCompute(sim.Compute{})
			w.config.InferencePeriod = onlyOnce
			w.restart()
			w.expect(judge.Healthy, judge.Passed)
		})
	}
}

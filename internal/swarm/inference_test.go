package swarm_test

import (
	"slices"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

func TestUptimeEventsAndAlertsFollowTheTrials(t *testing.T) {
	model := healthtest.Model{Prefix: "m", Blocks: 8, Servers: []healthtest.Server{{Name: "front", End: 4}, {Name: "back", Start: 4, End: 8}}}
	query := subject.Query{Names: map[subject.AlertKind][]string{swarm.ServerDown: {"back"}}, Thresholds: map[subject.AlertKind][]float64{swarm.ModelSlow: {2}}}
	const fast, slow = 100 * time.Millisecond, time.Second
	var baseline subject.Baseline
	for i, crawl := range []struct {
		back   seen.Class
		step   time.Duration
		uptime subject.State
		events []subject.EventKind
		alerts []subject.AlertKind
	}{
		{"", fast, subject.Up, nil, nil},
		{"", slow, subject.Up, nil, []subject.AlertKind{swarm.ModelSlow}},
		{seen.CacheFull, fast, subject.Up, []subject.EventKind{swarm.EventModelDegraded}, []subject.AlertKind{swarm.ModelDegraded}},
		{"", fast, subject.Up, []subject.EventKind{swarm.EventModelHealthy}, nil},
		{seen.Raised, fast, subject.Down, []subject.EventKind{swarm.EventServerFailing, swarm.EventModelBroken}, []subject.AlertKind{swarm.ModelBroken, swarm.ServerDown}},
		{"", fast, subject.Up, []subject.EventKind{swarm.EventServerRecovered, swarm.EventModelRecovered}, nil},
	} {
		faults := map[string]seen.Class{}
		if crawl.back != "" {
			faults["back"] = crawl.back
		}
		r := judge.Assess(healthtest.Tried(healthtest.Observation(time.Unix(1e9+60*int64(i), 0), model), crawl.step, faults))
		lists := swarm.Lists(r, time.Minute)
		changes := lists.Compare(baseline)
		baseline = changes.Baseline
		var (
			events []subject.EventKind
			alerts []subject.AlertKind
		)
		for _, e := range changes.Events {
			events = append(events, e.Kind)
		}
		for _, c := range lists.Conditions(query).List {
			if c.State == subject.Down && c.Kind != swarm.ModelSingleServer {
				alerts = append(alerts, c.Kind)
			}
		}
		status := swarm.ModelStatus(r.Model("m"))
		if status.State != crawl.uptime || !slices.Equal(events, crawl.events) || !slices.Equal(alerts, crawl.alerts) {
			t.Errorf("crawl %d: state %d, events %v and alerts %v; want %+v", i, status.State, events, alerts, crawl)
		}
		if speed, measured := status.Figures[swarm.MeasuredSpeed]; measured != (crawl.back == "") || (measured && speed != 1/(2*crawl.step).Seconds()) {
			t.Errorf("crawl %d: the measured speed is %v, %t", i, speed, measured)
		}
	}
}

// amend changes the trial of the server with this name in the model "m".
func amend(o *seen.Observation, name string, change func(*seen.ServerTrial)) *seen.Observation {
	servers := o.Reading.Trials.Model("m").Servers
	tried := servers[healthtest.PeerID(name)]
	change(&tried)
	servers[healthtest.PeerID(name)] = tried
	return o
}

func triedPair(step time.Duration) *seen.Observation {
	servers := []server{front, back}
	servers[1].Fields = map[string]any{"cache_tokens_left": 2 * 4 * 1024}
	return healthtest.Tried(healthtest.Observation(start, healthtest.Model{Prefix: "m", Blocks: 8, Servers: servers}), step, nil)
}

func TestAFallToAFifthOfTheUsualSpeedIsAnEvent(t *testing.T) {
	at := func(step time.Duration) *seen.Observation {
		return amend(triedPair(time.Millisecond), "back", func(t *seen.ServerTrial) { t.Step, t.UsualStep = step, 40*time.Millisecond })
	}
	lines, events := replay(t, at(40*time.Millisecond), at(190*time.Millisecond), at(200*time.Millisecond), at(time.Second), at(50*time.Millisecond))
	if want := []string{"2 server_slow back", "4 server_usual back"}; !slices.Equal(lines, want) {
		t.Fatalf("events = %q, want %q", lines, want)
	}
	if want := "A token takes 200 ms through its blocks, where it usually takes 40 ms."; events[0].Cause.Text != want {
		t.Errorf("the cause is %q", events[0].Cause.Text)
	}
}

func TestUseIsTheCacheThatOthersHold(t *testing.T) {
	r := judge.Assess(amend(triedPair(time.Millisecond), "back", func(t *seen.ServerTrial) { t.MostCache = 4 * 4096 }))
	model, peer := swarm.ModelStatus(r.Model("m")).Figures, swarm.PeerStatus(r.Peer(healthtest.PeerID("back"))).Figures
	if model[swarm.CacheUse] != 0.75 || model[swarm.PeakCacheUse] != 0.75 || model[swarm.NoRoom] != 1 {
		t.Errorf("the model's figures are %v", model)
	}
	if peer[swarm.CacheUse] != 0.75 || peer[swarm.Step] != 0.001 {
		t.Errorf("the server's figures are %v", peer)
	}
}

func TestAServerWithWrongOutputEarnsNoCredit(t *testing.T) {
	o := amend(triedPair(time.Millisecond), "back", func(t *seen.ServerTrial) {
		unchanged := seen.Attempt{Time: start, Range: blocks.Range{Start: 5, End: 6}, Error: &seen.Error{Class: seen.Unchanged}, Repeated: true}
		t.Thorough.Parts = map[seen.Part]seen.Attempt{seen.BlockByBlock: unchanged}
	})
	status := swarm.PeerStatus(judge.Assess(o).Peer(healthtest.PeerID("back")))
	if status.State != subject.Down || status.Blocks != 0 || status.Cause.Code != "output_differs" {
		t.Errorf("its status is %+v", status)
	}
}

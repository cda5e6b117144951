package swarm_test

import (
	"slices"
	"testing"
	"time"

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

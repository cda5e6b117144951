package alert

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

// joinable returns a sound swarm whose bootstrap peer leads to its servers, or has forgotten them.
func joinable(leads bool) *judge.Report {
	o := healthtest.Observation(time.Now(), healthtest.Model{Prefix: "llama", Blocks: 8, Servers: []healthtest.Server{span("north", 0, 8), span("south", 0, 8)}})
	view := &seen.NewcomerReading{Greetings: []seen.Greeting{{PeerID: o.Bootstrap[0].PeerID}}, KnewOthers: true, Searched: o.Time}
	if o.Reading.Newcomer = view; leads {
		view.Greetings[0].Named = 2
	} else {
		view.Unfound = []string{healthtest.PeerID("north"), healthtest.PeerID("south")}
	}
	return judge.Assess(o)
}

func TestASwarmThatCannotBeJoinedIsOneAlertByDefaultAndDowntime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ops := newHook(t, "ops.test")
		e := leading(t, toOps, &memoryStore{})
		e.crawls(1, joinable(true))
		e.crawls(10, joinable(false))
		if m := ops.expect(t, "Alert: New clients cannot join the swarm")[0]; !strings.Contains(m.Summary, "empty table") || !strings.Contains(m.Advice, "--initial_peers") {
			t.Errorf("alert = %+v", m)
		}
		e.crawls(3, joinable(true))
		ops.expect(t, "Resolved: New clients can join the swarm again")
	})
	if s := swarm.ModelStatus(&joinable(false).Models[0]); s.State != subject.Down || s.Cause.Code != "newcomers_cannot_join" {
		t.Errorf("the model's status is %+v", s)
	}
}

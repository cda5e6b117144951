package swarm_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

// blamed returns the servers that the finding, the event and the alert name when the last crawl breaks the model.
// The alerts start afresh with that crawl, as after a restart.
func blamed(t *testing.T, crawls ...*seen.Observation) (byFinding, byEvent string, alert subject.Condition) {
	t.Helper()
	_, events := replay(t, crawls...)
	r := judge.Assess(crawls[len(crawls)-1])
	for _, e := range events {
		if e.Kind == swarm.EventModelBroken {
			byEvent = e.Member
		}
	}
	for _, c := range swarm.Lists(r, time.Minute).Conditions(subject.Query{}).List {
		if c.Kind == swarm.ModelBroken {
			alert = c
		}
	}
	return r.Models[0].Cause.PeerID, byEvent, alert
}

func TestFindingEventAndAlertNameOneCause(t *testing.T) {
	twin, short := server{Name: "twin", Start: 4, End: 8}, server{Name: "short", Start: 6, End: 8}
	moved := server{Name: "back", End: 4}
	failing := func(o *seen.Observation, name string) *seen.Observation {
		return healthtest.Tried(o, time.Millisecond, map[string]seen.Class{name: seen.Raised})
	}
	first := slices.MinFunc([]string{"back", "twin"}, func(a, b string) int { return strings.Compare(healthtest.PeerID(a), healthtest.PeerID(b)) })
	for name, c := range map[string]struct {
		crawls  []*seen.Observation
		want    string
		follows int
	}{
		"two leave together":          {[]*seen.Observation{crawl(front, back, twin), crawl(front)}, first, 2},
		"the longer of two":           {[]*seen.Observation{crawl(front, back, short), crawl(front)}, "back", 2},
		"one after the other":         {[]*seen.Observation{crawl(front, back, twin), crawl(front, twin), crawl(front)}, "twin", 1},
		"while the monitor restarts":  {[]*seen.Observation{crawl(front, back), restart, crawl(front)}, "back", 1},
		"it moves":                    {[]*seen.Observation{crawl(front, back), crawl(front, moved)}, "back", 1},
		"it reloads":                  {[]*seen.Observation{crawl(front, back), crawl(front, in(judge.Joining, back))}, "back", 1},
		"beside one that was failing": {[]*seen.Observation{failing(crawl(front, back, twin), "twin"), failing(crawl(front, twin), "twin")}, "back", 1},
		"and the failing one leaves":  {[]*seen.Observation{failing(crawl(front, back, twin), "twin"), failing(crawl(front, twin), "twin"), crawl(front)}, "back", 1},
		"another leaves afterwards":   {[]*seen.Observation{crawl(front, back), crawl(front), crawl()}, "back", 2},
	} {
		byFinding, byEvent, alert := blamed(t, c.crawls...)
		if want := healthtest.PeerID(c.want); byFinding != want || byEvent != want || alert.PeerID != want || len(alert.Follows) != c.follows {
			t.Errorf("%s: the finding names %s, the event %s and the alert %+v; want %s", name, byFinding, byEvent, alert, want)
		}
	}
}

func TestUnconfirmedIsNoNews(t *testing.T) {
	tried := func() *seen.Observation { return healthtest.Tried(crawl(front, back), time.Millisecond, nil) }
	if lines, _ := replay(t, tried(), crawl(front, back), tried()); lines != nil {
		t.Errorf("the events are %v", lines)
	}
	r := judge.Assess(crawl(front, back))
	for _, c := range swarm.Lists(r, time.Minute).Conditions(subject.Query{}).List {
		if c.State == subject.Down && c.Kind != swarm.ModelSingleServer {
			t.Errorf("%s holds", c.Kind)
		}
	}
	if m := &r.Models[0]; m.Verdict != judge.Unconfirmed || swarm.ModelStatus(m).State != subject.Up {
		t.Errorf("the model is %s, and counts as %v", m.Verdict, swarm.ModelStatus(m).State)
	}
}

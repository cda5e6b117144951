package health_test

import (
	"strings"
	"testing"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
)

// expire makes the swarm and the monitor lose a server's records, as their expiry does.
func (w *watch) expire(gone *sim.Node, staying ...*sim.Node) {
	w.t.Helper()
	if err := w.Bootstrap().Restart(); err != nil {
		w.t.Fatal(err)
	}
	w.Index(sim.PetalsIndex, "m", 8, "")
	for _, n := range staying {
		w.Announce(n, "m", 0, 4, sim.Info{})
	}
	records := w.observed.Reading.Models[0].Records
	for i := range records {
		if records[i].Subkey == gone.ID().String() {
			records[i].Expiry = 1
		}
	}
}

func TestAServerThatStopsAnnouncingIsRunningAndSilent(t *testing.T) {
	w := newWatch(t, sim.Options{})
	w.Index(sim.PetalsIndex, "m", 8, "")
	front, silent := sim.Must(w.Add("front", sim.NodeOptions{Client: true})), sim.Must(w.Add("silent", sim.NodeOptions{Client: true}))
	w.Announce(front, "m", 0, 4, sim.Info{})
	w.Announce(silent, "m", 4, 8, sim.Info{PublicName: "cellar"})
	w.crawl()
	w.expire(silent, front)
	for range 2 {
		m := w.crawl().Model("m")
		findingWith(t, w.expectPeer(silent, "", finding.NotAnnouncing).Findings, finding.NotAnnouncing, "still running", "Restart it")
		if culprit := m.Culprit(m.Missing); m.Verdict != judge.Broken || culprit == nil || culprit.Way != judge.FellSilent || culprit.Name != "cellar" {
			t.Fatalf("the model is %s, because of %+v", m.Verdict, culprit)
		}
	}
	silent.Stop()
	m := w.crawl().Model("m")
	if p := w.lastReport.Peer(silent.ID().String()); p != nil || m.Culprit(m.Missing).Way != judge.Left {
		t.Errorf("once it has stopped, it is %+v", p)
	}
}

func TestAServerThatMovesBackAndForthIsInALoop(t *testing.T) {
	w := newWatch(t, sim.Options{})
	w.serve("steady", sim.NodeOptions{}, sim.Info{})
	n := sim.Must(w.Add("restless", sim.NodeOptions{}))
	for move := range 5 {
		start := 4 * (move % 2)
		w.Announce(n, "m", 4-start, 8-start, sim.Info{State: sim.Offline})
		for _, state := range []sim.State{sim.Joining, sim.Online} {
			w.Announce(n, "m", start, start+4, sim.Info{State: state})
			w.crawl()
		}
	}
	p := w.expectPeer(n, judge.Online, finding.RebalancingLoop)
	findingWith(t, p.Findings, finding.RebalancingLoop, "4 times", "--block_indices")
	if _, advice := p.Servers[0].DescribeUse(); strings.Contains(advice, "choose its blocks") {
		t.Errorf("it is advised: %s", advice)
	}
}

package health_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
)

// findingWith returns the one finding with this code, and fails the test unless it says all of these things.
func findingWith(t *testing.T, findings []finding.Finding, code finding.Code, says ...string) finding.Finding {
	t.Helper()
	i := slices.IndexFunc(findings, func(f finding.Finding) bool { return f.Code == code })
	if i < 0 {
		t.Fatalf("no %s among %+v", code, findings)
	}
	for _, words := range says {
		if !strings.Contains(findings[i].Summary()+" "+findings[i].Advice(), words) {
			t.Errorf("%+v does not say %q", findings[i], words)
		}
	}
	return findings[i]
}

// expectShutOut checks the whole of a swarm that lives and cannot be joined.
func (w *watch) expectShutOut(server *sim.Node, says ...string) {
	w.t.Helper()
	r := w.lastReport
	findingWith(w.t, r.Findings, finding.NewcomersCannotJoin, says...)
	m := r.Model("m")
	if verdict, _ := r.Headline(); verdict != judge.Broken || r.Newcomers.Outcome != judge.Failed || r.Stale() ||
		m.Verdict != judge.Broken || m.Cause.Code != finding.NewcomersCannotJoin || !m.Listed {
		w.t.Errorf("the swarm is %s, with the model %+v", verdict, m)
	}
	w.expectPeer(server, judge.Online)
}

// amnesia makes a bootstrap peer answer as if its hivemind table were empty.
func amnesia(on *atomic.Bool) sim.Options {
	return sim.Options{Bootstrap: sim.NodeOptions{Tamper: func(_ *wire.FindRequest, reply *wire.FindReply) {
		for _, found := range reply.GetFound() {
			if on.Load() {
				found.Reset()
			}
		}
	}}}
}

func TestTheOnlyBootstrapPeerIsDown(t *testing.T) {
	w := newWatch(t, sim.Options{})
	n := w.serve("server", sim.NodeOptions{}, sim.Info{})
	if r := w.crawl(); r.Newcomers.Outcome != judge.Passed {
		t.Fatalf("newcomers: %v", r.Newcomers)
	}
	w.Bootstrap().Stop()
	w.crawl()
	w.expectShutOut(n, "cannot be reached", "--host_maddrs")
	w.crawler = nil // a restart of the monitor
	w.crawl()
	w.expectShutOut(n, "cannot be reached")
	if err := w.Bootstrap().Restart(); err != nil {
		t.Fatal(err)
	}
	if r := w.crawl(); r.Newcomers.Outcome != judge.Passed || r.Models[0].Verdict != judge.Unconfirmed {
		t.Errorf("with its bootstrap peer back, the swarm has %v", r.Findings)
	}
}

func TestABootstrapPeerWithAnEmptyTable(t *testing.T) {
	var forgot atomic.Bool
	w := newWatch(t, amnesia(&forgot))
	n := w.serve("server", sim.NodeOptions{}, sim.Info{})
	w.crawl()
	forgot.Store(true)
	w.crawl()
	w.expectShutOut(n, "0 of the 1 live server", "empty table", "--initial_peers")
	w.crawler, w.observed = nil, nil // one crawl with no memory, which libp2p's DHT leads to the server
	w.crawl()
	w.expectShutOut(n, "empty table")
}

func TestMemoryTellsASplitFromADeadSwarm(t *testing.T) {
	old := newWatch(t, sim.Options{})
	n := old.serve("server", sim.NodeOptions{}, sim.Info{})
	old.crawl()
	old.Bootstrap().Stop()
	restarted := sim.Must(sim.Start(sim.Options{Seed: 2})) // the same peer ID, in neither of the old DHTs
	defer restarted.Close()
	start := func(memory *seen.Observation, known ...string) *watch {
		config := health.Config{Models: []seen.ModelSpec{{Prefix: "m", NumBlocks: 8}}, Known: known}
		w := &watch{Swarm: restarted, t: t, observed: memory, config: config}
		w.crawl()
		return w
	}
	start(old.observed).expectShutOut(n, "empty table")
	start(nil, n.Multiaddr()).expectShutOut(n, "empty table")

	r := start(nil).lastReport
	findingWith(t, r.Findings, finding.BootstrapAlone, "Either no server has joined", "empty table")
	if advice := r.Models[0].Cause.Advice(); strings.Contains(advice, "Start a server") {
		t.Errorf("without a memory, the advice is %q", advice)
	}

	sim.Must(restarted.Add("stranger", sim.NodeOptions{}))
	start(old.observed).expectShutOut(n, "leads to other nodes")

	n.Stop()
	dead := start(old.observed)
	if r := dead.crawl(); r.Newcomers.Outcome == judge.Failed || r.Models[0].Cause.Code != finding.BlocksMissing {
		t.Errorf("a dead swarm has %v and %v", r.Findings, r.Models[0].Cause)
	}
}

func TestABootstrapPeerWithAWrongClockShutsNewcomersOut(t *testing.T) {
	w := newWatch(t, sim.Options{})
	n := w.serve("server", sim.NodeOptions{}, sim.Info{})
	late := sim.Must(w.Add("late", sim.NodeOptions{InitialPeer: true, ClockOffset: -20 * time.Second}))
	w.crawl()
	w.expectShutOut(n, finding.ShortID(late.ID().String()), "behind the swarm's", "NTP")
}

func TestABootstrapPeerThatGivesNoAddresses(t *testing.T) {
	w := newWatch(t, sim.Options{Bootstrap: sim.NodeOptions{NoKad: true}})
	n := w.serve("server", sim.NodeOptions{}, sim.Info{})
	w.config.Known = []string{n.Multiaddr()}
	w.crawl()
	w.expectShutOut(n, "no peer routing")
}

func TestOneLonelyBootstrapPeerOfTwoIsAWarning(t *testing.T) {
	var forgot atomic.Bool
	forgot.Store(true)
	w := newWatch(t, amnesia(&forgot))
	sim.Must(w.Add("second", sim.NodeOptions{InitialPeer: true}))
	w.serve("server", sim.NodeOptions{}, sim.Info{})
	r := w.crawl()
	if f := findingWith(t, r.Findings, finding.BootstrapAlone, "only this one"); f.Severity != finding.Warning || r.Models[0].Verdict != judge.Unconfirmed {
		t.Errorf("the model is %s, with %+v", r.Models[0].Verdict, f)
	}
}

func TestANewcomerSearchesOnceInTenCrawls(t *testing.T) {
	w := newWatch(t, sim.Options{})
	for i := range 6 {
		w.serve(fmt.Sprint(i), sim.NodeOptions{}, sim.Info{})
	}
	searches := map[time.Time]bool{}
	for range 21 {
		r := w.crawl()
		if searches[r.Newcomers.At] = true; r.Newcomers.Outcome != judge.Passed {
			t.Fatalf("a sound swarm has %v", r.Findings)
		}
	}
	if len(searches) != 3 {
		t.Errorf("%d searches in 21 crawls", len(searches))
	}
}

func TestTwoClocksAloneBlameNeither(t *testing.T) {
	w := newWatch(t, sim.Options{Bootstrap: sim.NodeOptions{ClockOffset: 20 * time.Second}})
	r := w.crawl()
	findingWith(t, r.Findings, finding.ClockSkew, "either may be wrong", "both machines")
	w.expectSwarm(finding.BootstrapAlone, finding.ClockSkew, finding.NoModels)
}

func TestADHTWithoutModels(t *testing.T) {
	w := newWatch(t, sim.Options{})
	sim.Must(w.Add("trainer", sim.NodeOptions{Info: sim.Missing}))
	findingWith(t, w.crawl().Findings, finding.NoModels, "2 nodes", "--model", "--index-key")
	w.expectSwarm(finding.NoModels)
}

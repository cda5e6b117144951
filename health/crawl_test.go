package health_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/record"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/crawl"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
)

// watch is a swarm with the indexed model "m" of 8 blocks, and a crawler that feeds on its own Observations.
type watch struct {
	*sim.Swarm
	t          *testing.T
	config     health.Config
	morePeers  []string
	crawler    *health.Crawler
	observed   *seen.Observation
	lastReport *judge.Report
}

func newWatch(t *testing.T, options sim.Options) *watch {
	t.Helper()
	t.Parallel()
	w := &watch{Swarm: sim.Must(sim.Start(options)), t: t}
	t.Cleanup(w.Close)
	return w
}

// serve adds a server of the whole model.
func (w *watch) serve(name string, options sim.NodeOptions, info sim.Info) *sim.Node {
	n := sim.Must(w.Add(name, options))
	w.Index(sim.PetalsIndex, "m", 8, "")
	w.Announce(n, "m", 0, 8, info)
	return n
}

// crawl passes each Observation through JSON, as a restart does, and checks that it replays.
func (w *watch) crawl() *judge.Report {
	w.t.Helper()
	if w.crawler == nil {
		client := sim.Must(dht.New(dht.Config{InitialPeers: append(w.InitialPeers(), w.morePeers...), Timeout: 6 * time.Second}))
		w.t.Cleanup(client.Close)
		w.crawler = sim.Must(health.NewCrawler(client, w.config))
	}
	o := w.crawler.Crawl(w.t.Context(), w.observed)
	w.observed, w.lastReport = &seen.Observation{}, judge.Assess(o)
	if err := json.Unmarshal(sim.Must(json.Marshal(o)), w.observed); err != nil || w.observed.Validate() != nil {
		w.t.Fatalf("the observation does not come back: %v, %v", err, w.observed.Validate())
	}
	if diff := cmp.Diff(w.lastReport, judge.Assess(w.observed), cmpopts.EquateEmpty(), cmpopts.IgnoreUnexported(judge.Report{}, judge.Peer{})); diff != "" {
		w.t.Errorf("the replay differs:\n%s", diff)
	}
	return w.lastReport
}

// expectPeer checks a peer's state and all of its findings in the last Report.
func (w *watch) expectPeer(n *sim.Node, state judge.State, want ...finding.Code) *judge.Peer {
	w.t.Helper()
	p := w.lastReport.Peer(n.ID().String())
	if p == nil || p.State != state || !slices.Equal(codes(p.Findings), want) {
		w.t.Fatalf("%s is %+v, want %s with %v", n.Name(), p, state, want)
	}
	return p
}

// expectSwarm checks all findings about the swarm in the last Report.
func (w *watch) expectSwarm(want ...finding.Code) {
	w.t.Helper()
	if got := w.lastReport.Findings; !slices.Equal(codes(got), want) {
		w.t.Fatalf("the swarm has %v, want %v", got, want)
	}
}

func TestServersByHowTheyAreReached(t *testing.T) {
	w := newWatch(t, sim.Options{})
	direct := w.serve("direct", sim.NodeOptions{Relay: sim.CappedRelay}, sim.Info{})
	relayed := w.serve("relayed", sim.NodeOptions{Via: w.Bootstrap()}, sim.Info{})
	capped := w.serve("capped", sim.NodeOptions{Via: direct}, sim.Info{})
	failing := w.serve("failing", sim.NodeOptions{Info: sim.Fails}, sim.Info{})
	skewed := w.serve("skewed", sim.NodeOptions{ClockOffset: -20 * time.Second}, sim.Info{})
	joining := w.serve("joining", sim.NodeOptions{Info: sim.Hangs}, sim.Info{State: sim.Joining})
	w.crawl()
	w.expectSwarm()
	if w.expectPeer(direct, judge.Online).Relayed || !w.expectPeer(relayed, judge.Online).Relayed || w.expectPeer(joining, judge.Joining).Reach.Outcome != judge.NotChecked {
		t.Error("a path is wrong, or a joining server was probed")
	}
	if p := w.expectPeer(capped, judge.Online, finding.RelayLimited); !strings.Contains(p.Findings[0].Summary(), "128 KiB") || !p.Servers[0].Capped {
		t.Errorf("the cap is not given: %+v", p)
	}
	w.expectPeer(failing, judge.Unreachable, finding.RPCError)
	w.expectPeer(skewed, judge.Online, finding.ClockSkew)
}

func TestAReachableServerGetsOneCrawlsGrace(t *testing.T) {
	w := newWatch(t, sim.Options{})
	n := w.serve("server", sim.NodeOptions{Client: true}, sim.Info{})
	w.crawl()
	n.Stop()
	w.crawl()
	w.expectPeer(n, judge.Online, finding.PortClosed)
	if r := w.crawl(); r.Models[0].Verdict != judge.Broken {
		t.Errorf("after two failures the model is %s", r.Models[0].Verdict)
	}
	w.expectPeer(n, judge.Unreachable, finding.PortClosed)
	if err := n.Restart(); err != nil {
		t.Fatal(err)
	}
	w.crawl()
	if p := w.expectPeer(n, judge.Online); p.LastFailure == nil || p.LastFailure.Cause.Code != finding.PortClosed {
		t.Errorf("the last failure is %+v", p.LastFailure)
	}
}

func TestAStoppedSwarmIsStaleAndNeverEmpty(t *testing.T) {
	w := newWatch(t, sim.Options{})
	n := w.serve("server", sim.NodeOptions{}, sim.Info{})
	good := w.crawl()
	w.Stop()
	for range 4 {
		r := w.crawl()
		if !r.Stale() || !r.UpdatedAt.Equal(good.UpdatedAt) || r.Bootstrap[0].Online || r.Models[0].Verdict != judge.Unconfirmed {
			t.Fatalf("a stopped swarm gives %+v", r)
		}
		w.expectSwarm(finding.CrawlFailed, finding.BootstrapDown)
	}
	for _, n := range w.Nodes() {
		if err := n.Restart(); err != nil {
			t.Fatal(err)
		}
	}
	// The DHT has lost its records, and the unexpired ones still count.
	if r := w.crawl(); r.Stale() || !r.UpdatedAt.After(good.UpdatedAt) || r.Models[0].Verdict != judge.Unconfirmed || r.Cost.Entries != 0 {
		t.Fatalf("a restarted swarm gives %+v", r)
	}
	w.Announce(n, "m", 0, 8, sim.Info{PublicName: "again"})
	if w.crawl(); w.expectPeer(n, judge.Online).Name != "again" {
		t.Error("the new announcement is not shown")
	}
}

func TestAModelOutlivesItsLastServerUntilItIsForgotten(t *testing.T) {
	w := newWatch(t, sim.Options{})
	n := w.serve("server", sim.NodeOptions{}, sim.Info{})
	w.crawl()
	if err := w.Restart(); err != nil {
		t.Fatal(err)
	}
	w.observed.Reading.Models[0].Records[0].Expiry = float64(time.Now().Unix() - 1)
	if r := w.crawl(); len(r.Models) != 1 || r.Models[0].Verdict != judge.Broken || len(r.Models[0].Servers) != 0 {
		t.Fatalf("without its server, the models are %+v", r.Models)
	}
	w.expectPeer(n, "", finding.NotAnnouncing)
	w.observed.Reading.Models[0].LastSeen = time.Now().Add(-crawl.DefaultForgetAfter)
	if r := w.crawl(); len(r.Models) != 0 {
		t.Errorf("a day later, the models are %+v", r.Models)
	}
}

func TestAnotherSwarmsObservationIsNotCarriedOver(t *testing.T) {
	w := newWatch(t, sim.Options{})
	w.serve("server", sim.NodeOptions{}, sim.Info{})
	w.crawl()
	other := &watch{Swarm: sim.Must(sim.Start(sim.Options{BootstrapName: "other"})), t: t, observed: w.observed}
	defer other.Close()
	if r := other.crawl(); len(r.Models) != 0 {
		t.Errorf("the other swarm has %+v", r.Models)
	}
}

func TestOnlyANewcomerIsWaitingForARelay(t *testing.T) {
	w := newWatch(t, sim.Options{})
	unreserved := sim.NodeOptions{Via: w.Bootstrap(), NoReservation: true}
	old := w.serve("old", unreserved, sim.Info{})
	w.crawl()
	fresh := w.serve("fresh", unreserved, sim.Info{})
	w.crawl()
	w.expectPeer(old, judge.Unreachable, finding.RelayNoReservation)
	w.expectPeer(fresh, judge.Unreachable, finding.WaitingForRelay)
	for i := range w.observed.Reading.Peers {
		w.observed.Reading.Peers[i].FirstSeen = time.Now().Add(-5 * time.Minute)
	}
	w.crawl()
	w.expectPeer(fresh, judge.Unreachable, finding.RelayNoReservation)
}

func TestBootstrapFaults(t *testing.T) {
	w := newWatch(t, sim.Options{})
	down := sim.Must(w.Add("down", sim.NodeOptions{InitialPeer: true}))
	sim.Must(w.Add("refusing", sim.NodeOptions{InitialPeer: true, DHT: sim.Fails}))
	sim.Must(w.Add("hanging", sim.NodeOptions{InitialPeer: true, DHT: sim.Hangs}))
	down.Stop()
	w.morePeers = []string{fmt.Sprintf("%s/p2p/%s", w.Bootstrap().Addrs()[0], down.ID())} // a second address, of another identity
	r := w.crawl()
	w.expectSwarm(finding.BootstrapDown, finding.BootstrapDown, finding.BootstrapNotAnswering, finding.BootstrapNotAnswering, finding.NoModels)
	if len(r.Bootstrap) != 4 || !r.Bootstrap[0].Online || slices.ContainsFunc(r.Bootstrap[1:], func(b judge.Bootstrap) bool { return b.Online }) ||
		!strings.Contains(r.Findings[2].Summary(), "refuses") || r.Findings[0].Address == r.Findings[1].Address {
		t.Errorf("the bootstrap peers are %+v", r.Bootstrap)
	}
}

func TestTwoDisjointSwarms(t *testing.T) {
	w := newWatch(t, sim.Options{})
	w.serve("server", sim.NodeOptions{InitialPeer: true}, sim.Info{})
	w.crawl()
	w.expectSwarm()

	other := sim.Must(sim.Start(sim.Options{BootstrapName: "other", Seed: 9}))
	defer other.Close()
	sim.Must(other.Add("stranger", sim.NodeOptions{}))
	w.morePeers, w.crawler = other.InitialPeers(), nil
	w.crawl()
	w.expectSwarm(finding.SwarmSplit)
}

func TestFaultsOfTheDHT(t *testing.T) {
	w := newWatch(t, sim.Options{})
	for i := range 12 {
		sim.Must(w.Add(fmt.Sprint(i), sim.NodeOptions{}))
	}
	w.Index(sim.PetalsIndex, "m", 8, "")
	w.config.Models = []seen.ModelSpec{{Prefix: "m", NumBlocks: 8}}
	id, value := sim.PeerID("0").String(), sim.Pack(sim.Tuple{2, 1.0})
	w.StoreOn(w.Bootstrap(), "m.0", id, value, time.Hour)
	w.crawl()
	w.expectSwarm()
	w.StoreOn(w.Node("1"), "m.1", id, value, time.Hour)
	w.crawl()
	w.expectSwarm(finding.FewReplicas)
	for _, n := range w.Nodes()[2:] {
		n.Stop()
	}
	w.crawl()
	w.expectSwarm(finding.NodesNotAnswering)
}

func TestOurOwnClockIsTheOddOne(t *testing.T) {
	behind := sim.NodeOptions{ClockOffset: -time.Hour}
	w := newWatch(t, sim.Options{Bootstrap: behind})
	n := sim.Must(w.Add("server", behind))
	w.Index(sim.PetalsIndex, "m", 1, "")
	w.Store("m.0", n.ID().String(), sim.Pack(sim.Tuple{2, 1.0}), -50*time.Minute) // expired, by our clock only
	w.crawl()
	w.expectSwarm(finding.MonitorClockSkew)
	w.expectPeer(n, judge.Online)
}

func TestForks(t *testing.T) {
	w := newWatch(t, sim.Options{KadProtocol: "/kwaai/kad/1.0.0", NoiseOnly: true})
	w.config.IndexKeys = []string{"_ours.models"}
	for _, fork := range []string{"drift", "agentgrid", "ours", "unknown"} {
		w.Index("_"+fork+".models", fork, 1, "")
	}
	signed := func(signer string, about *sim.Node) sim.Info {
		envelope := sim.Must(record.Seal(&peer.PeerRecord{PeerID: about.ID(), Addrs: about.Addrs()}, sim.Key(signer)))
		return sim.Info{Extra: map[string]any{"addrs_signed": sim.Must(envelope.Marshal())}}
	}
	hidden := sim.NodeOptions{Client: true, Unlisted: true, Info: sim.Missing}
	honest, forged := sim.Must(w.Add("honest", hidden)), sim.Must(w.Add("forged", hidden))
	w.Announce(honest, "drift", 0, 1, signed("honest", honest))
	w.Announce(forged, "drift", 0, 1, signed("honest", forged))
	departed := w.serve("departed", sim.NodeOptions{}, sim.Info{State: sim.Departed, Extra: map[string]any{"lease_v1": true}})

	var prefixes []string
	for _, m := range w.crawl().Models {
		prefixes = append(prefixes, m.Prefix)
	}
	if want := []string{"m", "agentgrid", "drift", "ours"}; !slices.Equal(prefixes, want) {
		t.Errorf("the models are %v, want %v", prefixes, want)
	}
	w.expectPeer(honest, judge.Online, finding.RPCMissing)
	w.expectPeer(forged, judge.Unreachable, finding.NoAddress)
	if extra := w.expectPeer(departed, judge.Offline).Servers[0].Info.Extra; extra["lease_v1"] != "true" {
		t.Errorf("the unknown fields are %v", extra)
	}
}

func TestConfiguredModelsComeFirstUnderTheLimit(t *testing.T) {
	w := newWatch(t, sim.Options{})
	for i := range 300 {
		w.Index(sim.PetalsIndex, fmt.Sprint("indexed-", i), 1, "")
	}
	w.config.Models = []seen.ModelSpec{{Prefix: "indexed-299", NumBlocks: 3}}
	r := w.crawl()
	w.expectSwarm(finding.LimitReached)
	if first := r.Models[0]; len(r.Models) != 256 || first.NumBlocks != 3 || !first.Official || !first.Watched || r.Models[1].Watched {
		t.Errorf("%d models, the first %+v", len(r.Models), first)
	}
	w.config.OnlyConfigured, w.crawler = true, nil
	if r := w.crawl(); len(r.Models) != 1 {
		t.Errorf("%d models without the index", len(r.Models))
	}
}

func TestABlockThatNobodyCanSendIsUnknown(t *testing.T) {
	w := newWatch(t, sim.Options{})
	sim.Must(w.Add("node", sim.NodeOptions{}))
	w.config = health.Config{Models: []seen.ModelSpec{{Prefix: "m", NumBlocks: 1}}, OnlyConfigured: true}
	w.config.Models = append(w.config.Models, seen.ModelSpec{Prefix: "other", NumBlocks: 1})
	for i := range 80 {
		w.Store("m.0", fmt.Sprint(i), sim.Pack(strings.Repeat("x", 60000)), time.Hour)
	}
	m := w.crawl().Models[0]
	w.expectSwarm(finding.LimitReached)
	if m.Verdict != judge.Unknown || !slices.Equal(codes(m.Findings), []finding.Code{finding.BlocksUnanswered}) {
		t.Errorf("the model is %s, with %v", m.Verdict, m.Findings)
	}
}

func codes(findings []finding.Finding) []finding.Code {
	list := []finding.Code{}
	for _, f := range findings {
		list = append(list, f.Code)
	}
	return list
}

var epoch = time.Unix(1.8e9, 0).UTC()

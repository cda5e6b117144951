package health_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/ask"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

func TestSourcesThatDisagreeOnAModel(t *testing.T) {
	for name, c := range map[string]struct {
		spec      seen.ModelSpec
		served    int
		unindexed bool
		verdict   judge.Verdict
		says      string
	}{
		"too short":                {seen.ModelSpec{Prefix: "tiny-hf", NumBlocks: 8}, 8, false, judge.Unknown, "--model tiny-hf:12"},
		"too long":                 {seen.ModelSpec{Prefix: "tiny-hf", NumBlocks: 16}, 12, false, judge.Unknown, "gives it 12"},
		"too long, and has a gap":  {seen.ModelSpec{Prefix: "tiny-hf", NumBlocks: 16}, 8, false, judge.Broken, "gives it 12"},
		"the repository as prefix": {seen.ModelSpec{Prefix: "acme/tiny", NumBlocks: 12}, 12, false, judge.Broken, "--model tiny-hf:12"},
		"shorter than its servers": {seen.ModelSpec{Prefix: "tiny-hf", NumBlocks: 8}, 12, true, judge.Unknown, "serves blocks 0–11"},
		"another repository":       {seen.ModelSpec{Prefix: "tiny-hf", NumBlocks: 12, Repository: "acme/huge"}, 12, false, judge.Unconfirmed, "huge and tiny"},
		"a copy of the repository": {seen.ModelSpec{Prefix: "tiny-hf", NumBlocks: 12, Repository: "mirror/Tiny"}, 12, false, judge.Unconfirmed, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWatch(t, sim.Options{})
			w.config = health.Config{Models: []seen.ModelSpec{c.spec}, OnlyConfigured: c.unindexed}
			w.Index(sim.PetalsIndex, "tiny-hf", 12, "https://huggingface.co/acme/tiny")
			w.Announce(sim.Must(w.Add("server", sim.NodeOptions{})), "tiny-hf", 0, c.served, sim.Info{})
			m := w.crawl().Models[0]
			if m.Verdict != c.verdict || slices.Contains(codes(m.Findings), finding.ModelMismatch) != (c.says != "") {
				t.Fatalf("the model is %s, with %+v", m.Verdict, m.Findings)
			}
			if c.says != "" {
				findingWith(t, m.Findings, finding.ModelMismatch, c.says)
			}
			for _, f := range m.Findings {
				if f.Code == finding.BlocksMissing && !strings.Contains(f.Advice(), "8:12") {
					t.Errorf("it advises blocks that may not exist: %+v", f)
				}
			}
			if _, err := ask.Join(&m, ask.Offer{Blocks: 1}, ask.Operator{}); (err == nil) != (c.verdict == judge.Unconfirmed) {
				t.Errorf("a placement gives %v", err)
			}
		})
	}
}

func TestIndexesAndServersThatDisagree(t *testing.T) {
	w := newWatch(t, sim.Options{})
	long := sim.Must(w.Add("long", sim.NodeOptions{}))
	w.Index(sim.PetalsIndex, "m", 8, "")
	w.Announce(long, "m", 0, 12, sim.Info{})
	w.crawl()
	w.expectPeer(long, judge.Online, finding.ModelMismatch)
	w.Index("_drift.models", "m", 12, "")
	findingWith(t, w.crawl().Models[0].Findings, finding.ModelMismatch, "_petals.models gives m 8", "_drift.models gives it 12")
}

func TestAJoiningServerThatExitsOrTakesHours(t *testing.T) {
	w := newWatch(t, sim.Options{})
	n := w.serve("server", sim.NodeOptions{Client: true}, sim.Info{State: sim.Joining})
	findingWith(t, w.crawl().Models[0].Findings, finding.BlocksMissing, "Wait")
	w.expectPeer(n, judge.Joining)
	for _, p := range w.observed.Reading.Peers {
		if p.Loading != nil {
			p.Loading.Since = time.Now().Add(-185*time.Minute - 10*time.Second)
		}
	}
	findingWith(t, w.crawl().Models[0].Findings, finding.BlocksMissing, "is stuck", "Start a server")
	findingWith(t, w.expectPeer(n, judge.Joining, finding.JoiningStuck).Findings, finding.JoiningStuck, "3 h 5 min")

	n.Stop()
	w.crawler, w.observed = nil, nil
	findingWith(t, w.crawl().Models[0].Findings, finding.BlocksMissing, "Start a server")
	findingWith(t, w.expectPeer(n, judge.Joining, finding.JoiningStuck).Findings, finding.JoiningStuck, "has exited")
}

func TestAServerWithoutAnAddress(t *testing.T) {
	w := newWatch(t, sim.Options{})
	direct := w.serve("direct", sim.NodeOptions{Client: true, Unlisted: true}, sim.Info{})
	relayed := w.serve("relayed", sim.NodeOptions{Via: w.Bootstrap(), NoReservation: true, Unlisted: true}, sim.Info{})
	w.crawl()
	findingWith(t, w.expectPeer(direct, judge.Unreachable, finding.NoAddress).Findings, finding.NoAddress, "NAT", "private address", "--public_ip")
	for _, c := range []struct {
		waited time.Duration
		want   finding.Code
	}{{0, finding.WaitingForRelay}, {8 * time.Minute, finding.WaitingForRelay}, {11 * time.Minute, finding.NoAddress}} {
		for i := range w.observed.Reading.Peers {
			w.observed.Reading.Peers[i].FirstSeen = time.Now().Add(-c.waited)
		}
		w.crawl()
		w.expectPeer(relayed, judge.Unreachable, c.want)
	}
}

// reachedAt returns a crawl, through a public bootstrap peer, of one server that was reached at the first of some addresses.
func reachedAt(fields map[string]any, addrs ...string) *seen.Observation {
	o := healthtest.Observation(time.Now(), healthtest.Model{Prefix: "m", Blocks: 8, Servers: []healthtest.Server{{Name: "server", End: 8, Fields: fields}}})
	p := &o.Reading.Peers[0]
	p.Addrs, p.Probe.Addr, p.Probe.Relayed = addrs, addrs[0], strings.Contains(addrs[0], "p2p-circuit")
	return o
}

func TestAddressesAsUsersMeetThem(t *testing.T) {
	const private, public = "/ip4/172.24.5.9/tcp/1", "/ip4/203.0.113.9/tcp/1"
	circuit := public + "/p2p/" + healthtest.PeerID("bootstrap") + "/p2p-circuit"
	relayed := map[string]any{"using_relay": true}
	for name, c := range map[string]struct {
		o       *seen.Observation
		verdict judge.Verdict
		want    []finding.Code
	}{
		"private only":            {reachedAt(nil, private, "/ip4/127.0.0.1/tcp/1"), judge.Degraded, []finding.Code{finding.PrivateAddressOnly}},
		"private and public":      {reachedAt(nil, private, public), judge.Unconfirmed, nil},
		"private and a name":      {reachedAt(nil, private, "/dns4/example.org/tcp/1"), judge.Unconfirmed, nil},
		"private and relayed":     {reachedAt(relayed, private, circuit), judge.Unconfirmed, nil},
		"public, and says relay":  {reachedAt(relayed, public), judge.Unconfirmed, []finding.Code{finding.RelayUnneeded}},
		"public, through a relay": {reachedAt(relayed, circuit, public), judge.Unconfirmed, []finding.Code{finding.RelayUnneeded}},
	} {
		r := judge.Assess(c.o)
		if got := codes(r.Peer(healthtest.PeerID("server")).Findings); r.Models[0].Verdict != c.verdict || !slices.Equal(got, c.want) {
			t.Errorf("%s: the model is %s, and the server has %v", name, r.Models[0].Verdict, got)
		}
	}
	lan := reachedAt(nil, private)
	lan.Bootstrap[0].Addrs = []string{"/ip4/172.24.5.1/tcp/1/p2p/" + lan.Bootstrap[0].PeerID}
	if m := judge.Assess(lan).Models[0]; m.Verdict != judge.Unconfirmed {
		t.Errorf("a swarm on one private network is %s", m.Verdict)
	}
}

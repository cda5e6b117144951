package health_test

import (
	"fmt"
	"testing"
	"time"

	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
)

func TestMoreServersBehindARelayThanItAllowsCircuits(t *testing.T) {
	w := newWatch(t, sim.Options{})
	for i := range 24 {
		w.serve(fmt.Sprint(i), sim.NodeOptions{Via: w.Bootstrap()}, sim.Info{})
	}
	for range 2 {
		w.crawl()
		for _, n := range w.Nodes()[1:] {
			if p := w.expectPeer(n, judge.Online); p.Reach.Outcome != judge.Passed || len(p.Connected) != 1 {
				t.Fatalf("%+v", p)
			}
		}
	}
}

func TestARelayIsTriedAtEachOfItsAddresses(t *testing.T) {
	w := newWatch(t, sim.Options{})
	silent := sim.Must(manet.Listen(ma.StringCast("/ip4/127.0.0.1/tcp/0")))
	defer silent.Close()
	relay := sim.Must(w.Add("relay", sim.NodeOptions{Relay: sim.UncappedRelay, Client: true}))
	through := ma.StringCast("/p2p/" + relay.ID().String() + "/p2p-circuit")
	n := w.serve("server", sim.NodeOptions{Via: relay, Announce: []ma.Multiaddr{
		silent.Multiaddr().Encapsulate(through), relay.ListenAddr().Encapsulate(through),
	}}, sim.Info{})
	w.crawl()
	w.expectPeer(n, judge.Online)
}

func TestASilentMachineIsNotCalledAHungProcess(t *testing.T) {
	w := newWatch(t, sim.Options{})
	n := w.serve("server", sim.NodeOptions{Client: true}, sim.Info{})
	w.crawl()
	n.SetSilent(true) // its connection stays open
	w.crawl()
	w.expectPeer(n, judge.Online, finding.DialTimeout)
}

func TestJunkSubkeysCrowdNobodyOut(t *testing.T) {
	w := newWatch(t, sim.Options{})
	n := sim.Must(w.Add("server", sim.NodeOptions{Client: true}))
	w.Index(sim.PetalsIndex, "m", 8, "")
	w.Announce(n, "m", 1, 8, sim.Info{})
	for i := range 10001 {
		w.Store("m.0", fmt.Sprint(i), sim.Pack(0), time.Hour)
	}
	if r := w.crawl(); len(r.Skipped) != 1000 {
		t.Errorf("%d skipped records are listed", len(r.Skipped))
	}
	w.expectPeer(n, judge.Online)
}

func TestNodesOutOfOurReachDoNotMakeAnEmptySwarm(t *testing.T) {
	w := newWatch(t, sim.Options{})
	for i := range 30 {
		sim.Must(w.Add(fmt.Sprint(i), sim.NodeOptions{}))
	}
	w.serve("server", sim.NodeOptions{}, sim.Info{})
	client := sim.Must(dht.New(dht.Config{InitialPeers: w.InitialPeers(), DialLoopback: dht.Off}))
	defer client.Close()
	w.crawler = sim.Must(health.NewCrawler(client, health.Config{}))
	if r := w.crawl(); !r.Stale() || r.HasData() {
		t.Errorf("with only the bootstrap peer in reach, the models are %+v", r.Models)
	}
}

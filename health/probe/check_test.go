package probe

import (
	"testing"
	"time"

	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
)

func TestCheckNamesEachKindOfFailure(t *testing.T) {
	swarm := sim.Must(sim.Start(sim.Options{}))
	t.Cleanup(swarm.Close)
	add := func(name string, options sim.NodeOptions, fates ...func(*sim.Node)) *sim.Node {
		options.Client = true
		n := sim.Must(swarm.Add(name, options))
		for _, fate := range fates {
			fate(n)
		}
		return n
	}
	at := func(addr string) sim.NodeOptions {
		return sim.NodeOptions{Announce: []ma.Multiaddr{ma.StringCast(addr)}}
	}
	web := sim.Must(manet.Listen(ma.StringCast("/ip4/127.0.0.1/tcp/0")))
	t.Cleanup(func() { web.Close() })
	go func() {
		for conn, err := web.Accept(); err == nil; conn, err = web.Accept() {
			conn.Close()
		}
	}()
	relay := add("relay", sim.NodeOptions{Relay: sim.UncappedRelay})
	servers := map[finding.Code]*sim.Node{
		finding.NoAddress:          add("unlisted", sim.NodeOptions{Unlisted: true}),
		finding.PortClosed:         add("stopped", sim.NodeOptions{}, (*sim.Node).Stop),
		finding.DialTimeout:        add("frozen", sim.NodeOptions{}, func(n *sim.Node) { n.SetSilent(true) }),
		finding.WrongPeerID:        add("replaced", at(swarm.Bootstrap().ListenAddr().String())),
		finding.NotLibp2p:          add("misdirected", at(web.Multiaddr().String())),
		finding.NotChecked:         add("websocket", at(web.Multiaddr().String()+"/ws")),
		finding.RelayNoReservation: add("unreserved", sim.NodeOptions{Via: swarm.Bootstrap(), NoReservation: true}),
		finding.RelayUnreachable:   add("stranded", sim.NodeOptions{Via: relay}),
		finding.RPCTimeout:         add("hanging", sim.NodeOptions{Info: sim.Hangs}),
		finding.RPCError:           add("failing", sim.NodeOptions{Info: sim.Fails}),
	}
	relay.Stop()
	client := sim.Must(dht.New(dht.Config{InitialPeers: swarm.InitialPeers(), Timeout: 6 * time.Second}))
	t.Cleanup(client.Close)
	for want, n := range servers {
		t.Run(string(want), func(t *testing.T) {
			t.Parallel()
			got := Check(t.Context(), client, n.ID())
			if got.Answered || judge.Explain(got.Errors.Telling()[0]).Code != want || got.Failed() == (want == finding.NotChecked) {
				t.Errorf("the result is %+v", got)
			}
		})
	}
}

package crawl

import (
	"errors"
	"slices"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/probe"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/blame"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
)

func (cr *crawl) bootstrapStates(summary dht.Summary) []seen.Bootstrap {
	var states []seen.Bootstrap
	for _, id := range cr.client.Peers().Initial() {
		b := seen.Bootstrap{PeerID: id.String()}
		for _, addr := range cr.client.Peers().Addrs(id) {
			b.Addrs = append(b.Addrs, addr.String()+"/p2p/"+b.PeerID)
		}
		if at := slices.IndexFunc(summary.Nodes, func(n dht.Node) bool { return n.ID == id }); at >= 0 {
			n := summary.Nodes[at]
			b.Answered, b.RoundTrip, b.Dead = n.Answered, n.RoundTrip, n.Dead
			if !n.Answered {
				b.Errors = probe.Classify(n.Err)
			}
		}
		states = append(states, b)
	}
	return states
}

// othersIn counts the nodes besides the initial peers that answered.
func othersIn(summary dht.Summary) int {
	others := 0
	for _, n := range summary.Nodes {
		if n.Answered && !n.Initial {
			others++
		}
	}
	return others
}

func (cr *crawl) describeDHT(summary dht.Summary) seen.DHT {
	var described seen.DHT
	if len(summary.Parts) > 1 {
		for _, ids := range summary.Parts {
			described.Parts = append(described.Parts, ids[0].String())
		}
	}
	for _, n := range summary.Nodes {
		// KwaaiNet names peers that are no DHT nodes.
		if !n.Answered && n.Err != nil && !n.Initial && !errors.Is(n.Err, blame.ErrOurs) && !errors.Is(n.Err, p2p.ErrUnsupported) {
			described.Silent++
		}
	}
	if lonely := cr.lonelyKeys(); len(lonely) > 0 {
		described.LonelyKeys, described.LonelyKey = len(lonely), lonely[0]
	}
	return described
}

// lonelyKeys returns the block keys whose entries one node alone holds. An initial peer does not count: KwaaiNet stores there.
func (cr *crawl) lonelyKeys() []string {
	var lonely []string
	initial := cr.client.Peers().Initial()
	for _, m := range cr.reading.Models {
		for _, key := range keysOf(m.ModelSpec) {
			if holders := cr.search.Holders(key); len(holders) == 1 && !slices.Contains(initial, holders[0]) {
				lonely = append(lonely, key)
			}
		}
	}
	return lonely
}

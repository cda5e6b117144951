// Package doctor gives a diagnosis what a Report knows about its peer.
package doctor

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/probe"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
)

// New returns a Doctor that consults the latest Report. latest may wait for one until ctx ends, and may return nil.
func New(client *dht.Client, from string, latest func(context.Context) *health.Report) *probe.Doctor {
	return &probe.Doctor{Client: client, From: from, Swarm: func(ctx context.Context, id string) *probe.Swarm {
		if r := latest(ctx); r != nil && r.HasData() && !r.Stale() {
			return describe(r, id)
		}
		return nil
	}}
}

func describe(r *health.Report, id string) *probe.Swarm {
	swarm := &probe.Swarm{ClockOffset: r.ClockOffset, Nodes: r.Cost.Nodes}
	var bootstrap []peer.ID
	for _, b := range r.Bootstrap {
		if id, err := peer.Decode(b.PeerID); err == nil && b.Online {
			bootstrap = append(bootstrap, id)
		}
	}
	for i := range r.Peers {
		p := &r.Peers[i]
		for _, text := range p.Connected {
			addr, err := ma.NewMultiaddr(text)
			if err != nil {
				continue
			}
			if _, relay := p2p.SplitRelay(addr); p2p.IsRelayed(addr) && !slices.Contains(swarm.Relays, relay) {
				swarm.Relays = append(swarm.Relays, relay)
			} else if id, err := peer.Decode(p.ID); err == nil && p.State == health.Online && !p.Bootstrap && !p2p.IsRelayed(addr) {
				swarm.Helpers = append(swarm.Helpers, id)
			}
		}
	}
	// A second opinion costs the helper, so the same ones are not asked every time.
	rand.Shuffle(len(swarm.Helpers), func(i, j int) { swarm.Helpers[i], swarm.Helpers[j] = swarm.Helpers[j], swarm.Helpers[i] })
	// Any directly reachable node can be a relay. Those seen relaying are the likeliest.
	for _, id := range slices.Concat(bootstrap, swarm.Helpers[:min(len(swarm.Helpers), 8)]) {
		if !slices.Contains(swarm.Relays, id) {
			swarm.Relays = append(swarm.Relays, id)
		}
	}
	swarm.Helpers = slices.Insert(swarm.Helpers, min(len(swarm.Helpers), 3), bootstrap...)
	if p := r.Peer(id); p != nil {
		describePeer(swarm, p)
	}
	return swarm
}

func describePeer(swarm *probe.Swarm, p *health.Peer) {
	for _, s := range p.Servers {
		swarm.Spans = append(swarm.Spans, probe.Span{Model: s.Model, Start: s.Start, End: s.End, State: s.Info.State.String()})
		swarm.UsesRelay = swarm.UsesRelay || (s.Info.UsingRelay != nil && *s.Info.UsingRelay)
	}
	for _, f := range p.Findings {
		switch f.Code {
		case finding.RecordInvalid, finding.ExpiryImplausible:
			swarm.Findings = append(swarm.Findings, f)
		case finding.WaitingForRelay:
			swarm.WaitsForRelay = true
		default:
		}
	}
}

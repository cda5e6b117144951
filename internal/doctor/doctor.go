// Package doctor gives a diagnosis what a Report knows about its peer.
package doctor

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/probe"
	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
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
	swarm := &probe.Swarm{ClockOffset: r.ClockOffset, Nodes: r.Cost.Nodes, PublicEntrance: r.PublicEntrance}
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
			if _, relay := peeraddr.SplitRelay(addr); peeraddr.IsRelayed(addr) && !slices.Contains(swarm.Relays, relay) {
				swarm.Relays = append(swarm.Relays, relay)
			} else if id, err := peer.Decode(p.ID); err == nil && p.State == health.Online && !p.Bootstrap && !peeraddr.IsRelayed(addr) {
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
		describePeer(swarm, r, p)
		describeEntrance(swarm, r, p)
	}
	return swarm
}

func describePeer(swarm *probe.Swarm, r *health.Report, p *health.Peer) {
	swarm.Program, swarm.AwaitsAddress = p.Program(), p.AwaitsAddress
	for _, s := range p.Servers {
		span := probe.Span{Model: s.Model, Start: s.Start, End: s.End, State: s.Info.State.String(), Route: probe.Skipped}
		if s.Use.Reason == health.OnRoute || s.Use.Reason == health.AsGood {
			span.Route = probe.OK
		}
		if summary, advice := s.DescribeUse(); s.Use.Reason != "" {
			span.Use = strings.TrimSpace(summary + " " + advice)
		}
		span.Target, span.LastTrial = s.TrialTarget(r.Model(s.Model).NumBlocks), lastTrial(&s)
		swarm.Spans = append(swarm.Spans, span)
		swarm.UsesRelay = swarm.UsesRelay || (s.Info.UsingRelay != nil && *s.Info.UsingRelay)
	}
	for _, f := range p.Findings {
		switch f.Code {
		case finding.RecordInvalid, finding.ExpiryImplausible:
			swarm.Findings = append(swarm.Findings, f)
		case finding.JoiningStuck, finding.ModelMismatch, finding.RelayUnneeded:
			swarm.Context = append(swarm.Context, f)
		case finding.UnreachableByOthers: // the diagnosis asks other peers afresh, and no vantage point
			if slices.ContainsFunc(p.Sightings, func(s health.Sighting) bool { return s.Vantage != "" && s.Check.Outcome == health.Failed }) {
				swarm.Context = append(swarm.Context, f)
			}
		case finding.WaitingForRelay:
			swarm.WaitsForRelay = true
		default:
		}
	}
}

// describeEntrance says whether the initial peers lead a new client to the swarm, and to this peer.
func describeEntrance(swarm *probe.Swarm, r *health.Report, p *health.Peer) {
	if r.Newcomers.Outcome == health.Passed {
		swarm.Newcomers, swarm.NewcomersSummary = probe.OK, "The initial peers lead a new client to the swarm."
	}
	for _, f := range r.Findings {
		shutOut := f.Code == finding.NewcomersCannotJoin && f.Severity == finding.Error
		switch {
		case shutOut, f.Code == finding.BootstrapAlone && f.PeerID == p.ID:
			swarm.Newcomers, swarm.NewcomersSummary = probe.Failed, "It leads a new client to no other node."
			if shutOut {
				swarm.NewcomersSummary = "The initial peers do not lead a new client to the live servers."
			}
		case !p.Bootstrap || (f.Code != finding.SwarmSplit && f.Code != finding.NewcomersCannotJoin):
			continue
		}
		swarm.Context = append(swarm.Context, f)
	}
}

// lastTrial returns nil if the monitor has not tried the span.
func lastTrial(s *health.Server) *probe.LastTrial {
	if s.Inference.At.IsZero() {
		return nil
	}
	return &probe.LastTrial{Time: s.Inference.At, Passed: s.Inference.Outcome == health.Passed, Step: s.Step, Findings: s.TrialFindings}
}

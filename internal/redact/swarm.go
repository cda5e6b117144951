package redact

import (
	"fmt"
	"slices"

	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/health/weights"
)

// Report returns what may be seen of a Report. Its Observation stays whole, so whatever is judged from that needs the policy too.
func (p Policy) Report(original *judge.Report) *judge.Report {
	if p.hidesNothing() {
		return original
	}
	s := swarmPolicy{p.Given(original), map[*announce.Server]*announce.Server{}}
	r := *original
	r.StaleReason = s.Text(r.StaleReason)
	r.Bootstrap = each(r.Bootstrap, s.bootstrap)
	r.Entrance = optional(r.Entrance, s.Finding)
	r.Models = each(r.Models, s.model)
	r.Peers = each(r.Peers, s.peer)
	r.Skipped = each(r.Skipped, s.skipped)
	r.Findings = s.Findings(r.Findings)
	r.Contributors = s.contributors(&r)
	r.Vantages = slices.Clone(r.Vantages)
	for i := range r.Vantages {
		v := &r.Vantages[i]
		v.Reason = s.Text(v.Reason)
		if s.Text(v.Label) != v.Label { // it must still differ from the others
			v.Label = fmt.Sprint("point-", i+1)
		}
	}
	return &r
}

// swarmPolicy is a Policy at work on one Report.
type swarmPolicy struct {
	Policy
	// announcements has what may be seen of each one met so far. A server is listed under its model and under its peer.
	announcements map[*announce.Server]*announce.Server
}

func (p swarmPolicy) bootstrap(b judge.Bootstrap) judge.Bootstrap {
	b.Addrs = private(p.Policy, b.Addrs)
	b.Findings = p.Findings(b.Findings)
	return b
}

func (p swarmPolicy) skipped(s seen.Skipped) seen.Skipped {
	s.Key, s.Subkey, s.Reason = p.Text(s.Key), p.Text(s.Subkey), p.Text(s.Reason)
	return s
}

func (p swarmPolicy) model(m judge.Model) judge.Model {
	if p.Text(m.Repository) != m.Repository { // part of a link is no use
		m.Repository = ""
	}
	m.Name, m.ShortName = p.Text(m.Name), p.Text(m.ShortName)
	m.Cause = optional(m.Cause, p.Finding)
	m.Findings = p.Findings(m.Findings)
	m.Servers = each(m.Servers, p.server)
	m.Losses = each(m.Losses, p.loss)
	m.Adapters = each(m.Adapters, p.adapter)
	m.Inference.Summary = p.Text(m.Inference.Summary)
	m.Tasks = each(m.Tasks, func(c judge.TaskCoverage) judge.TaskCoverage {
		c.Adapter = p.Text(c.Adapter)
		return c
	})
	m.Shape = optional(m.Shape, func(c weights.Config) weights.Config {
		c.Architecture, c.Dtype = p.Text(c.Architecture), p.Text(c.Dtype)
		return c
	})
	return m
}

func (p swarmPolicy) adapter(a judge.Adapter) judge.Adapter {
	a.Name = p.Text(a.Name)
	return a
}

func (p swarmPolicy) loss(l judge.Loss) judge.Loss {
	l.Name = p.Name(l.PeerID, l.Name)
	l.Cause = optional(l.Cause, p.Finding)
	return l
}

func (p swarmPolicy) peer(peer judge.Peer) judge.Peer {
	peer.Name = p.Name(peer.ID, peer.Name)
	peer.Addrs, peer.Connected = private(p.Policy, peer.Addrs), private(p.Policy, peer.Connected)
	peer.Listing = optional(peer.Listing, func(a announce.Server) announce.Server { return *p.announcement(peer.ID, a) })
	peer.WholeModels = each(peer.WholeModels, p.Text)
	peer.Servers = each(peer.Servers, p.server)
	peer.Findings = p.Findings(peer.Findings)
	peer.Sightings = each(peer.Sightings, func(s judge.Sighting) judge.Sighting {
		s.Vantage = p.Text(s.Vantage)
		return s
	})
	peer.LastFailure = optional(peer.LastFailure, func(f judge.Failure) judge.Failure {
		f.Cause = p.Finding(f.Cause)
		return f
	})
	return peer
}

func (p swarmPolicy) server(s judge.Server) judge.Server {
	if s.Info != nil && p.announcements[s.Info] == nil {
		p.announcements[s.Info] = p.announcement(s.PeerID, *s.Info)
	}
	s.Info = p.announcements[s.Info]
	s.Announced = p.rung(s.Announced)
	s.Found = p.rung(s.Found)
	s.Reached = p.rung(s.Reached)
	s.Computes = p.rung(s.Computes)
	s.Right = p.rung(s.Right)
	s.Slow = optional(s.Slow, p.Finding)
	s.Tasks = each(s.Tasks, func(c judge.TaskCheck) judge.TaskCheck {
		c.Adapter, c.Rung = p.Text(c.Adapter), p.rung(c.Rung)
		return c
	})
	return s
}

func (p swarmPolicy) rung(r judge.Rung) judge.Rung {
	r.Cause = optional(r.Cause, p.Finding)
	return r
}

func (p swarmPolicy) announcement(peerID string, a announce.Server) *announce.Server {
	if _, earned := p.earned[peerID]; p.HideNames && !earned {
		a.PublicName = nil
	}
	a.PublicName = optional(a.PublicName, p.Text)
	a.Version = optional(a.Version, p.version)
	a.TorchDtype, a.QuantType = optional(a.TorchDtype, p.Text), optional(a.QuantType, p.Text)
	a.Adapters = each(a.Adapters, p.Text)
	a.NextPings = withPlainKeys(p.Policy, a.NextPings)
	a.Extra = p.fields(a.Extra)
	a.SignedAddrs = private(p.Policy, a.SignedAddrs)
	return &a
}

// contributors leaves out the names that no server of r shows, and adds up those that differed only in an address.
func (p swarmPolicy) contributors(r *judge.Report) []judge.Contributor {
	shown := map[string]bool{}
	for _, a := range p.announcements {
		shown[a.Name()] = true
	}
	var merged []judge.Contributor
	index := map[string]int{}
	for _, c := range r.Contributors {
		c.Name = p.Text(c.Name)
		if i, met := index[c.Name]; met {
			merged[i].Blocks += c.Blocks
		} else if shown[c.Name] {
			index[c.Name] = len(merged)
			merged = append(merged, c)
		}
	}
	slices.SortStableFunc(merged, func(a, b judge.Contributor) int { return b.Blocks - a.Blocks })
	return merged
}

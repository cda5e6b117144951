package swarm

import (
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// bootstrapFaults has a fault for each bootstrap peer that is down.
func bootstrapFaults(r *judge.Report) []subject.Fault {
	var faults []subject.Fault
	for i := range r.Bootstrap {
		if b := &r.Bootstrap[i]; b.Outcome() == judge.Failed {
			faults = append(faults, subject.Fault{Kind: BootstrapDown, Names: serverNames(b.PeerID, nameOf(r, b.PeerID))})
		}
	}
	return faults
}

// deadBootstrapBehind returns the faults of the bootstrap peers that are this server itself, or its relay.
func deadBootstrapBehind(r *judge.Report, id string) []subject.Fault {
	var relayed []finding.Finding
	if p := r.Peer(id); p != nil {
		relayed = slices.DeleteFunc(slices.Clone(p.Findings), func(f finding.Finding) bool { return f.Code != finding.RelayUnreachable })
	}
	var behind []subject.Fault
	for _, fault := range bootstrapFaults(r) {
		bootstrap := fault.Names[0]
		if bootstrap == id || slices.ContainsFunc(relayed, func(f finding.Finding) bool { return strings.Contains(f.Address, bootstrap+"/p2p-circuit") }) {
			behind = append(behind, fault)
		}
	}
	return behind
}

// serverNames starts with the peer ID.
func serverNames(id, publicName string) []string {
	if name := strings.TrimSpace(publicName); name != "" {
		return []string{id, name}
	}
	return []string{id}
}

// faultsOf returns the alerts that a lost server has: its own, or those of the bootstrap peers that it went with.
func faultsOf(r *judge.Report, lost judge.Loss) []subject.Fault {
	if behind := deadBootstrapBehind(r, lost.PeerID); behind != nil {
		return behind
	}
	return []subject.Fault{{Kind: ServerDown, Names: serverNames(lost.PeerID, lost.Name)}}
}

// blame makes a model's condition follow from the losses that left these blocks as they are, and names the first as its cause.
func blame(r *judge.Report, m *judge.Model, c subject.Condition, ranges []blocks.Range) subject.Condition {
	for i, lost := range m.LastToGo(ranges) {
		c.Follows = append(c.Follows, faultsOf(r, lost)...)
		if i == 0 {
			c.PeerID = lost.PeerID
			c.Cause = strings.TrimSpace("Server " + serverLabel(lost.PeerID, lost.Name) + " " + howItWent[lost.Way] + ". " + causeOf(lost.Cause).Text)
		}
	}
	return c
}

// precede makes a model's condition follow from the losses that the latest crawl has seen, and leaves it its own cause.
func precede(r *judge.Report, m *judge.Model, c subject.Condition) subject.Condition {
	for _, lost := range m.Losses {
		if !lost.At.Before(r.UpdatedAt.Add(-r.Cost.Duration)) {
			c.Follows = append(c.Follows, faultsOf(r, lost)...)
		}
	}
	return c
}

// Package judge turns an Observation into a Report. It reads no clock or network, so a saved Observation replays exactly.
// ladder.go says how one server is judged, and verdict.go how a model is.
package judge

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/dialect"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// Report holds the judgements about a swarm. It is shared between readers, so nobody may change it.
// Peer IDs in it are in base58. Names, prefixes and other announced text are untrusted.
type Report struct {
	// AttemptedAt is when the latest crawl ended, whether or not it could read the swarm, or when a crash was seen since.
	AttemptedAt time.Time
	// UpdatedAt is when the last good crawl ended. It is zero if there has been none.
	UpdatedAt time.Time
	// StaleReason is a plain sentence if the data is older than it should be, and otherwise empty.
	// In a stale Report, only Bootstrap and the findings about the swarm are of AttemptedAt.
	StaleReason string
	// Cost is that of the last good crawl.
	Cost seen.Cost
	// ClockOffset is the swarm's median clock less the monitor's, in seconds.
	ClockOffset float64
	// Dialect is that of most of the swarm's nodes.
	Dialect dialect.Name
	// Bootstrap has each distinct initial peer, in configured order.
	Bootstrap []Bootstrap
	// Newcomers is whether the initial peers alone lead a new client to live servers for the watched models' blocks.
	Newcomers Check
	// Entrance is the one of Findings that says why new clients do not get in, or may not, and otherwise nil.
	Entrance *finding.Finding
	// TriesInference is whether trials of inference are made, so that a server without one is still waiting for it.
	TriesInference bool
	// Vantages has the configured vantage points, in order.
	Vantages []VantagePoint
	// Models has the configured models in order, then the indexed ones from the largest.
	Models []Model
	// Peers has the servers, the listed nodes, the bootstrap peers and any other peer with a fault, sorted by ID.
	Peers []Peer
	// Contributors has the names shown on servers of official models, from the one with most blocks.
	Contributors []Contributor
	// Skipped has the records that could not be used.
	Skipped []seen.Skipped
	// Findings are about the swarm as a whole and its bootstrap peers, the gravest first.
	Findings []finding.Finding

	observation *seen.Observation
}

// Contributor is the number of online blocks under one public name.
type Contributor struct {
	Name   string
	Blocks int
}

// Observation returns what the Report was made from, for a question that takes judging it again. Nothing is withheld from it.
func (r *Report) Observation() *seen.Observation { return r.observation }

// HasData reports whether any crawl has read the swarm.
func (r *Report) HasData() bool { return !r.UpdatedAt.IsZero() }

// Stale reports whether the data is older than it should be.
func (r *Report) Stale() bool { return r.StaleReason != "" }

// Model returns the model with this DHT prefix, or nil.
func (r *Report) Model(prefix string) *Model {
	if i := slices.IndexFunc(r.Models, func(m Model) bool { return m.Prefix == prefix }); i >= 0 {
		return &r.Models[i]
	}
	return nil
}

// Peer returns the peer with this ID, or nil.
func (r *Report) Peer(id string) *Peer {
	if i, ok := slices.BinarySearchFunc(r.Peers, id, func(p Peer, id string) int { return cmp.Compare(p.ID, id) }); ok {
		return &r.Peers[i]
	}
	return nil
}

// AllFindings yields each finding once: the swarm's, then the models', then the peers'.
func (r *Report) AllFindings() iter.Seq[finding.Finding] {
	all := slices.Clone(r.Findings)
	for i := range r.Models {
		all = append(all, r.Models[i].Findings...)
	}
	for i := range r.Peers {
		all = append(all, r.Peers[i].Findings...)
	}
	return slices.Values(all)
}

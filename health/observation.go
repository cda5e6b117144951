package health

import (
	"errors"
	"fmt"
	"time"

	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/trial"
)

// The limits of one crawl. Reaching one is a finding.
const (
	maxModels = 256
	maxBlocks = 4096
	maxKeys   = 65536
	maxPeers  = 10000
	// maxSkipped is how many skipped records a Report lists.
	maxSkipped = 1000
)

// Observation is what one crawl saw, with the little that it carries over from the one before.
// It is plain data, and its JSON form is a stored format: fields can be added, never changed.
// Nobody may change an Observation once Crawl has returned it.
type Observation struct {
	// Time is when the crawl ended, or when a crash was added to it.
	Time time.Time `json:"time"`
	// Failure is a plain sentence if the swarm could not be read. Reading is then an earlier crawl's, or nil.
	Failure   string      `json:"failure,omitempty"`
	Bootstrap []Bootstrap `json:"bootstrap"`
	Reading   *Reading    `json:"reading,omitempty"`
	// Findings are about the monitor's own link during this crawl, good or failed.
	Findings []finding.Finding `json:"findings,omitempty"`
}

// Reading is what a crawl that could read the swarm found there.
type Reading struct {
	Time time.Time `json:"time"`
	Cost Cost      `json:"cost"`
	// ClockOffset is the swarm's median clock less ours, in seconds.
	ClockOffset float64        `json:"clock_offset,omitempty"`
	Models      []ModelReading `json:"models"`
	Peers       []PeerReading  `json:"peers"`
	// Skipped has the bad index entries, and records too large to keep.
	Skipped []Skipped `json:"skipped,omitempty"`
	// Findings are about the DHT as a whole and the limits of the crawl.
	Findings []finding.Finding `json:"findings,omitempty"`
	// Newcomer is what a new client got. It is nil in a reading from before that was checked.
	Newcomer *NewcomerReading `json:"newcomer,omitempty"`
	// Vantages has what each configured vantage point said.
	Vantages []Vantage `json:"vantages,omitempty"`
	// Trials are the trials of inference that had ended by then. It is nil if none are made.
	Trials *trial.Results `json:"trials,omitempty"`
}

// ModelSpec names a model to look for.
type ModelSpec struct {
	Prefix     string `json:"prefix"`
	NumBlocks  int    `json:"num_blocks"`
	Repository string `json:"repository,omitempty"`
	// Limited notes that access to the weights is restricted.
	Limited bool `json:"limited,omitempty"`
}

// ModelReading is what the DHT holds under one model's block keys.
type ModelReading struct {
	ModelSpec
	Official bool `json:"official,omitempty"`
	// IndexKey is the index that lists it, if one does.
	IndexKey string `json:"index_key,omitempty"`
	// Listings are the index entries that may contradict it.
	Listings []Listing `json:"listings,omitempty"`
	// LastSeen is when it was last in an index or announced.
	LastSeen time.Time `json:"last_seen,omitzero"`
	// Records are sorted by subkey, then by block.
	Records []Record `json:"records,omitempty"`
	// Unanswered has the blocks that no node answered for.
	Unanswered []Range `json:"unanswered,omitempty"`
}

// Record is one entry as it stands under a run of consecutive block keys.
type Record struct {
	Subkey string `json:"subkey"`
	Range
	// Value is the announcement, undecoded.
	Value []byte `json:"value"`
	// Expiry is in Unix seconds, by the writer's clock.
	Expiry float64 `json:"expiry"`
	// Seen is when a node last held it. It is zero if one did in this crawl.
	Seen time.Time `json:"seen,omitzero"`
}

// PeerReading is what a crawl learned of one peer, apart from its records.
type PeerReading struct {
	ID        string   `json:"id"`
	Addrs     []string `json:"addrs,omitempty"`
	Connected []string `json:"connected,omitempty"`
	// FirstSeen is when its present run of announcements was first seen. Newcomer means that the crawl before did not see it.
	FirstSeen time.Time `json:"first_seen,omitzero"`
	Newcomer  bool      `json:"newcomer,omitempty"`
	// Silenced means that it used to announce blocks, no longer does, and still answers DHT calls.
	Silenced bool `json:"silenced,omitempty"`
	// ClockOffset is its clock less ours, in seconds, if it was measured.
	ClockOffset *float64 `json:"clock_offset,omitempty"`

	// Probe is nil if the peer was not announced online.
	Probe *Probe `json:"probe,omitempty"`
	// Failures counts the crawls in a row in which its probe failed. Reached is whether a probe passed before those.
	Failures    int      `json:"failures,omitempty"`
	Reached     bool     `json:"reached,omitempty"`
	LastFailure *Failure `json:"last_failure,omitempty"`
	// Crashed is when it was found down after its connection had dropped. It is zero again once a probe passes.
	Crashed time.Time `json:"crashed,omitzero"`
	// WasCapped is set while its probe does not pass, if the last one that did went through a capped relay.
	WasCapped bool `json:"was_capped,omitempty"`
	// ReachedSince is when its present run of passed probes began. It is zero if that was before the monitor's first crawl.
	ReachedSince time.Time `json:"reached_since,omitzero"`
	// Link and Opinions are nil until it has had its turn. Loading is nil unless it is joining.
	Link     *LinkReading    `json:"link,omitempty"`
	Opinions *OpinionReading `json:"opinions,omitempty"`
	Loading  *Loading        `json:"loading,omitempty"`
	// Faults are its misdeeds as a DHT node.
	Faults []finding.Finding `json:"faults,omitempty"`
}

// Probe is the outcome of one crawl's reachability check.
type Probe struct {
	// Checked is false if the monitor's own trouble prevented the check. Congested means that this was its own link.
	Checked   bool              `json:"checked"`
	Congested bool              `json:"congested,omitempty"`
	Reachable bool              `json:"reachable"`
	Relayed   bool              `json:"relayed,omitempty"`
	Capped    bool              `json:"capped,omitempty"`
	Addr      string            `json:"addr,omitempty"`
	RoundTrip time.Duration     `json:"round_trip_ns,omitempty"`
	Findings  []finding.Finding `json:"findings,omitempty"`
}

// Validate says why a model cannot be looked for, or returns nil.
func (m ModelSpec) Validate() error {
	if err := announce.CheckPrefix(m.Prefix); err != nil {
		return err
	}
	if m.NumBlocks < 1 || m.NumBlocks > maxBlocks {
		return fmt.Errorf("the number of blocks is %d, and must be from 1 to %d", m.NumBlocks, maxBlocks)
	}
	return nil
}

// Validate checks an Observation that was read from a file or a store. Assess and Crawl need one that passes.
func (o *Observation) Validate() error {
	switch {
	case o.Time.IsZero():
		return errors.New("the observation has no time")
	case o.Reading == nil && o.Failure == "":
		return errors.New("the observation has neither a reading nor a failure")
	case o.Reading == nil:
		return nil
	case o.Reading.Time.IsZero():
		return errors.New("the reading has no time")
	}
	specs := make([]ModelSpec, len(o.Reading.Models))
	for i, m := range o.Reading.Models {
		specs[i] = m.ModelSpec
		for _, record := range m.Records {
			if !record.within(m.NumBlocks) {
				return fmt.Errorf("model %q: a record lies outside its blocks", m.Prefix)
			}
		}
		end := 0
		for _, r := range m.Unanswered {
			if !r.within(m.NumBlocks) || r.Start < end {
				return fmt.Errorf("model %q: the unanswered ranges overlap or lie outside its blocks", m.Prefix)
			}
			end = r.End
		}
	}
	if err := o.Reading.Trials.Validate(maxBlocks); err != nil {
		return err
	}
	return validateModels(specs)
}

func validateModels(specs []ModelSpec) error {
	if len(specs) > maxModels {
		return fmt.Errorf("%d models are over the limit of %d", len(specs), maxModels)
	}
	keys, seen := 0, map[string]bool{}
	for _, m := range specs {
		if err := m.Validate(); err != nil {
			return fmt.Errorf("model %q: %w", m.Prefix, err)
		}
		if seen[m.Prefix] {
			return fmt.Errorf("model %q is listed twice", m.Prefix)
		}
		seen[m.Prefix] = true
		keys += m.NumBlocks
	}
	if keys > maxKeys {
		return fmt.Errorf("the models have %d blocks in all, over the limit of %d", keys, maxKeys)
	}
	return nil
}

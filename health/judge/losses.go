package judge

import (
	"cmp"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// Loss is a server that served some blocks of a model, and no longer does.
type Loss struct {
	PeerID string
	// Name is the public name that it had, if any.
	Name   string
	Blocks []blocks.Range
	Way    Way
	// At is when it stopped serving them, as far as that is known.
	At time.Time
	// Cause is the finding that it has for that, or nil.
	Cause *finding.Finding
}

// Way is how a server stopped serving. The values are part of stored history.
type Way string

// The ways.
const (
	Left    Way = "left"
	Moved   Way = "moved"
	Reloads Way = "loading"
	// FellSilent means that it is still running, and that its records have expired.
	FellSilent        Way = "not_announcing"
	BecameUnreachable Way = "unreachable"
	Fails             Way = "failing"
)

// listLosses gives a model its Losses: the spans that are no longer announced online, and those that are out by a fault of their own.
func (a *assessment) listLosses(m *Model, reading *seen.ModelReading) {
	for _, d := range reading.Departures {
		loss := Loss{PeerID: d.PeerID, Name: d.Name, Blocks: []blocks.Range{d.Range}, Way: Left, At: d.Time}
		switch s, p := m.Server(d.PeerID), a.peers[d.PeerID]; {
		case p != nil && p.Silent:
			loss.Way, loss.Cause = FellSilent, finding.First(p.Findings, finding.NotAnnouncing)
		case s == nil || !s.State.Holds():
		case s.Range != d.Range:
			loss.Way = Moved
		default:
			loss.Way = Reloads
		}
		m.Losses = append(m.Losses, loss)
	}
	for i := range m.Servers {
		s := &m.Servers[i]
		loss := Loss{PeerID: s.PeerID, Name: s.Info.Name(), Blocks: []blocks.Range{s.Range}, Way: Fails, Cause: s.OwnFault()}
		switch {
		case s.State == Unreachable:
			loss.Way = BecameUnreachable
		case loss.Cause != nil:
		case len(s.Outvoted) > 0:
			loss.Blocks, loss.Cause = s.Outvoted, s.Right.Cause
		default:
			continue
		}
		if p := cmp.Or(a.readings[s.PeerID], &seen.PeerReading{ID: s.PeerID}); !p.NeverServed() {
			loss.At = a.reading.OutSince(m.Prefix, p)
		}
		m.Losses = append(m.Losses, loss)
	}
}

// LastToGo returns the losses by which some blocks came to have the servers that they have now: for each block, the latest.
// Those that came first lead, and of simultaneous ones the one that had most of these blocks.
func (m *Model) LastToGo(ranges []blocks.Range) []Loss {
	latest := make([]time.Time, m.NumBlocks)
	var touching []Loss
	for _, loss := range m.Losses {
		var shared []blocks.Range
		for _, had := range loss.Blocks {
			shared = append(shared, had.Shared(ranges)...)
		}
		for block := range blocks.Each(shared) {
			if loss.At.After(latest[block]) {
				latest[block] = loss.At
			}
		}
		loss.Blocks = shared
		touching = append(touching, loss)
	}
	last := slices.DeleteFunc(touching, func(loss Loss) bool {
		for block := range blocks.Each(loss.Blocks) {
			if loss.At.Equal(latest[block]) {
				return false
			}
		}
		return true
	})
	slices.SortFunc(last, func(a, b Loss) int {
		return cmp.Or(a.At.Compare(b.At), blocks.Count(b.Blocks)-blocks.Count(a.Blocks), cmp.Compare(a.PeerID, b.PeerID))
	})
	return last
}

// Culprit returns the first of LastToGo, or nil. Findings, events and alerts all name this one.
func (m *Model) Culprit(ranges []blocks.Range) *Loss {
	if last := m.LastToGo(ranges); len(last) > 0 {
		return &last[0]
	}
	return nil
}

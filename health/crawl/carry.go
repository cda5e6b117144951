package crawl

import (
	"cmp"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/seen"
)

// What a crawl carries over from the one before. These functions are pure.

// keptLoads is how many of a server's loads are remembered.
const keptLoads = 8

// carryServer returns a server's reading, from the one before and from this crawl's spans, probe and link, which are in p.
func carryServer(p seen.PeerReading, old *seen.PeerReading, previous, reading *seen.Reading) seen.PeerReading {
	p.FirstSeen, p.Newcomer, p.LastFailure = old.FirstSeen, old.Newcomer, old.LastFailure
	if p.FirstSeen.IsZero() {
		p.FirstSeen, p.Newcomer = reading.Time, reading.Time.Sub(previous.Time) < seen.RelayWait
	}
	p.Loads = carryLoads(old, p.Holds, reading.Time)
	p.LastAnswer, p.WasCapped = old.LastAnswer, old.Capped()
	switch {
	case p.Probe == nil: // a server that moves to other blocks is joining meanwhile
		if old.Lost() {
			p.LastAnswer = time.Time{}
		}
	case p.Probe.Answered:
		p.LastAnswer, p.WasCapped, p.ReachedSince = reading.Time, false, old.ReachedSince
		if !old.Probe.Reached() && !previous.Time.IsZero() {
			p.ReachedSince = reading.Time
		}
	default:
		p.Failures, p.LostSince, p.Crashed = old.Failures, old.LostSince, old.Crashed
		if p.ProbeFailed(reading.Timeout) {
			p.Failures++
			p.LastFailure = &seen.FailedProbe{Time: reading.Time, Error: p.Probe.Errors.Telling()[0]}
		}
		if p.Lost() && p.LostSince.IsZero() {
			p.LostSince = reading.Time
		}
	}
	return p
}

// carryLoads adds a load if a known server has other blocks than before, or loads those that it served.
func carryLoads(old *seen.PeerReading, held []seen.Holding, now time.Time) []seen.Load {
	for _, h := range held {
		continues := func(was seen.Holding) bool {
			return was.Model == h.Model && was.Range == h.Range && (was.Loading || !h.Loading)
		}
		if !old.FirstSeen.IsZero() && !slices.ContainsFunc(old.Holds, continues) {
			return append(slices.Clone(old.Loads[max(len(old.Loads)+1-keptLoads, 0):]), seen.Load{Time: now, Range: h.Range})
		}
	}
	return old.Loads
}

// mayBeSilent returns the peers that answered and served before, and whose records a reading lacks although it has all of their model.
func mayBeSilent(previous, reading *seen.Reading, servers map[string][]seen.Span) []string {
	wasRead := func(held seen.Holding) bool {
		return slices.ContainsFunc(reading.Models, func(m seen.ModelReading) bool { return m.Prefix == held.Model && !held.Overlaps(m.Unanswered) })
	}
	var ids []string
	for _, old := range previous.Peers {
		if servers[old.ID] == nil && (old.Silenced || old.Probe.Reached()) && slices.ContainsFunc(old.Holds, wasRead) {
			ids = append(ids, old.ID)
		}
	}
	return ids
}

// carryVantages leaves out what vantage points say of peers that are no servers here.
// One that gives nothing keeps the servers that it last failed to reach, since that is no sign that they are mended.
func carryVantages(before, vantages []seen.Vantage, servers map[string][]seen.Span) []seen.Vantage {
	for i := range vantages {
		v := &vantages[i]
		if at := slices.IndexFunc(before, func(old seen.Vantage) bool { return old.Label == v.Label }); at >= 0 && v.Failure != "" {
			unreached := slices.DeleteFunc(slices.Clone(before[at].Peers), func(p seen.VantagePeer) bool { return p.Fault == "" })
			if before[at].Failure != "" || len(unreached) < len(before[at].Peers) { // else its own network was the fault
				v.Time, v.Peers = before[at].Time, unreached
			}
		}
		v.Peers = slices.DeleteFunc(v.Peers, func(s seen.VantagePeer) bool { return servers[s.ID] == nil })
		slices.SortStableFunc(v.Peers, func(a, b seen.VantagePeer) int { return cmp.Compare(a.ID, b.ID) })
	}
	return vantages
}

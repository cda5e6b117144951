package event

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/finding"
)

// Compare returns the baseline after a Report and the changes that lead to it, causes before effects.
// It changes neither argument. A first observation of anything is no change.
func Compare(before Baseline, r *health.Report) (Baseline, []Event) {
	c := comparison{report: r}
	after := before
	after.Failing = r.Stale()
	if before.Interrupted && !before.Failing { // failed crawls observe the bootstrap peers too
		c.unwatchedSince = before.SeenAt
	}
	after.Bootstrap = c.bootstrap(before.Bootstrap)

	c.unwatchedSince = time.Time{}
	switch {
	case after.Failing && !before.Failing:
		c.add(CrawlFailed, "", "", "The monitor could not read the swarm. %s", r.StaleReason)
	case before.Failing && !after.Failing:
		c.add(CrawlResumed, "", "", "The monitor can read the swarm again.")
	}
	if after.Failing {
		// Its models are those of an earlier crawl. The next good one has the whole stretch to account for.
		return after, c.events
	}

	if before.Interrupted || before.Failing {
		c.unwatchedSince = before.SeenAt
	}
	after.SeenAt, after.Interrupted = r.AttemptedAt, false
	after.Models = make(map[string]Model, len(r.Models))
	for i := range r.Models {
		m := &r.Models[i]
		was, known := before.Models[m.Prefix]
		switch watched := !before.SeenAt.IsZero() && c.unwatchedSince.IsZero(); {
		case !known:
			// After a restart, a new model may be a change in the monitor's settings and not in the swarm.
			was.Complete = watched
		case was.NumBlocks != m.NumBlocks && !watched:
			was = Model{}
		}
		after.Models[m.Prefix] = c.model(was, m)
	}
	return after, c.events
}

type comparison struct {
	report *health.Report
	// unwatchedSince is zero if the baseline is of the crawl just before the report's.
	unwatchedSince time.Time
	events         []Event
}

func (c *comparison) add(kind Kind, model, peerID, format string, args ...any) {
	summary := fmt.Sprintf(format, args...)
	if !c.unwatchedSince.IsZero() {
		summary += c.unwatchedSince.UTC().Format(" This happened after 2006-01-02 15:04 UTC, during a gap in the record.")
	}
	c.events = append(c.events, Event{Time: c.report.AttemptedAt, Kind: kind, Model: model, PeerID: peerID, Summary: summary})
}

func (c *comparison) bootstrap(before map[string]bool) map[string]bool {
	after := make(map[string]bool, len(c.report.Bootstrap))
	for _, b := range c.report.Bootstrap {
		was, known := before[b.PeerID]
		if !b.Online && Unchecked(b.Findings) {
			if known {
				after[b.PeerID] = was
			}
			continue
		}
		after[b.PeerID] = b.Online
		switch {
		case !known || was == b.Online:
		case b.Online:
			c.add(BootstrapRecovered, "", b.PeerID, "Bootstrap peer %s answers again.", finding.ShortID(b.PeerID))
		default:
			c.add(BootstrapDown, "", b.PeerID, "Bootstrap peer %s stopped answering.", finding.ShortID(b.PeerID))
		}
	}
	return after
}

func (c *comparison) model(before Model, m *health.Model) Model {
	after := Model{NumBlocks: m.NumBlocks, Verdict: before.Verdict, Complete: before.Complete || !partlyRead(m), Servers: map[string]Span{}}
	offline := map[string]bool{}
	for i := range m.Servers {
		s := &m.Servers[i]
		if s.State == health.Offline {
			offline[s.PeerID] = true
			continue
		}
		was, known := before.Servers[s.PeerID]
		now := c.span(was, s)
		after.Servers[s.PeerID] = now
		switch {
		case known:
			c.serverChanges(m, s.PeerID, was, now)
		case before.Complete:
			c.serverJoined(m, s.PeerID, now)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(before.Servers)) {
		was := before.Servers[id]
		switch _, stays := after.Servers[id]; {
		case stays:
		case partlyRead(m) && !offline[id]:
			after.Servers[id] = was
		default:
			c.add(ServerLeft, m.Prefix, id, "Server %s left %s, where it had %s.", serverLabel(id, was), modelLabel(m), blocks(was.Range))
		}
	}

	if m.Verdict == health.Unknown || before.Verdict == health.Broken && restsOnUnreachable(m, after) {
		return after
	}
	after.Verdict = m.Verdict
	switch was, is := before.Verdict == health.Broken, m.Verdict == health.Broken; {
	case before.Verdict == "" || was == is:
	case is:
		c.modelBroken(m, before, after)
	default:
		c.modelRecovered(m, before, after)
	}
	return after
}

// restsOnUnreachable reports whether some block's only online servers have yet to pass a check after failing one.
func restsOnUnreachable(m *health.Model, after Model) bool {
	doubtful := make([]int, len(m.Blocks))
	for _, s := range m.Servers {
		if s.State != health.Online || !after.Servers[s.PeerID].Unreachable {
			continue
		}
		for block := s.Start; block < min(s.End, len(doubtful)); block++ {
			if doubtful[block]++; doubtful[block] >= m.Blocks[block].Online {
				return true
			}
		}
	}
	return false
}

func (c *comparison) span(was Span, s *health.Server) Span {
	now := Span{Range: s.Range, Name: tidy(s.Info.Name()), Joining: s.State == health.Joining, Unreachable: s.State == health.Unreachable}
	if p := c.report.Peer(s.PeerID); now.Joining || s.State == health.Online && p != nil && !Answered(p) {
		now.Unreachable = was.Unreachable
	}
	return now
}

func (c *comparison) serverJoined(m *health.Model, id string, now Span) {
	verb := "with"
	if now.Joining {
		verb = "and is loading"
	}
	c.add(ServerJoined, m.Prefix, id, "Server %s joined %s %s %s.", serverLabel(id, now), modelLabel(m), verb, blocks(now.Range))
	if now.Unreachable {
		c.add(ServerUnreachable, m.Prefix, id, "Server %s of %s is unreachable.%s", serverLabel(id, now), modelLabel(m), c.cause(id))
	}
}

func (c *comparison) serverChanges(m *health.Model, id string, was, now Span) {
	if was == now {
		return
	}
	server, model := serverLabel(id, now), modelLabel(m)
	switch {
	case was.Range != now.Range:
		c.add(ServerMoved, m.Prefix, id, "Server %s of %s moved from %s to %s.", server, model, blocks(was.Range), blocks(now.Range))
	case now.Joining && !was.Joining:
		c.add(ServerJoined, m.Prefix, id, "Server %s joined %s anew and is loading %s.", server, model, blocks(now.Range))
	}
	switch {
	case now.Unreachable && !was.Unreachable:
		c.add(ServerUnreachable, m.Prefix, id, "Server %s of %s became unreachable.%s", server, model, c.cause(id))
	case was.Unreachable && !now.Unreachable:
		c.add(ServerRecovered, m.Prefix, id, "Server %s of %s is reachable again.", server, model)
	}
}

// cause returns a space and the sentence that says why a peer is unreachable, if there is one.
func (c *comparison) cause(id string) string {
	if p := c.report.Peer(id); p != nil && len(p.Findings) > 0 {
		return " " + p.Findings[0].Summary
	}
	return ""
}

// departure is a server that stopped serving blocks which are now missing.
type departure struct {
	peerID    string
	uncovered []health.Range
	count     int
}

func (c *comparison) modelBroken(m *health.Model, before, after Model) {
	var departures []departure
	for id, was := range before.Servers {
		// A span that is unchanged over missing blocks was only carried over blocks that had no answer.
		if !was.serving() || after.Servers[id] == was {
			continue
		}
		d := departure{peerID: id}
		for _, gap := range m.Missing {
			if both := (health.Range{Start: max(gap.Start, was.Start), End: min(gap.End, was.End)}); both.Len() > 0 {
				d.uncovered, d.count = append(d.uncovered, both), d.count+both.Len()
			}
		}
		if d.count > 0 {
			departures = append(departures, d)
		}
	}
	if len(departures) == 0 {
		c.add(ModelBroken, m.Prefix, "", "%s broke: no server has %s.", modelLabel(m), health.DescribeBlocks(m.Missing))
		return
	}

	d := slices.MinFunc(departures, func(a, b departure) int {
		return cmp.Or(cmp.Compare(b.count, a.count), cmp.Compare(a.peerID, b.peerID))
	})
	was := before.Servers[d.peerID]
	how := "went back to loading"
	switch now, stays := after.Servers[d.peerID]; {
	case !stays:
		how = "left"
	case now.Range != was.Range:
		how = "moved"
	case now.Unreachable:
		how = "became unreachable"
	}
	rest := ""
	if others := len(departures) - 1; others > 0 {
		rest = fmt.Sprintf(" It also lost %s.", count(others, "other server"))
	}
	if !slices.Equal(d.uncovered, m.Missing) {
		rest += fmt.Sprintf(" In all, it lacks %s.", health.DescribeBlocks(m.Missing))
	}
	c.add(ModelBroken, m.Prefix, d.peerID, "%s broke: server %s %s, which uncovered %s.%s",
		modelLabel(m), serverLabel(d.peerID, was), how, health.DescribeBlocks(d.uncovered), rest)
}

// modelRecovered credits the server that has most of the blocks that were missing.
func (c *comparison) modelRecovered(m *health.Model, before, after Model) {
	covered := make([]bool, max(before.NumBlocks, m.NumBlocks))
	for _, was := range before.Servers {
		for block := was.Start; was.serving() && block < min(was.End, len(covered)); block++ {
			covered[block] = true
		}
	}
	var helper string
	most := 0
	for _, s := range m.Servers {
		filled := 0
		for block := s.Start; s.State == health.Online && block < min(s.End, len(covered)); block++ {
			if !covered[block] {
				filled++
			}
		}
		if filled > most {
			helper, most = s.PeerID, filled
		}
	}
	if helper == "" {
		c.add(ModelRecovered, m.Prefix, "", "%s recovered: every block has a server.", modelLabel(m))
		return
	}
	span := after.Servers[helper]
	c.add(ModelRecovered, m.Prefix, helper, "%s recovered: server %s now serves %s.", modelLabel(m), serverLabel(helper, span), blocks(span.Range))
}

package swarm

import (
	"maps"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/sanitize"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// longestName is how many characters of a public name are stored with each event.
const longestName = 256

// compare returns the changes that lead from a baseline to a Report. It changes neither argument.
// A first observation of anything is no change.
func compare(baseline subject.Baseline, r *judge.Report) subject.Changes {
	c := comparison{report: r}
	before := subject.Facts[facts](baseline)
	after := before
	after.Failing = r.Stale()
	if baseline.Interrupted && !before.Failing { // failed crawls observe the bootstrap peers too
		c.gapStart = baseline.SeenAt
	}
	after.Bootstrap = c.bootstrap(before.Bootstrap)

	c.gapStart = time.Time{}
	switch {
	case after.Failing && !before.Failing:
		c.add(EventCrawlFailed, subject.Event{Subject: subject.Monitor(), Cause: subject.Cause{Code: string(EventCrawlFailed), Text: r.StaleReason}})
	case before.Failing && !after.Failing:
		c.add(EventCrawlResumed, subject.Event{Subject: subject.Monitor()})
	}
	if after.Failing {
		// Its models are those of an earlier crawl. The next good one has the whole stretch to account for.
		baseline.Facts = after
		return subject.Changes{Events: c.events, Baseline: baseline}
	}

	if baseline.Interrupted || before.Failing {
		c.gapStart = baseline.SeenAt
	}
	after.Models = make(map[string]knownModel, len(r.Models))
	for i := range r.Models {
		m := &r.Models[i]
		was, known := before.Models[m.Prefix]
		switch watched := !baseline.SeenAt.IsZero() && c.gapStart.IsZero(); {
		case !known:
			// After a restart, a new model may be a change in the monitor's settings and not in the swarm.
			was.Complete = watched
		case was.NumBlocks != m.NumBlocks && !watched:
			was = knownModel{}
		}
		after.Models[m.Prefix] = c.model(was, m)
	}
	return subject.Changes{
		Events: c.events, Statuses: absentServers(r, before, after),
		Baseline: subject.Baseline{SeenAt: r.AttemptedAt, Facts: after},
	}
}

type comparison struct {
	report *judge.Report
	// gapStart is zero if the baseline is of the crawl just before the report's.
	gapStart time.Time
	events   []subject.Event
}

func (c *comparison) add(kind subject.EventKind, e subject.Event) {
	e.Kind, e.Time, e.GapStart = kind, c.report.AttemptedAt, c.gapStart
	c.events = append(c.events, e)
}

// modelEvent starts an event about a model.
func modelEvent(m *judge.Model) subject.Event {
	e := subject.Event{Subject: subject.Model(m.Prefix), Model: m.Prefix}
	if m.ShortName != m.Prefix {
		e.ModelName = m.ShortName
	}
	return e
}

// serverEvent starts an event about one server of a model.
func serverEvent(m *judge.Model, id string, span knownSpan) subject.Event {
	e := modelEvent(m)
	e.Subject, e.Member, e.Name, e.Blocks = subject.Peer(id), id, span.Name, eventRanges(span.Range)
	return e
}

func eventRanges(ranges ...blocks.Range) []subject.Range {
	var converted []subject.Range
	for _, r := range ranges {
		converted = append(converted, subject.Range(r))
	}
	return converted
}

func (c *comparison) bootstrap(before map[string]bool) map[string]bool {
	after := make(map[string]bool, len(c.report.Bootstrap))
	for _, b := range c.report.Bootstrap {
		was, known := before[b.PeerID]
		if b.Outcome() == judge.NotChecked {
			if known {
				after[b.PeerID] = was
			}
			continue
		}
		after[b.PeerID] = b.Online
		switch e := (subject.Event{Subject: subject.Bootstrap(b.PeerID), Member: b.PeerID}); {
		case !known || was == b.Online:
		case b.Online:
			c.add(EventBootstrapRecovered, e)
		default:
			e.Cause = firstCause(b.Findings)
			c.add(EventBootstrapDown, e)
		}
	}
	return after
}

func (c *comparison) model(before knownModel, m *judge.Model) knownModel {
	after := knownModel{NumBlocks: m.NumBlocks, Verdict: before.Verdict, Complete: before.Complete || !m.PartlyRead, Servers: map[string]knownSpan{}}
	offline := map[string]bool{}
	for i := range m.Servers {
		s := &m.Servers[i]
		if !s.State.Holds() {
			offline[s.PeerID] = true
			continue
		}
		was, known := before.Servers[s.PeerID]
		now := c.span(was, s)
		after.Servers[s.PeerID] = now
		if known && now != was || !known && before.Complete {
			c.serverChanges(m, s.PeerID, was, now, known)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(before.Servers)) {
		was := before.Servers[id]
		switch _, stays := after.Servers[id]; {
		case stays:
		case m.PartlyRead && !offline[id]:
			after.Servers[id] = was
		default:
			e := serverEvent(m, id, was)
			if p := c.report.Peer(id); p != nil && p.Silent {
				e.Cause = causeOf(p.Obstacle())
			}
			c.add(EventServerLeft, e)
		}
	}

	// A server that was out counts again only once it has passed, and so does a model that rests on it.
	unproven := before.Verdict == judge.Broken && m.Whole() &&
		m.BlocksWithout(func(s *judge.Server) bool { return !after.Servers[s.PeerID].Unreachable }) != nil
	if m.Verdict == judge.Unknown || unproven {
		return after
	}
	after.Verdict = m.Verdict
	switch was, is := before.Verdict == judge.Broken, m.Verdict == judge.Broken; {
	case before.Verdict == "" || was == is:
	case is:
		c.add(EventModelBroken, modelBroken(m))
	default:
		c.add(EventModelRecovered, modelRecovered(m, before, after))
	}
	switch e := modelEvent(m); {
	case before.Verdict == "" || before.Verdict == m.Verdict:
	case m.Verdict == judge.Degraded:
		e.Member, e.Cause = m.Cause.PeerID, causeOf(m.Cause)
		c.add(EventModelDegraded, e)
	case m.Verdict.Sound() && before.Verdict == judge.Degraded:
		c.add(EventModelHealthy, e)
	}
	return after
}

func (c *comparison) span(was knownSpan, s *judge.Server) knownSpan {
	now := knownSpan{Range: s.Range, Name: sanitize.Clip(s.Info.Name(), longestName), Joining: s.State == judge.Joining, Unreachable: s.State == judge.Unreachable}
	// Only evidence ends a fault.
	now.Failing = (s.State == judge.Online && faultOf(s) != nil) || (was.Failing && !doesItsJob(*s))
	now.Slow = s.Slow != nil || (was.Slow && s.Computes.Outcome != judge.Passed && !now.Joining)
	if now.Joining || (s.State == judge.Online && c.report.Peer(s.PeerID).Reach.Outcome != judge.Passed) {
		now.Unreachable = was.Unreachable
	}
	return now
}

func (c *comparison) serverChanges(m *judge.Model, id string, was, now knownSpan, known bool) {
	e := serverEvent(m, id, now)
	switch change := e; {
	case known && was.Range != now.Range:
		change.Before = eventRanges(was.Range)
		c.add(EventServerMoved, change)
	case !known || now.Joining && !was.Joining:
		if now.Joining {
			change.Cause.Code = causeLoading
		}
		if known {
			change.Before = eventRanges(was.Range)
		}
		c.add(EventServerJoined, change)
	}
	switch {
	case now.Unreachable && !was.Unreachable:
		if p := c.report.Peer(id); p != nil {
			e.Cause = firstCause(p.Findings)
		}
		if !known {
			e.Values = map[string]string{onArrival: "true"}
		}
		c.add(EventServerUnreachable, e)
	case was.Unreachable && !now.Unreachable:
		c.add(EventServerRecovered, e)
	case was.Failing && now.serving():
		e.Cause.Code = causeFailing
		c.add(EventServerRecovered, e)
	case was.Joining && !now.Joining && !now.Unreachable:
		c.add(EventServerLoaded, e)
	}
	switch {
	case now.Failing && !was.Failing:
		e.Cause = causeOf(faultOf(m.Server(id)))
		c.add(EventServerFailing, e)
	case now.Slow && !was.Slow:
		e.Cause = causeOf(m.Server(id).Slow)
		c.add(EventServerSlow, e)
	case was.Slow && !now.Slow && now.serving():
		c.add(EventServerUsual, serverEvent(m, id, now))
	}
}

// modelBroken blames the loss that the judge does, if there is one.
func modelBroken(m *judge.Model) subject.Event {
	e := modelEvent(m)
	e.Missing = eventRanges(m.Missing...)
	losses := m.LastToGo(m.Missing)
	if len(losses) == 0 || m.Cause.Code != finding.BlocksMissing {
		e.Cause = causeOf(m.Cause)
		return e
	}
	lost := losses[0]
	e.Member, e.Name, e.Blocks, e.Others = lost.PeerID, sanitize.Clip(lost.Name, longestName), eventRanges(lost.Blocks...), len(losses)-1
	e.Cause.Code = string(lost.Way)
	if lost.Way == judge.Fails {
		e.Cause.Text = causeOf(lost.Cause).Text
	}
	return e
}

// modelRecovered credits the server that has most of the blocks that were missing.
func modelRecovered(m *judge.Model, before, after knownModel) subject.Event {
	covered := make([]bool, max(before.NumBlocks, m.NumBlocks))
	for _, was := range before.Servers {
		for block := was.Start; was.serving() && block < min(was.End, len(covered)); block++ {
			covered[block] = true
		}
	}
	e, most := modelEvent(m), 0
	for _, s := range m.Servers {
		filled := 0
		for block := s.Start; s.Works() && block < min(s.End, len(covered)); block++ {
			if !covered[block] {
				filled++
			}
		}
		if filled > most {
			most, e.Member, e.Name, e.Blocks = filled, s.PeerID, after.Servers[s.PeerID].Name, eventRanges(s.Range)
		}
	}
	return e
}

package judge

import (
	"cmp"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

const (
	// longestLoad is how long a server can plausibly take to download and load its blocks.
	longestLoad = time.Hour
	// A server is in a loop if it has started to load loopLoads times within loopSpan, and once within loopCalm.
	loopLoads = 4
	loopSpan  = 6 * time.Hour
	loopCalm  = 2 * time.Hour
)

// judgeConduct gives the findings about how a peer announces, loads and keeps time.
func (a *assessment) judgeConduct(p *Peer, reading *seen.PeerReading) {
	a.judgeSilence(p, reading)
	a.judgeLoading(p, reading)
	a.judgeLoop(p, reading)
	switch offset := reading.ClockOffset; {
	case a.Cost.Nodes == 0 && seen.Skewed(offset, 0):
		a.note(p.ID, finding.New(finding.TwoClocks, finding.Facts{Duration: seconds(*offset)}))
	case seen.Skewed(offset, a.ClockOffset):
		a.note(p.ID, finding.New(finding.ClockSkew, finding.Facts{Duration: seconds(*offset - a.ClockOffset)}))
	}
	if block := reading.Disowns; block != nil {
		a.note(p.ID, finding.New(finding.BlocksNotServed, finding.Facts{Model: block.Model, Blocks: []blocks.Range{block.Range}}))
	}
	if f := explainNode(reading.NodeErrors); f != nil && len(p.causes) == 0 { // else it follows from the failed probe
		a.note(p.ID, *f)
	}
}

// judgeSilence is about a peer that answers, and announces nothing.
func (a *assessment) judgeSilence(p *Peer, reading *seen.PeerReading) {
	if len(a.spans[p.ID]) > 0 || p.Listing != nil {
		return
	}
	allRead := a.HasData() && !a.Stale() && !slices.ContainsFunc(a.Models, func(m Model) bool { return m.PartlyRead })
	isServer := finding.First(p.Findings, finding.RPCMissing) == nil
	switch {
	case reading.Silenced:
		p.Silent = true
		for _, held := range reading.Holds {
			p.Name = cmp.Or(p.Name, held.Name)
		}
		a.note(p.ID, finding.New(finding.StoppedAnnouncing, finding.Facts{}))
	case !reading.Probe.Reached() || !allRead:
	case isServer:
		a.note(p.ID, finding.New(finding.NotAnnouncing, finding.Facts{}))
	case !p.Bootstrap:
		a.note(p.ID, finding.New(finding.OnlyANode, finding.Facts{}))
	}
}

// judgeLoading says since when a joining server has been loading, and whether it is stuck.
func (a *assessment) judgeLoading(p *Peer, reading *seen.PeerReading) {
	loading := reading.Loading
	if loading == nil {
		return
	}
	waited := a.UpdatedAt.Sub(loading.Since)
	for _, s := range a.spans[p.ID] {
		if s.State != Joining {
			continue
		}
		s.JoiningSince = loading.Since
		kind, facts := finding.Case(finding.JoiningStuck), s.about()
		switch {
		case !loading.Errors.Inconclusive() && (loading.Answered || !s.UsesRelay() || waited >= addressWait):
			kind, facts = finding.ExitedWhileLoading, because(a.fit(p.ID, explainAll(loading.Errors)[0]))
		case waited < longestLoad:
			continue
		}
		facts.Model, facts.Blocks, facts.Duration = s.Model, []blocks.Range{s.Range}, waited
		s.Stuck = true
		a.note(p.ID, finding.New(kind, facts))
	}
}

// judgeLoop names a server that spends its time loading, because it keeps moving or keeps starting anew.
func (a *assessment) judgeLoop(p *Peer, reading *seen.PeerReading) {
	loads := slices.DeleteFunc(slices.Clone(reading.Loads), func(l seen.Load) bool { return a.UpdatedAt.Sub(l.Time) > loopSpan })
	if len(loads) < loopLoads || a.UpdatedAt.Sub(loads[len(loads)-1].Time) > loopCalm {
		return
	}
	facts := finding.Facts{Count: len(loads), Duration: a.UpdatedAt.Sub(loads[0].Time)}
	moves := len(slices.CompactFunc(loads, func(a, b seen.Load) bool { return a.Range == b.Range })) - 1
	if 2*moves < facts.Count {
		a.note(p.ID, finding.New(finding.RestartLoop, facts))
		return
	}
	a.note(p.ID, finding.New(finding.RebalancingLoop, facts))
	for _, s := range a.spans[p.ID] {
		s.Restless = true
	}
}

// noteExpiries flags the servers whose records would outlast them.
func (a *assessment) noteExpiries(m *Model, reading *seen.ModelReading) {
	horizon := float64(a.UpdatedAt.Add(wire.MaxLifetime).Unix()) + a.ClockOffset
	noted := map[string]bool{}
	for _, record := range reading.Records {
		if record.Expiry > horizon && !noted[record.Subkey] && m.Server(record.Subkey) != nil {
			noted[record.Subkey] = true
			a.note(record.Subkey, finding.New(finding.ExpiryImplausible, finding.Facts{Model: m.Prefix}))
		}
	}
}

package doctor

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// isBootstrap reports whether the peer is meant to let new clients in.
func (e *examination) isBootstrap() bool {
	lacksInfo := e.saw.probe.Answered && slices.ContainsFunc(e.saw.probe.Errors, func(e seen.Error) bool { return e.Class == seen.Unsupported })
	return slices.Contains(e.peers.Initial(), e.id) && (lacksInfo || !e.EntersByTarget)
}

// observation returns the latest crawl's Observation, with what the diagnosis saw in place of what that crawl did.
func (e *examination) observation(ctx context.Context) *seen.Observation {
	id := e.result.PeerID
	o := &seen.Observation{Reading: &seen.Reading{}}
	switch latest := e.Latest(ctx); {
	case e.swarm(ctx).HasData():
		// A peer that is reached and serves nothing is compared with every model. Any other needs only its own.
		all := e.saw.probe.Answered && len(e.known(ctx).Servers) == 0
		o = latest.Observation().Only(func(m *seen.ModelReading) bool {
			return all || slices.ContainsFunc(m.Records, func(r seen.Record) bool { return r.Subkey == id })
		})
	case latest != nil && latest.Observation() != nil && latest.Observation().Failure != "":
		crawl := latest.Observation()
		o.Failure, o.Bootstrap = crawl.Failure, crawl.Bootstrap
	}
	o.Time, o.Reading.Timeout = seen.Now(), e.timeout
	o.Bootstrap = e.bootstrapPeers(o.Bootstrap)

	at := slices.IndexFunc(o.Reading.Peers, func(p seen.PeerReading) bool { return p.ID == id })
	if at < 0 {
		at, o.Reading.Peers = len(o.Reading.Peers), append(o.Reading.Peers, seen.PeerReading{ID: id})
	}
	e.saw.apply(&o.Reading.Peers[at], o.Reading)
	return o
}

// bootstrapPeers brings the peer's own item among the initial peers up to date.
func (e *examination) bootstrapPeers(crawled []seen.Bootstrap) []seen.Bootstrap {
	own := seen.Bootstrap{PeerID: e.result.PeerID}
	peers := slices.Clone(crawled)
	at := slices.IndexFunc(peers, func(b seen.Bootstrap) bool { return b.PeerID == own.PeerID })
	switch {
	case !e.isBootstrap():
		return peers
	case at < 0:
		at, peers = len(peers), append(peers, own)
	}
	if e.saw.called {
		peers[at].Answered, peers[at].Errors = e.saw.nodeErrors == nil, e.saw.nodeErrors
	}
	return peers
}

// apply puts the sight into the peer's reading. A diagnosis is asked about now, so a failure gets no grace.
func (s *sight) apply(p *seen.PeerReading, reading *seen.Reading) {
	now := seen.Now()
	p.Probe, p.Advertises, p.Disowns = &s.probe, s.advertises, s.disowns
	if s.called {
		p.NodeErrors, p.ClockOffset = s.nodeErrors, s.clockOffset
	}
	if s.link != nil && s.link.Measured() {
		p.Link = s.link
	}
	// Helpers find addresses as newcomers do, and give up on a slow link.
	misled := (p.Link != nil && p.Link.Slow()) || (reading.Newcomer != nil && slices.Contains(reading.Newcomer.Unfound, p.ID))
	if s.opinions != nil && s.opinions.Given() > 0 && (!misled || !s.opinions.Refused()) {
		p.Opinions = p.Opinions.After(s.opinions)
	} else if !p.Opinions.Refused() {
		p.Opinions = nil
	}
	switch {
	case s.probe.Answered:
		p.LastAnswer, p.Failures, p.WasCapped = now, 0, false
		p.LostSince, p.Crashed = time.Time{}, time.Time{}
	case p.ProbeFailed(reading.Timeout):
		p.Failures, p.Silenced = p.Failures+2, false
	}
	if p.Loading != nil {
		p.Loading = &seen.Loading{Since: p.Loading.Since, Blocks: p.Loading.Blocks, Answered: p.Loading.Answered}
		if !s.connected {
			p.Loading.Errors = s.probe.Errors
		}
	}
}

// conclude takes the diagnosis's findings and verdict from the judge's Report.
func (e *examination) conclude(report *judge.Report) {
	p, d := report.Peer(e.result.PeerID), &e.result
	tooSlow := e.saw.probe.TimedOut() && p.Reach.Outcome == judge.NotChecked
	d.Checked = p.Reach.Outcome != judge.NotChecked || tooSlow
	d.Reachable = p.Reach.Outcome == judge.Passed || (tooSlow && e.saw.connected)
	d.Findings = append(d.Findings, p.Findings...)
	if !d.Reachable {
		for i := range d.Findings {
			if len(p.Servers) == 0 && !p.Bootstrap && len(e.given) > 0 && !e.saw.connected {
				d.Findings[i].Program = finding.ServerOrBootstrap
			}
		}
		return
	}

	ofSwarm := slices.DeleteFunc(slices.Clone(report.Findings), func(f finding.Finding) bool { return !e.bearsOn(f, p) })
	d.Findings = append(d.Findings, ofSwarm...)
	d.Obstacle, d.NotServing = p.Obstacle(), p.State == judge.Joining || p.State == judge.Offline || (p.State == judge.Idle && !p.Bootstrap)
	if e.isBootstrap() {
		if len(p.Servers) == 0 && finding.First(ofSwarm, finding.BootstrapNotAnswering) != nil {
			d.Reachable = false
			d.Findings = slices.DeleteFunc(d.Findings, func(f finding.Finding) bool { return f.Code != finding.BootstrapNotAnswering })
		}
		if len(ofSwarm) > 0 && ofSwarm[0].Severity == finding.Error {
			d.Obstacle = cmp.Or(d.Obstacle, &ofSwarm[0])
		}
	}
	if d.Obstacle != nil && finding.First(d.Findings, d.Obstacle.Code) == nil {
		d.Findings = append(d.Findings, *d.Obstacle)
	}
	finding.Sort(d.Findings)
}

// bearsOn reports whether a finding about the swarm belongs in the diagnosis of a peer.
func (e *examination) bearsOn(f finding.Finding, p *judge.Peer) bool {
	switch f.Code {
	case finding.MonitorClockSkew, finding.ClockSkew:
		return true
	case finding.NewcomersCannotJoin, finding.SwarmSplit:
		return e.isBootstrap() || (f.Severity == finding.Error && f.Code == finding.NewcomersCannotJoin && len(p.Servers) == 0)
	default:
		return e.isBootstrap() && f.PeerID == p.ID
	}
}

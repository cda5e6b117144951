package judge

import (
	"cmp"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/dialect"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
)

// addressWait is how long a server behind NAT can go without any address: libp2p looks for relays for 3 minutes
// before it takes one, and Petals itself waits 7 more.
const addressWait = 10 * time.Minute

// judgeReach says whether the peer is reached, and gives its online spans that rung.
func (a *assessment) judgeReach(p *Peer, reading *seen.PeerReading) {
	p.AwaitsAddress = a.usesRelay(p.ID) && reading.LastAnswer.IsZero() && a.UpdatedAt.Sub(reading.FirstSeen) < addressWait
	if last := reading.LastFailure; last != nil {
		p.LastFailure = &Failure{last.Time, a.explainUnreached(p.ID, Explain(last.Error))}
	}
	probe := reading.Probe
	if probe == nil {
		return
	}
	p.Relayed, p.RoundTrip, p.Relays = probe.Relayed, probe.RoundTrip, reading.Relays()
	switch {
	case probe.Answered:
		p.Reach = Check{Passed, reading.LastAnswer}
		a.noteAnswer(p, probe)
	case reading.ProbeFailed(a.reading.Timeout):
		p.Reach = Check{Failed, slices.MaxFunc([]time.Time{a.UpdatedAt, reading.Crashed}, time.Time.Compare)}
		p.causes = a.causesOfFailure(p, reading)
	default:
		p.causes = a.causesOfNoCheck(p, reading)
	}

	rung := a.reachedRung(p, reading, a.judgeOthers(p, reading))
	for _, s := range a.spans[p.ID] {
		if s.State != Online {
			continue
		}
		s.Reached, s.Capped = rung, reading.Capped()
		if reading.Lost() {
			s.State, s.Listed = Unreachable, Unreachable
		} else if !reading.Crashed.IsZero() {
			s.State = Unreachable
		}
	}
}

// reachedRung gives the rung of a peer that has a probe. shutOff is the finding by which nobody else reaches it, or nil.
func (a *assessment) reachedRung(p *Peer, reading *seen.PeerReading, shutOff *finding.Finding) Rung {
	var cause *finding.Finding
	if len(p.causes) > 0 {
		cause = new(p.causes[0])
	}
	recent := a.UpdatedAt.Sub(reading.LastAnswer) < proofPeriods*(a.reading.Period+a.Cost.Duration)
	switch {
	case cause != nil && (reading.Lost() || !reading.Crashed.IsZero()):
		return failed(cmp.Or(p.Reach.At, reading.LostSince), *cause)
	case shutOff != nil:
		return failed(p.Others.At, *shutOff)
	case reading.Probe.Answered, recent && reading.Failures == 0:
		return passed(reading.LastAnswer)
	}
	// One failure does not count until it repeats.
	return Rung{Cause: cause, InDoubt: !recent}
}

func (a *assessment) usesRelay(id string) bool {
	return slices.ContainsFunc(a.spans[id], (*Server).UsesRelay)
}

// noteAnswer gives the findings about a probe that was answered.
func (a *assessment) noteAnswer(p *Peer, probe *seen.Probe) {
	if limit := probe.Cap; limit != nil {
		facts := finding.Facts{Address: probe.Addr, Count: int(limit.Bytes >> 10), Duration: limit.Duration}
		if limit.Bytes > 0 && limit.Duration > 0 {
			a.note(p.ID, finding.New(finding.RelayLimited, facts))
		} else {
			a.note(p.ID, finding.New(finding.RelayLimitsBytes, facts))
		}
	}
	if probe.Unadvertised {
		_, relay := peeraddr.SplitRelay(peeraddr.Parse(probe.Addr))
		a.note(p.ID, finding.New(finding.RelayUnadvertised, finding.Facts{Address: probe.Addr, Peers: []string{relay.String()}}))
	}
	for _, e := range probe.Errors.Telling() {
		lacksInfo := e.Class == seen.Unsupported && !dialect.Of(a.dialectOf(p.ID)).Traits().InfoCall
		if !e.Undialled() && !lacksInfo {
			f := Explain(e)
			f.Severity = finding.Info // since another address works
			a.note(p.ID, f)
		}
	}
}

func (a *assessment) causesOfFailure(p *Peer, reading *seen.PeerReading) []finding.Finding {
	p.WaitingForRelay = a.waitsForRelay(p, reading)
	if p.WaitingForRelay {
		return []finding.Finding{a.fit(p.ID, finding.New(finding.WaitingForRelay, finding.Facts{}))}
	}
	causes := explainAll(reading.Probe.Errors)
	for i, cause := range causes {
		causes[i] = a.explainUnreached(p.ID, cause)
	}
	return causes
}

// causesOfNoCheck says why a probe says nothing, after the cause of an earlier failure that still stands.
func (a *assessment) causesOfNoCheck(p *Peer, reading *seen.PeerReading) []finding.Finding {
	why := explainAll(reading.Probe.Errors)[0]
	if reading.Probe.TimedOut() {
		why = ExplainLink(reading.Link.Link)
		p.Findings = slices.DeleteFunc(p.Findings, func(f finding.Finding) bool { return f.Code == finding.LinkSlow })
	}
	causes := []finding.Finding{a.fit(p.ID, why)}
	if p.LastFailure != nil && (reading.Lost() || !reading.Crashed.IsZero()) {
		causes = slices.Insert(causes, 0, p.LastFailure.Cause)
	}
	return causes
}

// explainUnreached fits the cause of a failed probe to the peer. Addresses outlast records,
// so one that announces blocks and has no address has not merely left.
func (a *assessment) explainUnreached(id string, cause finding.Finding) finding.Finding {
	switch {
	case cause.Code != finding.NoAddress || len(a.spans[id]) == 0:
	case a.usesRelay(id):
		cause = finding.New(finding.NoRelayFound, cause.Facts)
	default:
		cause = finding.New(finding.AnnouncesWithoutAddress, cause.Facts)
	}
	return a.fit(id, cause)
}

// waitsForRelay reports whether a failed probe is what a server behind NAT normally gives at first.
// One that has no usable address yet may have started just before the monitor did, so it need not be a Newcomer.
func (a *assessment) waitsForRelay(p *Peer, reading *seen.PeerReading) bool {
	if !a.usesRelay(p.ID) || !reading.LastAnswer.IsZero() {
		return false
	}
	switch e := reading.Probe.Errors.Telling()[0]; {
	case e.Stage == seen.Calling:
		return false
	case e.Class == seen.NoAddress, e.Class == seen.NotAllowed:
		return p.AwaitsAddress
	}
	return reading.Newcomer && a.UpdatedAt.Sub(reading.FirstSeen) < seen.RelayWait
}

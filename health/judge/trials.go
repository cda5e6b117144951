package judge

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// trialMeanings has the finding for each class of error of a trial.
var trialMeanings = map[seen.Class]finding.Case{
	seen.Raised:          finding.Case(finding.InferenceError),
	seen.BrokenOff:       finding.SessionEnded,
	seen.TimedOut:        finding.Case(finding.InferenceTimeout),
	seen.Malformed:       finding.Case(finding.InferenceInvalid),
	seen.NotANumber:      finding.NotANumber,
	seen.BlockNotHosted:  finding.Case(finding.BlocksNotServed),
	seen.NoProtocol:      finding.Case(finding.InferenceMissing),
	seen.CacheFull:       finding.Case(finding.CacheFull),
	seen.OtherProtocol:   finding.OtherProtocol,
	seen.UnknownEncoding: finding.OtherEncoding,
}

// trialStillCounts reports whether a trial that ended at that time has not expired.
func (a *assessment) trialStillCounts(at time.Time) bool {
	return a.TriesInference && a.stillCounts(at, max(a.reading.Trials.Period, a.reading.Period))
}

// judgeTrials gives a model's servers the rungs Computes and Right.
func (a *assessment) judgeTrials(m *Model) {
	trials := a.reading.Trials.Model(m.Prefix)
	present := map[string]seen.ServerTrial{}
	offered := false
	for i := range m.Servers {
		s := &m.Servers[i]
		if t, ok := trials.Servers[s.PeerID]; ok && s.State == Online && t.IsOf(s.Range, seen.PrecisionOf(s.Info)) {
			present[s.PeerID] = t
			offered = offered || t.Protocol != ""
		}
	}
	comparison := compareOutputs(trials, func(id string) bool { return present[id].Votes() })
	for i := range m.Servers {
		s := &m.Servers[i]
		t, isPresent := present[s.PeerID]
		switch last := trials.Servers[s.PeerID]; {
		case s.State != Online:
		case last.Faulty() && (!isPresent || !a.TriesInference):
			facts := because(s.explainTrial(last))
			facts.Model = s.Model
			s.Computes = Rung{Cause: new(finding.New(finding.NotRetried, facts)), InDoubt: true}
		case isPresent:
			s.Computes = a.computesRung(s, t, offered)
			s.Right = a.rightRung(s, t, comparison)
		}
		s.judgeCache(t)
		a.noteTrial(s, t)
	}
}

// computesRung judges the latest trial of a span. offered is whether any server of its model offers a protocol for inference.
func (a *assessment) computesRung(s *Server, t seen.ServerTrial, offered bool) Rung {
	reading := cmp.Or(a.readings[s.PeerID], &seen.PeerReading{})
	switch {
	case t.Class() == seen.TimedOut && reading.Link.Explains(a.reading.Timeout):
		return Rung{Check: Check{At: t.Time}}
	case t.Faulty(), t.Class() == seen.NoProtocol && offered:
		return failed(t.Time, s.explainTrial(t))
	case !a.trialStillCounts(t.Time):
		return Rung{}
	case t.Answered():
		s.Step = t.Step
		return passed(t.Time)
	case t.Class() == seen.NoProtocol: // the whole swarm may speak a protocol that is named otherwise
		return Rung{Check: Check{At: t.Time}}
	}
	return Rung{Check: Check{At: t.Time}, Cause: new(s.explainTrial(t))}
}

// explainTrial needs a trial that has an error.
func (s *Server) explainTrial(t seen.ServerTrial) finding.Finding {
	facts := s.about()
	facts.Detail = fmt.Sprintf("%.*s", maxDetail, t.Error.Detail)
	if t.Class() == seen.BlockNotHosted {
		facts.Blocks = []blocks.Range{{Start: t.Start, End: t.Start + 1}}
	}
	return finding.New(cmp.Or(trialMeanings[t.Class()], finding.Case(finding.InferenceUntried)), facts)
}

func (a *assessment) rightRung(s *Server, t seen.ServerTrial, c comparison) Rung {
	switch d := c.differ[s.PeerID]; {
	case t.Class() == seen.NotANumber:
		return failed(t.Time, s.explainTrial(t))
	case d != nil:
		s.Differs, s.Outvoted = d.blocks, d.outvoted
		return failed(t.Time, s.explainDifference(d))
	case c.agree[s.PeerID] && a.trialStillCounts(t.Compared):
		return passed(t.Compared)
	}
	return Rung{}
}

func (s *Server) explainDifference(d *difference) finding.Finding {
	facts := s.about()
	facts.Blocks, facts.Peers, facts.Detail = d.blocks, d.others, "the hidden sizes differ"
	if !math.IsInf(d.largest, 0) {
		facts.Detail = fmt.Sprintf("relative error up to %.2f", d.largest)
	}
	if len(d.outvoted) == 0 {
		return finding.New(finding.OutputDisputed, facts)
	}
	return finding.New(finding.OutputDiffers, facts)
}

// noteTrial gives the server's peer the findings about its trial and its cache.
func (a *assessment) noteTrial(s *Server, t seen.ServerTrial) {
	cause := s.Computes.Cause
	if cause != nil && (cause.Code != finding.BlocksNotServed || finding.First(a.peer(s.PeerID).Findings, cause.Code) == nil) {
		a.note(s.PeerID, *cause)
	}
	if len(s.Differs) > 0 {
		a.note(s.PeerID, *s.Right.Cause)
	}
	facts := s.about()
	if s.Computes.Outcome == Passed && t.SlowFor(s.AnnouncedStep) {
		facts.Duration, facts.Usual = t.Step, s.AnnouncedStep
		a.note(s.PeerID, finding.New(finding.InferenceSlow, facts))
	}
	switch sessions, known := s.Sessions(); {
	case !known || sessions > 0 || !s.Works() || (cause != nil && cause.Code == finding.CacheFull):
	case s.Full:
		a.note(s.PeerID, finding.New(finding.CacheFull, facts))
	default:
		facts.Count = int(*s.CacheTokens)
		a.note(s.PeerID, finding.New(finding.CacheShort, facts))
	}
}

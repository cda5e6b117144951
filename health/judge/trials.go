package judge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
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
	seen.Unchanged:       finding.OutputUnchanged,
	seen.NotLoaded:       finding.NeverLoaded,
	seen.BlockNotHosted:  finding.Case(finding.BlocksNotServed),
	seen.NoProtocol:      finding.Case(finding.InferenceMissing),
	seen.CacheFull:       finding.Case(finding.CacheFull),
	seen.OtherProtocol:   finding.OtherProtocol,
	seen.UnknownEncoding: finding.OtherEncoding,
}

// trialStillCounts reports whether a trial that ended at that time has not expired.
func (a *assessment) trialStillCounts(at time.Time) bool { return a.trialStillCountsFor(at, 1) }

// partStillCounts is the same for a part of a thorough trial.
func (a *assessment) partStillCounts(at time.Time) bool {
	return a.trialStillCountsFor(at, seen.ThoroughPeriods)
}

// trialStillCountsFor is the same for a check that is made once in so many periods.
func (a *assessment) trialStillCountsFor(at time.Time, periods time.Duration) bool {
	const longest = 365 * 24 * time.Hour // keeps the product from overflowing
	return a.TriesInference && a.stillCounts(at, periods*min(max(a.reading.Trials.Period, a.reading.Period), longest))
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
	all := cmp.Or(a.reading.Trials, &seen.Trials{})
	var rulings map[string][]ruling
	rulings, m.Suspect = compareOutputs(trials, present, all.Trusted)
	if w := all.Weights[m.Prefix]; w.Obstacle != seen.WeightsOfAnother {
		m.Shape = w.Shape
	}
	for i := range m.Servers {
		s := &m.Servers[i]
		t, isPresent := present[s.PeerID]
		switch last := trials.Servers[s.PeerID]; {
		case s.State != Online:
		case last.Faulty() && (!isPresent || !a.TriesInference):
			facts := because(s.explainTrial(last))
			facts.Model = s.Model
			s.Computes = Rung{Cause: new(finding.New(finding.NotRetried, facts)), InDoubt: true}
		case a.TriesInference && a.isBackWithoutCalls(s, last):
			s.Computes = Rung{Cause: new(finding.New(finding.BackWithoutCalls, s.about())), InDoubt: true}
		case isPresent:
			s.Computes = a.computesRung(s, t, offered)
			s.Right = a.rightRung(s, t, rulings[s.PeerID])
			a.judgeTasks(s, t)
		}
		s.judgeCache(t, a.UpdatedAt)
		a.noteTrial(s, t)
	}
}

// isBackWithoutCalls reports whether a server that once answered a step has returned without rpc_info, and has not been tried since.
func (a *assessment) isBackWithoutCalls(s *Server, last seen.ServerTrial) bool {
	returned := last.Understood && last.Time.IsZero()
	return returned && finding.First(a.peer(s.PeerID).Findings, finding.RPCMissing) != nil
}

// computesRung judges the latest trial of a span. offered is whether any server of its model offers a protocol for inference.
func (a *assessment) computesRung(s *Server, t seen.ServerTrial, offered bool) Rung {
	reading := cmp.Or(a.readings[s.PeerID], &seen.PeerReading{})
	for _, part := range []seen.Part{seen.StepByStep, seen.BlockByBlock} { // these are short sessions too
		if attempt := t.Thorough.Parts[part]; !t.Faulty() && attempt.Repeated && attempt.Error != nil && attempt.Error.Class != seen.Unchanged {
			t.Error, t.Time, t.Range = attempt.Error, attempt.Time, attempt.Range
		}
	}
	switch {
	case t.Class() == seen.TimedOut && reading.Link.Explains(a.reading.Timeout):
		return Rung{Check: Check{At: t.Time}}
	case t.Faulty(), t.Class() == seen.NoProtocol && offered:
		return failed(t.Time, s.explainTrial(t))
	case t.Class() == seen.CacheFull && a.TriesInference: // like a failure, it does not end by growing old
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
		kind := finding.Case(finding.InferenceSlow)
		facts.Duration, facts.Usual = t.Step, s.AnnouncedStep
		if t.Slowed() {
			kind, facts.Usual = finding.SlowerThanUsual, t.UsualStep
		}
		s.Slow = new(a.note(s.PeerID, finding.New(kind, facts)))
	}
	switch sessions, known := s.Sessions(); {
	case s.limitsSessions():
		facts.Count = s.LongestSession
		a.note(s.PeerID, finding.New(finding.SessionsLimited, facts))
	case !known || sessions > 0 || !s.Works() || (cause != nil && cause.Code == finding.CacheFull):
	case s.Full:
		a.note(s.PeerID, finding.New(finding.CacheFull, facts))
	default:
		facts.Count = int(*s.CacheTokens)
		a.note(s.PeerID, finding.New(finding.CacheShort, facts))
	}
}

var weightsMeanings = map[seen.Obstacle]finding.Case{
	seen.WeightsNotCovered: finding.WeightsNotCovered,
	seen.WeightsAbsent:     finding.WeightsAbsent,
	seen.WeightsOfAnother:  finding.WeightsOfAnother,
	seen.WeightsUnmatched:  finding.WeightsUnmatched,
}

// judgeOwnTrials gives the findings about what keeps the monitor's trials from being what they should.
func (a *assessment) judgeOwnTrials() {
	if !a.TriesInference {
		return
	}
	trials := a.reading.Trials
	for _, prefix := range slices.Sorted(maps.Keys(trials.Weights)) {
		w := trials.Weights[prefix]
		facts := finding.Facts{Name: prefix, Detail: w.Detail}
		if w.Shape != nil {
			facts.Text, facts.Count = fmt.Sprintf("%.40s", w.Shape.Architecture), w.Shape.Blocks
		}
		if w.Obstacle != "" {
			a.noteOfReading(finding.New(cmp.Or(weightsMeanings[w.Obstacle], finding.Case(finding.WeightsUnused)), facts))
		}
	}
	if waited := trials.Time.Sub(trials.Backlog.Since); trials.Backlog.Trials > 0 && waited > max(trials.Period, a.reading.Period) {
		a.noteOfReading(finding.New(finding.TrialsBehind, finding.Facts{Count: trials.Backlog.Trials, Duration: waited, Usual: trials.Period}))
	}
}

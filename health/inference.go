package health

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/trial"
)

// Inference is the outcome of sending tokens through all of a model's blocks.
type Inference struct {
	Check
	// Summary is a plain sentence on what was tried, or why nothing was.
	Summary string
	// TokensPerSecond and FirstToken were measured from the monitor, over Hops. They are zero unless it passed.
	TokensPerSecond float64
	FirstToken      time.Duration
	Hops            []trial.Hop
}

// Works reports whether a client can count on the server: it is online, others reach it too, and it has not failed a trial of inference.
// One that has not been tried works. So does one whose cache is full, which passes, or whose output differs, which may be the right one.
func (s *Server) Works() bool { return s.State == Online && s.Fault == nil }

// WrongOutput reports whether a client that is routed through the server may get wrong output without noticing.
func (s *Server) WrongOutput() bool { return s.Output.Outcome == Failed }

// judgeTrials applies the latest trials to the model's servers, and gives their peers the findings.
func (m *Model) judgeTrials(trials trial.Model, peers *peerSet) {
	tried := map[string]trial.Server{}
	offered := false
	for i := range m.Servers {
		s := &m.Servers[i]
		if t, ok := trials.Servers[s.PeerID]; ok && s.State == Online && t.Matches(s.TrialTarget(m.NumBlocks)) {
			tried[s.PeerID] = t
			offered = offered || trial.IsKnownProtocol(t.Protocol)
		}
	}
	comparison := trials.Compare(func(id string) bool { _, ok := tried[id]; return ok })
	for i := range m.Servers {
		s := &m.Servers[i]
		t := tried[s.PeerID]
		s.judgeCache(t)
		if t.Result == trial.NoProtocol && !offered { // the whole swarm may speak a protocol that is named otherwise
			t.Result, t.Finding = trial.NotChecked, nil
		}
		if t.Finding != nil && t.Finding.Code == finding.InferenceTimeout && peers.linkExplainsSilence(s.PeerID) {
			t.Result, t.Finding = trial.NotChecked, nil
		}
		for _, f := range s.judgeTrial(t, comparison) {
			f.Model, f.PeerID = m.Prefix, s.PeerID
			s.TrialFindings = append(s.TrialFindings, f)
		}
		p := peers.get(s.PeerID)
		p.Findings = append(p.Findings, s.TrialFindings...)
	}
}

// TrialTarget describes the server to package trial. numBlocks is its model's.
func (s *Server) TrialTarget(numBlocks int) trial.Target {
	text := func(announced *string) string { return fmt.Sprintf("%.32s", *cmp.Or(announced, new(""))) }
	target := trial.Target{
		PeerID: s.PeerID, Prefix: s.Model, Start: s.Start, End: s.End,
		Precision: trial.Precision{Dtype: text(s.Info.TorchDtype), Quant: text(s.Info.QuantType)},
	}
	// The throughput is measured on large batches, and is far above the speed of single tokens on a fast server.
	if rate := cmp.Or(s.blocksPerSecond(numBlocks), min(s.Info.Throughput, defaultInferenceRPS)); rate > 0 {
		target.Step = time.Duration(min(float64(s.Len())/rate, time.Hour.Seconds()) * float64(time.Second))
	}
	return target
}

func (s *Server) judgeTrial(t trial.Server, comparison trial.Comparison) (findings []finding.Finding) {
	if t.Finding != nil {
		findings = append(findings, *t.Finding)
	}
	s.Inference.At = t.Time
	switch t.Result {
	case trial.Passed:
		s.Inference.Outcome, s.Step = Passed, t.Step
	case trial.CacheFull:
		s.Inference.Outcome = Failed
	case trial.Failed, trial.NotANumber, trial.NoProtocol:
		s.Inference.Outcome, s.Fault = Failed, t.Finding
	default:
	}
	switch difference := comparison.Differ[s.PeerID]; {
	case t.Result == trial.NotANumber:
		s.Output = Check{Failed, t.Time}
	case difference != nil:
		s.Output = Check{Failed, t.Time}
		s.Differs, s.Outvoted = rangesOf(difference.Blocks), rangesOf(difference.Outvoted)
		findings = append(findings, s.explainDifference(difference))
	case comparison.Agree[s.PeerID]:
		s.Output = Check{Passed, t.Compared}
	}
	return findings
}

func (s *Server) explainDifference(d *trial.Difference) finding.Finding {
	others := make([]string, len(d.Others))
	for i, id := range d.Others {
		others[i] = finding.ShortID(id)
	}
	f := finding.New(finding.OutputDiffers, "Its output for %s is not that of %s.", DescribeBlocks(s.Differs), strings.Join(others, ", "))
	switch {
	case len(d.Outvoted) > 0:
		f.Summary += " More servers agree with them than with it."
	case len(others) > 0:
		f.Severity = finding.Warning
		f.Summary += " There is no majority, so either side may be the wrong one."
		f.Advice = "Compare the model, revision and downloaded files of both sides. One more server for these blocks decides it."
	default:
		f.Summary = fmt.Sprintf("Its output for %s is not what was served there until %s.", DescribeBlocks(s.Differs), d.Remembered.UTC().Format("2006-01-02 15:04 MST"))
		f.Advice += " If the weights were changed on purpose, or the earlier ones were wrong, a second server that agrees with it ends this."
	}
	f.Detail = "the hidden sizes differ"
	if !math.IsInf(d.Largest, 0) {
		f.Detail = fmt.Sprintf("relative error up to %.2f", d.Largest)
	}
	return f
}

// judgeInference says how far inference through the whole model was tried. It comes after the verdict on coverage.
func (m *Model) judgeInference(results *trial.Results) {
	if results == nil {
		m.Inference.Summary = "Inference was not tried."
		return
	}
	if stopper := m.stopper(); stopper != nil {
		m.Inference.Check = Check{Failed, stopper.Inference.At}
		summary := "No route gives sound output, because of server %s."
		switch {
		case stopper.Works() && stopper.WrongOutput():
			summary = "No route is known to give sound output, since that of server %s is in doubt."
		case stopper.Works():
			summary = "No route has room for a session, since the cache of server %s is full."
		}
		m.Inference.Summary = fmt.Sprintf(summary, finding.ShortID(stopper.PeerID))
		return
	}
	switch route := results.Models[m.Prefix].Route; {
	case route == nil || !m.isSoundRoute(route.Hops):
		m.Inference.Summary = m.whyNotTried()
	case route.Failure != nil:
		m.Inference = Inference{Check: Check{Failed, route.Time}, Summary: route.Failure.Summary}
		m.degrade(*route.Failure)
	case route.Step > 0:
		m.Inference = Inference{
			Check: Check{Passed, route.Time}, Summary: "Tokens went through all blocks.",
			TokensPerSecond: 1 / route.Step.Seconds(), FirstToken: route.FirstToken, Hops: route.Hops,
		}
	default:
		m.Inference.Summary = "Each server of the route passes alone. The monitor's made-up tokens overflow on their way through all of them."
	}
}

// stopper returns a server whose failed trial leaves a client no sound route, or nil.
func (m *Model) stopper() *Server {
	for i := range m.Servers {
		s := &m.Servers[i]
		onRoute := m.FastestRoute != nil && slices.ContainsFunc(m.FastestRoute.Hops, func(hop Hop) bool { return hop.PeerID == s.PeerID })
		if (s.Fault != nil && !s.isShutOff() && s.overlaps(m.Missing)) || (onRoute && !s.sound()) {
			return s
		}
	}
	return nil
}

// sound reports whether the server works, and nothing that was tried speaks against it.
func (s *Server) sound() bool { return s.Works() && s.Inference.Outcome != Failed && !s.WrongOutput() }

// isSoundRoute reports whether these hops still lead through the model over sound servers.
func (m *Model) isSoundRoute(hops []trial.Hop) bool {
	next := 0
	for _, hop := range hops {
		if s := m.Server(hop.PeerID); s == nil || !s.sound() || hop.Start != next || hop.Start < s.Start || hop.End != s.End {
			return false
		}
		next = hop.End
	}
	return next == m.NumBlocks
}

func (m *Model) whyNotTried() string {
	if m.FastestRoute == nil {
		return "Inference was not tried, since no route is known through all blocks."
	}
	for _, hop := range m.FastestRoute.Hops {
		switch s := m.Server(hop.PeerID); {
		case s.Capped:
			return fmt.Sprintf("Inference was not tried, since server %s is behind a capped relay.", finding.ShortID(s.PeerID))
		case s.Inference.Outcome == NotChecked && !s.Inference.At.IsZero():
			return fmt.Sprintf("Inference was not tried, since server %s offers none that the monitor can speak.", finding.ShortID(s.PeerID))
		}
	}
	return "Inference has not been tried yet."
}

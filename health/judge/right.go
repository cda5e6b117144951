package judge

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// Checked says what the output of some blocks was checked against.
type Checked struct {
	Against Basis
	Blocks  []blocks.Range
}

// selfChecks are the parts of a thorough trial by which a server can contradict itself in inference, with the way that each goes.
var selfChecks = []struct {
	part seen.Part
	way  string
}{
	{seen.LongPrompt, ""},
	{seen.StepByStep, "step by step in a short session than as a prompt in a long one"},
	{seen.LaterSteps, "in the steps after a long prompt than all at once"},
	{seen.BlockByBlock, "block by block than through its whole span"},
}

// rightRung judges a server's output: against itself, and by the rulings on its blocks.
func (a *assessment) rightRung(s *Server, t seen.ServerTrial, rulings []ruling) Rung {
	if t.Class() == seen.NotANumber || t.Class() == seen.Unchanged {
		return failed(t.Time, s.explainTrial(t))
	}
	if t.Faulty() {
		return Rung{}
	}
	at := a.noteBases(s, t, rulings)
	for _, check := range selfChecks {
		if rung := s.selfRung(t, check.part, check.way); rung.Outcome == Failed {
			s.Outvoted = s.Differs
			return rung
		}
	}
	if rung := s.comparisonRung(rulings); rung.Outcome == Failed {
		return rung
	}
	if slices.Min(s.Bases) <= AgainstItself { // nothing else tells whether it is inference or training that is wrong
		if rung := s.selfRung(t, seen.Forward, "through rpc_forward than in a session, so one of the two is wrong"); rung.Outcome == Failed {
			return rung
		}
	}
	if at.IsZero() {
		return Rung{}
	}
	return passed(at)
}

// noteBases gives each of the server's blocks what its output was lately checked against, and returns when it last passed.
func (a *assessment) noteBases(s *Server, t seen.ServerTrial, rulings []ruling) (at time.Time) {
	s.Bases = make([]Basis, s.Len())
	note := func(r blocks.Range, basis Basis) {
		for block := r.Start; block < r.End; block++ {
			s.Bases[block-s.Start] = max(s.Bases[block-s.Start], basis)
		}
	}
	if self := t.Thorough.Parts[seen.LaterSteps]; a.partStillCounts(self.Time) && t.Votes() && !self.Amiss(t.Precision) {
		note(s.Range, AgainstItself)
		at = self.Time
	}
	for _, r := range rulings {
		lately := t.Votes() && r.basis != AgainstNothing && a.trialStillCountsFor(r.at, seen.ComparePeriods)
		if r.differs || lately {
			note(r.Range, r.basis)
			at = slices.MaxFunc([]time.Time{at, r.at}, time.Time.Compare)
		}
	}
	return at
}

// selfRung has failed if a part of a thorough trial has twice contradicted the server's other output, or returned its input.
func (s *Server) selfRung(t seen.ServerTrial, part seen.Part, way string) Rung {
	attempt, facts := t.Thorough.Parts[part], s.about()
	facts.Blocks, facts.Text = s.Shared([]blocks.Range{attempt.Range}), way
	var kind finding.Case
	switch {
	case !attempt.Repeated || facts.Blocks == nil:
		return Rung{}
	case attempt.Error == nil:
		kind, facts.Detail = finding.OutputInconsistent, describeError(attempt.Widest.Relative())
	case attempt.Error.Class == seen.Unchanged:
		kind = finding.BlocksUnchanged
	default:
		return Rung{}
	}
	s.Differs = facts.Blocks
	for block := range blocks.Each(s.Differs) {
		s.Bases[block-s.Start] = AgainstItself
	}
	return failed(attempt.Time, finding.New(kind, facts))
}

func describeError(relative float64) string {
	if math.IsInf(relative, 0) {
		return "the hidden sizes differ"
	}
	return fmt.Sprintf("relative error up to %.2g", relative)
}

// comparisonRung has failed if the server differs on some block. Its finding is about the weightiest basis.
func (s *Server) comparisonRung(rulings []ruling) Rung {
	var (
		worst  ruling
		others []string
		apart  float64
	)
	for _, r := range rulings {
		if !r.differs {
			continue
		}
		for block := r.Start; block < r.End; block++ {
			if s.Differs = blocks.Append(s.Differs, block); r.outvoted {
				s.Outvoted = blocks.Append(s.Outvoted, block)
			}
		}
		if !worst.differs || (r.outvoted && (!worst.outvoted || r.basis > worst.basis)) {
			worst = r
		}
		others, apart = append(others, r.others...), max(apart, r.apart)
	}
	if !worst.differs {
		return Rung{}
	}
	others = slices.Compact(slices.Sorted(slices.Values(others)))
	facts := s.about()
	facts.Blocks, facts.Peers, facts.Detail = s.Differs, others[:min(len(others), namedOthers)], describeError(apart)
	kind := finding.OutputDisputed
	if worst.outvoted {
		kinds := map[Basis]finding.Case{AgainstWeights: finding.OutputNotOfWeights, AgainstTrusted: finding.OutputNotOfTrusted}
		kind = cmp.Or(kinds[worst.basis], finding.Case(finding.OutputDiffers))
	}
	return failed(worst.at, finding.New(kind, facts))
}

// CheckedAgainst says what the server's output was checked against, from what says most. Blocks that were not checked are left out.
func (s *Server) CheckedAgainst() []Checked { return groupBases(s.Start, s.Bases) }

// CheckedAgainst is the same for the model. On each block, it takes the least of the servers that work and were checked.
func (m *Model) CheckedAgainst() []Checked {
	least := make([]Basis, m.NumBlocks)
	for i := range m.Servers {
		s := &m.Servers[i]
		for offset, basis := range s.Bases {
			if block := s.Start + offset; basis != AgainstNothing && s.Serves(block) {
				least[block] = min(cmp.Or(least[block], basis), basis)
			}
		}
	}
	return groupBases(0, least)
}

func groupBases(start int, bases []Basis) []Checked {
	var all []Checked
	for basis := AgainstWeights; basis > AgainstNothing; basis-- {
		checked := Checked{Against: basis}
		for offset, b := range bases {
			if b == basis {
				checked.Blocks = blocks.Append(checked.Blocks, start+offset)
			}
		}
		if checked.Blocks != nil {
			all = append(all, checked)
		}
	}
	return all
}

package seen

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/announce"
)

// Validate says why a model cannot be looked for, or returns nil.
func (m ModelSpec) Validate() error {
	if err := announce.CheckPrefix(m.Prefix); err != nil {
		return err
	}
	if m.NumBlocks < 1 || m.NumBlocks > MaxBlocks {
		return fmt.Errorf("the number of blocks is %d, and must be from 1 to %d", m.NumBlocks, MaxBlocks)
	}
	return nil
}

// Validate checks an Observation that was read from a file or a store. Assess and Crawl need one that passes.
func (o *Observation) Validate() error {
	switch {
	case o.Time.IsZero():
		return errors.New("the observation has no time")
	case o.Reading == nil && o.Failure == "":
		return errors.New("the observation has neither a reading nor a failure")
	case o.Reading == nil:
		return nil
	case o.Reading.Time.IsZero():
		return errors.New("the reading has no time")
	}
	specs := make([]ModelSpec, len(o.Reading.Models))
	for i, m := range o.Reading.Models {
		specs[i] = m.ModelSpec
		for _, record := range m.Records {
			if !record.Within(m.NumBlocks) {
				return fmt.Errorf("model %q: a record lies outside its blocks", m.Prefix)
			}
		}
		end := 0
		for _, r := range m.Unanswered {
			if !r.Within(m.NumBlocks) || r.Start < end {
				return fmt.Errorf("model %q: the unanswered ranges overlap or lie outside its blocks", m.Prefix)
			}
			end = r.End
		}
	}
	if err := o.Reading.Trials.validate(); err != nil {
		return err
	}
	return ValidateModels(specs)
}

// ValidateModels checks a list of models against the limits of a crawl.
func ValidateModels(specs []ModelSpec) error {
	if len(specs) > MaxModels {
		return fmt.Errorf("%d models are over the limit of %d", len(specs), MaxModels)
	}
	keys, seen := 0, map[string]bool{}
	for _, m := range specs {
		if err := m.Validate(); err != nil {
			return fmt.Errorf("model %q: %w", m.Prefix, err)
		}
		if seen[m.Prefix] {
			return fmt.Errorf("model %q is listed twice", m.Prefix)
		}
		seen[m.Prefix] = true
		keys += m.NumBlocks
	}
	if keys > MaxKeys {
		return fmt.Errorf("the models have %d blocks in all, over the limit of %d", keys, MaxKeys)
	}
	return nil
}

func (r *Trials) validate() error {
	if r == nil {
		return nil
	}
	for prefix, w := range r.Weights {
		if w.Shape != nil && w.Shape.Validate() != nil {
			return fmt.Errorf("the shape of model %q is impossible", prefix)
		}
	}
	for prefix, m := range r.Models {
		if err := m.validate(); err != nil {
			return fmt.Errorf("the trials of model %q: %w", prefix, err)
		}
	}
	return nil
}

func (m ModelTrials) validate() error {
	badTime := func(d time.Duration) bool { return d < 0 || d > 365*24*time.Hour }
	for id, s := range m.Servers {
		if !s.Within(MaxBlocks) || s.Held < 0 || s.Held > 1<<30 || s.Tag > m.Tags || badTime(s.Step) {
			return fmt.Errorf("server %q has impossible blocks or times", id)
		}
	}
	for _, q := range m.Questions {
		if !q.Within(MaxBlocks) || len(q.Answers) > MaxAnswers || slices.ContainsFunc(q.Answers, Answer.damaged) {
			return fmt.Errorf("the outputs of block %d are damaged", q.Start)
		}
	}
	badHop := func(h Hop) bool { return !h.Within(MaxBlocks) || badTime(h.Step) }
	if r := m.Route; r != nil && (badTime(r.FirstToken) || badTime(r.Step) || slices.ContainsFunc(r.Hops, badHop)) {
		return errors.New("the route has impossible blocks or times")
	}
	return nil
}

// damaged reports whether the answer is one that would disagree with every other, and so blame sound servers.
func (a Answer) damaged() bool {
	return len(a.Tags) == 0 || len(a.Tokens) == 0 || slices.ContainsFunc(a.Tokens, Print.damaged)
}

func (p Print) damaged() bool {
	for i := range len(p.Sketch) / 2 {
		if math.IsNaN(p.sum(i)) || math.IsInf(p.sum(i), 0) {
			return true
		}
	}
	return len(p.Sketch) < 2*SketchLength || p.Change < 0 || p.Length < 0
}

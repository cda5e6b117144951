package trial

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/health/session"
	"github.com/swarmvitals/swarmvitals/health/weights"
)

// core is held while weights are computed, so that all swarms together take one core.
var core = make(chan struct{}, 1)

// library has the folders of weights that the operator has named.
type library struct {
	// paths is by DHT prefix.
	paths map[string]string
	// folders has a *weights.Folder by DHT prefix, as of the last crawl.
	folders sync.Map
}

func newLibrary(paths map[string]string) *library { return &library{paths: paths} }

// survey opens each folder again, since a download may have gone on, and says what it can do for its model.
func (l *library) survey(models []seen.ModelReading) map[string]seen.Weights {
	if len(l.paths) == 0 {
		return nil
	}
	all := map[string]seen.Weights{}
	for prefix, path := range l.paths {
		folder, err := weights.Open(path)
		if err != nil {
			all[prefix] = seen.Weights{Obstacle: seen.WeightsUnreadable, Detail: err.Error()}
			continue
		}
		l.folders.Store(prefix, folder)
		w := seen.Weights{Shape: new(folder.Config()), Stamp: folder.Stamp()}
		switch i := slices.IndexFunc(models, func(m seen.ModelReading) bool { return m.Prefix == prefix }); {
		case i < 0:
			w.Obstacle = seen.WeightsUnmatched
		case models[i].NumBlocks != w.Shape.Blocks:
			w.Obstacle = seen.WeightsOfAnother
		default:
			w.Blocks = blocks.Where(w.Shape.Blocks, func(block int) bool { return folder.Check(block) == nil })
			w.Obstacle, w.Detail = obstacleOf(folder, w.Blocks)
		}
		all[prefix] = w
	}
	return all
}

func obstacleOf(folder *weights.Folder, computable []blocks.Range) (obstacle seen.Obstacle, detail string) {
	switch err := folder.Check(0); {
	case len(computable) > 0:
		return "", ""
	case errors.Is(err, weights.ErrNotCovered):
		return seen.WeightsNotCovered, err.Error()
	case errors.Is(err, weights.ErrMissing):
		return seen.WeightsAbsent, err.Error()
	default:
		return seen.WeightsUnreadable, err.Error()
	}
}

// noteWeights looks at the folders, and takes back the answers of those that have changed or are no longer named.
func (r *runner) noteWeights(models []seen.ModelReading) {
	surveyed := r.library.survey(models)
	r.mu.Lock()
	defer r.mu.Unlock()
	for prefix, before := range r.trials.Weights {
		now, named := surveyed[prefix]
		if named && now.Shape == nil { // a disk that is away for a while clears no server
			now.Stamp = before.Stamp
			surveyed[prefix] = now
		}
		if m, tried := r.trials.Models[prefix]; tried && now.Stamp != before.Stamp {
			m.Questions = slices.Clone(m.Questions)
			for i := range m.Questions {
				m.Questions[i].Answers = without(m.Questions[i].Answers, seen.WeightsTag)
			}
			r.trials.Models[prefix] = m
		}
	}
	r.trials.Weights = surveyed
}

// weightsOwe reports whether the weights can answer a question, and have not.
func weightsOwe(w seen.Weights, q seen.Question) bool {
	return w.Cover(q.Range) && q.AnswerOf(seen.WeightsTag) < 0
}

// askWeights has the weights answer those of a server's questions that they have not. It reports whether nothing went wrong.
func (r *runner) askWeights(ctx context.Context, target Target, t seen.ServerTrial, questions []seen.Question) bool {
	stored, _ := r.library.folders.Load(target.Prefix)
	folder, named := stored.(*weights.Folder)
	if !named {
		return true
	}
	sound := true
	for _, q := range questions {
		select {
		case core <- struct{}{}:
		case <-ctx.Done():
			return false
		}
		if r.weightsStillOwe(target.Prefix, q) {
			answer, err := compute(ctx, folder, q, t.WholeSpan)
			if err == nil {
				r.noteAnswer(target.Prefix, q, seen.WeightsTag, answer)
			}
			sound = sound && err == nil
		}
		<-core
	}
	return sound
}

// weightsStillOwe is weightsOwe as of now, since another server's job may have asked them meanwhile.
func (r *runner) weightsStillOwe(prefix string, asked seen.Question) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.trials.Models[prefix].Questions, func(q seen.Question) bool {
		return q.Range == asked.Range && q.Put.Equal(asked.Put) && weightsOwe(r.trials.Weights[prefix], q)
	})
}

// compute answers a question as a server would. With ends, the first block takes token IDs and the last gives logits.
func compute(ctx context.Context, folder *weights.Folder, q seen.Question, ends bool) (seen.Answer, error) {
	shape := folder.Config()
	in := form{ids: ends && q.Start == 0, hidden: shape.Hidden}.input(q.Seed, questionTokens)
	states := in.Values
	if in.IDs != nil {
		var err error
		if states, err = folder.Embed(ctx, in.IDs); err != nil {
			return seen.Answer{}, err
		}
	}
	result, err := folder.Run(ctx, q.Start, q.End, states)
	if err != nil {
		return seen.Answer{}, err
	}
	out := session.States{Values: result.States, Width: shape.Hidden}
	if ends && q.End == shape.Blocks {
		logits, err := folder.Logits(ctx, result.States)
		if err != nil {
			return seen.Answer{}, err
		}
		out = session.States{Values: logits, Width: len(logits), Logits: true}
	}
	if !finite(out.Values) {
		return seen.Answer{}, errNotANumber
	}
	answer := answerOf(q.Seed, seen.FullPrecision, in, out)
	for i := range answer.Tokens {
		switch {
		case result.Margins == nil:
			answer.Tokens[i].Margin = 1
		case q.Len() == 1 && !out.Logits: // over several blocks, one token's other expert changes the later tokens too
			answer.Tokens[i].Margin = float32(result.Margins[i])
		}
	}
	return answer, nil
}

package trial

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

const (
	// questionTokens is the length of a question. With one token, attention would not depend on two of its matrices.
	questionTokens = 4
	// secretLife is how long an input is used again, with the answer that the weights gave for it.
	secretLife = 24 * time.Hour
)

// pose adds a question for each of these runs of blocks. With reuse, the one before the last is put again if the weights have answered it.
func (r *runner) pose(prefix string, spans []blocks.Range, reuse bool) {
	if len(spans) == 0 {
		return
	}
	r.change(prefix, func(m *seen.ModelTrials) {
		earlier, now := m.QuestionsBySpan(), seen.Now()
		m.Questions = slices.Clip(m.Questions)
		for _, span := range spans {
			q := seen.Question{Range: span, Seed: newSeed(), Drawn: now, Put: now}
			if asked := earlier[span]; reuse && len(asked) >= 2 {
				old := asked[len(asked)-2]
				if i := old.AnswerOf(seen.WeightsTag); i >= 0 && now.Sub(old.Drawn) < secretLife {
					q.Seed, q.Drawn, q.Answers = old.Seed, old.Drawn, []seen.Answer{old.Answers[i]}
				}
			}
			m.Questions = append(m.Questions, q)
		}
		m.Questions = stillNeeded(*m)
	})
}

// stillNeeded returns the last two questions for each run of blocks, and the last two that each known server has answered.
func stillNeeded(m seen.ModelTrials) []seen.Question {
	type giver struct {
		blocks.Range
		tag int
	}
	known, served := map[int]bool{}, map[blocks.Range]bool{}
	for _, s := range m.Servers {
		known[s.Tag] = s.Tag != seen.WeightsTag
		for _, span := range s.Spans() {
			served[span] = true
		}
	}
	var kept []seen.Question
	counts, answered := map[blocks.Range]int{}, map[giver]int{}
	for _, q := range slices.Backward(m.Questions) {
		needed := counts[q.Range] < 2
		for _, answer := range q.Answers {
			for _, tag := range answer.Tags {
				needed = needed || (known[tag] && answered[giver{q.Range, tag}] < 2)
				answered[giver{q.Range, tag}]++
			}
		}
		if needed && served[q.Range] && counts[q.Range] < seen.MaxQuestions {
			counts[q.Range]++
			kept = append(kept, q)
		}
	}
	slices.Reverse(kept)
	return kept
}

// without returns the answers that are left when one giver's is taken back.
func without(answers []seen.Answer, tag int) []seen.Answer {
	var left []seen.Answer
	for _, answer := range answers {
		answer.Tags = slices.DeleteFunc(slices.Clone(answer.Tags), func(t int) bool { return t == tag })
		if len(answer.Tags) > 0 {
			left = append(left, answer)
		}
	}
	return left
}

// noteAnswer stores what a server or the weights gave for a question, and reports whether that giver said otherwise before.
func (r *runner) noteAnswer(prefix string, asked seen.Question, tag int, answer seen.Answer) (changed bool) {
	r.change(prefix, func(m *seen.ModelTrials) {
		i := slices.IndexFunc(m.Questions, func(q seen.Question) bool { return q.Range == asked.Range && q.Put.Equal(asked.Put) })
		if i < 0 {
			return
		}
		m.Questions = slices.Clone(m.Questions)
		q := &m.Questions[i]
		if before := q.AnswerOf(tag); before >= 0 {
			changed = !q.Answers[before].Same(answer)
		}
		q.Answers = without(q.Answers, tag)
		same := slices.IndexFunc(q.Answers, func(a seen.Answer) bool { return a.Tags[0] != seen.WeightsTag && a.Same(answer) })
		switch {
		case same >= 0 && tag != seen.WeightsTag:
			q.Answers[same].Tags = append(q.Answers[same].Tags, tag)
		case len(q.Answers) < seen.MaxAnswers-1 || tag == seen.WeightsTag:
			answer.Tags = []int{tag}
			q.Answers = append(q.Answers, answer)
		}
	})
	return changed
}

// current returns the latest question for each of a server's runs of blocks that has one which can be asked.
func current(bySpan map[blocks.Range][]seen.Question, t seen.ServerTrial) []seen.Question {
	var questions []seen.Question
	for _, span := range t.Spans() {
		if asked := bySpan[span]; len(asked) > 0 && asked[len(asked)-1].Seed != nil {
			questions = append(questions, asked[len(asked)-1])
		}
	}
	return questions
}

// owes reports whether a server has yet to answer a question. One that has been away or at fault answers them all again.
func owes(t seen.ServerTrial, q seen.Question) bool {
	return t.Compared.IsZero() || (q.AnswerOf(t.Tag) < 0 && len(q.Answers) < seen.MaxAnswers-1)
}

// compare puts the current questions to a server that owes an answer, and to the weights, for a limited time.
// The server answers again for the block doubted, unless that is -1, and for all if it has changed its mind.
// compare reports whether nothing went wrong.
func (r *runner) compare(ctx context.Context, target Target, doubted int) bool {
	r.mu.Lock()
	m := r.trials.Models[target.Prefix]
	t := target.lastIn(m)
	questions := current(m.QuestionsBySpan(), t)
	r.mu.Unlock()
	answered := r.askServer(ctx, target, questions, doubted)
	return r.askWeights(ctx, target, t, questions) && answered
}

func (r *runner) askServer(ctx context.Context, target Target, questions []seen.Question, doubted int) bool {
	done, err := r.takeTurn(ctx, target.PeerID)
	if err != nil {
		return false
	}
	defer done()
	t := r.last(target)
	due := func(q seen.Question) bool { return owes(t, q) || q.Has(doubted) }
	if !t.Answered() || !slices.ContainsFunc(questions, due) {
		return true
	}
	v, err := r.visit(ctx, target, t)
	if v == nil {
		return false
	}
	defer r.leave(v)
	if err != nil {
		return false
	}
	// The doubted block comes first, and a route must not wait long for its turn.
	first := max(slices.IndexFunc(questions, func(q seen.Question) bool { return q.Has(doubted) }), 0)
	end, all, sound := time.Now().Add(3*r.peers.Timeout()), false, true
	for _, q := range slices.Concat(questions[first:], questions[:first]) {
		if (!due(q) && !all) || time.Now().After(end) {
			continue
		}
		answer, err := v.answer(ctx, q)
		if err == nil {
			all = r.noteAnswer(target.Prefix, q, t.Tag, answer) || all
		} else if sound = false; !errors.Is(err, errNotANumber) { // what fails is for its trial to find
			break
		}
	}
	r.changeServer(target, func(t *seen.ServerTrial) { t.Compared = seen.Now() })
	return sound
}

func (v *visit) answer(ctx context.Context, q seen.Question) (seen.Answer, error) {
	in := v.form(q.Range).input(q.Seed, questionTokens)
	c := v.openShort(q.Range, questionTokens)
	defer c.close(ctx)
	out, err := c.send(ctx, in)
	if err != nil {
		return seen.Answer{}, err
	}
	return answerOf(q.Seed, v.target.Precision, in, out), nil
}

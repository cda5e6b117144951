package trial

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/health/session"
)

const (
	longPrompt = 128
	// shortPrompt takes its place on a server that fails the long one. It is as long as the session that goes step by step.
	shortPrompt = 6
	// laterValues bounds the steps after the prompt, so that a narrow model gets more of them at no more cost.
	laterValues, mostLaterSteps = 32768, 16
	// maxSession is longer than any server allows.
	maxSession = 1 << 24
	// maxAdapters is how many adapters one thorough trial takes. The others have their turn in the next.
	maxAdapters = 16
)

// tryThoroughly adds a thorough trial to a light one that has passed. What is amiss for the first time is tried on a second input.
func (r *runner) tryThoroughly(ctx context.Context, target Target, t seen.ServerTrial) seen.ServerTrial {
	wasAmiss := t.Amiss()
	for range 2 {
		v, err := r.visit(ctx, target, t)
		if v == nil {
			return t
		}
		e := &exam{visit: v, parts: map[seen.Part]seen.Attempt{}}
		if err == nil {
			e.run(ctx, t.Thorough)
		}
		r.leave(v)
		t.LongestSession = v.longest
		if again := merge(&t, e.parts, target.Adapters); !again {
			break
		}
	}
	if ctx.Err() != nil {
		return t
	}
	if t.Thorough.Time = seen.Now(); t.Thorough.Since.IsZero() || t.Amiss() != wasAmiss {
		t.Thorough.Since = t.Thorough.Time
	}
	return t
}

// merge takes in the parts of an exam, and reports whether one of them is amiss for the first time.
func merge(t *seen.ServerTrial, parts map[seen.Part]seen.Attempt, adapters []string) (again bool) {
	for part, attempt := range parts {
		if attempt.Amiss(t.Precision) {
			attempt.Repeated = t.Thorough.Parts[part].Amiss(t.Precision)
			again = again || !attempt.Repeated
		}
		parts[part] = attempt
	}
	kept := []seen.Part{
		seen.LongPrompt, seen.Forward, seen.LaterSteps, seen.StepByStep, seen.BlockByBlock, seen.Batch, seen.Backward, seen.Gradient,
	}
	for _, name := range adapters {
		kept = append(kept, seen.AdapterPart(name))
	}
	merged := map[seen.Part]seen.Attempt{}
	for _, part := range kept {
		if attempt, ok := t.Thorough.Parts[part]; ok {
			merged[part] = attempt
		}
	}
	maps.Copy(merged, parts)
	t.Thorough.Parts = merged
	return again
}

// exam is one thorough trial, on one input.
type exam struct {
	*visit
	parts map[seen.Part]seen.Attempt
	// over is set after a silence, behind which every later part would only queue.
	over bool
}

// do runs one part, records it if it says something of the server, and reports whether numbers came back.
func (e *exam) do(part seen.Part, run func() (seen.Attempt, error)) bool {
	if e.over {
		return false
	}
	attempt, err := run()
	if attempt.Time = seen.Now(); attempt.Len() == 0 {
		attempt.Range = e.target.Range
	}
	if err == nil {
		e.parts[part] = attempt
		return true
	}
	attempt.Error = errorOf(err)
	inconclusive := errors.Is(err, errInconclusive)
	e.over = inconclusive || attempt.Error.Class == seen.TimedOut
	if attempt.Error.Fault() && !inconclusive {
		e.parts[part] = attempt
	}
	return false
}

// run begins with what any client might do, and ends with what only a monitor would.
func (e *exam) run(ctx context.Context, last seen.Thorough) {
	can := e.Abilities()
	in, rows := e.tryPrompt(ctx)
	if len(rows) == in.Tokens() && can.Parts { // elsewhere every session lingers, and the later steps must do
		e.tryShortSessions(ctx, in, rows, last)
	}
	if can.Training {
		e.tryTraining(ctx)
	}
	if can.Reserves && !e.over && e.longest < judge.SessionTokens {
		e.learnLongest(ctx)
	}
}

// tryPrompt runs a session of a usual length, and then the same tokens at once. It returns them, and that session's output if it gave any.
func (e *exam) tryPrompt(ctx context.Context) (in session.States, rows []row) {
	later := e.stepTokens() * min(max(laterValues/e.stepTokens()/max(e.info.Hidden, 1), 2), mostLaterSteps)
	prompt := longPrompt + between(0, 3)
	generate := func() (attempt seen.Attempt, err error) {
		in = e.fresh(prompt + later)
		usual := between(judge.SessionTokens*7/8, judge.SessionTokens)
		rows, err = e.open(e.target.Range, in.Tokens(), usual).generate(ctx, in, prompt)
		return seen.Attempt{Tokens: prompt}, err
	}
	if !e.do(seen.LongPrompt, generate) {
		if prompt = shortPrompt; e.over {
			return e.fresh(prompt), nil
		}
		if _, err := generate(); err != nil {
			e.over = !isAnswer(err)
			return in, nil
		}
	}
	var atOnce []row
	if e.Abilities().Training {
		e.do(seen.Forward, func() (seen.Attempt, error) {
			out, err := e.forward(ctx, e.target.Range, in)
			if err != nil {
				return seen.Attempt{}, err
			}
			forward := rowsOf(in, out)
			attempt := gapsBetween(rows[:prompt], forward[:prompt])
			if attempt.Range = e.target.Range; !attempt.Inconsistent(e.target.Precision) {
				atOnce = forward
			}
			return attempt, nil
		})
	}
	e.do(seen.LaterSteps, func() (attempt seen.Attempt, err error) {
		if atOnce == nil {
			atOnce, err = e.openShort(e.target.Range, in.Tokens()).generate(ctx, in, in.Tokens())
		}
		return gapsBetween(rows[max(len(rows)-later, 0):], atOnce), err
	})
	return in, rows
}

// tryShortSessions sends the prompt's first tokens in each other way that a client can.
func (e *exam) tryShortSessions(ctx context.Context, in session.States, prompted []row, last seen.Thorough) {
	var stepped []row
	passed := e.do(seen.StepByStep, func() (attempt seen.Attempt, err error) {
		stepped, err = e.openShort(e.target.Range, shortPrompt).generate(ctx, in.Slice(0, shortPrompt), e.stepTokens())
		return gapsBetween(stepped, prompted[:shortPrompt]), err
	})
	if !passed {
		return
	}
	first, whole := in.Slice(0, e.stepTokens()), stepped[:e.stepTokens()]
	if e.Abilities().Batches {
		e.do(seen.Batch, func() (seen.Attempt, error) { return e.tryBatch(ctx, first, whole) })
	}
	for _, name := range e.nextAdapters(last) {
		e.do(seen.AdapterPart(name), func() (seen.Attempt, error) {
			c := e.openShort(e.target.Range, first.Tokens())
			c.request.Adapter = name
			adapted, err := c.generate(ctx, first, first.Tokens())
			return seen.Attempt{NoEffect: err == nil && gapsBetween(adapted, whole).Widest.Distance == 0}, err
		})
	}
	if e.target.Len() > 1 {
		e.do(seen.BlockByBlock, func() (seen.Attempt, error) { return e.tryEachBlock(ctx, first, whole) })
	}
}

// nextAdapters returns those that are amiss, and then those that were tried longest ago.
func (e *exam) nextAdapters(last seen.Thorough) []string {
	if !e.Abilities().Adapters {
		return nil
	}
	names := slices.Compact(slices.Sorted(slices.Values(e.target.Adapters)))
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	slices.SortStableFunc(names, func(a, b string) int {
		first, second := last.Parts[seen.AdapterPart(a)], last.Parts[seen.AdapterPart(b)]
		if (first.Error == nil) == (second.Error == nil) {
			return first.Time.Compare(second.Time)
		}
		if first.Error != nil {
			return -1
		}
		return 1
	})
	return names[:min(len(names), maxAdapters)]
}

// tryBatch sends the tokens as the second of two sequences.
func (e *exam) tryBatch(ctx context.Context, in session.States, alone []row) (seen.Attempt, error) {
	batch := session.States{Values: slices.Concat(e.fresh(in.Tokens()).Values, in.Values), Width: in.Width, Sequences: 2}
	c := e.openShort(e.target.Range, in.Tokens())
	defer c.close(ctx)
	out, err := c.step(ctx, batch)
	if err != nil {
		return seen.Attempt{}, err
	}
	return gapsBetween(rowsOf(batch, out), alone), nil
}

func (e *exam) tryEachBlock(ctx context.Context, in session.States, whole []row) (seen.Attempt, error) {
	states := in
	for block := e.target.Start; block < e.target.End; block++ {
		one := blocks.Range{Start: block, End: block + 1}
		c := e.openShort(one, in.Tokens())
		out, err := c.step(ctx, states)
		c.close(ctx)
		if err != nil {
			return seen.Attempt{Range: one}, err
		}
		states = out
	}
	return gapsBetween(rowsOf(in, states), whole), nil
}

func (v *visit) forward(ctx context.Context, span blocks.Range, in session.States) (session.States, error) {
	request := session.Request{Start: span.Start, End: span.End}
	return v.call(ctx, in.Tokens(), func(ctx context.Context) (session.States, error) { return v.Forward(ctx, request, in) })
}

// backward fails with errUnchanged for a gradient that is zero, or that has gone through untouched.
func (v *visit) backward(ctx context.Context, span blocks.Range, in, gradient session.States) (session.States, error) {
	request := session.Request{Start: span.Start, End: span.End}
	// It takes several times as long as a step, and queues behind all inference.
	out, err := v.call(ctx, longPrompt, func(ctx context.Context) (session.States, error) { return v.Backward(ctx, request, in, gradient) })
	if err == nil && (length(out.Values) == 0 || slices.Equal(out.Values, gradient.Values)) {
		return out, errUnchanged
	}
	return out, err
}

func (e *exam) tryTraining(ctx context.Context) {
	in, gradient := e.fresh(e.stepTokens()), e.fresh(e.stepTokens())
	passed := e.do(seen.Backward, func() (seen.Attempt, error) {
		// A loss's gradient is small, and one of a token's size can overflow float16 on its way back.
		for i := range gradient.Values {
			gradient.Values[i] /= 64
		}
		_, err := e.backward(ctx, e.target.Range, in, gradient)
		return seen.Attempt{}, err
	})
	if passed && e.target.Precision.Full() {
		e.do(seen.Gradient, func() (seen.Attempt, error) { return e.measureSlope(ctx, in, gradient) })
	}
}

// measureSlope moves one block's input a little either way along its gradient, and sees whether the output follows.
func (e *exam) measureSlope(ctx context.Context, in, outputGradient session.States) (seen.Attempt, error) {
	block := between(e.target.Start, e.target.End-1)
	attempt := seen.Attempt{Range: blocks.Range{Start: block, End: block + 1}}
	gradient, err := e.backward(ctx, attempt.Range, in, outputGradient)
	if err != nil {
		return attempt, err
	}
	const nudge = 1e-3 // of the input's length, or less where the block magnifies it
	steepness := float64(length(gradient.Values))
	distance := nudge * float64(length(in.Values)) / max(steepness/float64(length(outputGradient.Values)), 1)
	var rise float64
	for _, sign := range []float64{1, -1} {
		moved := session.States{Values: slices.Clone(in.Values), Width: in.Width}
		for i, g := range gradient.Values {
			moved.Values[i] += float32(sign * distance * float64(g) / steepness)
		}
		out, err := e.forward(ctx, attempt.Range, moved)
		if err != nil || coarse(out.Values) { // a compressed reply hides so small a move
			return attempt, err
		}
		for i, g := range outputGradient.Values {
			rise += sign * float64(g) * float64(out.Values[i])
		}
	}
	attempt.Slope = new(rise / (2 * distance * steepness))
	return attempt, nil
}

// learnLongest asks for an impossible session, which a server refuses with its limit before it takes any cache.
func (e *exam) learnLongest(ctx context.Context) {
	s := e.Open(session.Request{Start: e.target.Start, End: e.target.End, Length: maxSession})
	defer (&conversation{session: s}).close(ctx)
	in := e.fresh(e.stepTokens())
	_, err := e.call(ctx, in.Tokens(), func(ctx context.Context) (session.States, error) { return s.Step(ctx, in) })
	if tooLong, refused := errors.AsType[*session.TooLongError](err); refused {
		e.longest = tooLong.Longest
	} else if err == nil || errors.Is(err, session.ErrCacheFull) {
		e.longest = 0
	}
}

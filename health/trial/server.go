package trial

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/health/session"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// warmUpTime is twice what a GPU has been reported to take for its first step.
const warmUpTime = 90 * time.Second

// usualSteps is about how many of a server's steps make its usual one.
const usualSteps = 8

// Target is one server's span, as announced.
type Target struct {
	PeerID, Prefix string
	blocks.Range
	Precision seen.Precision
	// Step is how long it says that one token takes through the span, or 0 if it does not say.
	Step     time.Duration
	Adapters []string
	// Hidden is the model's hidden size as far as it is known, for a server that does not say its own.
	Hidden int
	// Started means that the swarm has been watched for a while, so a server with no trial has only just started.
	Started bool
}

func targetOf(s *judge.Server, hidden int) Target {
	return Target{
		PeerID: s.PeerID, Prefix: s.Model, Range: s.Range, Precision: seen.PrecisionOf(s.Info), Step: s.AnnouncedStep,
		Adapters: s.Info.Adapters, Hidden: hidden,
	}
}

// lastIn returns the target's latest trial. Its Time is zero if there is none.
func (t Target) lastIn(trials seen.ModelTrials) seen.ServerTrial {
	if last, ok := trials.Servers[t.PeerID]; ok && last.IsOf(t.Range, t.Precision) {
		return last
	}
	return seen.ServerTrial{Range: t.Range, Precision: t.Precision}
}

// depth says how far a server is to be tried.
type depth int

const (
	notDue depth = iota
	light
	thorough
)

// tryServer waits for the peer's turn, and tries the target as far as due says then.
// A server that is new or has recovered passes only together with its thorough trial.
func (r *runner) tryServer(ctx context.Context, target Target, due func(last seen.ServerTrial) depth) {
	done, err := r.takeTurn(ctx, target.PeerID)
	if err != nil {
		return
	}
	defer done()
	last := r.last(target)
	wanted := due(last)
	if wanted == notDue {
		return
	}
	result, err := r.confirmedAttempt(ctx, target, last)
	if err != nil {
		return
	}
	if last.Time.IsZero() || result.Faulty() != last.Faulty() || result.Answered() != last.Answered() {
		result.Since = result.Time
	}
	if result.Faulty() { // it may come back with other weights
		result.Compared = time.Time{}
	}
	if wanted == thorough && result.Answered() {
		if last.Answered() {
			r.record(target, result)
		}
		result = r.tryThoroughly(ctx, target, result)
	}
	r.record(target, result)
}

// confirmedAttempt repeats an attempt until it finds no fault, or the one that the attempt before found.
func (r *runner) confirmedAttempt(ctx context.Context, target Target, last seen.ServerTrial) (seen.ServerTrial, error) {
	const maxAttempts = 3
	before := last
	for i := range maxAttempts {
		var patience time.Duration
		if i > 0 {
			pause(ctx, r.peers.Timeout()/8)
		}
		if before.Class() == seen.TimedOut && last.Time.IsZero() && target.Started {
			patience = warmUpTime
		}
		result, err := r.attempt(ctx, target, last, patience)
		if err != nil || confirms(before, result, target) {
			return result, err
		}
		before = result
	}
	return last, errInconclusive
}

// confirms reports whether an attempt needs no repeating: it found no fault, or the kind that the one before found.
// A slow session or a full cache does not confirm a hang. Any fault confirms slowness, which changes no verdict.
func confirms(before, result seen.ServerTrial, target Target) bool {
	switch class := result.Class(); {
	case result.SlowFor(target.Step):
		return before.Error != nil || before.SlowFor(target.Step)
	case class == seen.NotANumber, class == seen.CacheFull, class == seen.NoProtocol:
		return before.Class() == class
	}
	return !result.Faulty() || before.Faulty()
}

// attempt makes one light trial, and returns the last one brought up to date. A step gets at least the given patience.
func (r *runner) attempt(ctx context.Context, target Target, last seen.ServerTrial, patience time.Duration) (seen.ServerTrial, error) {
	v, err := r.visit(ctx, target, last)
	if v == nil {
		return last, err
	}
	defer r.leave(v)
	v.patience = max(v.patience, patience)
	result := last
	result.Error, result.Left, result.Draw = nil, time.Time{}, fraction()
	result.Protocol, result.WholeSpan = v.protocol, !v.Abilities().Parts
	if result.CacheTokens = v.info.CacheTokens; result.CacheTokens != nil {
		result.MostCache = max(result.MostCache, *result.CacheTokens)
	}
	asked := err == nil
	if asked {
		err = v.tryLightly(ctx, &result)
	}
	if err != nil {
		result.Error = errorOf(err)
	}
	result.Time, result.LongestSession = seen.Now(), v.longest
	switch class := result.Class(); {
	case errors.Is(err, errInconclusive), !asked && !isAnswer(err):
		return last, errInconclusive
	case class == seen.Unsupported, !asked && class != seen.BlockNotHosted:
		result.Error = v.withoutSession(err)
	default:
		result.Protocol = cmp.Or(v.protocol, wire.ProtocolInference)
	}
	// Only numbers show that compute works again. Sessions that hang fill the cache themselves.
	if last.Faulty() && !result.Faulty() && !result.Answered() {
		return last, errInconclusive
	}
	return result, nil
}

// tryLightly sends a short prompt and one step through the whole span. It times only the step.
func (v *visit) tryLightly(ctx context.Context, result *seen.ServerTrial) error {
	prompt := v.stepTokens() + between(0, 1)
	in := v.fresh(prompt + v.stepTokens())
	c := v.openShort(v.target.Range, in.Tokens())
	defer c.close(ctx)
	if _, err := c.step(ctx, in.Slice(0, prompt)); err != nil {
		return err
	}
	wait, sent := v.conn.Begin(), time.Now()
	defer wait.End()
	out, err := c.step(ctx, in.Slice(prompt, in.Tokens()))
	if err != nil {
		return err
	}
	before := result.Step
	result.Step, result.RoundTrip, result.Understood, result.Time = time.Since(sent), v.roundTrip, true, seen.Now()
	if result.SlowFor(v.target.Step) && wait.Trouble() != "" {
		result.Step = before
	}
	if !result.Slowed() {
		usual := cmp.Or(result.UsualStep, result.Step)
		result.UsualStep = usual + (result.Step-usual)/usualSteps
	}
	if result.Hidden = in.Width; !out.Logits {
		result.Hidden = out.Width
	}
	if petals, ok := v.Server.(*session.Petals); ok {
		result.ExtraTensors = petals.ExtraTensors
	}
	return nil
}

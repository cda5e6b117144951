package fleet

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
)

// trialTokens is enough to tell an answer from noise.
const trialTokens = 16

// Trial is the last request for a few tokens that the monitor sent to a backend.
type Trial struct {
	// Period is zero if trials are off.
	Period time.Duration
	// Check has the time at which the request was sent. One that the backend would not take up is NotChecked, with a Reason.
	judge.Check
	Model string
	// FirstToken is how long the first of them took, if the trial passed.
	FirstToken time.Duration
	// Reason says why it did not pass, as a phrase.
	Reason   string
	TimedOut bool

	took time.Duration
	// timed means that took is the backend's own doing.
	timed   bool
	garbled bool
}

// trialModel chooses the model to try: the configured one, else one that has just failed, else one that needs no loading.
// If there is none, it says why.
func trialModel(models []Model, configured string, last Trial) (id, whyNot string) {
	if configured != "" {
		if i := indexModel(models, configured); i >= 0 {
			return models[i].ID, ""
		}
		return "", "it does not list the model named in trial_model"
	}
	for _, fits := range []func(Model) bool{
		func(m Model) bool { return last.Outcome == judge.Failed && m.ID == last.Model },
		func(m Model) bool { return m.State == ModelLoaded },
		func(Model) bool { return true },
	} {
		if i := slices.IndexFunc(models, func(m Model) bool { return m.Reason == "" && fits(m) }); i >= 0 {
			return models[i].ID, ""
		}
	}
	return "", "it has no model to try"
}

// unsuitable has the statuses of a request that was turned away for its form or its timing. Another might work.
var unsuitable = []int{
	http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusUnprocessableEntity,
	http.StatusNotImplemented, http.StatusTooManyRequests,
}

// try asks a model for a few tokens. A sound model can make one odd reply, so a garbled one counts only if it repeats.
// The trial does not count if it failed while the monitor had trouble of its own.
func (c client) try(ctx context.Context, model string, kind Kind, timeout time.Duration) (trial Trial, counts bool) {
	for _, question := range []string{"Name ten animals.", "Describe the sea in three sentences."} {
		x := c.begin(timeout)
		trial = judgeTrial(x.complete(ctx, model, question), kind)
		trial.At, trial.Model = x.start, model
		trial.timed = x.end()
		if x.trouble != "" {
			return trial, false
		}
		if !trial.garbled {
			break
		}
	}
	return trial, true
}

// complete asks for a chat completion or, if the model makes none, for a plain one.
func (x *exchange) complete(ctx context.Context, model, question string) reply {
	post := func(path, key string, input any) reply {
		request := map[string]any{"model": model, key: input, "max_tokens": trialTokens, "stream": true}
		body, _ := json.Marshal(request) // it is all text and numbers
		return x.send(ctx, http.MethodPost, path, body)
	}
	// The number keeps a gateway from answering out of its cache.
	prompt := fmt.Sprintf("Question %d: %s", rand.IntN(1e6), question) //nolint:gosec // it is no secret
	answer := post("/v1/chat/completions", "messages", []map[string]string{{"role": "user", "content": prompt}})
	noTemplate := slices.Contains(unsuitable, answer.status) && answer.status != http.StatusTooManyRequests
	// llama.cpp made the tokens and could not show them, as when the last is half a character.
	unshown := bytes.Contains(answer.body, []byte("Failed to parse input at pos"))
	if noTemplate || unshown {
		if plain := post("/v1/completions", "prompt", prompt); unshown || !slices.Contains(unsuitable, plain.status) {
			return plain
		}
	}
	return answer
}

func judgeTrial(answer reply, kind Kind) Trial {
	trial := Trial{Check: judge.Check{Outcome: judge.Failed}, TimedOut: answer.timedOut}
	text, isCompletion := parseCompletion(answer.body)
	flaw := garbled(text)
	if flaw == noText && kind.isGateway() { // a provider can spend all the tokens on reasoning that it hides
		flaw = ""
	}
	switch {
	case slices.Contains(unsuitable, answer.status):
		trial.Outcome, trial.Reason = judge.NotChecked, answer.answered()
	case answer.status != http.StatusOK:
		trial.Reason = answer.failure().reason
	case !isCompletion:
		trial.Reason = answer.path + " did not answer with a completion"
	case flaw != "":
		trial.Reason, trial.garbled = "the answer is garbled, as "+flaw, true
	default:
		trial.Outcome, trial.FirstToken, trial.took = judge.Passed, cmp.Or(answer.firstEvent, answer.took), answer.took
	}
	return trial
}

// failure is what a failed trial makes of a backend that has no other model to offer.
func (t Trial) failure() condition {
	if t.TimedOut {
		return condition{Stalled, finding.BackendStalled, "a trial request " + t.Reason}
	}
	return condition{Offline, finding.BackendTrialFailed, "a trial request failed: " + t.Reason}
}

// trialSchedule says when a backend's next trial is due. A trial can cost money, so there is one in each period,
// and one more if a backend whose trial failed comes back from an outage.
type trialSchedule struct {
	// due is the earliest time for the next regular trial.
	due              time.Time
	outage, repeated bool
}

// take is called after each poll, and reports whether to send a trial now.
func (s *trialSchedule) take(now time.Time, answered bool, last Trial) bool {
	back := s.outage && answered
	s.outage = !answered
	switch {
	case !answered || last.Period == 0:
		return false
	case !now.Before(s.due):
		s.repeated = false
	case back && last.Outcome == judge.Failed && !s.repeated:
		s.repeated = true
		return true
	default:
		return false
	}
	s.due = now.Add(last.Period)
	return true
}

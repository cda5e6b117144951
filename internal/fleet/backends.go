package fleet

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/faultlog"
)

// backendWatch polls and tries one backend. Each has its own goroutine, so none can delay another.
type backendWatch struct {
	fleet  *Fleet
	index  int
	config BackendConfig
	poller *poller
	// seen is the last poll that saw anything.
	seen outcome
	// trialEnded is nil unless a trial is under way. A trial that does not count closes it without a value.
	trialEnded chan Trial
	// trialLoads means that the last trial had to load its model, so its time says nothing of the backend's speed.
	trialLoads                    bool
	trials                        sync.WaitGroup
	down, unchecked, strayAliases faultlog.Latch
}

func (f *Fleet) newBackendWatch(i int) *backendWatch {
	config := f.config.Backends[i]
	return &backendWatch{fleet: f, index: i, config: config, poller: newPoller(config, f.config.Timeout, f.controls)}
}

// watchBackend keeps the ith configured backend current until ctx ends.
func (f *Fleet) watchBackend(ctx context.Context, i int) {
	w := f.newBackendWatch(i)
	defer w.trials.Wait()
	ticks := time.Tick(f.config.Period())
	for w.poll(ctx); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			w.poll(ctx)
		case trial, counts := <-w.trialEnded:
			w.endTrial(trial, counts)
		}
	}
}

// CheckBackends polls each backend once, with its trial if one is configured, in place of Run.
func (f *Fleet) CheckBackends(ctx context.Context) *Report {
	var checks sync.WaitGroup
	for i := range f.config.Backends {
		checks.Go(func() { f.newBackendWatch(i).pollAndAwaitTrial(ctx) })
	}
	checks.Wait()
	return f.Report()
}

func (w *backendWatch) pollAndAwaitTrial(ctx context.Context) {
	if w.poll(ctx); w.trialEnded != nil {
		trial, counts := <-w.trialEnded
		w.endTrial(trial, counts)
	}
}

// poll also starts a trial if one is due. That runs beside the polls, since it can take far longer.
func (w *backendWatch) poll(ctx context.Context) {
	seen := w.poller.poll(ctx)
	if ctx.Err() != nil {
		return
	}
	if seen.trouble != "" {
		w.update(func(b Backend, _ time.Time) Backend {
			b.Unchecked, b.Load = seen.trouble, Load{}
			return b
		})
		return
	}
	w.seen = seen
	stray := addAliases(w.seen.models, w.config.Aliases)
	var modelToTry string
	w.update(func(b Backend, now time.Time) Backend {
		if w.seen.state == Online {
			b.StrayAliases = stray
		}
		if w.trialEnded == nil && b.Trial.Period > 0 {
			modelToTry = b.dueTrial(w.seen, strings.TrimSpace(w.config.TrialModel), now)
		}
		return b.afterPoll(w.seen, w.config.Size, now)
	})
	if modelToTry == "" {
		return
	}
	ended := make(chan Trial, 1)
	w.trialEnded = ended
	kind, state := w.seen.kind, w.seen.models[indexModel(w.seen.models, modelToTry)].State
	w.trialLoads = state == ModelIdle || state == ModelUnloaded
	w.trials.Go(func() {
		defer close(ended)
		trial, counts := w.poller.try(ctx, modelToTry, kind, cmp.Or(w.config.TrialTimeout, defaultTrialTimeout))
		if counts && ctx.Err() == nil {
			ended <- trial
		}
	})
}

func (w *backendWatch) endTrial(trial Trial, counts bool) {
	if w.trialEnded = nil; !counts {
		return
	}
	trial.Period = w.config.TrialPeriod
	w.update(func(b Backend, now time.Time) Backend {
		b.Trial = trial
		if trial.Outcome == judge.Passed && trial.timed && !w.trialLoads {
			b.gauges = b.gauges.with(TrialTime, trial.Model, reading{Value: trial.took.Seconds()}, now)
		}
		return b.judged(w.seen, w.config.Size, now)
	})
}

// update publishes a change to the backend, and logs what began or ended with it.
func (w *backendWatch) update(change func(b Backend, now time.Time) Backend) {
	f := w.fleet
	var b Backend
	f.publish(func(r *Report) {
		b = change(f.backends[w.index], r.At)
		f.backends[w.index] = b
		r.Backends = f.listing()
	})

	log := f.options.Log
	if b.Unchecked != "" {
		w.unchecked.Begin(log, "backend cannot be checked", "backend", b.Label(), "reason", b.WhyUnchecked())
		return
	}
	w.unchecked.End(log, "backend can be checked again", "backend", b.Label())
	if b.State == Offline || b.State == Stalled {
		w.down.Begin(log, "backend is "+string(b.State), "backend", b.Label(), "url", b.URL, "reason", b.Reason)
	} else {
		w.down.End(log, "backend answers again", "backend", b.Label(), "url", b.URL, "state", b.State)
	}
	if len(b.StrayAliases) > 0 {
		w.strayAliases.Begin(log, "aliases name no model of this backend; write each as ALIAS: MODEL_ID", "backend", b.Label(), "aliases", b.StrayAliases)
	} else {
		w.strayAliases.End(log, "every alias names a model of this backend again", "backend", b.Label())
	}
}

// dueTrial returns the model to try after this poll, if any. A backend with nothing to try does not lose its turn.
func (b *Backend) dueTrial(seen outcome, configured string, now time.Time) string {
	model, whyNot := trialModel(seen.models, configured, b.Trial)
	// A request can crash a vLLM that is asleep.
	asleep := seen.load.asleep || seen.load.failed && b.meter.last.asleep
	if seen.state == Online && (model == "" || b.Trial.Model == "") {
		b.Trial = Trial{Period: b.Trial.Period, Reason: whyNot}
	}
	if !b.schedule.take(now, seen.state == Online && model != "" && !asleep, b.Trial) {
		return ""
	}
	return model
}

// listing returns the backends in the Report's order. Ties keep the configured order.
func (f *Fleet) listing() []Backend {
	listed := slices.Clone(f.backends)
	slices.SortStableFunc(listed, func(a, b Backend) int {
		switch {
		case a.State == Online && b.State != Online:
			return -1
		case a.State != Online && b.State == Online:
			return 1
		case a.State == Online && f.config.PrioritizeBySize && a.Size != b.Size:
			return cmp.Compare(b.Size, a.Size)
		}
		return cmp.Compare(a.Priority, b.Priority)
	})
	return listed
}

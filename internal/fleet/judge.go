package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
)

// listedFor is how long a model or an endpoint stays in the Report after it has gone.
const listedFor = 24 * time.Hour

// afterPoll returns the backend as a poll that ended now leaves it.
func (b Backend) afterPoll(seen outcome, configured Size, now time.Time) Backend {
	seen.load.failed = seen.load.failed || seen.state != Online
	b.Unchecked, b.gauges = "", b.gauged(seen, now)
	b.meter, b.Load = b.meter.next(seen.load)
	return b.judged(seen, configured, now)
}

// judged weighs all the evidence: the last poll, the progress that the load shows, and the last trial.
func (b Backend) judged(seen outcome, configured Size, now time.Time) Backend {
	verdict := seen.condition
	if seen.state == Online {
		verdict = b.judgeModels(seen.modelList, now)
		var largest Size
		for _, m := range b.Models {
			largest = max(largest, m.Size)
		}
		b.Size = cmp.Or(configured, largest)
	}
	if verdict.state != b.State || !b.Polled() {
		b.Since = now
	}
	b.State, b.Code, b.Reason = verdict.state, verdict.code, verdict.reason
	b.Kind, b.CheckedAt, b.Latency = cmp.Or(seen.kind, b.Kind), now, 0
	b.Declines = nil
	if b.State == Online {
		b.Latency, b.Declines = seen.latency, b.gauges.declines(seen.oneEngine())
	}
	return b
}

// judgeModels sorts the models of a backend that passed its poll into those that would work and those that would not,
// and returns what that makes of the backend.
func (b *Backend) judgeModels(list modelList, now time.Time) condition {
	usable := func(m Model) bool { return m.Reason == "" }
	models, verdict := slices.Clone(list.models), condition{state: Online}
	tried := slices.IndexFunc(models, func(m Model) bool { return m.ID == b.Trial.Model && usable(m) })
	switch {
	case b.meter.last.asleep:
		verdict = condition{Asleep, finding.BackendAsleep, "its engine has been put to sleep"}
	case b.meter.stalled():
		verdict = condition{Stalled, finding.BackendStalled, fmt.Sprintf("it holds requests, and has made no token for %d polls or more", stallPolls)}
	case b.Trial.Outcome != judge.Failed || tried < 0:
	case list.oneEngine() || len(filter(models, usable)) == 1:
		verdict = b.Trial.failure()
	default:
		models[tried].State, models[tried].Reason = ModelFailed, "a trial request failed: "+b.Trial.Reason
	}

	unusable := filter(models, func(m Model) bool { return !usable(m) })
	b.Models, b.Unavailable, b.recalled = filter(models, usable), slices.Concat(unusable, b.goneFrom(models, now)), nil
	switch {
	case len(b.Models) > 0 || len(unusable) == 0:
		return verdict
	case slices.ContainsFunc(unusable, func(m Model) bool { return m.State == ModelLoading }):
		return condition{Loading, finding.BackendLoading, "loading its model"}
	}
	return condition{Offline, finding.BackendNoModel, "none of its models can take a request"}
}

// goneFrom returns the models that the backend had of late and that a new list lacks.
func (b Backend) goneFrom(list []Model, now time.Time) []Model {
	listed := map[string]bool{}
	for _, m := range list {
		listed[m.ID] = true
	}
	var gone []Model
	for _, m := range slices.Concat(b.Models, b.Unavailable, b.recalled) {
		if m.State != ModelGone {
			m = m.gone(now)
		}
		if !listed[m.ID] && now.Sub(m.GoneAt) < listedFor && len(gone) < maxModels {
			gone = append(gone, m)
		}
	}
	return gone
}

const notListed = "it is no longer listed"

func (m Model) gone(at time.Time) Model {
	m.State, m.Reason, m.GoneAt = ModelGone, notListed, at
	return m
}

package demo

import (
	"iter"
	"math"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// BackendsPast invents a day of uptime and load for the backends of a Report, without events. It also returns that day's end.
func (d *Fleet) BackendsPast(r *fleet.Report) (iter.Seq[subject.Lists], time.Time) {
	const step = 5 * time.Minute
	noEvents := func(before subject.Baseline) subject.Changes { return subject.Changes{Baseline: before} }
	return func(yield func(subject.Lists) bool) {
		for at := -backendsPast; at <= 0; at += step {
			lists := subject.Lists{Source: subject.Fleet, At: d.started.Add(at), LongestGap: 2 * step, Compare: noEvents}
			for _, listed := range r.Backends {
				b := backends[slices.IndexFunc(backends, func(b backend) bool { return b.Name == listed.Name })]
				lists.Statuses = append(lists.Statuses, b.pastStatus(listed, at))
			}
			if !yield(lists) {
				return
			}
		}
	}, d.started
}

func (b backend) pastStatus(listed fleet.Backend, at time.Duration) subject.Status {
	status := subject.Status{Subject: subject.Backend(listed.Hash), Name: listed.Name, State: subject.Up, Figures: map[subject.Figure]float64{}}
	running, waiting, _, cacheUse := b.work(at)
	status.Figures[fleet.Latency] = 0.002 * cacheUse // a busy server answers later
	if b.metrics != "" {
		status.Figures[fleet.RequestsRunning], status.Figures[fleet.RequestsWaiting] = running, waiting
		status.Figures[fleet.TokensPerSec] = running * tokenRate
	}
	if b.metrics == vllmMetrics {
		status.Figures[fleet.CacheUse] = cacheUse
	}
	if b.TrialPeriod > 0 {
		status.Figures[fleet.FirstToken] = firstToken.Seconds() * math.Sqrt(running/b.requests)
	}
	return status
}

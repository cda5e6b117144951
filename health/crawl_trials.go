package health

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/trial"
)

// DefaultInferencePeriod is how often the commands try a sound server and a route.
const DefaultInferencePeriod = 10 * time.Minute

// trialsAtOnce bounds the load on the monitor's link. A trial that has waited for a time-out makes way for another.
const trialsAtOnce = 8

// trials decides which trials of inference are due, and runs them beside the crawls.
type trials struct {
	*trial.Runner
	period, timeout time.Duration
	slots           chan struct{}
	// rounds counts the calls of Try.
	rounds atomic.Int64
	// underWay has a key for each job that has begun and not ended.
	underWay sync.Map
}

// newTrials returns nil for a period of zero.
func newTrials(client *dht.Client, period time.Duration) *trials {
	if period <= 0 {
		return nil
	}
	return &trials{Runner: trial.NewRunner(client.Peers()), period: period, timeout: client.Peers().Timeout(), slots: make(chan struct{}, trialsAtOnce)}
}

// job is one server's trial or comparison, or one model's route.
type job struct {
	key jobKey
	run func(context.Context)
}

type jobKey struct{ kind, prefix, peerID string }

// Try runs the trials of inference that are due after a crawl, and returns that crawl's Observation with their results.
// The next Crawl has them too, so it is enough to call Try in the background after each. Calls may overlap: a later one
// takes over what an earlier one has not begun. Try does nothing without a Config.InferencePeriod, or after a failed crawl.
func (c *Crawler) Try(ctx context.Context, o *Observation) *Observation {
	t := c.trials
	if t == nil || o.Failure != "" {
		return o
	}
	c.config.Progress("trying inference")
	round := t.rounds.Add(1)
	report := Assess(t.withResults(o))
	targets := map[string]map[string]trial.Target{}
	var running sync.WaitGroup
	for i := range report.Models {
		m := &report.Models[i]
		targets[m.Prefix] = t.targets(m)
	}
	t.Keep(targets)
	for _, j := range t.plan(o, report, targets) {
		select {
		case t.slots <- struct{}{}:
		case <-ctx.Done():
			continue
		}
		makeWay := sync.OnceFunc(func() { <-t.slots })
		if t.rounds.Load() != round {
			makeWay()
			break
		}
		if _, begun := t.underWay.LoadOrStore(j.key, nil); begun {
			makeWay()
			continue
		}
		running.Go(func() {
			defer t.underWay.Delete(j.key)
			defer makeWay()
			defer time.AfterFunc(t.timeout, makeWay).Stop()
			j.run(ctx)
		})
	}
	running.Wait()
	if t.rounds.Load() == round && t.HasNewer(o.Reading.Trials) {
		t.replaceRoutes(ctx, o)
	}
	return c.WithTrials(o)
}

// WithTrials returns a crawl's Observation with the trials that have ended since, or o itself if none has.
func (c *Crawler) WithTrials(o *Observation) *Observation {
	if c.trials == nil || o.Failure != "" || !c.trials.HasNewer(o.Reading.Trials) {
		return o
	}
	amended := c.trials.withResults(o)
	amended.Time = now()
	return amended
}

// withResults returns a copy of a good crawl's Observation that has the trials so far.
func (t *trials) withResults(o *Observation) *Observation {
	observation, reading := *o, *o.Reading
	observation.Reading, reading.Trials = &reading, t.Collect()
	return &observation
}

// carryOn returns the trials for a new crawl's Reading, or nil if none are made. previous may be from before a restart.
func (t *trials) carryOn(previous *Reading) *trial.Results {
	if t == nil {
		return nil
	}
	t.Adopt(previous.Trials, time.Now().Add(-2*max(t.period, DefaultInferencePeriod)))
	return t.Collect()
}

// targets returns, by peer ID, the model's servers whose trials are kept: those that are online,
// and those that failed before they became unreachable, which would otherwise come back as working.
func (t *trials) targets(m *Model) map[string]trial.Target {
	targets := map[string]trial.Target{}
	for i := range m.Servers {
		s := &m.Servers[i]
		if target := s.TrialTarget(m.NumBlocks); s.State == Online || (s.State == Unreachable && t.Last(target).Failing()) {
			targets[s.PeerID] = target
		}
	}
	return targets
}

// plan orders the jobs that are due: new, moved and failing servers, then routes, then the servers that were tried longest ago,
// and then comparisons. Watched models come first in each.
func (t *trials) plan(o *Observation, report *Report, targets map[string]map[string]trial.Target) []job {
	type dueJob struct {
		job
		rank int
		last time.Time
	}
	var due []dueJob
	planned := time.Now()
	// A server that has been tried since the plan was made, for a route, is not due again.
	serverDue := func(last trial.Server) bool { return last.Time.Before(planned) && t.elapsed(last.Time) }
	compareDue := func(last trial.Server) bool { return t.elapsed(last.Compared) }
	for i := range report.Models {
		m := &report.Models[i]
		add := func(stage int, last time.Time, key jobKey, run func(context.Context)) {
			rank := 2 * stage
			if !m.Watched {
				rank++
			}
			due = append(due, dueJob{job{key, run}, rank, last})
		}
		if t.routeDue(m, targets[m.Prefix]) {
			add(1, time.Time{}, jobKey{"route", m.Prefix, ""}, func(ctx context.Context) { t.tryRoute(ctx, o, m.Prefix, serverDue) })
		}
		for j := range m.Servers {
			s := &m.Servers[j]
			if s.State != Online || s.Capped || report.Peer(s.PeerID).Reach.Outcome != Passed {
				continue
			}
			target := targets[m.Prefix][s.PeerID]
			last, stage, doubted := t.Last(target), 2, -1
			urgent := last.Time.IsZero() || s.Inference.Outcome == Failed || (last.Failing() && last.Result == trial.Passed)
			if urgent {
				stage = 0
			}
			if isDue := func(l trial.Server) bool { return serverDue(l) || (urgent && l.Time.Before(planned)) }; isDue(last) {
				add(stage, last.Time, jobKey{"server", m.Prefix, s.PeerID}, func(ctx context.Context) { t.TryServer(ctx, target, isDue) })
			}
			if len(s.Differs) > 0 {
				doubted = s.Differs[0].Start
			}
			if (urgent || last.Result == trial.Passed) && (doubted >= 0 || compareDue(last)) {
				add(3, last.Compared, jobKey{"compare", m.Prefix, s.PeerID}, func(ctx context.Context) {
					t.TryServer(ctx, target, func(l trial.Server) bool { return l.Time.IsZero() }) // in case its trial has not had its turn
					t.Compare(ctx, target, compareDue, doubted)
				})
			}
		}
	}
	slices.SortStableFunc(due, func(a, b dueJob) int { return cmp.Or(a.rank-b.rank, a.last.Compare(b.last)) })
	jobs := make([]job, len(due))
	for i := range due {
		jobs[i] = due[i].job
	}
	return jobs
}

// elapsed reports whether the period has passed since then. Trials start after a crawl and end a little later,
// so without some slack a period of one crawl would be one of two.
func (t *trials) elapsed(since time.Time) bool {
	return time.Since(since) >= t.period-min(t.period/2, t.timeout)
}

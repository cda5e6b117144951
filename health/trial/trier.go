// Package trial runs a few steps of inference on Petals servers, with no weights and no tokeniser, and records what they give.
// It reads the judge's Report to know what is due and which route a client would take, and judges nothing itself.
// docs/inference.md describes the method, its cost and what it cannot tell.
package trial

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
)

// DefaultPeriod is how often the commands try a sound server and a route.
const DefaultPeriod = 10 * time.Minute

// trialsAtOnce bounds the load on the monitor's link. A trial that has waited for a time-out makes way for another.
const trialsAtOnce = 8

// Config says how trials are made.
type Config struct {
	// Period is how often a sound server and a route are tried. With zero, nothing is.
	Period time.Duration
	// Progress is told when trials begin.
	Progress func(doing string)
}

// Trier runs the trials that are due, beside the crawls.
type Trier struct {
	config   Config
	schedule schedule
	runner   *runner
	slots    chan struct{}
	// rounds counts the calls of Try.
	rounds atomic.Int64
	// underWay has the key of each job that has begun and not ended.
	underWay sync.Map
}

// New returns a Trier with no results.
func New(peers p2p.Peers, config Config) *Trier {
	return &Trier{
		config: config, schedule: schedule{config.Period, peers.Timeout()},
		runner: newRunner(peers, config.Period), slots: make(chan struct{}, trialsAtOnce),
	}
}

// CarryOn returns the trials for a new Reading, whose own are still those of the crawl before, perhaps from before a restart.
// They are carried on while trials are off too, since turning them off mends no server.
func (t *Trier) CarryOn(reading *seen.Reading) *seen.Trials {
	if t.config.Period <= 0 && reading.Trials == nil {
		return nil
	}
	t.runner.adopt(reading.Trials)
	t.runner.forgetGone(reading)
	return t.runner.collect()
}

// Try runs the trials of inference that are due after a crawl, and returns that crawl's Observation with their results.
// The next Crawl has them too, so it is enough to call Try in the background after each. Calls may overlap: a later one
// takes over what an earlier one has not begun. Try does nothing while trials are off, or after a failed crawl.
func (t *Trier) Try(ctx context.Context, o *seen.Observation) *seen.Observation {
	if t.config.Period <= 0 || o.Failure != "" {
		return o
	}
	t.config.Progress("trying inference")
	round, planned := t.rounds.Add(1), time.Now()
	var running sync.WaitGroup
	for _, j := range t.schedule.plan(judge.Assess(t.withResults(o)), planned) {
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
		if _, begun := t.underWay.LoadOrStore(j.jobKey, nil); begun {
			makeWay()
			continue
		}
		running.Go(func() {
			defer t.underWay.Delete(j.jobKey)
			defer makeWay()
			defer time.AfterFunc(t.schedule.timeout, makeWay).Stop()
			t.run(ctx, o, j, planned)
		})
	}
	running.Wait()
	if t.rounds.Load() == round && t.runner.hasNewer(o.Reading.Trials) {
		t.replaceRoutes(ctx, o)
	}
	return t.WithTrials(o)
}

func (t *Trier) run(ctx context.Context, o *seen.Observation, j job, planned time.Time) {
	// A server that has been tried since the plan was made, for a route, is not due again.
	due := func(last seen.ServerTrial) bool {
		return last.Time.Before(planned) && (j.urgent || t.schedule.elapsed(last.Time, time.Now()))
	}
	switch j.kind {
	case serverJob:
		t.runner.tryServer(ctx, j.target, due)
	case routeJob:
		t.tryRoute(ctx, o, j.prefix, due)
	case compareJob:
		t.runner.tryServer(ctx, j.target, untried) // in case its trial has not had its turn
		t.runner.compare(ctx, j.target, func(last seen.ServerTrial) bool { return t.schedule.elapsed(last.Compared, time.Now()) }, j.doubted)
	}
}

func untried(last seen.ServerTrial) bool { return last.Time.IsZero() }

func always(seen.ServerTrial) bool { return true }

// TryPeer tries one peer's online spans at once, and a few other servers of their blocks to compare them with.
// It returns the Observation with the results.
func (t *Trier) TryPeer(ctx context.Context, o *seen.Observation, peerID string) *seen.Observation {
	const maxSpans, maxOthers = 4, 3
	if t.config.Period <= 0 || o.Failure != "" {
		return o
	}
	report := judge.Assess(o)
	spans := cmp.Or(report.Peer(peerID), &judge.Peer{}).Servers
	var running sync.WaitGroup
	try := func(s *judge.Server, doubted int) {
		running.Go(func() {
			t.runner.tryServer(ctx, TargetOf(s), untried)
			t.runner.compare(ctx, TargetOf(s), always, doubted)
		})
	}
	for _, own := range spans[:min(len(spans), maxSpans)] {
		if own.State != judge.Online || own.Capped {
			continue
		}
		try(&own, -1)
		others := 0
		for _, other := range report.Model(own.Model).Servers {
			shared := other.Shared([]blocks.Range{own.Range})
			if other.PeerID != peerID && other.State == judge.Online && shared != nil && others < maxOthers {
				others++
				try(&other, shared[0].Start)
			}
		}
	}
	running.Wait()
	return t.WithTrials(o)
}

// WithTrials returns a crawl's Observation with the trials that have ended since, or o itself if none has.
func (t *Trier) WithTrials(o *seen.Observation) *seen.Observation {
	if o.Failure != "" || !t.runner.hasNewer(o.Reading.Trials) {
		return o
	}
	return t.withResults(o)
}

// withResults returns a copy of a good crawl's Observation that has the trials so far, of some models or else of all.
func (t *Trier) withResults(o *seen.Observation, prefixes ...string) *seen.Observation {
	observation, reading := *o, *o.Reading
	observation.Reading, reading.Trials = &reading, t.runner.collect(prefixes...)
	observation.Time = seen.Now()
	return &observation
}

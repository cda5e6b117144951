// Package trial runs inference on a swarm's servers as clients do, and records what they give. It needs no weights and no tokeniser.
// It reads the judge's Report to know what is due and which route a client would take, and judges nothing itself.
// docs/verdicts.md describes the method, and what it cannot tell.
package trial

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
)

// DefaultPeriod is how often the commands try a sound server and a route.
const DefaultPeriod = 10 * time.Minute

// Config says how trials are made.
type Config struct {
	// Period is how often a sound server and a route are tried. With zero, nothing is.
	Period time.Duration
	// Weights has Hugging Face folders by DHT prefix, and Trusted the peer IDs of servers that outweigh any vote.
	Weights map[string]string
	Trusted []string
	// Progress is told when trials begin.
	Progress func(doing string)
}

// Trier runs the trials that are due, beside the crawls.
type Trier struct {
	config Config
	runner *runner
	queue  *queue

	mu sync.Mutex
	// supersede keeps the last call of Try from beginning more jobs. It is nil before the first.
	supersede context.CancelFunc
}

// New returns a Trier with no results.
func New(peers p2p.Peers, config Config) *Trier {
	return &Trier{config: config, runner: newRunner(peers, config), queue: newQueue(peers)}
}

// CarryOn returns the trials for a new Reading, whose own are still those of the crawl before, perhaps from before a restart.
// They are carried on while trials are off too, since turning them off mends no server.
func (t *Trier) CarryOn(reading *seen.Reading) *seen.Trials {
	if t.config.Period <= 0 && reading.Trials == nil && len(t.config.Weights) == 0 {
		return nil
	}
	t.runner.adopt(reading.Trials)
	t.runner.forgetGone(reading)
	t.runner.noteWeights(reading.Models)
	return t.collect()
}

func (t *Trier) collect(prefixes ...string) *seen.Trials {
	trials := t.runner.collect(prefixes...)
	trials.Backlog = t.queue.backlog()
	return trials
}

// Try runs the trials of inference that are due after a crawl, and returns that crawl's Observation with their results.
// The next Crawl has them too, so it is enough to call Try in the background after each. Calls may overlap: a later one
// takes over what an earlier one has not begun. Try does nothing while trials are off, or after a failed crawl.
func (t *Trier) Try(ctx context.Context, o *seen.Observation) *seen.Observation {
	if t.config.Period <= 0 || o.Failure != "" {
		return o
	}
	t.config.Progress("trying inference")
	r := t.newRound(ctx, o)
	defer r.stop()
	t.mu.Lock()
	if r.watching = t.supersede != nil; r.watching {
		t.supersede()
	}
	t.supersede = r.stop
	t.mu.Unlock()
	r.run(ctx)
	return t.WithTrials(o)
}

// TryPeer tries one peer's online spans thoroughly, and a few other servers of their blocks to compare them with.
// It returns the Observation with the results.
func (t *Trier) TryPeer(ctx context.Context, o *seen.Observation, peerID string) *seen.Observation {
	const maxSpans, maxOthers = 4, 3
	if t.config.Period <= 0 || o.Failure != "" {
		return o
	}
	report := judge.Assess(o)
	r := t.newRound(ctx, o)
	defer r.stop()
	r.only = map[[2]string]depth{}
	spans := cmp.Or(report.Peer(peerID), &judge.Peer{}).Servers
	for _, own := range spans[:min(len(spans), maxSpans)] {
		others := 0
		for _, other := range report.Model(own.Model).Servers {
			trusted := slices.Contains(t.config.Trusted, other.PeerID)
			if other.PeerID != peerID && other.Works() && other.Overlaps([]blocks.Range{own.Range}) && (others < maxOthers || trusted) {
				others++
				r.only[[2]string{own.Model, other.PeerID}] = light
			}
		}
		r.only[[2]string{own.Model, peerID}] = thorough
	}
	r.run(ctx)
	return t.WithTrials(o)
}

// WithTrials returns a crawl's Observation with the trials that have ended since, or o itself if none has.
func (t *Trier) WithTrials(o *seen.Observation) *seen.Observation {
	if o.Failure != "" || o.Reading.Trials == nil || !t.runner.changedSince(o.Reading.Trials.Time) {
		return o
	}
	return t.withResults(o)
}

// withResults returns a copy of a good crawl's Observation that has the trials so far, of some models or else of all.
func (t *Trier) withResults(o *seen.Observation, prefixes ...string) *seen.Observation {
	observation, reading := *o, *o.Reading
	observation.Reading, reading.Trials = &reading, t.collect(prefixes...)
	observation.Time = seen.Now()
	return &observation
}

package trial

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
)

// clientPatience is how long a Petals client waits for a step.
const clientPatience = 3 * time.Minute

// Runner makes trials and keeps their results. It holds at most one session on a peer. Its methods are safe for concurrent use.
// It serves health.Crawler, which decides what is due.
type Runner struct {
	peers p2p.Peers

	mu     sync.Mutex
	models map[string]Model
	// collected is the Time of the newest Results that were collected or adopted.
	collected time.Time
	// changed is when a trial was last recorded.
	changed time.Time
	// busy has, for each peer with a session, a channel that is closed when that ends.
	busy map[string]chan struct{}
}

// NewRunner returns a Runner with no results.
func NewRunner(peers p2p.Peers) *Runner {
	return &Runner{peers: peers, models: map[string]Model{}, busy: map[string]chan struct{}{}}
}

// Adopt takes over stored results if they are newer than the Runner's own, as after a restart or a change of leader.
// Of trials from before oldest, only what the blocks gave is kept.
func (r *Runner) Adopt(results *Results, oldest time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if results == nil || !results.Time.After(r.collected) {
		return
	}
	r.collected = results.Time
	for prefix, m := range results.Models {
		m = m.clone()
		maps.DeleteFunc(m.Servers, func(_ string, s Server) bool { return s.Time.Before(oldest) })
		if m.Route != nil && m.Route.Time.Before(oldest) {
			m.Route = nil
		}
		m.limitTimes(now())
		r.models[prefix] = m
	}
}

// limitTimes brings back the times of a clock that ran ahead, which would put off the next trials. The Model's maps must be the caller's own.
func (m *Model) limitTimes(now time.Time) {
	limit := func(t time.Time) time.Time { return slices.MinFunc([]time.Time{t, now}, time.Time.Compare) }
	for id, s := range m.Servers {
		s.Time, s.Since, s.Compared = limit(s.Time), limit(s.Since), limit(s.Compared)
		m.Servers[id] = s
	}
	if m.Route != nil {
		route := *m.Route
		route.Time, m.Route = limit(route.Time), &route
	}
}

// Collect returns the results so far, of the models with these prefixes or else of all.
func (r *Runner) Collect(prefixes ...string) *Results {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.collected = now()
	results := &Results{Time: r.collected, Models: make(map[string]Model, len(r.models))}
	for prefix, m := range r.models {
		if len(prefixes) == 0 || slices.Contains(prefixes, prefix) {
			m.settle(r.collected)
			results.Models[prefix] = m.clone()
		}
	}
	return results
}

// Keep forgets the trials of the servers that are not among the targets, and all about a model that has no key there.
func (r *Runner) Keep(targets map[string]map[string]Target) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.models, func(prefix string, _ Model) bool { return targets[prefix] == nil })
	for prefix, m := range r.models {
		maps.DeleteFunc(m.Servers, func(id string, s Server) bool { return !s.Matches(targets[prefix][id]) })
	}
}

// Matches reports whether the trial was of the server as the target describes it.
func (s Server) Matches(t Target) bool {
	return s.Start == t.Start && s.End == t.End && s.Precision == t.Precision
}

// Last returns the target's latest trial. Its Time is zero if there is none.
func (r *Runner) Last(target Target) Server {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s, ok := r.models[target.Prefix].Servers[target.PeerID]; ok && s.Matches(target) {
		return s
	}
	return Server{Start: target.Start, End: target.End, Precision: target.Precision}
}

// change runs update on a model's results, under the lock.
func (r *Runner) change(prefix string, update func(*Model)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	m, ok := r.models[prefix]
	if !ok {
		m = m.clone()
	}
	update(&m)
	r.models[prefix], r.changed = m, now()
}

// HasNewer reports whether a trial has been recorded since these results were collected.
func (r *Runner) HasNewer(results *Results) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return results != nil && r.changed.After(results.Time)
}

// TryServer waits for the peer's turn, and tries the target if due still says so then. A new fault must show twice.
func (r *Runner) TryServer(ctx context.Context, target Target, due func(last Server) bool) {
	done, err := r.takeTurn(ctx, target.PeerID)
	if err != nil {
		return
	}
	defer done()
	last := r.Last(target)
	if !due(last) {
		return
	}
	result, err := r.confirmedAttempt(ctx, target, last)
	if err != nil {
		return
	}
	if result.Time = now(); last.Time.IsZero() || result.code() != last.code() {
		result.Since = result.Time
	}
	if !result.votes() { // it may come back with other weights
		result.Outputs, result.Compared = nil, time.Time{}
	}
	r.change(target.Prefix, func(m *Model) { m.Servers[target.PeerID] = result })
}

// confirmedAttempt repeats an attempt until it finds no fault, or the one that the attempt before found.
func (r *Runner) confirmedAttempt(ctx context.Context, target Target, last Server) (Server, error) {
	const maxAttempts = 3
	before := last
	for i := range maxAttempts {
		if i > 0 {
			pause(ctx, r.peers.Timeout()/8)
		}
		result, err := r.attempt(ctx, target, last)
		// A slow session or a full cache does not confirm a hang. Any fault confirms slowness, which changes no verdict.
		if err != nil || !result.Failing() || (before.Failing() && (result.Result == before.Result || result.Result == Passed)) {
			return result, err
		}
		before = result
	}
	return last, errInconclusive
}

func (r *Runner) attempt(ctx context.Context, target Target, last Server) (Server, error) {
	c, release, askErr := r.connect(ctx, target, last)
	if c == nil {
		return last, errInconclusive
	}
	defer release()
	started := time.Now()
	result, err := c.try(ctx, target, last, askErr)
	// A refused session does not show that compute works again, and sessions that hang fill the cache themselves.
	if result.Result == CacheFull && (last.Result == Failed || last.Result == NotANumber) {
		return last, errInconclusive
	}
	if code := result.code(); (code == finding.InferenceTimeout || code == finding.InferenceSlow) && r.saturated(started) {
		return last, errInconclusive
	}
	return result, err
}

// connect returns a nil contact if the server cannot be reached. Otherwise the error is that of ask, and the caller calls release.
func (r *Runner) connect(ctx context.Context, target Target, last Server) (c *contact, release func(), err error) {
	id, err := peer.Decode(target.PeerID)
	if err != nil {
		return nil, nil, err
	}
	r.yield(ctx)
	release = func() {}
	err = r.peers.Use(ctx, id, func(ctx context.Context, conn *p2p.Conn) error {
		release() // Use calls again if the connection broke
		c, release = &contact{conn: conn, prefix: target.Prefix, patience: r.patience(target, last)}, conn.Hold()
		return c.ask(ctx, target.Start)
	})
	if c != nil && c.conn.Capped() { // a session would use up the relay's allowance
		release()
		return nil, nil, errInconclusive
	}
	return c, release, err
}

// patience allows for other users' work and for a slow server. One that has hung gets as long as a client would give it.
func (r *Runner) patience(target Target, last Server) time.Duration {
	if last.code() == finding.InferenceTimeout {
		return clientPatience
	}
	return min(3*r.peers.Timeout()+4*max(target.Step, last.Step), clientPatience)
}

// saturated reports whether the monitor's own link has been full for much of the time since then.
func (r *Runner) saturated(since time.Time) bool {
	congested, ok := errors.AsType[*p2p.CongestedError](r.peers.Network().Link().Excuse(context.DeadlineExceeded, since))
	return ok && congested.Proven
}

// yield holds a session back, for a while, as long as the monitor's own link is full.
func (r *Runner) yield(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 4*r.peers.Timeout())
	defer cancel()
	for ctx.Err() == nil && r.saturated(time.Now().Add(-time.Second)) {
		pause(ctx, time.Second)
	}
}

// takeTurn waits until no other trial has a session on the peer. The caller calls done.
func (r *Runner) takeTurn(ctx context.Context, peerID string) (done func(), err error) {
	for ctx.Err() == nil {
		r.mu.Lock()
		ended, taken := r.busy[peerID]
		if !taken {
			ended = make(chan struct{})
			r.busy[peerID] = ended
		}
		r.mu.Unlock()
		if !taken {
			return func() {
				r.mu.Lock()
				defer r.mu.Unlock()
				delete(r.busy, peerID)
				close(ended)
			}, nil
		}
		select {
		case <-ended:
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// now is in the form that a time has after a trip through JSON.
func now() time.Time { return time.Now().UTC().Round(0) }

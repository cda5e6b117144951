package trial

import (
	"context"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
)

// clientPatience is how long a Petals client waits for a step.
const clientPatience = 3 * time.Minute

// runner makes trials and keeps their results. It holds at most one session on a peer. Its methods are safe for concurrent use.
type runner struct {
	peers  p2p.Peers
	period time.Duration

	mu     sync.Mutex
	models map[string]seen.ModelTrials
	// collected is the Time of the newest Trials that were collected or adopted.
	collected time.Time
	// changed is when a trial was last recorded.
	changed time.Time
	// busy has, for each peer with a session, a channel that is closed when that ends.
	busy map[string]chan struct{}
}

func newRunner(peers p2p.Peers, period time.Duration) *runner {
	return &runner{peers: peers, period: period, models: map[string]seen.ModelTrials{}, busy: map[string]chan struct{}{}}
}

// tryServer waits for the peer's turn, and tries the target if due still says so then. A new fault must show twice.
func (r *runner) tryServer(ctx context.Context, target Target, due func(last seen.ServerTrial) bool) {
	done, err := r.takeTurn(ctx, target.PeerID)
	if err != nil {
		return
	}
	defer done()
	last := r.last(target)
	if !due(last) {
		return
	}
	result, err := r.confirmedAttempt(ctx, target, last)
	if err != nil {
		return
	}
	result.Time = seen.Now()
	if last.Time.IsZero() || (result.Class() != last.Class() && !(result.Faulty() && last.Faulty())) {
		result.Since = result.Time
	}
	if !result.Votes() { // it may come back with other weights
		result.Outputs, result.Compared = nil, time.Time{}
	}
	r.change(target.Prefix, func(m *seen.ModelTrials) { m.Servers[target.PeerID] = result })
}

// confirmedAttempt repeats an attempt until it finds no fault, or the one that the attempt before found.
func (r *runner) confirmedAttempt(ctx context.Context, target Target, last seen.ServerTrial) (seen.ServerTrial, error) {
	const maxAttempts = 3
	before := last
	for i := range maxAttempts {
		if i > 0 {
			pause(ctx, r.peers.Timeout()/8)
		}
		result, err := r.attempt(ctx, target, last)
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

func (r *runner) attempt(ctx context.Context, target Target, last seen.ServerTrial) (seen.ServerTrial, error) {
	c, release, askErr := r.connect(ctx, target, last)
	if c == nil {
		return last, errInconclusive
	}
	defer release()
	wait := r.peers.Network().Begin(c.conn.Peer)
	defer wait.End()
	result, err := c.try(ctx, target, last, askErr)
	// Only numbers show that compute works again. Sessions that hang fill the cache themselves.
	if last.Faulty() && !result.Faulty() && !result.Answered() {
		return last, errInconclusive
	}
	if (result.Class() == seen.TimedOut || result.SlowFor(target.Step)) && wait.Trouble() != "" {
		return last, errInconclusive
	}
	return result, err
}

// connect returns a nil contact if the server cannot be reached. Otherwise the error is that of ask, and the caller calls release.
func (r *runner) connect(ctx context.Context, target Target, last seen.ServerTrial) (c *contact, release func(), err error) {
	id, err := peer.Decode(target.PeerID)
	if err != nil {
		return nil, nil, err
	}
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
func (r *runner) patience(target Target, last seen.ServerTrial) time.Duration {
	if last.Class() == seen.TimedOut {
		return clientPatience
	}
	return min(3*r.peers.Timeout()+4*max(target.Step, last.Step), clientPatience)
}

// takeTurn waits until no other trial has a session on the peer. The caller calls done.
func (r *runner) takeTurn(ctx context.Context, peerID string) (done func(), err error) {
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

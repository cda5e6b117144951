package trial

import (
	"context"
	"sync"
	"time"

	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
)

// runner makes trials and keeps their results. It holds at most one session on a peer. Its methods are safe for concurrent use.
type runner struct {
	peers   p2p.Peers
	library *library

	mu sync.Mutex
	// trials has all but the Time and the Backlog. Its Models are the runner's own.
	trials seen.Trials
	// collected is the Time of the newest trials that were collected or adopted, and changed is when one was last recorded.
	collected, changed time.Time
	// busy has, for each peer with a session, a channel that is closed when that ends.
	busy map[string]chan struct{}
}

func newRunner(peers p2p.Peers, config Config) *runner {
	return &runner{
		peers: peers, library: newLibrary(config.Weights), busy: map[string]chan struct{}{},
		trials: seen.Trials{Period: config.Period, Trusted: config.Trusted, Models: map[string]seen.ModelTrials{}},
	}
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

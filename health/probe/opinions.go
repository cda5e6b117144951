package probe

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
)

const (
	// MostOpinions is how many peers are asked for a second opinion. Up to maxHelpers are tried to get that many.
	MostOpinions = 3
	maxHelpers   = 8
)

// Asker gets second opinions. Each writes a line in the helper's log.
type Asker struct {
	Connect func(context.Context, peer.ID) (*p2p.Conn, error)
	// Helpers are tried in order.
	Helpers []peer.ID
}

// About asks a few helpers whether they reach a peer that we do not.
func (a Asker) About(ctx context.Context, target peer.ID) seen.Opinions {
	return a.ask(ctx, target, a.queue(target), MostOpinions, seen.Opinions{})
}

// Confirm asks whether others reach a peer that we do reach, over conn. It asks so many first, and puts a no to more.
// A helper says no of any peer that lacks the call or has just gone, so then there are no opinions.
func (a Asker) Confirm(ctx context.Context, conn *p2p.Conn, first int) seen.Opinions {
	offers := func() bool {
		yes, err := conn.Check(ctx, []byte(conn.Peer))
		return yes && err == nil
	}
	if len(a.Helpers) == 0 || !offers() {
		return seen.Opinions{}
	}
	helpers := a.queue(conn.Peer)
	got := a.ask(ctx, conn.Peer, helpers, first, seen.Opinions{})
	if len(got.Reached) == 0 {
		got = a.ask(ctx, conn.Peer, helpers, MostOpinions-first, got)
	}
	if len(got.Failed) > 0 && !offers() {
		return seen.Opinions{}
	}
	return got
}

func (a Asker) queue(target peer.ID) <-chan peer.ID {
	helpers := make(chan peer.ID, maxHelpers)
	defer close(helpers)
	for _, id := range a.Helpers {
		if id != target && len(helpers) < maxHelpers {
			helpers <- id
		}
	}
	return helpers
}

// ask adds up to count opinions to got, asked for side by side.
func (a Asker) ask(ctx context.Context, target peer.ID, helpers <-chan peer.ID, count int, got seen.Opinions) seen.Opinions {
	var (
		asking sync.WaitGroup
		mu     sync.Mutex
	)
	for range count {
		asking.Go(func() {
			for id := range helpers {
				conn, err := a.Connect(ctx, id)
				if err != nil {
					continue
				}
				reached, err := conn.Check(ctx, []byte(target))
				if errors.Is(err, p2p.ErrUnsupported) {
					continue
				}
				mu.Lock()
				if reached {
					got.Reached = append(got.Reached, id.String())
				} else if err == nil {
					got.Failed = append(got.Failed, id.String())
				}
				mu.Unlock()
				return
			}
		})
	}
	asking.Wait()
	slices.Sort(got.Reached)
	slices.Sort(got.Failed)
	return got
}

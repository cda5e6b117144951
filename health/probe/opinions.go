package probe

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
)

const (
	// opinions is how many peers are asked for a second opinion. Up to maxHelpers are tried to get that many.
	opinions   = 3
	maxHelpers = 8
)

// Opinions says which other peers reach a peer directly, by Petals' reachability call. The IDs are sorted.
type Opinions struct {
	Reached []string `json:"reached,omitempty"`
	Failed  []string `json:"failed,omitempty"`
}

// Asker gets second opinions. Each writes a line in the helper's log. It serves this module's crawl, and is not part of the Go API.
type Asker struct {
	Connect func(context.Context, peer.ID) (*p2p.Conn, error)
	// Helpers are tried in order.
	Helpers []peer.ID
}

// Confirm asks whether others reach a peer that we do reach, over conn. One yes is enough, and a no is put to more helpers.
// A helper says no of any peer that lacks the call or has just gone, so then there are no opinions.
func (a Asker) Confirm(ctx context.Context, conn *p2p.Conn) Opinions { return a.confirm(ctx, conn, 1) }

// confirm asks so many helpers in the first round.
func (a Asker) confirm(ctx context.Context, conn *p2p.Conn, first int) Opinions {
	offers := func() bool {
		yes, err := conn.Check(ctx, []byte(conn.Peer))
		return yes && err == nil
	}
	if len(a.Helpers) == 0 || !offers() {
		return Opinions{}
	}
	helpers := a.queue(conn.Peer)
	got := a.ask(ctx, conn.Peer, helpers, first, Opinions{})
	if len(got.Reached) == 0 {
		got = a.ask(ctx, conn.Peer, helpers, opinions-first, got)
	}
	if len(got.Failed) > 0 && !offers() {
		return Opinions{}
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
func (a Asker) ask(ctx context.Context, target peer.ID, helpers <-chan peer.ID, count int, got Opinions) Opinions {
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

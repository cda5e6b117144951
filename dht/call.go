package dht

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// A reply over 4 MiB never arrives, and no error does. The sign of one is silence from a node that answers a ping.
var (
	// errSplit is that silence on a batch, for a quarter of the time-out.
	errSplit = fmt.Errorf("no reply for a batch of keys: %w", context.DeadlineExceeded)
	// errUnfetched is that silence on a single key, to the end.
	errUnfetched = fmt.Errorf("no reply for one key: %w", context.DeadlineExceeded)
)

// call is one batch of keys for one node. Its worker reads only the fields before to.
type call struct {
	peer peer.ID
	keys []wire.ID
	ping bool
	// isPart means split off a batch. limit is zero unless the call has less than the time-out.
	isPart bool
	limit  time.Duration
	bytes  int // that the reply is expected to have
	effort effort

	to        *visit
	questions []*question
}

type reply struct {
	call
	pong   *p2p.Pong
	answer *wire.Answer
	size   int           // bytes
	queued time.Duration // for room on the link
	err    error
}

func (c *Client) perform(ctx context.Context, request call) reply {
	r := reply{call: request}
	r.queued, r.err = c.tryPaced(ctx, request.peer, request.bytes, request.effort, func(ctx context.Context, conn *p2p.Conn) error {
		if request.limit > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, request.limit)
			defer cancel()
		}
		if request.ping {
			// A node that refuses pings can still answer for keys.
			if pong, err := conn.Ping(ctx); err == nil {
				r.pong = &pong
			} else if ctx.Err() != nil {
				return err
			}
		}
		payload, err := c.find(ctx, conn, request.keys, request.isPart)
		if r.size = len(payload); err == nil {
			r.answer, err = wire.ReadAnswer(payload, len(request.keys))
		}
		return err
	})
	return r
}

func (c *Client) find(ctx context.Context, conn *p2p.Conn, keys []wire.ID, isPart bool) ([]byte, error) {
	ctx, cancel := context.WithCancel(ctx)
	var (
		watchdog sync.WaitGroup
		alive    bool
	)
	watchdog.Go(func() {
		for wait := c.config.Timeout / 4; ; wait = c.config.Timeout / 16 {
			select {
			case <-time.After(wait):
			case <-ctx.Done():
				return
			}
			if !conn.Receiving() { // a reply that has begun is not too large
				break
			}
		}
		// A node that is merely slow answers the earlier call first.
		_, err := conn.Ping(ctx)
		if alive = err == nil; alive && len(keys) > 1 {
			cancel()
		}
	})
	payload, err := conn.Call(ctx, wire.ProtocolFind, wire.FindPayload(keys))
	cancel()
	watchdog.Wait()
	switch {
	case alive && len(keys) > 1 && errors.Is(err, context.Canceled):
		return nil, errSplit
	case (alive || isPart) && len(keys) == 1 && errors.Is(err, context.DeadlineExceeded):
		return nil, errUnfetched
	}
	return payload, err
}

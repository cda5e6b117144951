package dht

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/internal/p2p"
	"github.com/swarmvitals/swarmvitals/internal/wire"
)

// errSplit means that a batch went unanswered by a node that answers pings.
// A reply over 4 MiB never arrives, and no error does.
var errSplit = errors.New("the reply may be too large")

// call is one batch of keys for one node. Its worker reads only peer, keys and ping.
type call struct {
	peer peer.ID
	keys []wire.ID
	ping bool

	to        *visit
	questions []*question
}

type reply struct {
	call
	pong   *p2p.Pong
	answer *wire.Answer
	err    error
}

func (c *Client) perform(ctx context.Context, request call) reply {
	r := reply{call: request}
	r.err = c.use(ctx, request.peer, func(ctx context.Context, conn *p2p.Conn) (err error) {
		if request.ping {
			// A node that refuses pings can still answer for keys.
			if pong, err := conn.Ping(ctx); err == nil {
				r.pong = &pong
			} else if ctx.Err() != nil {
				return err
			}
		}
		r.answer, err = c.find(ctx, conn, request.keys)
		return err
	})
	return r
}

func (c *Client) find(ctx context.Context, conn *p2p.Conn, keys []wire.ID) (*wire.Answer, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	var watchdog sync.WaitGroup
	defer watchdog.Wait()
	defer cancel(nil)
	if len(keys) > 1 {
		watchdog.Go(func() {
			select {
			case <-time.After(c.config.Timeout / 4):
			case <-ctx.Done():
				return
			}
			// A node that is merely slow answers the earlier call first.
			if _, err := conn.Ping(ctx); err == nil {
				cancel(errSplit)
			}
		})
	}
	payload, err := conn.Call(ctx, wire.ProtocolFind, wire.FindPayload(keys))
	if err != nil {
		if errors.Is(context.Cause(ctx), errSplit) {
			return nil, errSplit
		}
		return nil, err
	}
	return wire.ReadAnswer(payload, len(keys))
}

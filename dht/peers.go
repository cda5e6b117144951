package dht

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
)

// Peers returns the client's access to single peers. It serves this module's probes, and is not part of the Go API.
func (c *Client) Peers() p2p.Peers { return peers{c} }

type peers struct{ *Client }

func (p peers) Network() *p2p.Network  { return p.network }
func (p peers) Policy() p2p.Policy     { return p.policy() }
func (p peers) Timeout() time.Duration { return p.config.Timeout }

func (p peers) Initial() []peer.ID {
	ids := make([]peer.ID, len(p.initial))
	for i, initial := range p.initial {
		ids[i] = initial.id
	}
	return ids
}

func (p peers) Addrs(id peer.ID) []p2p.Address { return p.addrs(id) }

func (p peers) FindAddrs(ctx context.Context, id peer.ID) ([]p2p.Address, error) {
	err := p.findAddrs(ctx, id, lookupPlan{thorough: true, neighbours: kadBucket})
	if addrs := p.addrs(id); len(addrs) > 0 {
		return addrs, nil
	}
	return nil, err
}

func (p peers) AddSignedAddrs(id peer.ID, envelope []byte) error {
	addrs, err := openSignedAddrs(id, envelope)
	if err == nil {
		p.book.setSigned(id, addrs)
	}
	return err
}

func (p peers) Use(ctx context.Context, id peer.ID, call func(context.Context, *p2p.Conn) error) error {
	return p.use(ctx, id, call)
}

// addrs returns the configured addresses of an initial peer, and otherwise what the swarm has told of it.
func (c *Client) addrs(id peer.ID) []p2p.Address {
	if p := c.initialPeer(id); p != nil {
		return p.addrs
	}
	return c.book.addrs(id)
}

// try connects to a peer and runs call within the time-out. A connection can die unnoticed,
// so if it breaks under the call, the call is made once more on a new one.
func (c *Client) try(ctx context.Context, id peer.ID, effort effort, call func(context.Context, *p2p.Conn) error) error {
	started := time.Now()
	for retried := false; ; retried = true {
		conn, err := c.connect(ctx, id, effort)
		if err != nil {
			return err
		}
		// A slow dial must not make a sound peer look hung.
		callCtx, cancel := context.WithTimeout(ctx, max(c.config.Timeout-time.Since(started), c.config.Timeout/2))
		err = call(callCtx, conn)
		cancel()
		conn.Release()
		if errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, errSplit) {
			conn.Retire() // only a fresh dial can tell a hung process from a lost network
		}
		if !p2p.Broke(err) {
			return err
		}
		conn.Retire()
		if retried || time.Since(started) > c.config.Timeout/2 {
			return err
		}
	}
}

// effort says how hard to look for a peer's addresses.
type effort int

const (
	// forServer is for a peer whose verdict depends on it.
	forServer effort = iota
	// forNode is for a DHT node, which its nearest neighbours always know, and whose keys others hold too.
	forNode
	// forLikelyDead is forNode in a search that keeps meeting dead ones, or on the first retry of one. Any address has to do.
	forLikelyDead
)

func (c *Client) lookupTimeout() time.Duration { return c.config.Timeout / 4 }

// connect returns a connection to a peer, and asks the swarm for its addresses if need be.
// The first node that knows an address can know an old one, so a failure is followed by asking them all.
func (c *Client) connect(ctx context.Context, id peer.ID, effort effort) (*p2p.Conn, error) {
	if conn := c.network.Conn(id); conn != nil || c.initialPeer(id) != nil {
		return c.dial(ctx, id)
	}
	started := time.Now()
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	lookUp := func(thorough bool) error {
		ctx, cancel := context.WithTimeout(ctx, c.lookupTimeout())
		defer cancel()
		plan := lookupPlan{thorough: thorough, neighbours: nearestNeighbours, skipSilent: effort != forServer}
		if effort == forServer && (!thorough || c.book.takeWideLookup(id)) {
			plan.neighbours = kadBucket
		}
		return c.findAddrs(ctx, id, plan)
	}
	worked, thorough := c.book.dials(id)
	if (thorough && effort != forLikelyDead) || len(c.book.addrs(id)) == 0 {
		if err := lookUp(thorough); err != nil && len(c.book.addrs(id)) == 0 {
			return nil, err
		}
	}
	if worked && !thorough { // it may have restarted elsewhere, and its old address may be silent
		asking.Go(func() {
			select {
			case <-time.After(c.config.Timeout / 8):
				if lookUp(true) == nil && ctx.Err() == nil {
					_, _ = c.dial(ctx, id) // this adds to the dial below, which gives the outcome
				}
			case <-ctx.Done():
			}
		})
	}
	tried := c.book.addrs(id)
	conn, err := c.dial(ctx, id)
	if err != nil && len(tried) > 0 && !thorough && effort != forLikelyDead && time.Since(started) < c.lookupTimeout() && lookUp(true) == nil {
		if slices.ContainsFunc(c.book.addrs(id), func(a p2p.Address) bool { return !p2p.Contains(tried, a.Multiaddr) }) {
			return c.dial(ctx, id)
		}
	}
	return conn, err
}

// dial connects by the addresses that are known already.
func (c *Client) dial(ctx context.Context, id peer.ID) (*p2p.Conn, error) {
	conn, err := c.network.Connect(ctx, id, c.addrs(id))
	switch {
	case err == nil && c.initialPeer(id) != nil:
		c.noteClass(peeraddr.Classify(conn.Addr))
	case err == nil:
		c.book.noteConnection(id, conn.Addr)
	case ctx.Err() == nil:
		dialErr, ok := errors.AsType[*p2p.DialError](err)
		c.book.noteFailure(id, ok && len(dialErr.Attempts) > 0 && dialErr.Gone())
	}
	return conn, err
}

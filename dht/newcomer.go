package dht

import (
	"context"
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// Newcomer returns a client of the same swarm with an identity of its own, no connection, and no memory of any node.
// The caller closes it.
func (c *Client) Newcomer() (*Client, error) {
	newcomer, err := New(c.config)
	if err == nil {
		newcomer.network.UseControlsOf(c.network)
		newcomer.book.elder = &c.book
		newcomer.seenPrivate.Store(c.seenPrivate.Load())
		newcomer.seenLoopback.Store(c.seenLoopback.Load())
	}
	return newcomer, err
}

// LeaveOutGone spares a newcomer's search the nodes that the client of another open search has found gone.
// They hold nothing, so that changes only its cost.
func (s *Search) LeaveOutGone(other *Search) {
	for id, f := range other.client.backoff {
		if !f.silent && other.client.network.Conn(id) == nil {
			s.client.backoff[id] = &failedNode{failures: f.failures, until: f.until, dhtIDs: slices.Clone(f.dhtIDs), named: f.named}
		}
	}
}

// Cold reports whether the client knew nothing of the swarm when the search began.
func (s *Search) Cold() bool { return s.client.memory == nil }

// Meet adds nodes to the search that the initial peers may not lead to. It reports whether any Result has changed.
func (s *Search) Meet(ids []peer.ID) bool {
	s.changed = false
	for _, id := range ids {
		if n := s.client.table.add(id); !n.placed {
			s.client.table.place(n, wire.KeyID(id.String())) // anywhere will do, until it or a neighbour says where it stands
		}
	}
	for _, k := range s.keys {
		s.readInFull(k)
		s.reopen(k)
	}
	s.run(false)
	return s.changed
}

func (p peers) Recall(id peer.ID, worked ma.Multiaddr) {
	p.book.mu.Lock()
	defer p.book.mu.Unlock()
	if l := p.book.listing(id); l.worked == nil {
		l.worked = worked
	}
}

func (p peers) Locate(ctx context.Context, id peer.ID) (bool, error) {
	if len(p.addrs(id)) > 0 {
		return true, nil
	}
	ctx, cancel := context.WithTimeout(ctx, p.config.Timeout/2)
	defer cancel()
	if err := p.findAddrs(ctx, id, lookupPlan{neighbours: kadBucket}); err != nil {
		return false, err
	}
	return len(p.addrs(id)) > 0, ctx.Err()
}

func (p peers) KnownTo(ctx context.Context, id peer.ID) ([]peer.ID, error) {
	closer, err := p.closestPeers(ctx, id, id)
	var known []peer.ID
	for _, other := range closer[:min(len(closer), kadBucket)] {
		otherID, err := peer.IDFromBytes(other.GetId())
		if err == nil && otherID != id && len(otherID) <= maxAddrBytes && len(other.GetAddrs()) > 0 {
			p.book.overhear(otherID, other.GetAddrs())
			known = append(known, otherID)
		}
	}
	return known, err
}

package simswarm

import (
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

const (
	bucketSize = 20
	// remembered is how long libp2p keeps the addresses of a peer that has gone.
	remembered = 15 * time.Minute
)

// contact is what others know of one run of a node. Only left changes once it is in a table.
type contact struct {
	peer         peer.ID
	dhtID, kadID wire.ID
	addrs        []ma.Multiaddr
	listen       ma.Multiaddr
	unlisted     bool
	left         atomic.Pointer[time.Time] // nil while it runs
}

func (c *contact) forgotten() bool {
	left := c.left.Load()
	return left != nil && time.Since(*left) > remembered
}

// table is a Kademlia routing table.
type table struct {
	self wire.ID
	id   func(*contact) *wire.ID

	mu      sync.RWMutex
	buckets [][]*contact // by the number of leading bits shared with self
}

// add enters c if its bucket has room, or holds a node that has gone.
func (t *table) add(c *contact) {
	id := t.id(c)
	if *id == t.self {
		return
	}
	shared := 0
	for id[shared/8] == t.self[shared/8] {
		shared += 8
	}
	shared += bits.LeadingZeros8(id[shared/8] ^ t.self[shared/8])

	t.mu.Lock()
	defer t.mu.Unlock()
	for len(t.buckets) <= shared {
		t.buckets = append(t.buckets, nil)
	}
	bucket := t.buckets[shared]
	if slices.ContainsFunc(bucket, func(known *contact) bool { return *t.id(known) == *id }) {
		return
	}
	if len(bucket) < bucketSize {
		t.buckets[shared] = append(bucket, c)
	} else if i := slices.IndexFunc(bucket, func(known *contact) bool { return known.left.Load() != nil }); i >= 0 {
		bucket[i] = c
	}
}

func (t *table) remove(matches func(*contact) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, bucket := range t.buckets {
		t.buckets[i] = slices.DeleteFunc(bucket, matches)
	}
}

// nearest returns a bucket's worth of contacts, nearest to key first, leaving out the peer that asks.
func (t *table) nearest(key wire.ID, asker peer.ID) []*contact {
	t.mu.RLock()
	defer t.mu.RUnlock()
	best := make([]*contact, 0, bucketSize+1)
	for _, bucket := range t.buckets {
		for _, c := range bucket {
			if c.peer != asker && !c.forgotten() {
				best = keepNearest(best, bucketSize, c, &key, t.id)
			}
		}
	}
	return best
}

// keepNearest puts candidate in its place in best, which is sorted by distance from key and at most limit long.
func keepNearest[T any](best []T, limit int, candidate T, key *wire.ID, id func(T) *wire.ID) []T {
	at := len(best)
	for at > 0 && nearer(id(candidate), id(best[at-1]), key) {
		at--
	}
	if at == limit {
		return best
	}
	best = slices.Insert(best, at, candidate)
	return best[:min(len(best), limit)]
}

// nearer reports whether a is nearer to key than b is.
func nearer(a, b, key *wire.ID) bool {
	for i := range key {
		if a[i] != b[i] {
			return a[i]^key[i] < b[i]^key[i]
		}
	}
	return false
}

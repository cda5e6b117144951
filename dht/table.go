package dht

import (
	"bytes"
	"iter"
	"slices"
	"sort"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// maxNodes is the size of the table: 10,000 servers, with room for nodes that serve nothing or have just left.
const maxNodes = 12000

// node is what is remembered of a DHT node from one search to the next.
type node struct {
	peer peer.ID
	// id is its DHT ID, if placed: its own word, or until it answers, that of whoever named it first.
	id     wire.ID
	placed bool
	// otherID is the last other ID under which it was named. A node draws a new one at every start.
	otherID wire.ID

	clockOffset *float64
	roundTrip   time.Duration
	pinged      time.Time

	visit *visit // its part in the present search, or nil
}

// table holds the known nodes.
type table struct {
	nodes map[peer.ID]*node
	// sorted has the placed nodes by DHT ID, or is nil after a change.
	sorted []*node
}

func (t *table) add(id peer.ID) *node {
	if t.nodes[id] == nil {
		t.nodes[id] = &node{peer: id}
	}
	return t.nodes[id]
}

func (t *table) place(n *node, id wire.ID) {
	if !n.placed || n.id != id {
		n.id, n.placed, t.sorted = id, true, nil
	}
}

func (t *table) remove(n *node) {
	delete(t.nodes, n.peer)
	t.sorted = nil
}

// nearest yields the nodes by their distance from key. Each costs a few steps, whatever the table's size.
func (t *table) nearest(key wire.ID) iter.Seq[*node] {
	if t.sorted == nil {
		t.sorted = make([]*node, 0, len(t.nodes))
		for _, n := range t.nodes {
			if n.placed {
				t.sorted = append(t.sorted, n)
			}
		}
		slices.SortFunc(t.sorted, func(a, b *node) int { return bytes.Compare(a.id[:], b.id[:]) })
	}
	return func(yield func(*node) bool) { descend(t.sorted, &key, 0, yield) }
}

// descend treats nodes, which share their first bits, as a binary trie, and takes the key's side first.
func descend(nodes []*node, key *wire.ID, bit int, yield func(*node) bool) bool {
	if len(nodes) <= 1 || bit == 8*len(key) {
		for _, n := range nodes {
			if !yield(n) {
				return false
			}
		}
		return true
	}
	isSet := func(id *wire.ID) bool { return id[bit/8]&(0x80>>(bit%8)) != 0 }
	split := sort.Search(len(nodes), func(i int) bool { return isSet(&nodes[i].id) })
	near, far := nodes[:split], nodes[split:]
	if isSet(key) {
		near, far = far, near
	}
	return descend(near, key, bit+1, yield) && descend(far, key, bit+1, yield)
}

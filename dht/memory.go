package dht

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/internal/net/blame"
)

// keyMemoryLife is for how many searches a key is remembered without being read.
const keyMemoryLife = 8

// keyMemory lets a search see that nothing has changed around a key.
type keyMemory struct {
	// fingerprint sums up who the steady nodes were and how many entries each had.
	fingerprint uint64
	holders     []peer.ID
	size        int // bytes of the longest answer
	search      int // the last that asked for it
}

// remember updates the table and the memory of keys. A search that nobody answered says more about
// our own network than about the nodes, and changes neither.
func (s *Search) remember() {
	c := s.client
	if slices.ContainsFunc(s.visits, func(v *visit) bool { return v.answered }) {
		s.rememberNodes()
		c.clockOffset = s.ClockOffset()
		s.rememberKeys()
	}
	for _, v := range s.visits {
		v.node.visit = nil
	}
}

func (s *Search) rememberNodes() {
	c, now := s.client, time.Now()
	for _, n := range c.table.nodes {
		v := s.visit(n)
		if v.answered {
			delete(c.backoff, n.peer)
			continue
		}
		failed := v.called && v.err != nil && !errors.Is(v.err, blame.ErrOurs)
		if failed {
			c.backoff.noteFailure(n, v.silent, now)
			if f := c.backoff[n.peer]; f != nil && f.silent {
				c.book.noteSilence(n.peer, f.until)
			}
		}
		// A search that was cut short has not heard all who might name it.
		unnamed := (!v.named && !s.outOfTime) || (v.introducer != nil && !v.vouched)
		if !v.initial && (unnamed || (failed && !v.silent && c.network.Conn(n.peer) == nil)) {
			c.table.remove(n)
		}
	}
}

func (s *Search) rememberKeys() {
	c := s.client
	if c.memory == nil {
		c.memory = make(map[string]keyMemory, len(s.keys))
	}
	for name, k := range s.keys {
		memory, whole := k.memory, !s.isCutShort(k)
		if whole {
			holders := s.Holders(name)
			memory.holders, memory.size = holders[:min(len(holders), wide)], k.size
		}
		if whole && !k.peeked {
			memory.fingerprint = k.fingerprint
		}
		if whole || k.remembered {
			memory.search = c.searches
			c.memory[name] = memory
		}
	}
	maps.DeleteFunc(c.memory, func(_ string, memory keyMemory) bool { return c.searches-memory.search > keyMemoryLife })
}

// Holders returns the nodes that have entries under a key. Unless the search has read it in full,
// those that it has not asked keep their last word.
func (s *Search) Holders(name string) []peer.ID {
	k := s.keys[name]
	if k == nil {
		return s.client.memory[name].holders
	}
	var holders []peer.ID
	for _, q := range k.questions {
		if q.held > 0 {
			holders = append(holders, q.to.node.peer)
		}
	}
	if !k.peeked {
		return holders
	}
	for _, id := range k.memory.holders {
		asked := slices.ContainsFunc(k.questions, func(q *question) bool { return q.to.node.peer == id })
		if !asked && s.client.table.nodes[id] != nil && s.client.backoff[id] == nil {
			holders = append(holders, id)
		}
	}
	return holders
}

package dht

import (
	"errors"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
)

// keyMemory lets a search see that nothing has changed around a key.
type keyMemory struct {
	// fingerprint sums up who the steady nodes were and how many entries each had, and subkeys which entries there were.
	fingerprint, subkeys uint64
	// holders had some of the entries, and complete all of them.
	holders, complete []peer.ID
	size              int // bytes of the longest answer
}

// remember updates the table and the memory of keys. A search that nobody answered says more about
// our own network than about the nodes, and changes neither.
func (s *Search) remember() {
	c := s.client
	if slices.ContainsFunc(s.visits, func(v *visit) bool { return v.answered }) {
		s.rememberNodes()
		c.clockOffset = s.ClockOffset()
		c.memory = make(map[string]keyMemory, len(s.keys))
		for name, k := range s.keys {
			switch {
			case !s.isCutShort(k):
				c.memory[name] = s.memoryOf(k)
			case k.remembered:
				c.memory[name] = k.memory
			}
		}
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
		failed := v.called && v.err != nil && !errors.Is(v.err, p2p.ErrCongested)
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

func (s *Search) memoryOf(k *key) keyMemory {
	memory := keyMemory{fingerprint: k.fingerprint, subkeys: k.subkeys, holders: s.holdersOf(k), size: k.size}
	memory.holders = memory.holders[:min(len(memory.holders), wide)]
	if k.skimmed {
		memory.fingerprint = k.memory.fingerprint
	}
	for _, id := range memory.holders {
		i := slices.IndexFunc(k.questions, func(q *question) bool { return q.to.node.peer == id })
		if (i >= 0 && k.questions[i].held == len(k.entries)) || (i < 0 && slices.Contains(k.memory.complete, id)) {
			memory.complete = append(memory.complete, id)
		}
	}
	return memory
}

// holdersOf returns the nodes that have entries under a key. For a skimmed key, those that were not asked keep their last word.
func (s *Search) holdersOf(k *key) []peer.ID {
	var holders []peer.ID
	for _, q := range k.questions {
		if q.held > 0 {
			holders = append(holders, q.to.node.peer)
		}
	}
	if !k.skimmed {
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

package dht

import (
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"
)

// Peek is Get for keys that earlier searches have read, at a fifth of the cost. It asks one of each key's replicas,
// a different one from search to search. The caller knows what should be there, and passes any key that differs to Get.
func (s *Search) Peek(names []string) {
	for _, k := range s.addKeys(names) {
		k.peeked = k.remembered && s.askOneReplica(k)
		if !k.peeked {
			s.askKnownHolders(k)
		}
		s.reopen(k)
	}
	s.Visit(s.client.Peers().Initial())
}

// Visit calls those of these nodes that the search knows and has had no question for, so that Summary has their conduct.
func (s *Search) Visit(ids []peer.ID) {
	for _, id := range ids {
		if n := s.client.table.nodes[id]; n != nil && s.firstKey != nil {
			if v := s.visit(n); !v.called && len(v.queue) == 0 {
				s.ask(s.firstKey, v)
			}
		}
	}
	s.run(false)
}

// askOneReplica reports whether enough nodes are known for that.
func (s *Search) askOneReplica(k *key) bool {
	var nearest []*visit
	for n := range s.client.table.nearest(k.id) {
		if v := s.visit(n); v.err == nil && !v.slow {
			nearest = append(nearest, v)
		}
		if len(nearest) == replicas {
			s.ask(k, nearest[(s.client.searches+int(k.id[len(k.id)-1]))%replicas])
			break
		}
	}
	if len(k.memory.holders) == 0 { // a key's first entry can be on the initial peers alone
		for _, p := range s.client.initial {
			if v := s.client.table.nodes[p.id].visit; !v.slow {
				s.ask(k, v)
			}
		}
	}
	return len(nearest) == replicas
}

// awaited reports whether a node that is not slow still owes an answer for the key.
func (k *key) awaited() bool {
	return slices.ContainsFunc(k.questions, func(q *question) bool { return q.state == pending && !q.to.slow })
}

func (k *key) allAnswered() bool {
	return !slices.ContainsFunc(k.questions, func(q *question) bool { return q.state != answered })
}

// readInFull ends a peek at a key.
func (s *Search) readInFull(k *key) {
	if k.peeked {
		k.peeked = false
		s.askKnownHolders(k)
		s.reopen(k)
	}
}

package dht

import (
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"
)

const (
	// skimOver is the size in bytes of a full reading from which Skim reads less.
	skimOver = 1 << 20
	// farEvery is in how many searches a skimmed key is put once to a node beyond the replicas.
	farEvery = 2
	// farPlaces are the other nodes of the nearest 20, and one place for the initial peers.
	farPlaces = wide - replicas + 1
)

// Skim is Get for keys that are read again and again. It asks one replica for each key, in rotation, and the others
// only if the subkeys differ from those of the last search. So an entry that a writer has stored on the five nearest
// nodes is found at once, one that only one of them holds within 5 searches, and one that only another of the
// nearest 20 or an initial peer holds within 32. A value that only some replicas have can be late by as long.
func (s *Search) Skim(names []string) {
	size := 0
	for _, name := range names {
		if s.keys[name] == nil {
			size += replicas * s.client.memory[name].size
		}
	}
	if size <= skimOver {
		s.Get(names)
		return
	}
	for _, k := range s.addKeys(names) {
		if k.skimmed = k.remembered && s.askSample(k); !k.skimmed {
			s.askKnownHolders(k)
		}
		s.reopen(k)
	}
	for _, p := range s.client.initial {
		s.include(p.id)
	}
	s.run(false)
}

// Visit calls those of these nodes that the search knows and has had no question for, so that Summary has their conduct.
func (s *Search) Visit(ids []peer.ID) {
	for _, id := range ids {
		s.include(id)
	}
	s.run(false)
}

func (s *Search) include(id peer.ID) {
	if n := s.client.table.nodes[id]; n != nil && s.firstKey != nil {
		if v := s.visit(n); !v.called && len(v.queue) == 0 {
			s.ask(s.firstKey, v)
		}
	}
}

// askSample asks the nodes whose turn it is, and reports whether their answers can show that nothing has changed.
func (s *Search) askSample(k *key) bool {
	turn := s.client.searches + int(k.id[len(k.id)-1]) // so that each search has a like share of far nodes
	far := 0
	if turn%farEvery == 0 {
		far = replicas + turn/farEvery%farPlaces
	}
	var nearest []*visit
	for n := range s.client.table.nearest(k.id) {
		if v := s.visit(n); v.err == nil && !v.slow {
			nearest = append(nearest, v)
		}
		if len(nearest) == min(max(replicas, far+1), wide) {
			break
		}
	}
	if len(nearest) < replicas {
		return false
	}
	replica := nearest[turn%replicas]
	s.ask(k, replica)
	if far > 0 && far < len(nearest) {
		s.ask(k, nearest[far])
	}
	isEmpty := len(k.memory.holders) == 0
	if far == wide || isEmpty { // a key's first entry can be on the initial peers alone
		for _, p := range s.client.initial {
			if v := s.client.table.nodes[p.id].visit; !v.slow {
				s.ask(k, v)
			}
		}
	}
	if isEmpty || slices.Contains(k.memory.complete, replica.node.peer) {
		return true
	}
	if len(k.memory.complete) == 0 {
		return false
	}
	n := s.client.table.nodes[k.memory.complete[turn%len(k.memory.complete)]]
	return n != nil && s.ask(k, s.visit(n)) != nil
}

// judgeSample reports whether a skimmed key's answers are in, and if so whether they are as the last search left the key.
func (s *Search) judgeSample(k *key) (in, unchanged bool) {
	for _, q := range k.questions {
		if q.state == pending && !q.to.slow {
			return false, false
		}
	}
	if k.subkeys != k.memory.subkeys || slices.ContainsFunc(k.questions, func(q *question) bool { return q.state != answered }) {
		return true, false
	}
	now := s.swarmTime(k.readAt)
	for _, e := range k.entries {
		if e.Expiry <= now { // another replica may have its renewal
			return true, false
		}
	}
	return true, true
}

// readInFull ends the skimming of a key.
func (s *Search) readInFull(k *key) {
	if k.skimmed {
		k.skimmed = false
		s.askKnownHolders(k)
	}
}

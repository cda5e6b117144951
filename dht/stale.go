package dht

import (
	"errors"
	"slices"

	"github.com/swarmvitals/swarmvitals/internal/net/blame"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
)

// deadNames counts the nodes that an initial peer named, if none lives and they could fill a key's replicas.
func (s *Search) deadNames(initial *visit) int {
	dead := 0
	for id := range initial.names {
		n := s.client.table.nodes[id]
		switch {
		case n == nil: // it was left out if an earlier search found it gone
			if s.isBackedOff(id) {
				dead++
			}
		case n.visit == nil || n.visit.initial:
		case n.visit.answered || errors.Is(n.visit.err, p2p.ErrUnsupported):
			return 0
		case n.visit.err != nil && !errors.Is(n.visit.err, blame.ErrOurs):
			dead++
		}
	}
	if dead < replicas {
		return 0
	}
	return dead
}

// atDeadEnd reports whether the initial peers have never led this client to another node or to an entry, only to the dead.
// The swarm may be living behind them, so the lack of entries means nothing.
func (s *Search) atDeadEnd() bool {
	if s.client.metSwarm {
		return false
	}
	return slices.ContainsFunc(s.client.initial, func(p *initialPeer) bool { return s.deadNames(s.client.table.nodes[p.id].visit) > 0 })
}

package dht

import (
	"errors"
	"slices"

	"github.com/swarmvitals/swarmvitals/internal/net/blame"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
)

// isStale reports whether an initial peer leads to no living node, and names enough dead ones to fill a key's replicas.
func (s *Search) isStale(initial *visit) bool {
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
			return false
		case n.visit.err != nil && !errors.Is(n.visit.err, blame.ErrOurs):
			dead++
		}
	}
	return dead >= replicas
}

// atDeadEnd reports whether the initial peers have never led this client to another node or to an entry, only to the dead.
// The swarm may be living behind them, so the lack of entries means nothing.
func (s *Search) atDeadEnd() bool {
	if s.client.metSwarm {
		return false
	}
	return slices.ContainsFunc(s.client.initial, func(p *initialPeer) bool { return s.isStale(s.client.table.nodes[p.id].visit) })
}

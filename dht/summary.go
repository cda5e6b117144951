package dht

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/internal/net/blame"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

var (
	errMisaligned = fmt.Errorf("%w: its lists of neighbours are misaligned or hold invalid IDs", wire.ErrMalformed)
	errInvents    = fmt.Errorf("%w: it names many neighbours that do not answer and that no other node knows", wire.ErrMalformed)
)

// Summary is what a search has learned about the DHT itself.
type Summary struct {
	// Joined is the time from the start to the first answer.
	Joined time.Duration
	// Nodes has those that were called, or left out for their earlier silence: the initial peers in their configured order, then the rest.
	// One that is gone is listed only by the search that finds it so.
	Nodes []Node
	// Parts groups the initial peers that answered by the sets of nodes that they lead to. A whole swarm has one part.
	Parts [][]peer.ID
	// Limits has each limit that cut the search short.
	Limits []Limit
	// Lost is how much of the search the monitor's own trouble has taken, and Trouble says which mostly.
	Lost    time.Duration
	Trouble blame.Trouble
	// Load is what the client has downloaded meanwhile.
	Load p2p.Load
}

// Limit is a bound that a search has met. Key is set for LimitOfReply.
type Limit struct {
	Kind LimitKind
	Key  string
}

// LimitKind says what a search ran out of.
type LimitKind string

// The kinds of limit.
const (
	LimitOfMemory LimitKind = "memory"
	LimitOfTime   LimitKind = "time"
	LimitOfNodes  LimitKind = "nodes"
	// LimitOfReply means that the nodes which hold a key answer other calls, and never the one for it.
	LimitOfReply LimitKind = "reply"
)

// Node is one node's conduct in a search.
type Node struct {
	ID      peer.ID
	Initial bool
	// Answered is whether it answered for any key.
	Answered bool
	// Dead is how many nodes an initial peer named, if none of them lives and they are enough to hold a key.
	Dead int
	// Err is why it did not answer, or what was wrong with an answer.
	Err error
	// RoundTrip and ClockOffset are from its last ping. The offset is its clock less ours in seconds, or nil.
	RoundTrip   time.Duration
	ClockOffset *float64
}

// Summary describes the search so far.
func (s *Search) Summary() Summary {
	summary := Summary{Joined: s.joined, Limits: slices.Clone(s.limits)}
	summary.Lost, summary.Trouble = s.wait.Lost()
	summary.Load = s.client.network.Link().LoadSince(s.loadBefore)
	phantoms := map[*visit]int{}
	for _, v := range s.visits {
		if v.introducer != nil && !v.vouched && !v.answered && v.err != nil {
			phantoms[v.introducer]++
		}
	}
	parts := map[*visit]int{}
	for _, v := range s.visits {
		if (!v.called && v.err == nil) || (v.wasGone && !v.answered && !v.silent) {
			continue
		}
		n := Node{ID: v.node.peer, Initial: v.initial, Answered: v.answered, Dead: s.deadNames(v), Err: errors.Join(v.err, v.fault)}
		if !v.answered && v.err == nil && (v.spoiled > 0 || s.outOfTime) {
			n.Err = cmp.Or[error](v.excuse, &blame.Excused{Trouble: cmp.Or(summary.Trouble, blame.Link), Cause: context.DeadlineExceeded})
		}
		if v.answered && !v.node.clockIsVoid() {
			n.RoundTrip, n.ClockOffset = v.node.roundTrip, v.node.clockOffset
		}
		for _, k := range v.unfetched {
			reached := Limit{LimitOfReply, k.name}
			if !k.overflown() {
				n.Err = errors.Join(n.Err, errUnfetched)
			} else if !slices.Contains(summary.Limits, reached) {
				summary.Limits = append(summary.Limits, reached)
			}
		}
		if v.introduced == maxIntroduced && phantoms[v] >= wide && !v.initial {
			n.Err = errors.Join(n.Err, errInvents)
		}
		summary.Nodes = append(summary.Nodes, n)
		if v.initial && v.answered {
			part, ok := parts[v.representative()]
			if !ok {
				part = len(summary.Parts)
				parts[v.representative()], summary.Parts = part, append(summary.Parts, nil)
			}
			summary.Parts[part] = append(summary.Parts[part], n.ID)
		}
	}
	return summary
}

// ClockOffset returns the swarm's clock less ours, in seconds: the median over the nodes that have answered.
// Our own clock breaks a tie.
func (s *Search) ClockOffset() float64 {
	if s.clockOffset == nil {
		var offsets []float64
		for _, v := range s.visits {
			if v.answered && v.node.clockOffset != nil && !v.node.clockIsVoid() {
				offsets = append(offsets, *v.node.clockOffset)
			}
		}
		if len(offsets)%2 == 0 {
			offsets = append(offsets, 0)
		}
		slices.Sort(offsets)
		s.clockOffset = &offsets[len(offsets)/2]
	}
	return *s.clockOffset
}

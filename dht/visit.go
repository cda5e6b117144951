package dht

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/internal/net/blame"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

const (
	// callsPerNode is how many calls a node gets at once, when it has answered or is slow.
	callsPerNode = 2
	// maxIntroduced is how many unknown nodes one node can bring into one search. Honest nodes name each other,
	// so the rest come from someone else, and a node that invents neighbours costs only this many lookups.
	maxIntroduced = 64
	// manyGone is how many nodes a search finds gone before it takes any further one for likely dead.
	manyGone = 64
	// clockLife is how long the reading of a node's clock is used.
	clockLife = 10 * time.Minute
	// maxPings is how many clocks one search reads, besides the initial peers'. A large swarm's take a few searches.
	maxPings = 24
)

// visit is the state of one node in a search.
type visit struct {
	node        *node
	initial     bool
	queue       []*question
	parts       [][]*question // of batches that went unanswered
	firstCall   time.Time
	bytesPerKey int // in its last answer
	flying      int // calls
	ready       bool
	slow        bool

	// spoiled counts the times that it was postponed, and excuse is the last reason.
	postponed bool
	spoiled   int
	excuse    error

	called, answered bool
	// silent is whether err leaves open that it is still there. wasGone is whether an earlier search found it gone.
	silent, wasGone bool
	// unfetched has the single keys that went unanswered while it answered a ping.
	unfetched []*key
	// err is why it is asked no more. fault is a misdeed that did not have to end its part.
	err, fault error
	held       int // bytes of entries

	// introducer named it first, if it was new to the table. named is whether any node did, and vouched whether another did.
	introducer     *visit
	named, vouched bool
	introduced     int
	// names has the nodes that an initial peer has named, and is nil for any other.
	names map[peer.ID]struct{}
	// group leads to the representative of the nodes that are linked to it by naming each other.
	group *visit
}

func (s *Search) visit(n *node) *visit {
	if n.visit == nil {
		n.visit = &visit{node: n}
		if f := s.client.backoff[n.peer]; f != nil {
			n.visit.slow, n.visit.silent, n.visit.wasGone = true, f.silent, !f.silent && s.client.network.Conn(n.peer) == nil
			if s.isBackedOff(n.peer) {
				n.visit.err = errBackedOff
			}
		}
		s.visits = append(s.visits, n.visit)
	}
	return n.visit
}

// isBackedOff reports whether a node is to be left alone. One that a probe has reached since is not.
func (s *Search) isBackedOff(id peer.ID) bool {
	return s.client.backoff[id].paused() && s.client.network.Conn(id) == nil
}

func (v *visit) hasRoom() bool {
	return !v.postponed && len(v.queue)+len(v.parts) > 0 && (v.flying == 0 || ((v.answered || v.slow) && v.flying < callsPerNode))
}

func (s *Search) nextCall(v *visit) call {
	timeout := s.client.config.Timeout
	c := call{peer: v.node.peer, to: v, ping: !v.answered && v.flying == 0 && v.initial, effort: forNode}
	if f := s.client.backoff[c.peer]; s.goneNodes > manyGone || (v.wasGone && f.failures == 1 && !f.renamed) {
		c.effort = forLikelyDead
	}
	if !v.called && !v.initial && s.pings < maxPings && v.node.clockIsDue(s.client.clockOffset) {
		c.ping, s.pings = true, s.pings+1
	}
	if len(v.parts) > 0 {
		c.questions, c.isPart, v.parts = v.parts[0], true, v.parts[1:]
	} else {
		n := s.batchOf(v)
		c.questions, v.queue = v.queue[:n:n], v.queue[n:]
	}
	switch {
	case !v.called || (v.spoiled > 0 && v.flying == 0):
		v.firstCall = time.Now()
	case !v.answered: // until then, its calls share about one time-out
		c.limit = max(timeout-time.Since(v.firstCall), timeout/3)
	case c.isPart:
		c.limit = timeout / 2
	}
	for _, q := range c.questions {
		c.keys, c.bytes = append(c.keys, q.key.id), c.bytes+s.expectedBytes(q)
	}
	v.flying, v.called = v.flying+1, true
	return c
}

// clockIsDue is so for a reading that is void or old, or that shows a skew.
func (n *node) clockIsDue(swarmOffset float64) bool {
	return n.clockIsVoid() || time.Since(n.pinged) > clockLife ||
		(n.clockOffset != nil && math.Abs(*n.clockOffset-swarmOffset) > wire.MaxClockSkew)
}

// clockIsVoid reports whether our own clock has been set since the reading.
func (n *node) clockIsVoid() bool {
	now := time.Now()
	return (now.Round(0).Sub(n.pinged.Round(0)) - now.Sub(n.pinged)).Abs() > time.Second
}

// take applies the outcome of a call.
func (s *Search) take(r reply) {
	v := r.to
	s.flying, v.flying = s.flying-1, v.flying-1
	if r.pong != nil {
		s.clockOffset = nil
		v.node.clockOffset, v.node.roundTrip, v.node.pinged = r.pong.ClockOffset, r.pong.RoundTrip, time.Now()
	}
	v.firstCall = v.firstCall.Add(r.queued) // the wait for its turn is not the node's time
	mayRepeat := v.spoiled < blame.Tries-1 || v.postponed
	switch {
	case r.err == nil:
		s.takeAnswer(r)
	case v.err != nil:
		s.drop(r.questions)
	case mayBeTooLarge(r.err) && (v.answered || time.Since(v.firstCall) < s.client.config.Timeout):
		// The smallest parts go first, so that a node which answers none of them is soon found out.
		delete(s.busy, v)
		v.slow, v.parts = true, append(slices.Collect(slices.Chunk(r.questions, max(len(r.questions)/4, 1))), v.parts...)
	case errors.Is(r.err, blame.ErrOurs) && mayRepeat:
		s.postpone(r)
	case errors.Is(r.err, errUnfetched) && len(v.unfetched) < callsPerNode:
		// One key can be too large to fetch, and must not cost the others.
		k := r.questions[0].key
		v.unfetched, k.unfetched = append(v.unfetched, k), k.unfetched+1
		s.drop(r.questions)
	default:
		if v.err, v.silent = r.err, isSilence(r.err); !v.silent {
			s.goneNodes++
		}
		s.drop(slices.Concat(append(v.parts, r.questions, v.queue)...))
		v.queue, v.parts = nil, nil
	}
	if v.flying == 0 {
		delete(s.busy, v)
	}
	s.schedule(v)
}

// isSilence reports whether a node that failed so may yet be there, holding its keys.
func isSilence(err error) bool {
	if dialErr, ok := errors.AsType[*p2p.DialError](err); ok {
		return !dialErr.Gone()
	}
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, p2p.ErrNoRouting) || errors.Is(err, blame.ErrOurs)
}

func (s *Search) drop(questions []*question) {
	for _, q := range questions {
		q.state, q.key.spoiled = dropped, q.key.spoiled || errors.Is(q.to.err, blame.ErrOurs)
		s.reopen(q.key)
	}
}

func (s *Search) takeAnswer(r reply) {
	v := r.to
	if !v.answered {
		s.clockOffset, s.joined = nil, cmp.Or(s.joined, time.Since(s.started))
	}
	v.answered, v.slow = true, false
	v.bytesPerKey = r.size / len(r.questions)
	s.bytesPerKey += (v.bytesPerKey - s.bytesPerKey) / 4
	if r.answer.Node != nil {
		s.client.table.place(v.node, *r.answer.Node)
	}
	if r.answer.Misaligned {
		v.fault = errMisaligned
	}
	for i, q := range r.questions {
		var err error
		if q.held, err = s.merge(v, q.key, r.answer.Values[i]); err != nil {
			v.fault = err
		}
		s.client.metSwarm = s.client.metSwarm || !v.initial || q.held > 0
		q.state, s.changed = answered, s.changed || !q.key.answered
		if !q.key.answered {
			q.key.answered, q.key.readAt = true, time.Now()
		}
		q.key.size = max(q.key.size, len(r.answer.Values[i].Data)+neighbourBytes)
		s.reopen(q.key)
	}
	for id, rawPeer := range r.answer.Neighbours {
		s.hearOf(v, id, rawPeer, r.questions[0].key)
	}
}

// hearOf takes one node's word that another exists.
func (s *Search) hearOf(from *visit, id wire.ID, rawPeer []byte, about *key) {
	table := &s.client.table
	n, failed := table.nodes[peer.ID(rawPeer)], s.client.backoff[peer.ID(rawPeer)]
	if from.initial && len(from.names) < maxNodes && len(rawPeer) <= maxAddrBytes {
		from.names[peer.ID(rawPeer)] = struct{}{}
	}
	if failed != nil {
		failed.noteName(id, s.started)
	}
	if n == nil {
		if failed != nil && !failed.silent && s.isBackedOff(peer.ID(rawPeer)) {
			return
		}
		peerID, err := peer.IDFromBytes(rawPeer)
		switch {
		case err != nil:
			from.fault = errMisaligned
			return
		case from.introduced == maxIntroduced:
			return
		case len(table.nodes) >= maxNodes:
			s.limit(LimitOfNodes)
			return
		}
		n, from.introduced = table.add(peerID), from.introduced+1
		s.visit(n).introducer = from
	}
	v := s.visit(n)
	v.named, v.vouched = true, v.vouched || from != v.introducer
	from.join(v)
	switch {
	case !n.placed:
		table.place(n, id)
	case id != n.id && id != n.otherID && !v.called && !s.isBackedOff(n.peer):
		// It may have restarted. Its own answer says where it stands now.
		n.otherID, v.err = id, nil
		s.ask(about, v)
	}
}

func (v *visit) representative() *visit {
	for v.group != nil {
		if v.group.group != nil {
			v.group = v.group.group
		}
		v = v.group
	}
	return v
}

func (v *visit) join(other *visit) {
	if a, b := v.representative(), other.representative(); a != b {
		b.group = a
	}
}

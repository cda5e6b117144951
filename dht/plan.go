package dht

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/maphash"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/net/blame"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// How many of the nodes nearest to a key are asked for it. Writers store on the nearest 5, and hivemind's reader
// asks 20. A search asks the narrow number, and goes wide unless their answers leave nothing in doubt.
const (
	replicas = 5
	narrow   = replicas + 2
	wide     = wire.Neighbours
	// steady is enough while those nodes answer exactly as they did in the last search: a new writer reaches some of them.
	steady = replicas
	// scouts is how many are asked for a new key until the nearest known node has named the really nearest.
	scouts = 1
	// sweep is how many of a Get's keys go wide in any case, in rotation from one search to the next.
	sweep = 8
	// maxEmptyWide is how many keys of a search go wide for having no entries. Anyone can index a model that nobody serves.
	maxEmptyWide = 2048
)

// key is the state of one key in a search.
type key struct {
	name      string
	id        wire.ID
	entries   map[string]*heldEntry
	questions []*question
	answered  bool      // by any node
	readAt    time.Time // of the first answer
	size      int       // bytes of the longest answer
	// peeked means that only one of its replicas is asked, and spoiled that our own trouble lost it an answer.
	peeked, spoiled bool
	// unfetched counts the nodes that answer pings and timed out on this key alone.
	unfetched int
	truncated bool // for want of memory
	// width is how many of the nearest nodes are to answer, or zero until the first plan.
	width  int
	isOpen bool
	// memory is from an earlier search, if remembered. fingerprint is for the next.
	memory      keyMemory
	remembered  bool
	fingerprint uint64
}

// question is one key put to one node.
type question struct {
	key   *key
	to    *visit
	state questionState
	held  int // entries in the answer
}

type questionState int

const (
	pending questionState = iota
	answered
	dropped
)

var fingerprintSeed = maphash.MakeSeed()

// askKnownHolders asks those who are asked whatever their distance: the initial peers, because KwaaiNet stores on those,
// and whoever held the key last time.
func (s *Search) askKnownHolders(k *key) {
	for _, p := range s.client.initial {
		s.ask(k, s.client.table.nodes[p.id].visit)
	}
	for _, id := range k.memory.holders {
		if n := s.client.table.nodes[id]; n != nil {
			s.ask(k, s.visit(n))
		}
	}
}

func (s *Search) reopen(k *key) {
	if !k.isOpen {
		k.isOpen, s.open = true, append(s.open, k)
	}
}

// ask puts a key to a node, once. It returns nil for a node that has failed without being asked.
func (s *Search) ask(k *key, v *visit) *question {
	for _, q := range k.questions {
		if q.to == v {
			return q
		}
	}
	if v.err != nil {
		k.spoiled = k.spoiled || errors.Is(v.err, blame.ErrOurs)
		return nil
	}
	q := &question{key: k, to: v}
	k.questions, v.queue = append(k.questions, q), append(v.queue, q)
	s.schedule(v)
	return q
}

// plan asks further nodes for the open keys, and closes those that need no more.
func (s *Search) plan() {
	stillOpen := s.open[:0]
	for _, k := range s.open {
		if k.isOpen = !s.settle(k); k.isOpen {
			stillOpen = append(stillOpen, k)
		}
	}
	s.open = stillOpen
}

// settle reports whether a key is settled, and asks more nodes for it if not.
func (s *Search) settle(k *key) bool {
	if k.peeked {
		if !k.awaited() && k.allAnswered() {
			s.askOneReplica(k) // which is another if the answer has named a nearer node
		}
		if k.awaited() || k.allAnswered() {
			return !k.awaited()
		}
		s.readInFull(k)
	}
	if !k.remembered && !s.knowsAround(k) {
		if _, complete := s.askNearest(k, scouts); !complete {
			return false
		}
	}
	if k.width == 0 {
		k.width = narrow
		if k.remembered {
			k.width = steady
		}
	}
widening:
	for {
		nearest, complete := s.askNearest(k, k.width)
		if !complete {
			return false
		}
		if len(nearest) == wide {
			s.radius = cmp.Or(s.radius, distance(k.id, nearest[wide-1].to.node.id))
		}
		k.fingerprint = k.fingerprintOf(nearest[:min(len(nearest), steady)])
		switch {
		case k.width == steady && k.fingerprint != k.memory.fingerprint:
			k.width = narrow
		case k.width == narrow && !k.agrees(nearest) && (len(k.entries) > 0 || s.affordEmpty()):
			k.width = wide
		default:
			break widening
		}
	}
	// Slow nodes are waited for only while nobody has answered.
	return k.answered || !slices.ContainsFunc(k.questions, func(q *question) bool { return q.state == pending })
}

// knowsAround reports whether the table is about as dense around a key as the swarm is, so that scouting would only add a round.
func (s *Search) knowsAround(k *key) bool {
	count := 0
	for n := range s.client.table.nearest(k.id) {
		if count++; count == narrow {
			return distance(k.id, n.id) < s.radius
		}
	}
	return false
}

// distance returns the leading bits of the XOR distance.
func distance(a, b wire.ID) uint64 {
	return binary.BigEndian.Uint64(a[:]) ^ binary.BigEndian.Uint64(b[:])
}

func (s *Search) affordEmpty() bool {
	s.emptyWide++
	return s.emptyWide <= maxEmptyWide
}

// askNearest makes sure that the width nearest nodes that neither fail nor are slow have been asked.
// It returns their answers, and whether all are in. Slow nodes on the way are asked too.
func (s *Search) askNearest(k *key, width int) (answers []*question, complete bool) {
	awaited, slow := 0, 0
	for n := range s.client.table.nearest(k.id) {
		switch q := s.ask(k, s.visit(n)); {
		case q == nil || q.state == dropped:
		case q.state == answered:
			answers = append(answers, q)
		case q.to.slow:
			slow++
		default:
			awaited++
		}
		// If this many are slow, the fault is ours, and asking more would make it worse.
		if len(answers)+awaited == width || slow == 2*wide {
			break
		}
	}
	return answers, awaited == 0 && (slow < 2*wide || len(answers) > 0)
}

// overflown reports whether the key seems too large for a reply. One node's silence would be that node's fault.
func (k *key) overflown() bool { return k.unfetched > 1 }

// agrees reports whether the key has entries and each of the nodes that writers store on has them all.
// That is so unless nodes have come or gone since the writes, or a writer saw the swarm differently.
func (k *key) agrees(nearest []*question) bool {
	for _, q := range nearest[:min(len(nearest), replicas)] {
		if q.held != len(k.entries) {
			return false
		}
	}
	return len(k.entries) > 0
}

func (k *key) fingerprintOf(nearest []*question) uint64 {
	var h maphash.Hash
	h.SetSeed(fingerprintSeed)
	maphash.WriteComparable(&h, len(k.entries))
	for _, q := range nearest {
		maphash.WriteComparable(&h, q.to.node.id)
		maphash.WriteComparable(&h, q.held)
	}
	return h.Sum64()
}

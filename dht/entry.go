package dht

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

const (
	// maxValue is the size in bytes of the largest value that is kept, and maxSubkey of the part of a subkey that is.
	maxValue  = 64 << 10
	maxSubkey = 300
	// What the entries of one search can take of memory, in bytes: in all, and of those first heard from one node.
	maxHeld        = 96 << 20
	maxHeldPerNode = 24 << 20
	entryOverhead  = 128
)

// Entry is the latest value under one subkey of a key.
type Entry struct {
	// Subkey is empty for a key that holds a plain value in place of a dictionary. It is untrusted, and need not be UTF-8.
	Subkey string
	// Value is msgpack, and nil if it is over 64 KiB. Equal values share their bytes, so nobody may change them.
	Value []byte
	// Expiry is in Unix seconds by the writer's clock, and finite.
	Expiry float64
	// Replicas is how many of the nodes that were asked hold the subkey.
	Replicas int
}

// Result is what the swarm holds under one key.
type Result struct {
	// Answered tells a key without entries from one that no node answered for,
	// whose holders cannot be reached or cannot send it, or whose lookup was cut short.
	Answered bool
	// CutShort means that the cause is our own: trouble with the link or the machine, or the end of the search's time.
	CutShort bool
	// Entries were unexpired by the swarm's clock when they were read, and are sorted by subkey.
	Entries []Entry
}

// Supersedes reports whether an entry that expires at a replaces one that expires at b. The later wins, except that
// one beyond MaxLifetime loses to a plausible one, or a single forged replica would silence a server for good.
func Supersedes(a, b float64, now time.Time) bool {
	horizon := float64(now.Add(wire.MaxLifetime).Unix())
	if (a > horizon) != (b > horizon) {
		return b > horizon
	}
	return a > b
}

// Result returns what has been found so far under a key that was passed to Get.
func (s *Search) Result(name string) Result {
	var result Result
	k := s.keys[name]
	if k == nil {
		return result
	}
	result.CutShort = s.isCutShort(k)
	outOfReach := len(k.entries) == 0 && (s.holdersSilent(k) || s.atDeadEnd())
	result.Answered = k.answered && !result.CutShort && !k.overflown() && !k.truncated && !outOfReach
	now := s.swarmTime(k.readAt) // a long search must not outlive the entries that it read first
	result.Entries = make([]Entry, 0, len(k.entries))
	for _, e := range k.entries {
		if e.Expiry > now {
			result.Entries = append(result.Entries, e.Entry)
		}
	}
	slices.SortFunc(result.Entries, func(a, b Entry) int { return cmp.Compare(a.Subkey, b.Subkey) })
	return result
}

// swarmTime gives a moment in Unix seconds by the swarm's clock.
func (s *Search) swarmTime(t time.Time) float64 { return float64(t.UnixMicro())/1e6 + s.ClockOffset() }

// holdersSilent reports whether all the nodes that would hold a key may be there, out of our reach.
// That others do not have it then means nothing.
func (s *Search) holdersSilent(k *key) bool {
	count := 0
	for n := range s.client.table.nearest(k.id) {
		if v := n.visit; v == nil || v.answered || v.err == nil || !v.silent {
			return false
		}
		if count++; count == replicas {
			break
		}
	}
	return count == replicas
}

// merge adds one node's value for a key, and returns how many entries it had.
func (s *Search) merge(from *visit, k *key, value wire.Value) (held int, err error) {
	s.merges++
	take := func(item wire.Item) {
		subkey := item.Subkey[:min(len(item.Subkey), maxSubkey)]
		if math.IsNaN(item.Expiry) {
			return
		}
		item.Expiry = min(max(item.Expiry, 0), math.MaxInt64)
		e := k.entries[string(subkey)]
		isNew := e == nil
		if (isNew || Supersedes(item.Expiry, e.Expiry, s.started)) && s.afford(from, k) {
			if isNew {
				e = &heldEntry{Entry: Entry{Subkey: string(subkey)}}
				k.entries[e.Subkey] = e
				s.spend(from, entryOverhead+len(subkey))
			}
			if e.Value, e.Expiry = nil, item.Expiry; len(item.Value) <= maxValue {
				e.Value = s.share(from, item.Value)
			}
			s.changed = true
		}
		if e != nil && e.counted != s.merges { // a node that repeats a subkey is still one replica
			e.counted, e.Replicas, held = s.merges, e.Replicas+1, held+1
		}
	}
	switch value.Kind {
	case wire.Found_DICTIONARY:
		err = wire.ReadDictionary(value.Data, take)
	case wire.Found_PLAIN:
		take(wire.Item{Value: value.Data, Expiry: value.Expiry})
	default:
	}
	return held, err
}

type heldEntry struct {
	Entry
	counted int // the last merge that counted towards Replicas
}

// share returns one copy of bytes that recur: an announcement repeats under every block and on every replica.
func (s *Search) share(from *visit, b []byte) []byte {
	shared, ok := s.values[string(b)]
	if !ok {
		shared = append(make([]byte, 0, len(b)), b...)
		s.values[string(b)] = shared
		s.spend(from, 2*len(b))
	}
	return shared
}

func (s *Search) spend(from *visit, bytes int) { from.held, s.held = from.held+bytes, s.held+bytes }

func (s *Search) afford(from *visit, k *key) bool {
	if from.held > maxHeldPerNode || s.held > maxHeld {
		k.truncated = true
		s.limit(LimitOfMemory)
		return false
	}
	return true
}

package simswarm

import (
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// plainSubkey, msgpack's nil, marks a value that is no dictionary.
const plainSubkey = "\xc0"

type item struct {
	value  []byte
	expiry float64 // Unix seconds
}

// storage holds one node's records.
type storage struct {
	mu   sync.Mutex
	keys map[wire.ID]map[string]item // by key, then by the subkey's msgpack
}

func unixSeconds(t time.Time) float64 { return float64(t.UnixMicro()) / 1e6 }

// put accepts an unexpired item that outlasts what it replaces.
// A plain value replaces a whole dictionary, and the other way round.
func (s *storage) put(key wire.ID, subkey string, it item, now float64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	items := s.keys[key]
	replaced := items[subkey].expiry
	_, wasPlain := items[plainSubkey]
	changesKind := wasPlain != (subkey == plainSubkey)
	if changesKind {
		replaced = latest(items)
	}
	if !(it.expiry >= now && it.expiry > replaced) {
		return false
	}
	if s.keys == nil {
		s.keys = map[wire.ID]map[string]item{}
	}
	if items == nil || changesKind {
		items = map[string]item{}
		s.keys[key] = items
	}
	items[subkey] = it
	return true
}

func latest(items map[string]item) (expiry float64) {
	for _, it := range items {
		expiry = max(expiry, it.expiry)
	}
	return expiry
}

// unexpired drops what has expired under a key, and returns a copy of the rest.
func (s *storage) unexpired(key wire.ID, now float64) map[string]item {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.keys[key], func(_ string, it item) bool { return it.expiry < now })
	return maps.Clone(s.keys[key])
}

func (s *storage) find(key wire.ID, now float64) *wire.Found {
	items := s.unexpired(key, now)
	if len(items) == 0 {
		return &wire.Found{}
	}
	if it, ok := items[plainSubkey]; ok {
		return &wire.Found{Kind: wire.Found_PLAIN, Value: it.value, Expiry: it.expiry}
	}
	list := make([]any, 0, len(items))
	for _, subkey := range slices.Sorted(maps.Keys(items)) {
		list = append(list, []any{packed(subkey), items[subkey].value, items[subkey].expiry})
	}
	expiry := latest(items)
	value := appendExtension(nil, wire.ExtDictionary, Pack([]any{math.Inf(1), expiry, list}))
	return &wire.Found{Kind: wire.Found_DICTIONARY, Value: value, Expiry: expiry}
}

package simswarm

import (
	"cmp"
	"time"

	"github.com/tinylib/msgp/msgp"

	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// PetalsIndex is the key under which Petals lists its models.
const PetalsIndex = "_petals.models"

const (
	replicas      = 5
	petalsVersion = "2.3.0.dev2"
	// defaultCache is that of a server that announces none.
	defaultCache = 1 << 20
	// defaultTTL outlasts any test.
	defaultTTL = 4 * time.Hour
)

// State is what a server announces of itself.
type State int

// The states. Their order makes Online the zero value, and is not that of the numbers on the wire.
const (
	Online State = iota
	Joining
	Offline
	Departed // KwaaiNet's -1
)

// Info is the rest of an announcement. A field at its zero value is announced as nil, as Petals does without it.
type Info struct {
	State                                State
	Throughput                           float64
	PublicName, Version                  string
	NetworkRPS, ForwardRPS, InferenceRPS float64
	Adapters                             []string
	TorchDtype, QuantType                string
	CacheTokensLeft                      int
	// NextPings maps a peer ID in base58 to seconds.
	NextPings map[string]float64
	// Extra holds the fields of a fork.
	Extra map[string]any
	// TTL is how long the records last; zero means 4 hours.
	TTL time.Duration
}

// pack returns what Petals' ServerInfo.to_tuple gives.
func (info Info) pack(start, end int, relayed bool) []byte {
	adapters := make(Tuple, len(info.Adapters))
	for i, adapter := range info.Adapters {
		adapters[i] = adapter
	}
	var pings any
	if info.NextPings != nil {
		pings = sortedFields(info.NextPings)
	}
	return Pack(Tuple{2 - int(info.State), info.Throughput, append(fields{
		{"start_block", start}, {"end_block", end},
		{"public_name", orNil(info.PublicName)}, {"version", orNil(info.Version)},
		{"network_rps", orNil(info.NetworkRPS)}, {"forward_rps", orNil(info.ForwardRPS)},
		{"inference_rps", orNil(info.InferenceRPS)}, {"adapters", adapters},
		{"torch_dtype", orNil(info.TorchDtype)}, {"quant_type", orNil(info.QuantType)}, {"using_relay", relayed},
		{"cache_tokens_left", orNil(info.CacheTokensLeft)}, {"next_pings", pings},
	}, sortedFields(info.Extra)...)})
}

func orNil[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}

// Announce writes a server's record under the blocks from start up to end, and has its rpc_info know them.
// As in a real swarm, it replaces only records that would expire sooner.
func (s *Swarm) Announce(server *Node, prefix string, start, end int, info Info) {
	server.SetHosted(prefix, start, end)
	server.SetCache(cmp.Or(info.CacheTokensLeft/2, defaultCache))
	value, expiry := info.pack(start, end, server.options.Via != nil), server.now().Add(cmp.Or(info.TTL, defaultTTL))
	s.put(blockKeys(prefix, start, end), server.id.String(), value, expiry)
}

func blockKeys(prefix string, start, end int) []string {
	var keys []string
	for block := start; block < end; block++ {
		keys = append(keys, announce.BlockKey(prefix, block))
	}
	return keys
}

// Index lists a model under an index key, such as PetalsIndex, for 4 hours. An empty repository means local weights.
func (s *Swarm) Index(indexKey, prefix string, blocks int, repository string) {
	s.Store(indexKey, prefix, packModel(blocks, repository), defaultTTL)
}

func packModel(blocks int, repository string) []byte {
	return Pack(fields{{"num_blocks", blocks}, {"repository", orNil(repository)}})
}

// Store puts a msgpack value, such as Pack returns, on the five answering nodes nearest to the key.
// With an empty subkey it is a plain value, and not an entry of a dictionary.
func (s *Swarm) Store(key, subkey string, value []byte, ttl time.Duration) {
	s.put([]string{key}, subkey, value, time.Now().Add(ttl))
}

// StoreOn is Store for one chosen node, which must be running.
func (s *Swarm) StoreOn(node *Node, key, subkey string, value []byte, ttl time.Duration) {
	node.process().put(wire.KeyID(key), subkey, value, time.Now().Add(ttl))
}

func (s *Swarm) put(keys []string, subkey string, value []byte, expiry time.Time) {
	answering := s.answering()
	for _, key := range keys {
		id := wire.KeyID(key)
		for _, p := range nearestOf(answering, id, replicas) {
			p.put(id, subkey, value, expiry)
		}
	}
}

func (p *process) put(key wire.ID, subkey string, value []byte, expiry time.Time) {
	p.storage.put(key, string(Pack(orNil(subkey))), item{value, unixSeconds(expiry)}, unixSeconds(p.node.now()))
}

// answering returns the nodes that would answer a DHT call now.
func (s *Swarm) answering() []*process {
	running := s.processes()
	answering := running[:0]
	for _, p := range running {
		if _, dht := p.node.behaviours(); dht == Answers && p.node.silence.Load() == nil {
			answering = append(answering, p)
		}
	}
	return answering
}

func nearestOf(processes []*process, key wire.ID, limit int) []*process {
	var best []*process
	for _, p := range processes {
		best = keepNearest(best, limit, p, &key, func(p *process) *wire.ID { return &p.dhtID })
	}
	return best
}

// Nearest returns up to limit answering nodes, nearest to the key first.
func (s *Swarm) Nearest(key string, limit int) []*Node {
	var nodes []*Node
	for _, p := range nearestOf(s.answering(), wire.KeyID(key), limit) {
		nodes = append(nodes, p.node)
	}
	return nodes
}

// Entry is one subkey's value, as the replica with the latest expiry has it.
type Entry struct {
	Value []byte
	// Expiry is in Unix seconds.
	Expiry float64
	// Holders are the answering nodes that have any value for the subkey.
	Holders []*Node
}

// Entries returns, by key and then subkey, what asking every answering node for these keys would find.
// Keys without entries are left out.
func (s *Swarm) Entries(keys ...string) map[string]map[string]Entry {
	found, answering := map[string]map[string]Entry{}, s.answering()
	for _, key := range keys {
		id := wire.KeyID(key)
		for _, p := range answering {
			for packedSubkey, it := range p.storage.unexpired(id, unixSeconds(p.node.now())) {
				subkey, _, _ := msgp.ReadStringBytes([]byte(packedSubkey)) // a plain value has none
				if found[key] == nil {
					found[key] = map[string]Entry{}
				}
				entry := found[key][subkey]
				if it.expiry > entry.Expiry {
					entry.Value, entry.Expiry = it.value, it.expiry
				}
				entry.Holders = append(entry.Holders, p.node)
				found[key][subkey] = entry
			}
		}
	}
	return found
}

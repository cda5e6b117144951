package simswarm

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// The model that a simulated KwaaiNet swarm serves.
const (
	KwaaiPrefix = "tiny"
	KwaaiBlocks = 16
)

// KwaaiNodesKey is the key under which KwaaiNet lists every node.
const KwaaiNodesKey = "_kwaai.inference.nodes"

// Shard is the state of the process that runs a KwaaiNet node's blocks.
type Shard int

// The states of that process.
const (
	ShardReady   Shard = iota
	ShardNone          // it was never started, so the node is idle or serves a whole model
	ShardLoading       // or its load has failed, which looks the same
	ShardDead          // it was ready, and the node still says so
	ShardHangs
	ShardPanicked // it fails every step
)

// Kwaai describes a KwaaiNet node. With a span, the zero value is a sound server of release 0.6.2.
type Kwaai struct {
	Start, End int
	Shard      Shard
	// Later makes it announce the states of releases from 0.7 on.
	Later bool
	// Models are those of its Ollama. Without any it has no Ollama.
	Models []string
	// Throughput is the placeholder if it is zero.
	Throughput float64
	// Weights names a fine-tune. Forgets makes it lose its cache after each step.
	Weights string
	Forgets bool
	// Vocabulary is 512 if it is zero.
	Vocabulary int
	// Tamper changes each reply to a step before it is sent.
	Tamper func(*wire.KwaaiReply)
	// Via is the relay behind which it is.
	Via *Node
}

// KwaaiNode is a node that speaks KwaaiNet's dialect.
type KwaaiNode struct {
	*Node

	guard    sync.Mutex
	settings Kwaai
	caches   map[uint64]*kwaaiCache // by session
	misfits  int
}

// StartKwaai returns a KwaaiNet swarm that consists of its bootstrap peer, which is an idle node without blocks and a capped relay.
// In its first minute, a real one names no neighbours.
func StartKwaai(firstMinute bool) (*Swarm, error) {
	bootstrap := NodeOptions{Check: Missing, Relay: CappedRelay}
	if firstMinute {
		bootstrap.Tamper = func(_ *wire.FindRequest, reply *wire.FindReply) {
			for _, found := range reply.GetFound() {
				found.NearestIds, found.NearestPeers = nil, nil
			}
		}
	}
	s, err := Start(Options{NoiseOnly: true, Bootstrap: bootstrap})
	if err != nil {
		return nil, err
	}
	(&KwaaiNode{Node: s.Bootstrap()}).Set(Kwaai{Shard: ShardNone})
	return s, nil
}

// AddKwaai starts a KwaaiNet node, which announces itself.
func (s *Swarm) AddKwaai(name string, settings Kwaai) (*KwaaiNode, error) {
	node, err := s.Add(name, NodeOptions{Info: Missing, Check: Missing, Via: settings.Via})
	if err != nil {
		return nil, err
	}
	k := &KwaaiNode{Node: node}
	k.Set(settings)
	return k, nil
}

// Set restarts its shard with other settings, and announces them.
func (k *KwaaiNode) Set(settings Kwaai) {
	k.guard.Lock()
	k.settings, k.caches = settings, map[uint64]*kwaaiCache{}
	k.guard.Unlock()

	blocks := Answers
	switch settings.Shard {
	case ShardNone, ShardDead:
		blocks = Missing
	case ShardHangs:
		blocks = Hangs
	}
	k.process().offer(wire.ProtocolKwaaiBlocks, blocks, verbatim(k.answerStep))
	k.process().offer(wire.ProtocolKwaaiOllama, Answers, verbatim(settings.answerOllama))

	record := settings.record(k.name, k.id, settings.state())
	k.publish(append(blockKeys(KwaaiPrefix, settings.Start, settings.End), KwaaiNodesKey), record)
	model := Pack(fields{{"repository", "https://huggingface.co/lab/tiny"}, {"num_blocks", KwaaiBlocks}})
	k.swarm.StoreOn(k.swarm.Bootstrap(), PetalsIndex, KwaaiPrefix, model, defaultTTL)
}

// Leave stops the node cleanly. As a real one does, it withdraws its blocks and stays in the list of nodes.
func (k *KwaaiNode) Leave() {
	k.guard.Lock()
	settings := k.settings
	k.guard.Unlock()
	k.publish(blockKeys(KwaaiPrefix, settings.Start, settings.End), settings.record(k.name, k.id, kwaaiLeft))
	k.Stop()
}

// Load returns how many sessions its shard holds, and how many inputs it was sent that did not fit their shapes.
func (k *KwaaiNode) Load() (sessions, misfits int) {
	k.guard.Lock()
	defer k.guard.Unlock()
	return len(k.caches), k.misfits
}

// publish writes on the bootstrap peer, where KwaaiNet keeps all records.
func (k *KwaaiNode) publish(keys []string, record []byte) {
	expiry := time.Now().Add(defaultTTL)
	for _, key := range keys {
		k.swarm.Bootstrap().process().put(wire.KeyID(key), k.id.String(), record, expiry)
	}
}

const kwaaiLeft = -1

func (k Kwaai) state() int {
	switch {
	case k.Shard != ShardNone && k.Shard != ShardLoading, k.Later && k.Shard == ShardNone && len(k.Models) > 0:
		return 2
	case k.Later:
		return 1
	default:
		return 0
	}
}

func (k Kwaai) record(name string, id peer.ID, state int) []byte {
	version, throughput, cache := "0.6.2", cmp.Or(k.Throughput, 10), 100_000
	if k.Later {
		version = "0.7.2"
	}
	if state == kwaaiLeft {
		throughput, cache = 0, 0
	}
	details := fields{
		{"start_block", k.Start}, {"end_block", k.End}, {"public_name", name + "/v" + version}, {"version", "kwaai-" + version},
		{"torch_dtype", "float16"}, {"using_relay", k.Via != nil}, {"cache_tokens_left", cache},
		{"adapters", []any{}}, {"next_pings", fields{}}, {"peer_id", id.String()}, {"lease_v1", true},
	}
	if k.Later {
		details = append(details, field{"shard_loading", k.Shard == ShardLoading})
	}
	return Pack(Tuple{state, throughput, details})
}

// answerOllama answers every request as one for the list of models.
func (k Kwaai) answerOllama([]byte) []byte {
	if len(k.Models) == 0 {
		const noOllama = "upstream: error sending request for url (http://localhost:11434/api/tags)"
		return wire.KwaaiResponse{Status: http.StatusServiceUnavailable, Body: []byte(noOllama)}.Marshal()
	}
	body := []byte(`{"models": [`)
	for i, name := range k.Models {
		if i > 0 {
			body = append(body, ", "...)
		}
		body = append(body, `{"name": `+string(Must(json.Marshal(name)))+`}`...)
	}
	return wire.KwaaiResponse{Status: http.StatusOK, Body: append(body, "]}"...)}.Marshal()
}

// verbatim makes a handler of a call whose payloads are not protobuf. A message's unknown fields are written as they are.
func verbatim(answer func(payload []byte) []byte) handler {
	return func(_ context.Context, _ peer.ID, payload []byte) (proto.Message, error) {
		reply := &emptypb.Empty{}
		reply.ProtoReflect().SetUnknown(answer(payload))
		return reply, nil
	}
}

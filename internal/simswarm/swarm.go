// Package simswarm runs a Petals swarm of real libp2p hosts on loopback, for the demo, tests and benchmarks.
//
// Everything that an outsider can see follows hivemind's protocol. What nodes do among themselves takes a short
// cut: joining fills the routing tables directly, and a writer puts a record straight on the five nearest nodes.
// All methods are safe for concurrent use.
package simswarm

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"
	"golang.org/x/time/rate"

	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// Options describe a whole swarm. The zero value is a Petals swarm with one bootstrap node.
type Options struct {
	// Seed decides the DHT IDs, and so which nodes hold which keys.
	Seed uint64
	// KadProtocol replaces /ipfs/kad/1.0.0 on every node.
	KadProtocol string
	// NoiseOnly takes TLS away from every node.
	NoiseOnly bool
	// BootstrapName replaces "bootstrap", so that two swarms can have different first nodes.
	BootstrapName string
	// Bootstrap describes the first node. It is always an initial peer, never offers rpc_info,
	// and is a relay, uncapped unless it says otherwise.
	Bootstrap NodeOptions
	// SharedPort, if set, takes the place of a port on loopback for each node.
	SharedPort *SharedPort
}

// Swarm is a set of nodes that know each other.
type Swarm struct {
	options   Options
	bandwidth atomic.Pointer[rate.Limiter] // nil without a limit

	// changing is held for the whole of a start or stop, and taken before mu.
	changing sync.Mutex
	random   *rand.Rand // guarded by changing
	closed   bool       // guarded by changing

	mu    sync.RWMutex
	nodes []*Node
	byID  map[peer.ID]*Node
}

// Start returns a swarm that consists of its bootstrap node.
func Start(options Options) (*Swarm, error) {
	s := &Swarm{options: options, random: seeded(options.Seed), byID: map[peer.ID]*Node{}}
	name, first := options.BootstrapName, options.Bootstrap
	if name == "" {
		name = "bootstrap"
	}
	first.InitialPeer, first.Info = true, Missing
	if first.Relay == NoRelay {
		first.Relay = UncappedRelay
	}
	if _, err := s.Add(name, first); err != nil {
		return nil, err
	}
	return s, nil
}

func seeded(seed uint64) *rand.Rand {
	return rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // a simulation has to repeat
}

// Must returns value, and panics on an error. It shortens tests, in which only the machine can make a start fail.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Key returns the identity of the node with this name: the Ed25519 key whose seed is the name's SHA-256.
func Key(name string) crypto.PrivKey {
	seed := sha256.Sum256([]byte(name))
	return Must(crypto.UnmarshalEd25519PrivateKey(ed25519.NewKeyFromSeed(seed[:])))
}

// PeerID returns the peer ID that a node with this name has.
func PeerID(name string) peer.ID { return Must(peer.IDFromPrivateKey(Key(name))) }

// Add starts a node and joins it to the swarm. It holds no records until some are stored.
func (s *Swarm) Add(name string, options NodeOptions) (*Node, error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	n := newNode(s, name, options)
	if s.node(n.id) != nil {
		return nil, fmt.Errorf("the swarm already has a node named %q", name)
	}
	if err := n.start(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.nodes = append(s.nodes, n)
	s.byID[n.id] = n
	return n, nil
}

// Node returns the node with this name, or nil.
func (s *Swarm) Node(name string) *Node { return s.node(PeerID(name)) }

func (s *Swarm) node(id peer.ID) *Node {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byID[id]
}

// Nodes returns every node, running or not, in the order of their first start.
func (s *Swarm) Nodes() []*Node {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Clip(s.nodes)
}

// Bootstrap returns the first node.
func (s *Swarm) Bootstrap() *Node { return s.Nodes()[0] }

// InitialPeers returns the full multiaddrs of the nodes through which outsiders join, running or not.
func (s *Swarm) InitialPeers() []string {
	var addrs []string
	for _, n := range s.Nodes() {
		if n.options.InitialPeer {
			addrs = append(addrs, n.Multiaddr())
		}
	}
	return addrs
}

// Calls adds up the counts of Node.Calls.
func (s *Swarm) Calls() map[string]int {
	total := map[string]int{}
	for _, n := range s.Nodes() {
		for protocol, count := range n.Calls() {
			total[protocol] += count
		}
	}
	return total
}

// Stop stops every node. All records are lost with them.
func (s *Swarm) Stop() {
	s.changing.Lock()
	defer s.changing.Unlock()
	for _, n := range slices.Backward(s.Nodes()) {
		if n.process() != nil {
			n.stop()
			n.stoppedWithSwarm = true
		}
	}
}

// Restart stops the swarm and starts again the nodes that were running, with no records.
func (s *Swarm) Restart() error {
	s.Stop()
	s.changing.Lock()
	defer s.changing.Unlock()
	var err error
	for _, n := range s.Nodes() {
		if n.stoppedWithSwarm {
			err = errors.Join(err, n.start())
		}
	}
	return err
}

// Close stops every node for good and frees its port.
func (s *Swarm) Close() {
	s.changing.Lock()
	defer s.changing.Unlock()
	s.closed = true
	for _, n := range slices.Backward(s.Nodes()) {
		n.stop()
		n.releasePort()
	}
}

// processes returns the nodes that are running.
func (s *Swarm) processes() []*process {
	nodes := s.Nodes()
	running := make([]*process, 0, len(nodes))
	for _, n := range nodes {
		if p := n.process(); p != nil {
			running = append(running, p)
		}
	}
	return running
}

// introduce has the effect of a join: p and the running nodes enter each other's tables, where buckets have room.
// Of a node's earlier DHT IDs, only the last lingers in its neighbours' tables.
func (s *Swarm) introduce(p *process, previous *contact) {
	others := s.processes()
	s.random.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
	for i, other := range others {
		if previous == nil && len(others) > meetAllUpTo && i >= meetAbout && !p.isNear(other, len(others)) {
			continue
		}
		if previous != nil {
			other.dhtTable.remove(func(c *contact) bool { return c.peer == p.peer && c != previous })
			other.kadTable.remove(func(c *contact) bool { return c.peer == p.peer })
		}
		p.meet(other)
		other.meet(p)
	}
}

// In a swarm of over meetAllUpTo nodes, a new one meets about meetAbout at random, and as many of the nearest in each DHT.
// The buckets that the rest would go in are full.
const (
	meetAllUpTo = 1500
	meetAbout   = 64
)

func (p *process) isNear(other *process, nodes int) bool {
	near := func(a, b *wire.ID) bool {
		return int(binary.BigEndian.Uint16(a[:])^binary.BigEndian.Uint16(b[:])) < (1<<16)*meetAbout/nodes
	}
	return near(&p.dhtID, &other.dhtID) || near(&p.kadID, &other.kadID)
}

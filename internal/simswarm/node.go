package simswarm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// Behaviour is how a node treats one kind of call.
type Behaviour int

// The behaviours.
const (
	Answers Behaviour = iota
	Missing           // the protocol is not offered
	Hangs             // the call is read and never answered
	Fails             // the answer is an error
)

// Relay says whether a node relays connections for others.
type Relay int

// The kinds of relay.
const (
	NoRelay       Relay = iota
	UncappedRelay       // 4 GiB and 30 minutes a connection, as on a public hivemind node
	CappedRelay         // 128 KiB and 2 minutes, libp2p's default
)

// NodeOptions describe a node. The zero value is a healthy, directly reachable Petals server.
type NodeOptions struct {
	// InitialPeer lists the node in InitialPeers.
	InitialPeer bool
	// Client keeps the node out of both DHTs: it offers neither their calls nor rpc_check.
	Client bool
	// Relay makes the node a circuit relay.
	Relay Relay
	// Via makes the node a client that does not listen, and holds a reservation on this relay.
	Via *Node
	// NoReservation makes a node advertise the circuit through Via without reserving it.
	NoReservation bool
	// Announce replaces the addresses that the node advertises. They have no /p2p part of its own.
	Announce []ma.Multiaddr
	// ReachableInside lets the swarm's other nodes reach it in rpc_check, whatever it announces.
	ReachableInside bool
	// Unlisted keeps its addresses from every other node.
	Unlisted bool
	// NoKad leaves out libp2p's peer routing.
	NoKad bool
	// ClockOffset is how far its clock is ahead.
	ClockOffset time.Duration
	// Info, DHT and Check are for rpc_info, the three DHTProtocol calls and rpc_check.
	Info, DHT, Check Behaviour
	// Compute is how it runs inference at first.
	Compute Compute
	// AnyBlock makes rpc_info succeed for a block that the node does not host.
	AnyBlock bool
	// Tamper changes each rpc_find reply before it is sent.
	Tamper func(*wire.FindRequest, *wire.FindReply)

	attack Attack
}

// Node is one peer, which keeps its identity and port across restarts.
type Node struct {
	swarm   *Swarm
	name    string
	id      peer.ID
	options NodeOptions

	running atomic.Pointer[process] // nil while stopped
	last    atomic.Pointer[contact] // of the latest start
	delay   atomic.Int64
	silence atomic.Pointer[chan struct{}] // closed when the silence ends; nil without one

	// These are guarded by the swarm's changing.
	port             int
	releasePort      func()
	stoppedWithSwarm bool

	mu        sync.Mutex
	info, dht Behaviour
	compute   Compute
	sessions  Sessions
	cache     int
	hosted    map[string][2]int // DHT prefix → start and end block
	calls     map[string]int
}

// process is one run of a node: what a restart loses.
type process struct {
	*contact
	node               *Node
	host               host.Host
	ctx                context.Context // ends when the node stops
	cancel             context.CancelFunc
	closeRelay         func() error
	dhtTable, kadTable table
	storage            storage
	// loop is held while it works on a DHT call. A real node has one thread, so a ping waits for a costly rpc_find.
	loop sync.Mutex
}

func newNode(s *Swarm, name string, options NodeOptions) *Node {
	if options.Client = options.Client || options.Via != nil; options.Client {
		options.DHT, options.Check, options.NoKad = Missing, Missing, true
	}
	return &Node{
		swarm: s, name: name, id: PeerID(name), options: options, releasePort: func() {}, cache: defaultCache,
		info: options.Info, dht: options.DHT, compute: options.Compute, hosted: map[string][2]int{}, calls: map[string]int{},
	}
}

func (n *Node) process() *process { return n.running.Load() }

func (n *Node) now() time.Time { return time.Now().Add(n.options.ClockOffset) }

// Name returns the name from which its identity comes.
func (n *Node) Name() string { return n.name }

// ID returns its peer ID.
func (n *Node) ID() peer.ID { return n.id }

// DHTID returns its place in hivemind's DHT, as of its latest start.
func (n *Node) DHTID() wire.ID { return n.last.Load().dhtID }

// Addrs returns the addresses that it advertises, without its peer ID.
func (n *Node) Addrs() []ma.Multiaddr { return n.last.Load().addrs }

// ListenAddr returns the address on which it really listens, or nil behind a relay.
func (n *Node) ListenAddr() ma.Multiaddr { return n.last.Load().listen }

// Multiaddr returns its first advertised address with its peer ID.
func (n *Node) Multiaddr() string { return fmt.Sprintf("%s/p2p/%s", n.Addrs()[0], n.id) }

// Running reports whether it has been started and not stopped since.
func (n *Node) Running() bool { return n.process() != nil }

// Stop ends the node as a crash does. Its port refuses connections, and its neighbours go on naming it
// for 15 minutes, or until Forget.
func (n *Node) Stop() {
	n.swarm.changing.Lock()
	defer n.swarm.changing.Unlock()
	n.stop()
}

// Forget stops the node and has the others forget its addresses and DHT IDs.
func (n *Node) Forget() {
	n.swarm.changing.Lock()
	defer n.swarm.changing.Unlock()
	n.stop()
	n.last.Load().left.Store(new(time.Time))
	for _, p := range n.swarm.processes() {
		p.dhtTable.remove(func(c *contact) bool { return c.peer == n.id })
	}
}

// Restart starts the node afresh, with the same port and peer ID, a new DHT ID and no records.
func (n *Node) Restart() error {
	n.swarm.changing.Lock()
	defer n.swarm.changing.Unlock()
	n.stop()
	return n.start()
}

// SetSilent freezes or thaws the node. The kernel still accepts connections for a frozen process,
// and not a byte comes back on any of them.
func (n *Node) SetSilent(silent bool) {
	if silent {
		n.silence.CompareAndSwap(nil, new(make(chan struct{})))
	} else if ended := n.silence.Swap(nil); ended != nil {
		close(*ended)
	}
}

// SetDelay makes it wait before each answer to a call or a peer lookup.
func (n *Node) SetDelay(d time.Duration) { n.delay.Store(int64(d)) }

// SetInfo changes how it treats rpc_info.
func (n *Node) SetInfo(b Behaviour) { n.setBehaviour(&n.info, b) }

// SetDHT changes how it treats the DHTProtocol calls.
func (n *Node) SetDHT(b Behaviour) { n.setBehaviour(&n.dht, b) }

func (n *Node) setBehaviour(field *Behaviour, b Behaviour) {
	n.swarm.changing.Lock()
	defer n.swarm.changing.Unlock()
	n.mu.Lock()
	*field = b
	n.mu.Unlock()
	if p := n.process(); p != nil {
		p.offerCalls()
	}
}

func (n *Node) behaviours() (info, dht Behaviour) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.info, n.dht
}

// SetHosted says which blocks of a model rpc_info knows. Announce does so too.
func (n *Node) SetHosted(prefix string, start, end int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.hosted[prefix] = [2]int{start, end}
}

// Calls returns how many requests it has read since it was added, by protocol ID.
func (n *Node) Calls() map[string]int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return maps.Clone(n.calls)
}

func (n *Node) count(protocol string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.calls[protocol]++
}

// Connections returns how many connections it has open.
func (n *Node) Connections() int {
	if p := n.process(); p != nil {
		return len(p.host.Network().Conns())
	}
	return 0
}

func (n *Node) start() error {
	s := n.swarm
	if s.closed {
		return errors.New("the swarm is closed")
	}
	p := &process{node: n, contact: &contact{peer: n.id, kadID: kadID([]byte(n.id)), unlisted: n.options.Unlisted}}
	for i := range p.dhtID {
		p.dhtID[i] = byte(s.random.Uint32())
	}
	p.dhtTable = table{self: p.dhtID, id: func(c *contact) *wire.ID { return &c.dhtID }}
	p.kadTable = table{self: p.kadID, id: func(c *contact) *wire.ID { return &c.kadID }}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	if err := p.open(); err != nil {
		p.close()
		return fmt.Errorf("starting %s: %w", n.name, err)
	}
	n.releasePort()
	n.releasePort, n.stoppedWithSwarm = func() {}, false
	s.introduce(p, n.last.Swap(p.contact))
	n.running.Store(p)

	if n.options.Relay == NoRelay {
		return nil
	}
	var err error
	for _, other := range s.processes() {
		if other.node.options.Via == n {
			err = errors.Join(err, other.reserve())
		}
	}
	return err
}

func (n *Node) stop() {
	n.stoppedWithSwarm = false
	if p := n.running.Swap(nil); p != nil {
		p.left.Store(new(time.Now()))
		p.close()
		if n.port != 0 {
			n.releasePort = sync.OnceFunc(holdPort(n.port))
		}
	}
}

// meet enters other in those of p's tables in which it belongs.
func (p *process) meet(other *process) {
	if !other.node.options.Client {
		p.dhtTable.add(other.contact)
	}
	if !other.node.options.NoKad {
		p.kadTable.add(other.contact)
	}
}

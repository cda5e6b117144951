// Package dht reads a hivemind DHT. It stores nothing there, joins nobody's routing table and knows nothing of Petals.
//
// Records are in hivemind's own Kademlia, which names nodes by peer ID only.
// Their addresses come from a second DHT, libp2p's.
package dht

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
)

// DefaultTimeout is the Timeout of a Config that sets none.
const DefaultTimeout = 8 * time.Second

// Permission says whether one class of addresses may be dialled when the swarm names them.
type Permission int

// The permissions. Auto allows a class only if an initial peer is in it.
const (
	Auto Permission = iota
	On
	Off
)

// Config says how to reach a swarm.
type Config struct {
	// InitialPeers are multiaddrs that end in /p2p/ and a peer ID. One peer can have several.
	InitialPeers []string
	// DialPrivate and DialLoopback apply to addresses learned from the swarm, after their names are resolved.
	// Link-local, multicast and unspecified ones are never dialled.
	DialPrivate, DialLoopback Permission
	// KadProtocol is the protocol ID of libp2p's DHT. If it is empty, the initial peers are asked.
	KadProtocol string
	// Timeout is how long one node has to connect and answer.
	Timeout time.Duration
}

// Client is a member of a swarm that only reads. It keeps connections and a table of nodes between searches.
// It is safe for concurrent use, and runs one Search at a time.
type Client struct {
	config  Config
	initial []*initialPeer
	network *p2p.Network
	book    addressBook
	// Whether an initial peer has been seen in each class.
	seenPrivate, seenLoopback atomic.Bool

	searching   sync.Mutex // held from NewSearch to Close; guards what follows
	table       table
	backoff     backoff
	memory      map[string]keyMemory
	searches    int
	metSwarm    bool    // it has been given an entry, or an answer by other than an initial peer
	clockOffset float64 // the swarm's, in the last search
}

type initialPeer struct {
	id    peer.ID
	addrs []p2p.Address

	identifying chan struct{} // a lock for identified
	identified  *p2p.Conn     // the connection over which it last told its protocols
	routing     atomic.Pointer[[]string]
}

// New checks the configuration. It sends nothing: every Search joins through the initial peers anew.
func New(config Config) (*Client, error) {
	config.Timeout = cmp.Or(config.Timeout, DefaultTimeout)
	if config.Timeout < 0 {
		return nil, errors.New("the time-out is negative")
	}
	if len(config.InitialPeers) == 0 {
		return nil, errors.New("no initial peer is given")
	}
	c := &Client{config: config, book: addressBook{peers: map[peer.ID]*listing{}}, table: table{nodes: map[peer.ID]*node{}}, backoff: backoff{}}
	for _, text := range config.InitialPeers {
		id, addr, err := p2p.ParseAddress(text)
		if err != nil {
			return nil, fmt.Errorf("initial peer %.200q: %w", text, err)
		}
		p := c.initialPeer(id)
		if p == nil {
			p = &initialPeer{id: id, identifying: make(chan struct{}, 1)}
			c.initial = append(c.initial, p)
		}
		if !p2p.Contains(p.addrs, addr) {
			p.addrs = append(p.addrs, p2p.Address{Multiaddr: addr, Trusted: true})
		}
		c.noteClass(peeraddr.Classify(addr))
	}
	// The other quarter of the time-out is for finding the addresses.
	var err error
	if c.network, err = p2p.NewNetwork(config.Timeout*3/4, c.policy); err != nil {
		return nil, err
	}
	return c, nil
}

// Close ends the client's connections.
func (c *Client) Close() { c.network.Close() }

func (c *Client) initialPeer(id peer.ID) *initialPeer {
	if i := slices.IndexFunc(c.initial, func(p *initialPeer) bool { return p.id == id }); i >= 0 {
		return c.initial[i]
	}
	return nil
}

// noteClass records where an initial peer is. One that has a name shows it only once it is connected.
func (c *Client) noteClass(class peeraddr.Class) {
	switch class {
	case peeraddr.Private:
		c.seenPrivate.Store(true)
	case peeraddr.Loopback:
		c.seenLoopback.Store(true)
	default:
	}
}

func (c *Client) policy() p2p.Policy {
	allows := func(p Permission, seen *atomic.Bool) bool { return p == On || (p == Auto && seen.Load()) }
	return p2p.Policy{Private: allows(c.config.DialPrivate, &c.seenPrivate), Loopback: allows(c.config.DialLoopback, &c.seenLoopback)}
}

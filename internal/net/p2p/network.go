// Package p2p makes outgoing libp2p connections and hivemind's unary calls over them.
//
// It uses go-libp2p's transports without its host. A host is built to be a peer: it backs off from failed
// addresses, queues dials, drops addresses that it doubts and merges their errors, and each of those would
// make the monitor blame a peer for something that it never tried.
package p2p

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/sec"
	"github.com/libp2p/go-libp2p/core/transport"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	"github.com/libp2p/go-libp2p/p2p/net/upgrader"
	"github.com/libp2p/go-libp2p/p2p/security/noise"
	libp2ptls "github.com/libp2p/go-libp2p/p2p/security/tls"
	libp2pquic "github.com/libp2p/go-libp2p/p2p/transport/quic"
	"github.com/libp2p/go-libp2p/p2p/transport/quicreuse"
	"github.com/quic-go/quic-go"

	"github.com/swarmvitals/swarmvitals/internal/net/blame"
)

// maxConns covers every peer of the largest crawl, all at one address: a relay or a GPU host can front any number.
const maxConns = 16384

// Network is one libp2p identity with its open connections. It listens nowhere.
type Network struct {
	traffic     counters
	link        Link
	spoiled     atomic.Pointer[spoiling]
	watch       *blame.Watch
	guest       bool // it uses another Network's controls, and offers none
	dialTimeout time.Duration
	policy      func() Policy
	upgrader    transport.Upgrader
	quic        transport.Transport
	quicSockets *quicreuse.ConnManager

	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	workers sync.WaitGroup

	mu      sync.Mutex
	pool    map[peer.ID]*Conn
	dialing map[peer.ID]*pendingDial
	open    map[*Conn]struct{} // pooled or not
	onDrop  map[*func(peer.ID)]struct{}
}

type counters struct{ calls, dials, sent, received atomic.Int64 }

// Traffic counts calls, the bytes of their messages, and the addresses dialled.
type Traffic struct{ Calls, Dials, Sent, Received int64 }

// Traffic returns the totals since the Network was made.
func (n *Network) Traffic() Traffic {
	return Traffic{n.traffic.calls.Load(), n.traffic.dials.Load(), n.traffic.sent.Load(), n.traffic.received.Load()}
}

// NewNetwork makes a fresh identity. A dial gives up after dialTimeout, and obeys the policy of that moment.
func NewNetwork(dialTimeout time.Duration, policy func() Policy) (*Network, error) {
	n := &Network{
		dialTimeout: dialTimeout, policy: policy, watch: new(blame.Watch),
		pool: map[peer.ID]*Conn{}, dialing: map[peer.ID]*pendingDial{}, open: map[*Conn]struct{}{},
		onDrop: map[*func(peer.ID)]struct{}{},
	}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	if err := n.buildTransports(); err != nil {
		n.Close()
		return nil, err
	}
	n.link.network, n.link.started = n, time.Now()
	n.link.admitted = map[*reservation]time.Time{}
	return n, nil
}

// UseControlsOf gives a short-lived Network, before its first dial, the controls of one that has been running.
func (n *Network) UseControlsOf(other *Network) { n.watch, n.guest = other.watch, true }

func (n *Network) buildTransports() error {
	key, _, err := crypto.GenerateEd25519Key(rand.Reader)
	if err != nil {
		return err
	}
	// A peer can fill the window of every stream that it opens, and we serve none.
	muxer := *yamux.DefaultTransport
	muxer.MaxIncomingStreams, muxer.MaxStreamWindowSize = 4, 1<<20
	muxer.AcceptBacklog = 64 // which every connection allocates
	muxers := []upgrader.StreamMuxer{{ID: yamux.ID, Muxer: &muxer}}
	tls, err := libp2ptls.New(libp2ptls.ID, key, muxers)
	if err != nil {
		return err
	}
	noiseSecurity, err := noise.New(noise.ID, key, muxers)
	if err != nil {
		return err
	}
	// Noise comes first: a TLS connection keeps about 50 kB of buffers for as long as it is open.
	if n.upgrader, err = upgrader.New([]sec.SecureTransport{noiseSecurity, tls}, muxers, nil, nil, nil); err != nil {
		return err
	}
	var (
		resetKey quic.StatelessResetKey
		tokenKey quic.TokenGeneratorKey
	)
	rand.Read(resetKey[:])
	rand.Read(tokenKey[:])
	if n.quicSockets, err = quicreuse.NewConnManager(resetKey, tokenKey); err != nil {
		return err
	}
	n.quic, err = libp2pquic.NewTransport(key, n.quicSockets, nil, nil, nil)
	return err
}

// Close ends every dial and connection, and returns when their goroutines have.
func (n *Network) Close() {
	n.mu.Lock()
	n.cancel()
	n.mu.Unlock()
	n.closeWhere(func(*Conn) bool { return true })
	n.workers.Wait()
	if n.quicSockets != nil {
		_ = n.quicSockets.Close() // nothing can be done about a socket that will not close
	}
}

// Conn returns the connection that Connect would use for a peer, or nil if it would dial.
func (n *Network) Conn(id peer.ID) *Conn {
	if conn := n.LastConn(id); conn.usable() {
		return conn
	}
	return nil
}

// LastConn returns the latest connection that Connect made to a peer, even a retired one, or nil if that has closed.
func (n *Network) LastConn(id peer.ID) *Conn {
	n.mu.Lock()
	defer n.mu.Unlock()
	if conn := n.pool[id]; conn != nil && !conn.link.IsClosed() {
		return conn
	}
	return nil
}

// Conns returns up to limit pooled connections for which keep holds, in no order.
func (n *Network) Conns(limit int, keep func(*Conn) bool) []*Conn {
	n.mu.Lock()
	defer n.mu.Unlock()
	var conns []*Conn
	for _, conn := range n.pool {
		if len(conns) == limit {
			break
		}
		if conn.usable() && keep(conn) {
			conns = append(conns, conn)
		}
	}
	return conns
}

// Prune closes the connections without a call under way that are retired, or were not used since the last 16 Prunes.
func (n *Network) Prune() {
	const idlePrunes = 16
	n.closeWhere(func(conn *Conn) bool {
		return conn.streams.Load() == 0 && (conn.retired.Load() || conn.idle.Add(1) > idlePrunes)
	})
}

// closeWhere calls is with the lock held.
func (n *Network) closeWhere(is func(*Conn) bool) {
	var closing sync.WaitGroup
	n.mu.Lock()
	for conn := range n.open {
		if is(conn) {
			conn.Retire()
			closing.Go(conn.Close) // each can wait a moment for its goodbye to be sent
		}
	}
	n.mu.Unlock()
	closing.Wait()
}

// errClosed is our own doing, like any other cancellation.
var errClosed = errors.Join(errors.New("the monitor is shutting down"), context.Canceled)

// adopt tracks a new connection until it closes.
func (n *Network) adopt(conn *Conn) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.ctx.Err() != nil {
		conn.Close()
		return errClosed
	}
	if len(n.open) >= maxConns {
		conn.Close()
		return network.ErrResourceLimitExceeded
	}
	n.open[conn] = struct{}{}
	n.workers.Go(func() {
		conn.refuseStreams()
		dropped := !conn.closedByUs.Load()
		conn.Close()
		n.forget(conn, dropped)
	})
	return nil
}

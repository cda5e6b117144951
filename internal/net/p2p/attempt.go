package p2p

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/sec"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
)

// Stage is how far the dial of one address got.
type Stage int

// The stages. QUIC connects and shakes hands at once, and counts as Connecting.
const (
	Resolving Stage = iota
	Connecting
	Handshaking
)

var (
	// ErrNotAllowed marks an address that the Policy forbids.
	ErrNotAllowed = errors.New("the address is not one that the monitor may dial")
	// ErrNoTransport marks an address that is neither TCP, QUIC v1 nor a relay reached by those.
	ErrNoTransport = errors.New("the monitor does not speak this transport")
)

// Attempt is the dial of one address.
type Attempt struct {
	// Source is the address as given, and Addr is what it resolved to.
	Source, Addr ma.Multiaddr
	// Conn is nil if Err says why the dial failed at Stage.
	Conn  *Conn
	Stage Stage
	Err   error
	// The times of the stages. Resolve is zero for an address without a name.
	Resolve, Connect, Handshake time.Duration
}

// refused reports whether the port is closed, or another peer's.
func (a Attempt) refused() bool {
	_, taken := errors.AsType[sec.ErrPeerIDMismatch](a.Err)
	return taken || errors.Is(a.Err, syscall.ECONNREFUSED)
}

func isTCP(addr ma.Multiaddr) bool { return len(addr) == 2 && addr[1].Code() == ma.P_TCP }

func isQUIC(addr ma.Multiaddr) bool {
	return len(addr) == 3 && addr[1].Code() == ma.P_UDP && addr[2].Code() == ma.P_QUIC_V1
}

// attempt dials a.Addr, and fills in the rest of a except its error.
func (n *Network) attempt(ctx context.Context, id peer.ID, a *Attempt, trusted bool) (err error) {
	a.Stage = Connecting
	conn := &Conn{Peer: id, Addr: a.Addr, traffic: &n.traffic, network: n, opened: time.Now(), circuits: make(chan struct{}, maxCircuits)}
	conn.awaited.Add(1)
	defer conn.awaited.Add(-1)
	started := time.Now()
	switch {
	case peeraddr.IsRelayed(a.Addr): // the Policy applies when the relay is dialled
		err = n.dialStream(ctx, a, conn, func() (manet.Conn, error) { return n.openCircuit(ctx, conn, trusted) })
	case !trusted && !n.policy().Allows(a.Addr):
		err = ErrNotAllowed
	case isTCP(a.Addr):
		err = n.dialStream(ctx, a, conn, func() (manet.Conn, error) { return new(manet.Dialer).DialContext(ctx, a.Addr) })
	case isQUIC(a.Addr):
		conn.link, err = n.quic.Dial(ctx, a.Addr, id)
		a.Connect = time.Since(started)
	default:
		err = ErrNoTransport
	}
	if !errors.Is(err, ErrNotAllowed) && !errors.Is(err, ErrNoTransport) {
		n.traffic.dials.Add(1)
	}
	if err == nil {
		conn.roundTrip.Store(int64(max(a.Connect, a.Handshake/4))) // a proxy nearby makes the first look quick
		err = n.adopt(conn)
	}
	if err == nil {
		a.Conn = conn
	}
	return err
}

// dialStream opens a byte stream, then secures and multiplexes it.
func (n *Network) dialStream(ctx context.Context, a *Attempt, conn *Conn, open func() (manet.Conn, error)) error {
	started := time.Now()
	raw, err := open()
	a.Connect = time.Since(started)
	if err != nil {
		return err
	}
	a.Stage, started = Handshaking, time.Now()
	conn.link, err = n.upgrader.Upgrade(ctx, nil, meteredConn{raw, conn}, network.DirOutbound, conn.Peer, &network.NullScope{})
	a.Handshake = time.Since(started)
	return err
}

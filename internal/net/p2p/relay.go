package p2p

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	circuit "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/pb"
	circuitproto "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/proto"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
)

// enoughForInference is the lowest cap on a relayed connection, in bytes, under which inference can work.
const enoughForInference = 64 << 20

// maxCircuits is how many circuits are open through one relay at once. A stock relay allows each peer 16,
// and counts one for a moment after we have closed it.
const maxCircuits = 12

// busyPauses are the waits before a relay that had no room is asked again.
var busyPauses = []time.Duration{20 * time.Millisecond, 100 * time.Millisecond, 400 * time.Millisecond}

// RelayError is a failure to get a circuit from a relay.
type RelayError struct {
	Relay peer.ID
	// Status is the relay's refusal. It is zero if the relay could not be asked, for the reason in Err.
	Status circuit.Status
	Err    error
}

func (e *RelayError) Error() string {
	if e.Err != nil {
		return fmt.Sprintf("relay %s: %v", e.Relay, e.Err)
	}
	return fmt.Sprintf("relay %s answered %s", e.Relay, e.Status)
}

func (e *RelayError) Unwrap() error { return e.Err }

// NoReservation reports whether the relay said that it does not hold the peer.
// CONNECTION_FAILED is its answer while a reservation outlives the peer's connection.
func (e *RelayError) NoReservation() bool {
	return e.Status == circuit.Status_NO_RESERVATION || e.Status == circuit.Status_CONNECTION_FAILED
}

// Busy reports whether the relay had no room for another circuit just then, which says nothing about the peer.
func (e *RelayError) Busy() bool { return e.Status == circuit.Status_RESOURCE_LIMIT_EXCEEDED }

// RelayLimit is what a relay allows one connection. A zero field is no limit.
type RelayLimit struct {
	Bytes    uint64
	Duration time.Duration
}

// Capped reports whether the connection goes through a relay that allows too little for inference.
func (c *Conn) Capped() bool { return c.Limit.Bytes > 0 && c.Limit.Bytes < enoughForInference }

// Through returns the address of whoever holds a reservation on the relay at the other end of c.
func (c *Conn) Through() ma.Multiaddr {
	return c.Addr.Encapsulate(ma.StringCast("/p2p/" + c.Peer.String() + "/p2p-circuit"))
}

// openCircuit asks the relay in conn.Addr for a byte stream to conn.Peer, and notes its limits.
func (n *Network) openCircuit(ctx context.Context, conn *Conn, trusted bool) (manet.Conn, error) {
	relayAddr, relayID := peeraddr.SplitRelay(conn.Addr)
	if relayID == "" || relayID == conn.Peer {
		return nil, ErrNoTransport
	}
	var addrs []Address
	if len(relayAddr) > 0 {
		addrs = []Address{{relayAddr, trusted}}
	}
	relay, err := n.Connect(ctx, relayID, addrs)
	if err == nil && peeraddr.IsRelayed(relay.Addr) {
		err = errors.New("it is itself behind a relay")
	}
	if err != nil {
		return nil, &RelayError{Relay: relayID, Err: err}
	}
	opened, refusal := relay.hop(ctx, conn)
	for _, pause := range busyPauses {
		if refusal == nil || !refusal.Busy() {
			break
		}
		select {
		case <-time.After(pause):
			opened, refusal = relay.hop(ctx, conn)
		case <-ctx.Done():
		}
	}
	if refusal != nil {
		return nil, refusal
	}
	return opened, nil
}

// hop asks the relay at the other end of c once for a circuit.
func (c *Conn) hop(ctx context.Context, conn *Conn) (*circuitConn, *RelayError) {
	select {
	case c.circuits <- struct{}{}:
	case <-ctx.Done():
		return nil, &RelayError{Relay: c.Peer, Status: circuit.Status_RESOURCE_LIMIT_EXCEEDED}
	}
	vacate := sync.OnceFunc(func() { <-c.circuits })
	request := &circuit.HopMessage{Type: circuit.HopMessage_CONNECT.Enum(), Peer: &circuit.Peer{Id: []byte(conn.Peer)}}
	var reply circuit.HopMessage
	s, err := c.openStream(ctx, circuitproto.ProtoIDv2Hop)
	if err != nil {
		vacate()
		return nil, &RelayError{Relay: c.Peer, Err: err}
	}
	opened := &circuitConn{s, vacate, c.link.LocalMultiaddr(), conn.Addr}
	err = s.during(ctx, func() error { return exchange(s, request, &reply) })
	if err != nil || reply.GetStatus() != circuit.Status_OK {
		_ = opened.Close()
		return nil, &RelayError{Relay: c.Peer, Status: reply.GetStatus(), Err: err}
	}
	conn.Limit = RelayLimit{reply.GetLimit().GetData(), time.Duration(reply.GetLimit().GetDuration()) * time.Second}
	return opened, nil
}

// circuitConn presents a relay's stream as a network connection.
type circuitConn struct {
	*stream
	vacate        func()
	local, remote ma.Multiaddr
}

func (c *circuitConn) Close() error {
	c.abandon()
	c.vacate()
	return nil
}

func (c *circuitConn) LocalMultiaddr() ma.Multiaddr  { return c.local }
func (c *circuitConn) RemoteMultiaddr() ma.Multiaddr { return c.remote }
func (c *circuitConn) LocalAddr() net.Addr           { return circuitAddr{c.local} }
func (c *circuitConn) RemoteAddr() net.Addr          { return circuitAddr{c.remote} }

type circuitAddr struct{ ma.Multiaddr }

func (circuitAddr) Network() string { return "libp2p-circuit" }

package p2p

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/transport"
	identify "github.com/libp2p/go-libp2p/p2p/protocol/identify/pb"
	ma "github.com/multiformats/go-multiaddr"
	"github.com/multiformats/go-multistream"
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
)

// maxMessage is the size in bytes of the largest libp2p message that is read: an address list, at most.
const maxMessage = 256 << 10

// ErrUnsupported marks a protocol that the peer does not offer.
var ErrUnsupported = errors.New("the peer does not offer this protocol")

// Conn is an authenticated connection to a peer.
type Conn struct {
	Peer peer.ID
	// Addr is the address that was dialled, with its name resolved.
	Addr  ma.Multiaddr
	Limit RelayLimit

	link                transport.CapableConn
	traffic             *counters
	streams             atomic.Int32 // open ones
	idle                atomic.Int32 // Prunes since the last stream
	retired, closedByUs atomic.Bool
	pooled              bool          // now or earlier; the Network's lock guards it
	circuits            chan struct{} // has an item for each open circuit through this peer
	agreed              sync.Map      // the protocol IDs that the peer has accepted

	network      *Network
	opened       time.Time
	answered     atomic.Int64 // the time from then to its last answer
	awaited      atomic.Int32 // replies, or the handshake
	lastReceived atomic.Int64 // the time from the Link's start
	roundTrip    atomic.Int64 // the best so far
}

// Close ends the connection and the calls on it.
func (c *Conn) Close() {
	c.closedByUs.Store(true)
	_ = c.link.Close() // the peer may have left first
}

// Retire makes the next Connect dial afresh. Calls under way go on, and then a Prune closes the connection.
func (c *Conn) Retire() { c.retired.Store(true) }

// Release ends a use of the connection. One through a relay is closed, since a relay allows us only a few at once.
func (c *Conn) Release() {
	if peeraddr.IsRelayed(c.Addr) {
		if c.Retire(); c.streams.Load() == 0 {
			c.Close()
		}
	}
}

func (c *Conn) usable() bool { return c != nil && !c.retired.Load() && !c.link.IsClosed() }

// refuseStreams tells the peer that we offer no protocol, until the connection closes.
// That keeps the monitor out of its routing table.
func (c *Conn) refuseStreams() {
	nothing := multistream.NewMultistreamMuxer[string]()
	for {
		s, err := c.link.AcceptStream()
		if err != nil {
			return
		}
		if s.SetDeadline(time.Now().Add(10*time.Second)) == nil {
			_, _, _ = nothing.Negotiate(s) // ends when the peer gives up
		}
		_ = s.Reset()
	}
}

// stream is a muxed stream on which a protocol has been proposed.
type stream struct {
	network.MuxedStream
	rw      io.ReadWriter
	release func()
	conn    *Conn
}

func (s *stream) Read(p []byte) (int, error) {
	n, err := s.rw.Read(p)
	if isQUIC(s.conn.Addr) { // which has no meteredConn
		s.conn.noteReceived(n)
	}
	return n, err
}

func (s *stream) Write(p []byte) (int, error) { return s.rw.Write(p) }

// ReadByte lets a length prefix be read without taking any of what follows the message.
func (s *stream) ReadByte() (byte, error) {
	var b [1]byte
	_, err := io.ReadFull(s.rw, b[:])
	return b[0], err
}

func (s *stream) abandon() {
	_ = s.Reset()
	s.release()
}

// during runs talk, and interrupts it when ctx ends.
func (s *stream) during(ctx context.Context, talk func() error) error {
	stop := context.AfterFunc(ctx, func() { _ = s.SetDeadline(time.Now()) })
	err := talk()
	if !stop() {
		return ctx.Err()
	}
	return err
}

// openStream waits for the peer to accept a protocol only the first time, which saves later calls a round trip.
func (c *Conn) openStream(ctx context.Context, protocol string) (*stream, error) {
	muxed, err := c.link.OpenStream(ctx)
	if err != nil {
		return nil, err
	}
	c.streams.Add(1)
	c.idle.Store(0)
	s := &stream{MuxedStream: muxed, rw: muxed, conn: c, release: sync.OnceFunc(func() { c.streams.Add(-1) })}
	if _, ok := c.agreed.Load(protocol); ok {
		s.rw = multistream.NewMSSelect(muxed, protocol)
		return s, nil
	}
	if err := s.during(ctx, func() error { return multistream.SelectProtoOrFail(protocol, muxed) }); err != nil {
		s.abandon()
		return nil, markUnsupported(err)
	}
	c.agreed.Store(protocol, true)
	return s, nil
}

func markUnsupported(err error) error {
	if errors.Is(err, multistream.ErrNotSupported[string]{}) {
		return fmt.Errorf("%w: %w", ErrUnsupported, err)
	}
	return err
}

// converse runs talk on a stream of its own. Its error is ctx's if that ended first.
func (c *Conn) converse(ctx context.Context, protocol string, talk func(*stream) error) error {
	s, err := c.openStream(ctx, protocol)
	if err != nil {
		return err
	}
	c.traffic.calls.Add(1)
	c.awaited.Add(1)
	defer c.awaited.Add(-1)
	if err := s.during(ctx, func() error { return talk(s) }); err != nil {
		s.abandon()
		c.agreed.Delete(protocol)
		return markUnsupported(err)
	}
	_ = s.Close() // we have the reply
	s.release()
	c.noteAnswer()
	return nil
}

// Exchange sends one length-prefixed message of a libp2p protocol and reads one back.
func (c *Conn) Exchange(ctx context.Context, protocol string, request, reply proto.Message) error {
	err := c.converse(ctx, protocol, func(s *stream) error { return exchange(s, request, reply) })
	c.traffic.sent.Add(int64(proto.Size(request)))
	c.traffic.received.Add(int64(proto.Size(reply)))
	return err
}

func exchange(s *stream, request, reply proto.Message) error {
	if _, err := protodelim.MarshalTo(s, request); err != nil {
		return err
	}
	return protodelim.UnmarshalOptions{MaxSize: maxMessage}.UnmarshalFrom(s, reply)
}

// Identity is what a peer says of itself.
type Identity struct {
	Protocols []string
	Addrs     []ma.Multiaddr
	// SeenAt is the address from which our connection came to it, or nil.
	SeenAt ma.Multiaddr
}

// Identify asks the peer for its protocols and addresses.
func (c *Conn) Identify(ctx context.Context) (Identity, error) {
	const maxParts = 4 // a long reply comes as several messages
	var identity Identity
	err := c.converse(ctx, "/ipfs/id/1.0.0", func(s *stream) error {
		for range maxParts {
			var part identify.Identify
			if err := (protodelim.UnmarshalOptions{MaxSize: maxMessage}).UnmarshalFrom(s, &part); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return err
			}
			c.traffic.received.Add(int64(proto.Size(&part)))
			identity.Protocols = append(identity.Protocols, part.GetProtocols()...)
			if addr, err := ma.NewMultiaddrBytes(part.GetObservedAddr()); err == nil {
				identity.SeenAt = addr
			}
			for _, raw := range part.GetListenAddrs() {
				if addr, err := ma.NewMultiaddrBytes(raw); err == nil {
					identity.Addrs = append(identity.Addrs, addr)
				}
			}
		}
		return nil
	})
	return identity, err
}

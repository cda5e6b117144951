package p2p

import (
	"context"
	"errors"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
)

// ErrNoRouting means that too few nodes could be asked for a peer's addresses, which says nothing about the peer.
var ErrNoRouting = errors.New("too few nodes answered the query for its addresses")

// Peers is a DHT client's access to the single peers of its swarm.
type Peers interface {
	// Network has the client's connections.
	Network() *Network
	Policy() Policy
	Timeout() time.Duration
	// Initial returns the distinct initial peers in their configured order.
	Initial() []peer.ID
	// Addrs returns the addresses that are known without asking.
	Addrs(id peer.ID) []Address
	// FindAddrs asks all of the peer's neighbours first. Its error is ErrNoRouting.
	FindAddrs(ctx context.Context, id peer.ID) ([]Address, error)
	// Locate reports whether the swarm gives any address for a peer. With an error, that is not known.
	Locate(ctx context.Context, id peer.ID) (bool, error)
	// KnownTo returns the peers that one peer names in libp2p's DHT, and keeps their addresses.
	KnownTo(ctx context.Context, id peer.ID) ([]peer.ID, error)
	// Recall gives the address at which a peer was reached before this client started.
	Recall(id peer.ID, worked ma.Multiaddr)
	// AddSignedAddrs takes the addresses of a signed peer record, if that peer signed it.
	AddSignedAddrs(id peer.ID, envelope []byte) error
	// Use finds and connects the peer if need be, and runs call, within about Timeout in all.
	// If the connection breaks under call, it is run once more on a new one.
	// It first waits for room on the Link, and repeats a call whose failure is excused.
	// The error is call's, ctx's, ErrNoRouting, blame.ErrOurs or a *DialError.
	Use(ctx context.Context, id peer.ID, call func(context.Context, *Conn) error) error
}

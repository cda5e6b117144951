// Package preflight finds out, before a server is installed, whether a swarm could reach it on this machine.
// It listens on the server's port for some seconds, and has a few of the swarm's peers connect to it.
package preflight

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/host/autonat"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

const (
	// maxHelpers is how many peers are asked, as many as Petals asks. Each writes a line in its log.
	maxHelpers = 5
	// askTimeout allows for a helper's own time-out, which is 5 s in Petals and 15 s in libp2p's AutoNAT.
	askTimeout = 20 * time.Second
	// identifyPause lets a helper learn the addresses of a peer that has only just connected.
	identifyPause = time.Second
)

// helper is a peer of the swarm that answered.
type helper struct {
	id       peer.ID
	addr     ma.Multiaddr
	identity p2p.Identity
}

// Run makes the check. Its error means that the port could not be opened.
func Run(ctx context.Context, peers p2p.Peers, port int) (Seen, error) {
	helpers, opinions := greet(ctx, peers)
	seen := Seen{Port: port, Opinions: opinions}
	var seenAt []ma.Component
	for _, h := range helpers {
		if peeraddr.Classify(h.identity.SeenAt) != peeraddr.Forbidden {
			seenAt = append(seenAt, h.identity.SeenAt[0])
		}
	}
	server, err := listen(port, seenAt)
	if err != nil {
		return seen, err
	}
	defer server.Close()
	ctx, cancel := context.WithTimeout(ctx, peers.Timeout()+askTimeout)
	defer cancel()
	var asking sync.WaitGroup
	for i, h := range helpers {
		asking.Go(func() { h.ask(ctx, peers, server, &seen.Opinions[i]) })
	}
	asking.Wait()
	return seen, nil
}

// greet returns the initial peers that answer, and then peers that they name, each with the start of its opinion.
func greet(ctx context.Context, peers p2p.Peers) ([]helper, []Opinion) {
	var (
		helpers  []helper
		opinions []Opinion
		mu       sync.Mutex
	)
	greetAll := func(ids []peer.ID) {
		var greeting sync.WaitGroup
		for _, id := range ids[:min(len(ids), 2*maxHelpers)] {
			greeting.Go(func() {
				h, opinion, err := greetOne(ctx, peers, id)
				mu.Lock()
				defer mu.Unlock()
				if err == nil && len(helpers) < maxHelpers {
					helpers, opinions = append(helpers, h), append(opinions, opinion)
				}
			})
		}
		greeting.Wait()
	}
	greetAll(peers.Initial())
	if len(helpers) > 0 && len(helpers) < maxHelpers {
		others, _ := peers.KnownTo(ctx, helpers[0].id) // without them, the initial peers' word has to do
		greetAll(slices.DeleteFunc(others, func(id peer.ID) bool { return slices.Contains(peers.Initial(), id) }))
	}
	return helpers, opinions
}

func greetOne(ctx context.Context, peers p2p.Peers, id peer.ID) (helper, Opinion, error) {
	h, opinion := helper{id: id}, Opinion{PeerID: id.String()}
	err := peers.Use(ctx, id, func(ctx context.Context, conn *p2p.Conn) (err error) {
		if peeraddr.IsRelayed(conn.Addr) {
			return p2p.ErrUnsupported // it can neither dial back nor relay
		}
		h.addr = conn.Addr
		if h.identity, err = conn.Identify(ctx); err != nil {
			return err
		}
		pong, _ := conn.Ping(ctx) // a peer that gives no time can help all the same
		opinion.ClockOffset = pong.ClockOffset
		return nil
	})
	if ip, notIP := manet.ToIP(h.identity.SeenAt); notIP == nil {
		own, _ := manet.InterfaceMultiaddrs() // without them, it counts as a router's
		opinion.SeenAt = ip.String()
		opinion.Translated = !slices.ContainsFunc(own, func(addr ma.Multiaddr) bool { return addr.Equal(h.identity.SeenAt[:1]) })
		opinion.Outside = peeraddr.Classify(h.identity.SeenAt) == peeraddr.Public
	}
	return h, opinion, err
}

// ask has the helper try both ways to the server.
func (h helper) ask(ctx context.Context, peers p2p.Peers, server host.Host, opinion *Opinion) {
	// The helper learns the server's addresses over this connection, and tries them over a new one.
	if !h.connect(ctx, peers, server) {
		return
	}
	ctx = network.WithNoDial(ctx, "only the address that passed the client's policy is dialled")
	opinion.Relay = h.tryRelay(ctx, peers, server)
	select {
	case <-time.After(identifyPause):
	case <-ctx.Done():
	}
	reached, err := h.tryDirect(ctx, peers, server)
	if err == nil {
		opinion.Direct = &reached
	}
}

// connect uses the address at which the helper was greeted. For one that is not TCP, it tries TCP at the same IP address.
func (h helper) connect(ctx context.Context, peers p2p.Peers, server host.Host) bool {
	addrs := []ma.Multiaddr{h.addr}
	for _, addr := range h.identity.Addrs {
		if transport, _ := peeraddr.Port(h.addr); transport != "TCP" && len(addr) == 2 && addr[0].Equal(&h.addr[0]) {
			addrs = append(addrs, addr)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, peers.Timeout())
	defer cancel()
	return server.Connect(ctx, peer.AddrInfo{ID: h.id, Addrs: addrs}) == nil
}

func (h helper) tryDirect(ctx context.Context, peers p2p.Peers, server host.Host) (reached bool, err error) {
	conn, err := peers.Network().Connect(ctx, h.id, []p2p.Address{{Multiaddr: h.addr, Trusted: true}})
	if err != nil {
		return false, err
	}
	if slices.Contains(h.identity.Protocols, wire.ProtocolCheck) {
		return conn.Check(ctx, []byte(server.ID()))
	}
	if peeraddr.Classify(h.identity.SeenAt) != peeraddr.Public {
		return false, errors.New("AutoNAT dials only public addresses")
	}
	err = autonat.NewAutoNATClient(server, nil, nil).DialBack(ctx, h.id)
	if autonat.IsDialError(err) {
		return false, nil
	}
	return err == nil, err
}

// tryRelay takes a reservation on the helper, and comes back through it under another identity.
func (h helper) tryRelay(ctx context.Context, peers p2p.Peers, server host.Host) Relay {
	ctx, cancel := context.WithTimeout(ctx, peers.Timeout())
	defer cancel()
	if _, err := client.Reserve(ctx, server, peer.AddrInfo{ID: h.id}); err != nil {
		return NoRelay
	}
	through := h.addr.Encapsulate(ma.StringCast("/p2p/" + h.id.String() + "/p2p-circuit"))
	for _, attempt := range peers.Network().Dial(ctx, server.ID(), p2p.Address{Multiaddr: through, Trusted: true}) {
		if attempt.Conn == nil {
			continue
		}
		answered, _ := attempt.Conn.Check(ctx, []byte(server.ID())) // it is false on any error
		attempt.Conn.Close()
		switch {
		case !answered:
		case attempt.Conn.Capped():
			return CappedRelay
		case peeraddr.Classify(h.addr) != peeraddr.Public:
			return PrivateRelay
		default:
			return SoundRelay
		}
	}
	return NoRelay
}

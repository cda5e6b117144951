package simswarm

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/sec"
	basichost "github.com/libp2p/go-libp2p/p2p/host/basic"
	"github.com/libp2p/go-libp2p/p2p/host/eventbus"
	"github.com/libp2p/go-libp2p/p2p/host/peerstore/pstoremem"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/net/upgrader"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/relay"
	"github.com/libp2p/go-libp2p/p2p/security/noise"
	libp2ptls "github.com/libp2p/go-libp2p/p2p/security/tls"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

// open starts the node's libp2p host. It is put together by hand because libp2p.New
// takes several times as long, which a thousand nodes feel.
func (p *process) open() error {
	n := p.node
	peers, err := pstoremem.NewPeerstore()
	if err != nil {
		return err
	}
	key, bus := Key(n.name), eventbus.NewBus()
	_ = peers.AddPrivKey(n.id, key) // these fail only if the key is not the peer's
	_ = peers.AddPubKey(n.id, key.GetPublic())
	conns, err := swarm.NewSwarm(n.id, peers, bus, swarm.WithMultiaddrResolver(noDNS{}))
	if err != nil {
		return err
	}
	// The host asks for its addresses before the port is known, and from goroutines of its own.
	var advertised sync.Mutex
	h, err := basichost.NewHost(conns, &basichost.HostOpts{
		EventBus: bus, EnablePing: true, UserAgent: "p2pd/0.1",
		AddrsFactory: func([]ma.Multiaddr) []ma.Multiaddr {
			advertised.Lock()
			defer advertised.Unlock()
			return slices.Clone(p.addrs)
		},
	})
	if err != nil {
		return err
	}
	p.host = h
	if err := p.addTransports(conns); err != nil {
		return err
	}
	p.offerCalls()
	if !n.options.NoKad {
		h.SetStreamHandler(n.swarm.kadProtocol(), p.serveKad)
	}
	if err := p.startRelay(); err != nil {
		return err
	}

	advertised.Lock()
	err = p.bind(conns)
	advertised.Unlock()
	if err != nil {
		return err
	}
	h.Start()
	return p.reserve()
}

func (p *process) addTransports(conns *swarm.Swarm) error {
	key := p.host.Peerstore().PrivKey(p.peer)
	muxers := []upgrader.StreamMuxer{{ID: yamux.ID, Muxer: yamux.DefaultTransport}}
	withNoise, err := noise.New(noise.ID, key, muxers)
	if err != nil {
		return err
	}
	security := []sec.SecureTransport{withNoise}
	if !p.node.swarm.options.NoiseOnly {
		withTLS, err := libp2ptls.New(libp2ptls.ID, key, muxers)
		if err != nil {
			return err
		}
		security = append(security, withTLS)
	}
	plain, err := upgrader.New(security, muxers, nil, nil, nil)
	if err != nil {
		return err
	}
	overTCP, err := tcp.NewTCPTransport(freezingUpgrader{plain, p}, nil, nil,
		tcp.DisableReuseport(), tcp.WithDialerForAddr(loopbackDialer))
	if err != nil {
		return err
	}
	if err := conns.AddTransport(overTCP); err != nil {
		return err
	}
	return client.AddTransport(p.host, plain)
}

// bind listens, unless the node is behind a relay, and settles its addresses.
func (p *process) bind(conns *swarm.Swarm) error {
	n := p.node
	if via := n.options.Via; via != nil {
		p.addrs = []ma.Multiaddr{ma.StringCast(via.Multiaddr() + "/p2p-circuit")}
	} else {
		if err := conns.Listen(ma.StringCast(fmt.Sprintf("/ip4/127.0.0.1/tcp/%d", n.port))); err != nil {
			return err
		}
		listening := conns.ListenAddresses() // the circuit transport has one as well
		p.listen = listening[slices.IndexFunc(listening, manet.IsThinWaist)]
		addr, err := manet.ToNetAddr(p.listen)
		if err != nil {
			return err
		}
		if p.addrs = []ma.Multiaddr{p.listen}; n.swarm.options.SharedPort == nil {
			n.port = addr.(*net.TCPAddr).Port
		}
	}
	if len(n.options.Announce) > 0 {
		p.addrs = n.options.Announce
	}
	return nil
}

func (p *process) startRelay() error {
	if p.node.options.Relay == NoRelay {
		return nil
	}
	const plenty = 1 << 16 // every node has the same IP address
	resources := relay.DefaultResources()
	resources.MaxReservations, resources.MaxReservationsPerIP = plenty, plenty
	resources.ReservationTTL = 10 * 365 * 24 * time.Hour // so that nobody has to renew one
	if p.node.options.Relay == UncappedRelay {
		resources.Limit = &relay.RelayLimit{Data: 4 << 30, Duration: 30 * time.Minute}
	}
	service, err := relay.New(p.host, relay.WithResources(resources))
	if err == nil {
		p.closeRelay = service.Close
	}
	return err
}

// reserve gets the node's reservation, if it wants one and its relay is running.
func (p *process) reserve() error {
	via := p.node.options.Via
	if via == nil || p.node.options.NoReservation || !via.Running() {
		return nil
	}
	ctx, cancel := context.WithTimeout(p.ctx, time.Minute)
	defer cancel()
	_ = p.host.Network().ClosePeer(via.id) // a connection to the relay's last run may not have noticed its end
	_, err := client.Reserve(ctx, p.host, peer.AddrInfo{ID: via.id, Addrs: []ma.Multiaddr{via.ListenAddr()}})
	return err
}

func (p *process) close() {
	p.cancel()
	if p.closeRelay != nil {
		_ = p.closeRelay() // nothing can be done about a failure to close
	}
	if p.host != nil {
		_ = p.host.Close()
	}
}

// loopbackDialer keeps nodes from dialling the invented addresses that others announce.
func loopbackDialer(addr ma.Multiaddr) (tcp.ContextDialer, error) {
	if !manet.IsIPLoopback(addr) {
		return nil, fmt.Errorf("%s is not a loopback address", addr)
	}
	return &net.Dialer{}, nil
}

// noDNS keeps them from looking up invented names.
type noDNS struct{}

func (noDNS) ResolveDNSAddr(context.Context, peer.ID, ma.Multiaddr, int, int) ([]ma.Multiaddr, error) {
	return nil, nil
}

func (noDNS) ResolveDNSComponent(context.Context, ma.Multiaddr, int) ([]ma.Multiaddr, error) {
	return nil, nil
}

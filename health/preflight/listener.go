package preflight

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/sec"
	basichost "github.com/libp2p/go-libp2p/p2p/host/basic"
	"github.com/libp2p/go-libp2p/p2p/host/eventbus"
	"github.com/libp2p/go-libp2p/p2p/host/peerstore/pstoremem"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/net/upgrader"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	"github.com/libp2p/go-libp2p/p2p/security/noise"
	libp2ptls "github.com/libp2p/go-libp2p/p2p/security/tls"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	ma "github.com/multiformats/go-multiaddr"
	"google.golang.org/protobuf/proto"

	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// listen stands in for a server on a TCP port, under a fresh identity. It answers one call, and only about itself.
// Beside the machine's own addresses it announces the port at each of seenAt, as a server behind a router must.
func listen(port int, seenAt []ma.Component) (host.Host, error) {
	key, _, err := crypto.GenerateEd25519Key(rand.Reader)
	if err != nil {
		return nil, err
	}
	h, conns, err := newHost(key, func(own []ma.Multiaddr) []ma.Multiaddr {
		addrs := slices.Clone(own)
		for _, ip := range seenAt {
			addrs = append(addrs, ip.Encapsulate(ma.StringCast("/tcp/"+strconv.Itoa(port))))
		}
		return ma.Unique(addrs)
	})
	if err != nil {
		return nil, err
	}
	h.SetStreamHandler(wire.ProtocolCheck, func(s network.Stream) { answerCheck(s, h.ID()) })
	err = addTransports(h, conns, key)
	if err == nil {
		err = bind(conns, port)
	}
	if err != nil {
		return nil, errors.Join(err, h.Close())
	}
	h.Start()
	return h, nil
}

func newHost(key crypto.PrivKey, announce basichost.AddrsFactory) (*basichost.BasicHost, *swarm.Swarm, error) {
	id, err := peer.IDFromPrivateKey(key)
	if err != nil {
		return nil, nil, err
	}
	peers, err := pstoremem.NewPeerstore()
	if err != nil {
		return nil, nil, err
	}
	if err := errors.Join(peers.AddPrivKey(id, key), peers.AddPubKey(id, key.GetPublic())); err != nil {
		return nil, nil, err
	}
	bus := eventbus.NewBus()
	conns, err := swarm.NewSwarm(id, peers, bus)
	if err != nil {
		return nil, nil, err
	}
	h, err := basichost.NewHost(conns, &basichost.HostOpts{EventBus: bus, AddrsFactory: announce, UserAgent: "swarmvitals"})
	return h, conns, err
}

func addTransports(h host.Host, conns *swarm.Swarm, key crypto.PrivKey) error {
	muxers := []upgrader.StreamMuxer{{ID: yamux.ID, Muxer: yamux.DefaultTransport}}
	withNoise, noiseErr := noise.New(noise.ID, key, muxers)
	withTLS, tlsErr := libp2ptls.New(libp2ptls.ID, key, muxers)
	if err := errors.Join(noiseErr, tlsErr); err != nil {
		return err
	}
	upgrade, err := upgrader.New([]sec.SecureTransport{withNoise, withTLS}, muxers, nil, nil, nil)
	if err != nil {
		return err
	}
	// Dialling from the port itself could open a router for the peer that is to test it, and sharing it would hide that it is in use.
	overTCP, err := tcp.NewTCPTransport(upgrade, nil, nil, tcp.DisableReuseport())
	if err != nil {
		return err
	}
	return errors.Join(conns.AddTransport(overTCP), client.AddTransport(h, upgrade))
}

func bind(conns *swarm.Swarm, port int) error {
	if err := conns.AddListenAddr(ma.StringCast("/ip4/0.0.0.0/tcp/" + strconv.Itoa(port))); err != nil {
		if failed, ok := errors.AsType[*net.OpError](err); ok {
			err = failed.Err
		}
		return fmt.Errorf("port %d cannot be opened (%w); if a server is running on it, check that with swarmvitals doctor", port, err)
	}
	_ = conns.AddListenAddr(ma.StringCast("/ip6/::/tcp/" + strconv.Itoa(port))) // the machine may have no IPv6
	return nil
}

// answerCheck answers Petals' reachability call. Asked about another peer, it says no, and dials nobody.
func answerCheck(s network.Stream, self peer.ID) {
	defer s.Close()
	_ = s.SetDeadline(time.Now().Add(askTimeout)) // the stream ends with the command anyway
	request, err := wire.ReadEnvelope(s)
	var question wire.PingRequest
	if err != nil || proto.Unmarshal(request.GetCall().GetPayload(), &question) != nil {
		return
	}
	payload, err := proto.Marshal(&wire.PingReply{Available: peer.ID(question.GetNode().GetId()) == self})
	if err == nil {
		_ = wire.WriteEnvelope(s, &wire.Envelope{CallId: request.GetCallId(), Result: &wire.Result{Payload: append([]byte{}, payload...)}})
	}
}

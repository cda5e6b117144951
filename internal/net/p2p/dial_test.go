package p2p_test

import (
	"context"
	"errors"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/sec"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/swarmvitals/swarmvitals/internal/net/blame"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
)

func start(t *testing.T, dialTimeout time.Duration) (*sim.Swarm, *p2p.Network) {
	t.Helper()
	swarm := sim.Must(sim.Start(sim.Options{}))
	t.Cleanup(swarm.Close)
	network := sim.Must(p2p.NewNetwork(dialTimeout, func() p2p.Policy { return p2p.Policy{Loopback: true} }))
	t.Cleanup(network.Close)
	return swarm, network
}

func addresses(addrs ...ma.Multiaddr) (list []p2p.Address) {
	for _, addr := range addrs {
		list = append(list, p2p.Address{Multiaddr: addr})
	}
	return list
}

func is(target error) func(error) bool {
	return func(err error) bool { return errors.Is(err, target) }
}

func relayError(holds func(*p2p.RelayError) bool) func(error) bool {
	return func(err error) bool {
		relayErr, ok := errors.AsType[*p2p.RelayError](err)
		return ok && holds(relayErr)
	}
}

func TestEachKindOfDialFailure(t *testing.T) {
	t.Parallel()
	swarm, network := start(t, 4*time.Second)
	stopped, frozen := sim.Must(swarm.Add("stopped", sim.NodeOptions{})), sim.Must(swarm.Add("frozen", sim.NodeOptions{}))
	plain := sim.Must(swarm.Add("no relay", sim.NodeOptions{}))
	stopped.Stop()
	frozen.SetSilent(true)
	web := sim.Must(manet.Listen(ma.StringCast("/ip4/127.0.0.1/tcp/0")))
	t.Cleanup(func() { web.Close() })
	go func() {
		for conn, err := web.Accept(); err == nil; conn, err = web.Accept() {
			_, _ = conn.Write([]byte("HTTP/1.1 400 Bad Request\r\n\r\n"))
			conn.Close()
		}
	}()
	udp := sim.Must(net.ListenPacket("udp4", "127.0.0.1:0"))
	t.Cleanup(func() { udp.Close() })
	silentQUIC := sim.Must(manet.FromNetAddr(udp.LocalAddr())).Encapsulate(ma.StringCast("/quic-v1"))
	through := func(n *sim.Node) ma.Multiaddr { return ma.StringCast(n.Multiaddr() + "/p2p-circuit") }

	for name, c := range map[string]struct {
		addr  ma.Multiaddr
		stage p2p.Stage
		holds func(error) bool
		gone  bool
	}{
		"a closed port": {stopped.ListenAddr(), p2p.Connecting, is(syscall.ECONNREFUSED), true},
		"another peer": {plain.ListenAddr(), p2p.Handshaking, func(err error) bool {
			mismatch, ok := errors.AsType[sec.ErrPeerIDMismatch](err)
			return ok && mismatch.Actual == plain.ID()
		}, true},
		"a frozen process":  {frozen.ListenAddr(), p2p.Handshaking, is(context.DeadlineExceeded), false},
		"a silent UDP port": {silentQUIC, p2p.Connecting, is(context.DeadlineExceeded), false},
		"another program":   {web.Multiaddr(), p2p.Handshaking, func(err error) bool { return !errors.Is(err, context.DeadlineExceeded) }, false},
		"another transport": {web.Multiaddr().Encapsulate(ma.StringCast("/ws")), p2p.Connecting, is(p2p.ErrNoTransport), false},
		"no reservation":    {through(swarm.Bootstrap()), p2p.Connecting, relayError((*p2p.RelayError).NoReservation), false},
		"no relay service":  {through(plain), p2p.Connecting, relayError(func(e *p2p.RelayError) bool { return errors.Is(e.Err, p2p.ErrUnsupported) }), false},
		"a relay that is down": {through(stopped), p2p.Connecting, relayError(func(e *p2p.RelayError) bool {
			dialErr, ok := errors.AsType[*p2p.DialError](e.Err)
			return ok && dialErr.Gone()
		}), false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, err := network.Connect(t.Context(), sim.PeerID(name), addresses(c.addr))
			dialErr, ok := errors.AsType[*p2p.DialError](err)
			if !ok || len(dialErr.Attempts) != 1 {
				t.Fatalf("the error is %v", err)
			}
			if a := dialErr.Attempts[0]; a.Stage != c.stage || !c.holds(a.Err) || dialErr.Gone() != c.gone {
				t.Errorf("it failed at stage %d with %v; gone is %t", a.Stage, a.Err, dialErr.Gone())
			}
		})
	}
}

func TestAPeerIsNotGoneWhileOneOfItsPortsIsSilent(t *testing.T) {
	attempt := func(addr string, err error) p2p.Attempt { return p2p.Attempt{Addr: ma.StringCast(addr), Err: err} }
	refused := attempt("/ip4/127.0.0.1/tcp/1", syscall.ECONNREFUSED)
	for name, c := range map[string]struct {
		attempts []p2p.Attempt
		gone     bool
	}{
		"no address":         {nil, true},
		"silent over UDP":    {[]p2p.Attempt{refused, attempt("/ip4/127.0.0.1/udp/1/quic-v1", context.DeadlineExceeded)}, true},
		"silent at its real": {[]p2p.Attempt{refused, attempt("/ip4/192.0.2.1/tcp/1", context.DeadlineExceeded)}, false},
	} {
		if gone := (&p2p.DialError{Attempts: c.attempts}).Gone(); gone != c.gone {
			t.Errorf("%s: gone is %t", name, gone)
		}
	}
}

func TestOnlyThePeersOwnHangUpIsADrop(t *testing.T) {
	t.Parallel()
	swarm, network := start(t, time.Minute)
	drops := make(chan peer.ID, 2)
	defer network.OnDrop(func(id peer.ID) { drops <- id })()
	left, crashed := swarm.Bootstrap(), sim.Must(swarm.Add("crashed", sim.NodeOptions{}))
	sim.Must(network.Connect(t.Context(), left.ID(), addresses(left.Addrs()...))).Close()
	sim.Must(network.Connect(t.Context(), crashed.ID(), addresses(crashed.Addrs()...)))
	crashed.Stop()
	first := <-drops
	if first != crashed.ID() || len(drops) > 0 {
		t.Errorf("%s dropped, and %d more", first, len(drops))
	}
}

func TestSilenceIsOurOwnTroubleOnlyIfEveryPeerIsSilent(t *testing.T) {
	t.Parallel()
	swarm, network := start(t, time.Minute)
	silent := sim.Must(swarm.Add("silent", sim.NodeOptions{}))
	for _, n := range swarm.Nodes() {
		sim.Must(sim.Must(network.Connect(t.Context(), n.ID(), addresses(n.Addrs()...))).Ping(t.Context()))
	}
	call := func() error {
		wait := network.Begin(silent.ID())
		defer wait.End()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := network.Conn(silent.ID()).Ping(ctx)
		return wait.Excuse(t.Context(), err)
	}
	silent.SetSilent(true)
	for tries := 1; !errors.Is(call(), context.DeadlineExceeded); tries++ { // a loaded machine can be late too
		if tries == 30 {
			t.Fatal("a peer's silence is excused while another answers")
		}
	}
	swarm.Bootstrap().SetSilent(true)
	if err := call(); !errors.Is(err, blame.ErrOurs) {
		t.Errorf("while nobody answers, the error is %v", err)
	}
}

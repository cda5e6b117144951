package simswarm

import (
	"bufio"
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p"
	kad "github.com/libp2p/go-libp2p-kad-dht"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	ma "github.com/multiformats/go-multiaddr"
	"google.golang.org/protobuf/proto"

	"github.com/swarmvitals/swarmvitals/internal/net/wire"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

func start(t testing.TB) *Swarm {
	s := Must(Start(Options{}))
	t.Cleanup(s.Close)
	return s
}

func recorded(name string) Scenario {
	return Must(ReadScenario(testenv.Recorded(name + "/scenario.json")))
}

// outsider is a stock libp2p host.
func outsider(t *testing.T) host.Host {
	h := Must(libp2p.New(libp2p.NoListenAddrs, libp2p.EnableRelay(), libp2p.DisableMetrics()))
	t.Cleanup(func() { h.Close() })
	return h
}

func ask(ctx context.Context, h host.Host, n *Node, id string, request, reply proto.Message) error {
	ctx = network.WithAllowLimitedConn(ctx, "test")
	if err := h.Connect(ctx, peer.AddrInfo{ID: n.ID(), Addrs: n.Addrs()}); err != nil {
		return err
	}
	return (&process{host: h}).call(ctx, n.ID(), id, request, reply)
}

func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func findRequest(key string) *wire.FindRequest {
	id := wire.KeyID(key)
	return &wire.FindRequest{Keys: [][]byte{id[:]}}
}

func TestRecordsAreWhatPetalsWrites(t *testing.T) {
	beta := Info{
		Throughput: 800, PublicName: "Бета 🌸 <b>lab</b>", Version: petalsVersion, NetworkRPS: 2400, ForwardRPS: 16000,
		InferenceRPS: 200, TorchDtype: "bfloat16", QuantType: "nf4", CacheTokensLeft: 0x7c007,
		NextPings: map[string]float64{PeerID("gamma").String(): 0.05},
	}
	records := recorded("mixed").Records
	for subkey, got := range map[string][]byte{PeerID("beta").String(): beta.pack(25, 56, false), "tiny-llama": packModel(12, "")} {
		want := records[slices.IndexFunc(records, func(r ScenarioRecord) bool { return r.Subkey == subkey })].Value
		if hex.EncodeToString(got) != want {
			t.Errorf("under %s:\n got %x\nwant %s", subkey, got, want)
		}
	}
}

func TestHundredIsSpreadOverTheSwarm(t *testing.T) {
	s, scenario := start(t), recorded("hundred")
	if err := s.Load(scenario); err != nil {
		t.Fatal(err)
	}
	count := 0
	for key, entries := range s.Entries(scenario.Keys()...) {
		for _, entry := range entries {
			count++
			if len(entry.Holders) != replicas || !slices.Contains(entry.Holders, s.Nearest(key, 1)[0]) {
				t.Fatalf("%s is on %d nodes, or not on the nearest", key, len(entry.Holders))
			}
		}
	}
	if count != 2039+4 {
		t.Errorf("%d entries, want 2,039 and 4 in the index", count)
	}
	for _, p := range s.processes() {
		if known := len(slices.Concat(p.dhtTable.buckets...)); known >= 100 || known < bucketSize {
			t.Errorf("%s knows %d of the 100 others", p.node.name, known)
		}
	}

	// kad-dht itself must find a client, which is in nobody's table.
	hidden, h := Must(s.Add("hidden", NodeOptions{Client: true})), outsider(t)
	router := Must(kad.New(h, kad.Mode(kad.ModeClient), kad.DisableAutoRefresh()))
	defer router.Close()
	if err := h.Connect(t.Context(), *Must(peer.AddrInfoFromString(s.InitialPeers()[0]))); err != nil {
		t.Fatal(err)
	}
	testenv.WaitFor(t, "kad-dht's table", func() bool { return router.RoutingTable().Size() > 0 })
	if found, err := router.FindPeer(t.Context(), hidden.ID()); err != nil || !found.Addrs[0].Equal(hidden.Addrs()[0]) {
		t.Errorf("FindPeer = %v, %v", found, err)
	}
}

func TestRestartKeepsOnlyPortAndPeerID(t *testing.T) {
	s, h := start(t), outsider(t)
	n := Must(s.Add("a", NodeOptions{}))
	s.Index(PetalsIndex, "m", 2, "")
	var before, after wire.FindReply
	if err := ask(t.Context(), h, n, wire.ProtocolFind, findRequest(PetalsIndex), &before); err != nil {
		t.Fatal(err)
	}
	var subkeys []string
	err := wire.ReadDictionary(before.Found[0].Value, func(it wire.Item) { subkeys = append(subkeys, string(it.Subkey)) })
	if err != nil || !slices.Equal(subkeys, []string{"m"}) {
		t.Errorf("the index lists %v, %v", subkeys, err)
	}

	addr := n.Multiaddr()
	s.Stop()
	if err := ask(t.Context(), outsider(t), n, wire.ProtocolFind, findRequest(PetalsIndex), &after); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("a stopped node gave %v", err)
	}
	if err := errors.Join(s.Restart(), ask(t.Context(), outsider(t), n, wire.ProtocolFind, findRequest(PetalsIndex), &after)); err != nil {
		t.Fatal(err)
	}
	if n.Multiaddr() != addr || bytes.Equal(before.Node.Id, after.Node.Id) || after.Found[0].Kind != wire.Found_NONE {
		t.Errorf("after a restart, %s answers %v", n.Multiaddr(), &after)
	}
}

func TestTrapsOfRealNodes(t *testing.T) {
	s, h := start(t), outsider(t)
	n := Must(s.Add("a", NodeOptions{}))
	s.Announce(n, "m", 0, 2, Info{})
	for uid, want := range map[string]string{"": "", "m.1": "", "m.2": "KeyError('m.2')"} {
		got := ""
		if err := ask(t.Context(), h, n, wire.ProtocolInfo, &wire.InfoRequest{BlockUid: uid}, &wire.InfoReply{}); err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("rpc_info(%q) fails with %q, want %q", uid, got, want)
		}
	}

	s.Store("big", "x", Pack(make([]byte, wire.MaxEnvelope)), time.Hour)
	ctx := briefly(t)
	if err := ask(ctx, h, n, wire.ProtocolFind, findRequest("big"), &wire.FindReply{}); err == nil || ctx.Err() == nil {
		t.Errorf("a reply over 4 MiB gave %v before the deadline", err)
	}

	n.SetDelay(time.Minute) // so that the half-close arrives first on any machine
	stream := Must(h.NewStream(t.Context(), n.ID(), wire.ProtocolPing))
	call := &wire.Call{Callee: []byte(n.ID()), Protocol: new(wire.ProtocolPing), Payload: []byte{}}
	if err := errors.Join(wire.WriteEnvelope(stream, &wire.Envelope{CallId: []byte("1"), Call: call}), stream.CloseWrite()); err != nil {
		t.Fatal(err)
	}
	if _, err := bufio.NewReader(stream).ReadByte(); !errors.Is(err, io.EOF) {
		t.Errorf("after a half-close, read gave %v", err)
	}
}

func TestSilenceCoversOldAndNewConnections(t *testing.T) {
	s, old := start(t), outsider(t)
	ping := func(ctx context.Context, h host.Host) error {
		return ask(ctx, h, s.Bootstrap(), wire.ProtocolPing, &wire.PingRequest{}, &wire.PingReply{})
	}
	if err := ping(t.Context(), old); err != nil {
		t.Fatal(err)
	}
	s.Bootstrap().SetSilent(true)
	for _, h := range []host.Host{old, outsider(t)} {
		ctx := briefly(t)
		if err := ping(ctx, h); err == nil || ctx.Err() == nil {
			t.Errorf("a silent node gave %v before the deadline", err)
		}
	}
	s.Bootstrap().SetSilent(false)
	if err := ping(t.Context(), old); err != nil {
		t.Error(err)
	}
}

func TestRelays(t *testing.T) {
	s := start(t)
	capped := Must(s.Add("capped", NodeOptions{Relay: CappedRelay}))
	for relay, limit := range map[*Node]uint64{s.Bootstrap(): 4 << 30, capped: 128 << 10} {
		n, h := Must(s.Add("behind "+relay.name, NodeOptions{Via: relay})), outsider(t)
		if err := errors.Join(relay.Restart(), ask(t.Context(), h, n, wire.ProtocolInfo, &wire.InfoRequest{}, &wire.InfoReply{})); err != nil {
			t.Fatal(err)
		}
		if got := h.Network().ConnsToPeer(n.ID())[0].Stat().Extra[client.StatLimitData]; got != limit {
			t.Errorf("%s allows %v bytes, want %d", relay.name, got, limit)
		}
	}
	n := Must(s.Add("waiting", NodeOptions{Via: capped, NoReservation: true}))
	err := ask(t.Context(), outsider(t), n, wire.ProtocolInfo, &wire.InfoRequest{}, &wire.InfoReply{})
	if err == nil || !strings.Contains(err.Error(), "NO_RESERVATION") {
		t.Errorf("without a reservation: %v", err)
	}
}

func TestCheckDialsTheTarget(t *testing.T) {
	s, h := start(t), outsider(t)
	gone := Must(s.Add("gone", NodeOptions{}))
	gone.Stop()
	for target, want := range map[*Node]bool{
		gone:                             false,
		Must(s.Add("up", NodeOptions{})): true,
		Must(s.Add("relayed", NodeOptions{Via: s.Bootstrap()})):                           false,
		Must(s.Add("inside", NodeOptions{Announce: gone.Addrs(), ReachableInside: true})): true,
	} {
		var reply wire.PingReply
		err := ask(t.Context(), h, s.Bootstrap(), wire.ProtocolCheck, &wire.PingRequest{Node: &wire.Node{Id: []byte(target.ID())}}, &reply)
		if err != nil || reply.Available != want {
			t.Errorf("rpc_check(%s) = %v, %v; want %v", target.name, reply.Available, err, want)
		}
	}
	if _, err := loopbackDialer(ma.StringCast("/ip4/192.0.2.1/tcp/1")); err == nil {
		t.Error("a node would dial beyond loopback")
	}
}

package doctor_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/host"
	ma "github.com/multiformats/go-multiaddr"
	madns "github.com/multiformats/go-multiaddr-dns"
	manet "github.com/multiformats/go-multiaddr/net"
	"go.uber.org/goleak"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/doctor"
	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// names stands in for DNS, so that no query leaves the machine. Only tests that are not parallel change it.
var names = &madns.MockResolver{
	IP:  map[string][]net.IPAddr{"v4.example.org": {{IP: net.IPv4(127, 0, 0, 1)}}},
	TXT: map[string][]string{},
}

func TestMain(m *testing.M) {
	madns.DefaultResolver = sim.Must(madns.NewResolver(madns.WithDefaultResolver(names)))
	os.Exit(m.Run())
}

// clinic is a swarm in which the server "patient" announces a model of 8 blocks.
type clinic struct {
	*sim.Swarm
	t      *testing.T
	config dht.Config
}

func newClinic(t *testing.T) *clinic {
	swarm := sim.Must(sim.Start(sim.Options{}))
	t.Cleanup(swarm.Close)
	return &clinic{swarm, t, dht.Config{InitialPeers: swarm.InitialPeers(), Timeout: 6 * time.Second}}
}

func (c *clinic) serve(name string, options sim.NodeOptions) *sim.Node {
	n := sim.Must(c.Add(name, options))
	c.Index(sim.PetalsIndex, "m", 8, "")
	c.Announce(n, "m", 0, 8, sim.Info{})
	return n
}

func (c *clinic) patientAt(addrs ...ma.Multiaddr) {
	c.serve("patient", sim.NodeOptions{Client: true, Announce: addrs})
}

func (c *clinic) doctor() *doctor.Doctor {
	client := sim.Must(dht.New(c.config))
	c.t.Cleanup(client.Close)
	report := judge.Assess(sim.Must(health.NewCrawler(client, health.Config{})).Crawl(c.t.Context(), nil))
	return doctor.New(client, "the test", func(context.Context) *judge.Report { return report })
}

func (c *clinic) closedPort() ma.Multiaddr {
	n := sim.Must(c.Add("closed", sim.NodeOptions{Client: true}))
	n.Stop()
	return n.ListenAddr()
}

func (c *clinic) silentPort() ma.Multiaddr {
	listener := sim.Must(manet.Listen(ma.StringCast("/ip4/127.0.0.1/tcp/0")))
	c.t.Cleanup(func() { _ = listener.Close() })
	return listener.Multiaddr()
}

func (c *clinic) silentUDP() ma.Multiaddr {
	socket := sim.Must(manet.ListenPacket(ma.StringCast("/ip4/127.0.0.1/udp/0")))
	c.t.Cleanup(func() { _ = socket.Close() })
	return socket.LocalMultiaddr().Encapsulate(ma.StringCast("/quic-v1"))
}

func circuit(relay *sim.Node) ma.Multiaddr { return ma.StringCast(relay.Multiaddr() + "/p2p-circuit") }

// describe gives the verdict and every finding, so that a wrong one fails a test too.
func describe(d doctor.Diagnosis) string {
	words := []string{map[bool]string{true: "reachable", false: "unreachable"}[d.Reachable]}
	if !d.Checked {
		words[0] = "unchecked"
	}
	for _, f := range d.Findings {
		words = append(words, fmt.Sprintf("%s:%s", f.Severity, f.Code))
	}
	return strings.Join(words, " ")
}

var patient = sim.PeerID("patient").String()

func TestEachFaultGetsItsCodeAndNoOther(t *testing.T) {
	for name, c := range map[string]struct {
		produce func(*clinic)
		want    string
		// says is in a finding's summary or advice, or in a step's summary.
		says string
	}{
		"healthy": {func(c *clinic) { c.serve("patient", sim.NodeOptions{}) }, "reachable", "blocks 0–7 of m as online"},
		"relayed": {func(c *clinic) { c.serve("patient", sim.NodeOptions{Via: c.Bootstrap()}) }, "reachable", "circuit"},
		"unknown": {func(*clinic) {}, "unreachable error:no_address", "--identity_path"},
		"loopback that the swarm cannot use": {func(c *clinic) {
			c.patientAt(c.silentPort())
			c.config.DialLoopback = dht.Off
		}, "unreachable error:private_address_only", "--public_ip"},
		"name of a loopback address": {func(c *clinic) {
			c.patientAt(ma.StringCast("/dns4/v4.example.org").Encapsulate(c.silentPort()[1:]))
			c.config.DialLoopback = dht.Off
		}, "unreachable error:private_address_only", ""},
		"name without that family":    {func(c *clinic) { c.patientAt(ma.StringCast("/dns6/v4.example.org/tcp/1")) }, "unreachable error:dns_failed", "/dns6"},
		"crashed":                     {func(c *clinic) { c.serve("patient", sim.NodeOptions{}).Stop() }, "unreachable error:port_closed", "0 of 1"},
		"listener that never answers": {func(c *clinic) { c.patientAt(c.silentPort()) }, "unreachable error:dial_timeout", "handshake"},
		"packets that vanish":         {func(c *clinic) { c.patientAt(c.silentUDP()) }, "unreachable error:dial_timeout", "--public_ip YOUR_ADDRESS --port"},
		"HTTP server": {func(c *clinic) {
			server := httptest.NewServer(http.NotFoundHandler())
			c.t.Cleanup(server.Close)
			c.patientAt(sim.Must(manet.FromNetAddr(server.Listener.Addr())))
		}, "unreachable error:not_libp2p", ""},
		"another identity":   {func(c *clinic) { c.patientAt(c.Bootstrap().ListenAddr()) }, "unreachable error:wrong_peer_id", sim.PeerID("bootstrap").String()},
		"unspoken transport": {func(c *clinic) { c.patientAt(c.closedPort().Encapsulate(ma.StringCast("/ws"))) }, "unchecked warning:not_checked", "transport"},
		"dead relay": {func(c *clinic) {
			relay := sim.Must(c.Add("relay", sim.NodeOptions{Relay: sim.UncappedRelay}))
			c.serve("patient", sim.NodeOptions{Via: relay})
			relay.Stop()
		}, "unreachable error:relay_unreachable", "0 of 1 other nodes"},
		"no reservation": {func(c *clinic) { c.serve("patient", sim.NodeOptions{Via: c.Bootstrap(), NoReservation: true}) }, "unreachable error:relay_no_reservation", ""},
		"reservation elsewhere": {func(c *clinic) {
			advertised := sim.Must(c.Add("relay", sim.NodeOptions{Relay: sim.UncappedRelay}))
			c.serve("patient", sim.NodeOptions{Via: c.Bootstrap(), Announce: []ma.Multiaddr{circuit(advertised)}})
		}, "reachable warning:relay_no_reservation info:relay_no_reservation", "does not advertise"},
		"capped relay": {func(c *clinic) {
			c.serve("patient", sim.NodeOptions{Via: sim.Must(c.Add("relay", sim.NodeOptions{Relay: sim.CappedRelay}))})
		}, "reachable warning:relay_limited", "128 KiB and 120 s"},
		"no rpc_info":      {func(c *clinic) { c.serve("patient", sim.NodeOptions{Info: sim.Missing}) }, "reachable info:rpc_missing", ""},
		"hung":             {func(c *clinic) { c.serve("patient", sim.NodeOptions{Info: sim.Hangs, DHT: sim.Hangs}) }, "unreachable error:rpc_timeout", "firewall is not"},
		"failing rpc_info": {func(c *clinic) { c.serve("patient", sim.NodeOptions{Info: sim.Fails}) }, "unreachable error:rpc_error", ""},
		"other blocks":     {func(c *clinic) { c.serve("patient", sim.NodeOptions{}).SetHosted("m", 0, 4) }, "reachable warning:blocks_not_served", "block 7 of m"},
		"only we fail": {func(c *clinic) {
			for i := range 4 {
				c.serve(fmt.Sprint("helper-", i), sim.NodeOptions{})
			}
			c.serve("patient", sim.NodeOptions{Announce: []ma.Multiaddr{c.closedPort()}, ReachableInside: true})
		}, "unreachable error:port_closed warning:reachable_by_others", "3 of 3"},
		"skewed clock": {func(c *clinic) {
			c.serve("other", sim.NodeOptions{})
			c.serve("patient", sim.NodeOptions{ClockOffset: time.Minute})
		}, "reachable warning:clock_skew", "ahead of the swarm's"},
		"no records": {func(c *clinic) { sim.Must(c.Add("patient", sim.NodeOptions{})) }, "reachable warning:not_announcing", ""},
		"bad record": {func(c *clinic) {
			sim.Must(c.Add("patient", sim.NodeOptions{}))
			c.Index(sim.PetalsIndex, "m", 8, "")
			c.Store("m.3", patient, sim.Pack(sim.Tuple{2, -1.0}), time.Hour)
		}, "reachable warning:record_invalid", "m.3 was skipped: throughput"},
		"bootstrap peer that refuses": {func(c *clinic) {
			n := sim.Must(c.Add("patient", sim.NodeOptions{Info: sim.Missing, DHT: sim.Fails}))
			c.config.InitialPeers = []string{n.Multiaddr()}
		}, "unreachable error:bootstrap_not_answering", "refuses"},
		"swarm down": {func(c *clinic) { c.Stop() }, "unchecked warning:not_checked", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			clinic := newClinic(t)
			c.produce(clinic)
			d := clinic.doctor().Diagnose(t.Context(), patient)
			if got := describe(d); got != c.want || !strings.Contains(doctor.Text(&d), c.says) {
				t.Errorf("got %q, want %q that says %q\n%+v", got, c.want, c.says, d)
			}
		})
	}
}

func TestStepsOfEachAddressStandSideBySide(t *testing.T) {
	t.Parallel()
	c := newClinic(t)
	closed := c.closedPort()
	c.serve("patient", sim.NodeOptions{Via: c.Bootstrap(), Announce: []ma.Multiaddr{closed, circuit(c.Bootstrap())}})
	d := c.doctor()
	var seen []doctor.Step
	d.OnStep = func(s doctor.Step) { seen = append(seen, s) }
	diagnosis := d.Diagnose(t.Context(), patient)
	byPath := map[doctor.Path]string{}
	for _, s := range diagnosis.Steps {
		byPath[s.Path] += fmt.Sprintf("%s:%s ", s.Name, s.Result)
	}
	for path, want := range map[doctor.Path]string{
		doctor.Direct:  "resolve:skipped connect:failed ",
		doctor.Relayed: "resolve:skipped connect:ok handshake:ok identity:ok ",
		"":             "parse:ok addresses:ok dht_ping:skipped clock:skipped rpc_info:ok announcements:ok link:ok inference:skipped route:ok ",
	} {
		if byPath[path] != want {
			t.Errorf("the steps of path %q are %q, want %q", path, byPath[path], want)
		}
	}
	if got := describe(diagnosis); got != "reachable info:port_closed" || !slices.Equal(seen, diagnosis.Steps) {
		t.Errorf("got %q, and %d of %d steps as they ended", got, len(seen), len(diagnosis.Steps))
	}
}

func TestAnInvalidTargetIsAFinding(t *testing.T) {
	d := (&doctor.Doctor{}).Diagnose(t.Context(), "/ip/127.0.0.1/tcp/1/p2p/"+patient)
	if describe(d) != "unchecked error:address_invalid" || !strings.Contains(d.Findings[0].Summary(), "use /ip4/127.0.0.1/tcp/1/p2p/"+patient) {
		t.Errorf("got %+v", d)
	}
}

func TestQUIC(t *testing.T) {
	t.Parallel()
	listen := func(name string) host.Host {
		h := sim.Must(libp2p.New(libp2p.Identity(sim.Key(name)), libp2p.ListenAddrStrings("/ip4/127.0.0.1/udp/0/quic-v1"), libp2p.DisableMetrics()))
		t.Cleanup(func() { _ = h.Close() })
		return h
	}
	d := newClinic(t).doctor()
	for name, want := range map[string]string{"patient": "reachable info:rpc_missing info:not_announcing", "other": "unreachable error:wrong_peer_id"} {
		if got := d.Diagnose(t.Context(), fmt.Sprintf("%s/p2p/%s", listen(name).Addrs()[0], patient)); describe(got) != want {
			t.Errorf("at the address of %s: %+v, want %q", name, got, want)
		}
	}
}

func TestJoinsThroughADnsaddr(t *testing.T) {
	c := newClinic(t)
	c.serve("patient", sim.NodeOptions{})
	names.TXT["_dnsaddr.swarm.example.org"] = []string{
		fmt.Sprintf("dnsaddr=%s/p2p/%s", c.closedPort(), sim.PeerID("closed")),
		fmt.Sprintf("dnsaddr=/dns4/v4.example.org%s/p2p/%s", c.Bootstrap().ListenAddr()[1:], c.Bootstrap().ID()),
	}
	c.config.InitialPeers = []string{"/dnsaddr/swarm.example.org/p2p/" + c.Bootstrap().ID().String()}
	// The patient's loopback address is allowed only because the name resolves to one.
	if d := c.doctor().Diagnose(t.Context(), patient); describe(d) != "reachable" {
		t.Errorf("got %+v", d)
	}
}

func TestReachDialsAfreshAndAnswersBeforeItsDeadline(t *testing.T) {
	t.Parallel()
	c := newClinic(t)
	n := c.serve("patient", sim.NodeOptions{Info: sim.Hangs})
	d := c.doctor()
	if got := describe(d.Reach(t.Context(), patient)); got != "reachable" {
		t.Errorf("a server that only connects is %q", got)
	}
	n.SetSilent(true) // the crawler's connection stays open
	ctx, cancel := context.WithTimeout(t.Context(), 6*time.Second)
	defer cancel()
	if got := d.Reach(ctx, patient); got.Reachable || !got.Checked || got.Findings[0].Code != finding.DialTimeout {
		t.Errorf("a frozen server gives %+v", got)
	}
}

func TestDiagnosesLeaveNothingBehindAndTheCrawlerAlone(t *testing.T) {
	c := newClinic(t)
	c.config.Timeout = 4 * time.Second
	direct := c.serve("patient", sim.NodeOptions{Check: sim.Missing}) // a helper that is asked about it would stay connected to it
	relayed := c.serve("relayed", sim.NodeOptions{Via: c.Bootstrap()})
	stuck := c.serve("stuck", sim.NodeOptions{Client: true, Announce: []ma.Multiaddr{c.silentPort(), c.silentUDP()}})
	d := c.doctor()
	search := d.Client.NewSearch(t.Context())
	search.Get([]string{"m.0"})
	search.Close()
	crawlers := d.Client.Peers().Network().Conn(direct.ID())
	connections := func() []int { return []int{direct.Connections(), relayed.Connections(), c.Bootstrap().Connections()} }
	before, running := connections(), goleak.IgnoreCurrent()

	for _, n := range []*sim.Node{direct, relayed, stuck} {
		if got := d.Diagnose(t.Context(), n.ID().String()); got.Reachable == (n == stuck) {
			t.Errorf("%s: %+v", n.Name(), got)
		}
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if got := d.Diagnose(cancelled, stuck.ID().String()); got.Checked {
		t.Errorf("a cancelled diagnosis says %+v", got)
	}

	testenv.WaitFor(t, "the diagnoses' connections to close", func() bool { return slices.Equal(connections(), before) })
	// The simulator shares the process, so only goroutines of the monitor's packages count.
	testenv.WaitFor(t, "the diagnoses' goroutines to end", func() bool {
		leaked := fmt.Sprint(goleak.Find(running))
		return !strings.Contains(leaked, "internal/net/p2p") && !strings.Contains(leaked, "health/probe") && !strings.Contains(leaked, "quicreuse")
	})
	if crawlers == nil || d.Client.Peers().Network().Conn(direct.ID()) != crawlers {
		t.Error("the crawler's connection was replaced")
	}
}

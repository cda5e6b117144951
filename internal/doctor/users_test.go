package doctor_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/probe"
	"github.com/swarmvitals/swarmvitals/internal/doctor"
	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
)

func TestDiagnosesNameTheCauseThatUsersMeet(t *testing.T) {
	for name, c := range map[string]struct {
		// produce returns the target.
		produce    func(*clinic) string
		want       string
		says, omit string
	}{
		"idle": {func(c *clinic) string {
			c.serve("other", sim.NodeOptions{})
			n := sim.Must(c.Add("patient", sim.NodeOptions{}))
			c.Announce(n, "m", 0, 8, sim.Info{InferenceRPS: 2})
			return patient
		}, "reachable", "pass it over for its speed", "on the route"},
		"only we reach it": {func(c *clinic) string {
			c.serve("helper", sim.NodeOptions{})
			n := c.serve("patient", sim.NodeOptions{Unlisted: true})
			return fmt.Sprintf("%s/p2p/%s", n.ListenAddr(), patient)
		}, "reachable error:unreachable_by_others", "0 of 2", "Restart"},
		"no address, and announces": {func(c *clinic) string {
			c.serve("patient", sim.NodeOptions{Client: true, Unlisted: true})
			return patient
		}, "unreachable error:no_address", "--public_ip", "Check that the server is running"},
		"no relay yet": {func(c *clinic) string {
			c.serve("patient", sim.NodeOptions{Via: c.Bootstrap(), NoReservation: true, Unlisted: true})
			return patient
		}, "unreachable info:waiting_for_relay", "until it finds a relay", "no_address"},
		"exited while joining": {func(c *clinic) string {
			n := sim.Must(c.Add("patient", sim.NodeOptions{Client: true}))
			c.Index(sim.PetalsIndex, "m", 8, "")
			c.Announce(n, "m", 0, 8, sim.Info{State: sim.Joining})
			n.Stop()
			return patient
		}, "unreachable error:port_closed warning:joining_stuck", "has exited", "Wait"},
		"a bootstrap peer that is down": {func(c *clinic) string {
			c.Bootstrap().Stop()
			return c.Bootstrap().Multiaddr()
		}, "unreachable error:port_closed", "--host_maddrs", "--p"},
		"a lone bootstrap peer with another time": {func(c *clinic) string {
			lone := sim.Must(sim.Start(sim.Options{Bootstrap: sim.NodeOptions{ClockOffset: 20 * time.Second}}))
			c.t.Cleanup(lone.Close)
			c.config.InitialPeers = lone.InitialPeers()
			return lone.Bootstrap().Multiaddr()
		}, "reachable error:bootstrap_alone warning:clock_skew info:rpc_missing", "either may be wrong", "monitor_clock_skew"},
		"a Python list of its addresses": {func(c *clinic) string {
			n := c.serve("patient", sim.NodeOptions{})
			return fmt.Sprintf("[<Multiaddr %s/p2p/%s>, <Multiaddr %s>]", c.closedPort(), patient, n.Multiaddr())
		}, "reachable info:port_closed", "2 multiaddrs of one peer", "invalid"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			clinic := newClinic(t)
			target := c.produce(clinic)
			d := clinic.doctor().Diagnose(t.Context(), target)
			if text := doctor.Text(&d); describe(d) != c.want || !strings.Contains(text, c.says) || strings.Contains(text, c.omit) {
				t.Errorf("got %q, want %q that says %q and not %q\n%s", describe(d), c.want, c.says, c.omit, text)
			}
		})
	}
}

func TestPastedTargets(t *testing.T) {
	a, b := "/ip4/10.0.0.1/tcp/1/p2p/"+patient, "/ip6/::1/tcp/1/p2p/"+patient
	for _, text := range []string{
		a + " " + b, a + ",\r\n" + b, "['" + a + "', '" + b + "']", "[<Multiaddr " + a + ">]", "<Multiaddr " + a + ">",
		"Dec 26 10:00:00.000 [INFO] Running a server on ['" + a + "', '" + b + "']", "To connect other peers to this one, use --initial_peers " + a,
	} {
		if id, addr, err := probe.ParseTarget(text); err != nil || id.String() != patient || addr.String() != "/ip4/10.0.0.1/tcp/1" {
			t.Errorf("%q gives %s, %s, %v", text, id, addr, err)
		}
	}
	for text, want := range map[string]string{
		"/ " + a[1:]:                      "stray space; use " + a,
		a[:len(a)-9] + " " + a[len(a)-9:]: "stray space; use " + a,
		"/ ip/10.0.0.1" + a[13:]:          "use " + a,
		a + " /ip4/10.0.0.2/tcp/1/p2p/" + sim.PeerID("other").String(): "several peers",
		"…6MJ3sY":   "the end of a peer ID",
		"...6MJ3sY": "the end of a peer ID",
	} {
		if _, _, err := probe.ParseTarget(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

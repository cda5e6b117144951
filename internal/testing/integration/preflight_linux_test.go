//go:build integration

package integration

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/swarmvitals/swarmvitals/health/preflight"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// The addresses must look public to libp2p. No host has a route out.
func TestIntegrationPreflightInNamespaces(t *testing.T) {
	t.Parallel()
	network := testenv.NewNetwork(t)
	entrance := network.Host(t, "11.22.33.10")
	swarm := testenv.StartRealPetals(t, "petals", "--place", "bootstrap", entrance.Namespace(), entrance.IP)
	check := func(t *testing.T, host *testenv.Host) (got preflight.Answer, code int, output []byte) {
		cmd := host.Enter(t, testenv.Command(t, "preflight", "--json", "--port", "31330", "--initial-peers", swarm.InitialPeers[0]))
		output, _ = cmd.Output()         // the caller checks the exit code
		_ = json.Unmarshal(output, &got) // a command that fails prints none
		return got, cmd.ProcessState.ExitCode(), output
	}
	// A node that is told that it is public starts a capped relay and an uncapped one, and either can come out on top.
	open := network.Host(t, "11.22.33.20")
	testenv.WaitFor(t, "a start of the bootstrap peer with an uncapped relay", func() bool {
		if got, _, _ := check(t, open); got.Relay.Outcome == preflight.Passed {
			return true
		}
		swarm.Do(t, "stop", "bootstrap")
		swarm.Do(t, "bootstrap")
		return false
	})

	firewalled := network.Host(t, "11.22.33.21")
	firewalled.Filter(t, "tcp dport 31330 drop")
	router := network.Host(t, "11.22.33.23")
	forwarded := router.Behind(t, "192.168.7.2")
	router.Run(t, "nft add rule ip nat arriving iifname eth0 tcp dport 31330 dnat to 192.168.7.2")
	busy := network.Host(t, "11.22.33.24")
	busy.Listen(t, ":31330")

	for _, c := range []struct {
		name   string
		host   *testenv.Host
		code   int
		direct preflight.Outcome
		advice string
	}{
		{"an open port", open, 0, preflight.Passed, ""},
		{"a firewall", firewalled, 0, preflight.Failed, "Allow TCP port 31330"},
		{"NAT", network.Host(t, "11.22.33.22").Behind(t, "192.168.7.2"), 0, preflight.Failed, "Forward TCP port 31330"},
		{"a forwarded port", forwarded, 0, preflight.Passed, "11.22.33.23 as its public address"},
		{"a port in use", busy, 3, "", ""},
		{"no way to the swarm", network.Host(t, "11.22.44.2"), 3, preflight.NotChecked, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			got, code, output := check(t, c.host)
			if code != c.code || got.Direct.Outcome != c.direct || !strings.Contains(got.Direct.Advice, c.advice) {
				t.Errorf("it exits with %d: %s", code, output)
			}
			if c.code == 0 && (got.Relay.Outcome != preflight.Passed || got.Clock.Outcome != preflight.Passed) {
				t.Errorf("the relay or the clock did not pass: %s", output)
			}
		})
	}
}

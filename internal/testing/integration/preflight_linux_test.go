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
		{"an open port", network.Host(t, "11.22.33.20"), 0, preflight.Passed, ""},
		{"a firewall", firewalled, 0, preflight.Failed, "Allow TCP port 31330"},
		{"NAT", network.Host(t, "11.22.33.22").Behind(t, "192.168.7.2"), 0, preflight.Failed, "Forward TCP port 31330"},
		{"a forwarded port", forwarded, 0, preflight.Passed, "11.22.33.23 as its public address"},
		{"a port in use", busy, 3, "", ""},
		{"no way to the swarm", network.Host(t, "11.22.44.2"), 3, preflight.NotChecked, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			cmd := c.host.Enter(t, testenv.Command(t, "preflight", "--json", "--port", "31330", "--initial-peers", swarm.InitialPeers[0]))
			output, _ := cmd.Output() // the exit code is checked below
			var got preflight.Answer
			_ = json.Unmarshal(output, &got) // a command that fails prints none
			if cmd.ProcessState.ExitCode() != c.code || got.Direct.Outcome != c.direct || !strings.Contains(got.Direct.Advice, c.advice) {
				t.Errorf("it exits with %d: %s", cmd.ProcessState.ExitCode(), output)
			}
			if c.code == 0 && (got.Relay.Outcome != preflight.Passed || got.Clock.Outcome != preflight.Passed) {
				t.Errorf("the relay or the clock did not pass: %s", output)
			}
		})
	}
}

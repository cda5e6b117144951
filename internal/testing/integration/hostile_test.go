//go:build integration

package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// The health package has a test of each quick attack by itself.
func TestIntegrationHostileSwarmFitsIn512MB(t *testing.T) {
	const servers = 12
	// The index can be flooded in one way at a time, since an overflown one cannot be read at all.
	floods := []simswarm.Attack{simswarm.HugeModels, simswarm.FloodedIndex, simswarm.OverflownIndex}
	for _, flood := range floods[:2] {
		t.Run(string(flood), func(t *testing.T) {
			t.Parallel()
			swarm := simswarm.Must(simswarm.Start(simswarm.Options{}))
			defer swarm.Close()
			scenario, model := simswarm.Generate(servers, 40, 1), simswarm.Model{Prefix: "model-0", Blocks: 40}
			if err := swarm.Load(scenario); err != nil {
				t.Fatal(err)
			}
			for _, attack := range simswarm.Attacks() {
				if attack == flood || !slices.Contains(floods, attack) {
					simswarm.Must(swarm.AddHostile(attack, model))
				}
			}

			addr := testenv.FreeAddr(t)
			cmd := testenv.Command(t, "serve", "--listen", addr, "--initial-peers", swarm.InitialPeers()[0],
				"--model", fmt.Sprint(model.Prefix, ":", model.Blocks))
			// The limit on data counts all memory that Go has made writable, and not what it has only reserved.
			cmd.Path, cmd.Args = testenv.Program(t, "sh"), append([]string{"sh", "-c", `ulimit -d 500000 && exec "$@"`, "sh"}, cmd.Args...)
			w := watched{testenv.Start(t, cmd), "http://" + addr}
			testenv.WaitForPort(t, addr)
			w.crawls(t)()

			states := simswarm.Must(rowStates(w.mustRead(t, "/api/v1/state")))[model.Prefix]
			for _, p := range scenario.Peers {
				if state := states[simswarm.PeerID(p.Name).String()]; state != "online" {
					t.Errorf("%s is %q", p.Name, state)
				}
			}
			metrics := string(w.mustRead(t, "/metrics"))
			for _, code := range []string{"limit_reached", "record_invalid", "expiry_implausible", "reply_invalid"} {
				if !strings.Contains(metrics, `swarmvitals_findings{code="`+code+`"`) {
					t.Errorf("there is no finding %s", code)
				}
			}
			w.mustRead(t, "/")
			w.mustRead(t, "/api/v2/swarm")
			t.Logf("the crawl took %.1f s, and the monitor at most %.0f MB", w.metrics(t)["swarmvitals_crawl_duration_seconds"], w.peakMegabytes(t))
		})
	}
}

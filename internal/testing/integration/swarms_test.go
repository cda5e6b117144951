//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// oneServerScenario cuts the recorded scenario down to the server "local" and its model, under another prefix.
func oneServerScenario(t *testing.T, prefix string) string {
	t.Helper()
	var scenario struct {
		Peers   []map[string]any `json:"peers"`
		Records []map[string]any `json:"records"`
	}
	recorded := strings.ReplaceAll(string(simswarm.Must(os.ReadFile(testenv.Recorded("mixed/scenario.json")))), "tiny-llama", prefix)
	if err := json.Unmarshal([]byte(recorded), &scenario); err != nil {
		t.Fatal(err)
	}
	scenario.Peers = slices.DeleteFunc(scenario.Peers, func(peer map[string]any) bool { return peer["name"] != "local" })
	scenario.Records = slices.DeleteFunc(scenario.Records, func(record map[string]any) bool {
		return !strings.Contains(fmt.Sprint(record["subkey"], record["keys"]), prefix)
	})
	path := filepath.Join(t.TempDir(), "scenario.json")
	if err := os.WriteFile(path, simswarm.Must(json.Marshal(scenario)), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// The peers of both swarms have the same IDs, so anything that the monitor shared between swarms would show.
func TestIntegrationTwoRealSwarmsInOneProcess(t *testing.T) {
	east, west := testenv.StartRealSwarm(t, oneServerScenario(t, "east-llama")), testenv.StartRealSwarm(t, oneServerScenario(t, "west-llama"))
	hook := startAlertHook(t)
	file := hook.config(t, fmt.Sprintf(`  rules: [{when: model_broken, for: 0s}]
update_period: 500ms
public_url: https://health.example.org
swarms:
  - {name: east, initial_peers: %s}
  - {name: west, initial_peers: %s}
`, east.InitialPeers[0], west.InitialPeers[0]))
	var w watched
	w.Process, w.url = testenv.Serve(t, "serve", "--config", file)
	local := simswarm.PeerID("local").String()
	awaitOnly := func(swarm, state string) {
		t.Helper()
		testenv.WaitFor(t, swarm+"'s server to be "+state, func() bool {
			body, _ := w.read("/swarms/" + swarm + "/api/v1/state") // a 503 before the first crawl
			states, _ := rowStates(body)
			return len(states) == 1 && states[swarm+"-llama"][local] == state
		})
	}
	awaitOnly("east", "online")
	awaitOnly("west", "online")

	east.Stop(t, "local")
	awaitOnly("east", "unreachable")
	if got := hook.await(t, "model_broken", "firing"); got.URL != "https://health.example.org/swarms/east/models/east-llama" {
		t.Errorf("the alert is %+v", got)
	}
	awaitOnly("west", "online")
	metrics := w.metrics(t)
	for series, want := range map[string]float64{
		`swarmvitals_model_whole{model="east-llama",swarm="east"}`: 0,
		`swarmvitals_model_whole{model="west-llama",swarm="west"}`: 1,
	} {
		if got, listed := metrics[series]; !listed || got != want {
			t.Errorf("%s is %v (listed: %v)", series, got, listed)
		}
	}
	if got := hook.messages(); len(got) != 1 {
		t.Errorf("the shared receiver got %q", got)
	}
}

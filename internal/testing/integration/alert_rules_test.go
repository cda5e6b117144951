//go:build integration

package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

func TestIntegrationPrometheusRules(t *testing.T) {
	folder := filepath.Join(testenv.Root(), "packaging", "prometheus")
	for _, args := range [][]string{{"check", "rules", "rules.yml"}, {"test", "rules", "rules_test.yml"}} {
		cmd := exec.Command(testenv.Program(t, "promtool"), args...)
		cmd.Dir = folder
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args[0], err, output)
		}
	}

	// promtool would accept a metric that does not exist. This monitor has a swarm, a backend and a failing receiver.
	swarm := simswarm.Must(simswarm.Start(simswarm.Options{}))
	t.Cleanup(swarm.Close)
	swarm.Announce(simswarm.Must(swarm.Add("north", simswarm.NodeOptions{})), "llama", 0, 4, simswarm.Info{Throughput: 10})
	hook := startAlertHook(t)
	hook.setDown(true)
	_, site := testenv.Serve(t, "serve", "--initial-peers", swarm.InitialPeers()[0], "--model", "llama:8", "--update-period", "1s",
		"--config", hook.config(t, "  rules: [{when: model_broken, for: 0s}]\nbackends: [{url: '"+hook.url+"'}]"))
	rules, err := os.ReadFile(filepath.Join(folder, "rules.yml"))
	if err != nil {
		t.Fatal(err)
	}
	for _, metric := range regexp.MustCompile(`swarmvitals_\w+`).FindAllString(string(rules), -1) {
		testenv.WaitFor(t, metric, func() bool { return strings.Contains(alertMetrics(t, site), "# TYPE "+metric+" ") })
	}
}

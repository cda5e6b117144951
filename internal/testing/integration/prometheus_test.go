//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// prometheus is a real one, which scrapes often and has the packaged rules.
type prometheus struct{ watched }

func startPrometheus(t *testing.T, rules string, targets ...string) prometheus {
	t.Helper()
	folder, addr := t.TempDir(), testenv.FreeAddr(t)
	config := fmt.Sprintf(`global: {scrape_interval: 2s, evaluation_interval: 2s}
rule_files: [%q]
scrape_configs: [{job_name: swarmvitals, authorization: {credentials: sesame}, static_configs: [{targets: [%s]}]}]
`, rules, strings.Join(targets, ", "))
	if err := os.WriteFile(filepath.Join(folder, "prometheus.yml"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(testenv.Program(t, "prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address="+addr)
	cmd.Dir = folder
	p := prometheus{watched{testenv.Start(t, cmd), "http://" + addr}}
	testenv.WaitFor(t, "Prometheus", func() bool { _, err := p.read("/-/ready"); return err == nil })
	return p
}

// await returns the labels of a query's series, once it has some. A query that Prometheus refuses fails the test.
func (p prometheus) await(t *testing.T, query string) (labels []map[string]string) {
	t.Helper()
	testenv.WaitFor(t, "a result of "+query, func() bool {
		var reply struct {
			Data struct {
				Result []struct{ Metric map[string]string }
			}
		}
		if err := json.Unmarshal(p.mustRead(t, "/api/v1/query?query="+url.QueryEscape(query)), &reply); err != nil {
			t.Fatal(err)
		}
		for _, series := range reply.Data.Result {
			labels = append(labels, series.Metric)
		}
		return len(labels) > 0
	})
	return labels
}

// startTroubledList starts a monitor with what the demo lacks: two swarms that have the same model, and a failing receiver.
func startTroubledList(t *testing.T) (site string) {
	t.Helper()
	swarm := simswarm.Must(simswarm.Start(simswarm.Options{}))
	t.Cleanup(swarm.Close)
	swarm.Announce(simswarm.Must(swarm.Add("north", simswarm.NodeOptions{})), "llama", 0, 4, simswarm.Info{Throughput: 10})
	hook := startAlertHook(t)
	hook.setDown(true)
	_, site = testenv.Serve(t, "serve", "--token", "sesame", "--model", "llama:8", "--update-period", "1s", "--config", hook.config(t, fmt.Sprintf(
		"  rules: [{when: model_broken, for: 0s}]\nswarms: [{name: east, initial_peers: %[1]s}, {name: west, initial_peers: %[1]s}]", swarm.InitialPeers()[0])))
	return site
}

func TestIntegrationGrafanaAndRulesOnARealPrometheus(t *testing.T) {
	rules := filepath.Join(testenv.Root(), "packaging", "prometheus", "rules.yml")
	_, demo := testenv.Serve(t, "demo", "--token", "sesame", "--update-period", "2s")
	demo, list := strings.TrimPrefix(demo, "http://"), strings.TrimPrefix(startTroubledList(t), "http://")
	p := startPrometheus(t, rules, demo, list)

	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	file := simswarm.Must(os.ReadFile(filepath.Join(testenv.Root(), "packaging", "grafana", "swarmvitals.json")))
	if err := json.Unmarshal(file, &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("the dashboard has no panels: %v", err)
	}
	// A query can be valid and still name, on one side of an "or", a metric that does not exist.
	for _, metric := range regexp.MustCompile(`swarmvitals_\w+`).FindAllString(string(file)+string(simswarm.Must(os.ReadFile(rules))), -1) {
		p.await(t, metric)
	}
	on := func(instance, query string) string {
		return strings.NewReplacer("$instance", instance, "$swarm", ".*", "$model", ".*", "$__rate_interval", "1m").Replace(query)
	}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			parts := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(variable.Query)
			p.await(t, fmt.Sprintf(`count by (%[2]s) (%[1]s) unless on (%[2]s) vector(0)`, on(list, parts[1]), parts[2]))
		}
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			instance := demo
			if strings.Contains(target.Expr, "receiver_") {
				instance = list
			}
			series := p.await(t, on(instance, target.Expr))
			for _, label := range regexp.MustCompile(`{{(\w+)}}`).FindAllStringSubmatch(target.LegendFormat, -1) {
				if label[1] != "swarm" && !slices.ContainsFunc(series, func(labels map[string]string) bool { return labels[label[1]] != "" }) {
					t.Errorf("%s: no series has the legend's label %s: %v", panel.Title, label[1], series)
				}
			}
			// Prometheus refuses a join that does not tell the two swarms apart.
			p.mustRead(t, "/api/v1/query?query="+url.QueryEscape(on(list, target.Expr)))
		}
	}
	for _, swarm := range []string{"east", "west"} {
		p.await(t, `ALERTS{alertname="SwarmModelBroken", model="llama", swarm="`+swarm+`"}`)
	}
	if state := string(p.mustRead(t, "/api/v1/rules")); strings.Contains(state, `"health":"err"`) || !strings.Contains(state, `"health":"ok"`) {
		t.Errorf("some rule cannot be evaluated: %s", state)
	}
}

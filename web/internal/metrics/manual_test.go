package metrics

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/alert"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

func TestManualHasTheMetrics(t *testing.T) {
	e := everySeries(t)
	rows := [][]string{{"Series", "Labels", "Value"}}
	var helps []string
	for _, name := range slices.Sorted(maps.Keys(e)) {
		var labels []string
		for _, label := range e[name].GetMetric()[0].GetLabel() {
			labels = append(labels, label.GetName())
		}
		rows = append(rows, []string{"`" + name + "`", strings.Join(labels, ", "), e[name].GetHelp()})
		helps = append(helps, e[name].GetHelp())
	}
	testenv.GeneratedTable(t, "reference/metrics.md", "metrics", rows)

	files, _ := filepath.Glob("*.go")
	for _, file := range files {
		source, _ := os.ReadFile(file)
		for _, series := range regexp.MustCompile(`\("(\w+)", "([^"]+\.)"`).FindAllSubmatch(source, -1) {
			if !slices.Contains(helps, string(series[2])) {
				t.Errorf("everySeries lacks %s", series[1])
			}
		}
	}
}

// everySeries describes a swarm and a fleet of which every figure is known.
func everySeries(t *testing.T) exposition {
	now, one := time.Now(), new(1.0)
	announced := map[string]any{"version": "2.2.0", "inference_rps": 100.0, "cache_tokens_left": 1 << 20, "next_pings": map[string]any{healthtest.PeerID("a"): 0.1}}
	model := healthtest.Model{Prefix: "m", Blocks: 4, Servers: []healthtest.Server{{Name: "a", End: 4, Fields: announced}}}
	report := judge.Assess(healthtest.Tried(healthtest.Observation(now, model), time.Millisecond, nil))
	report.Newcomers.Outcome = judge.Passed
	report.Vantages = []judge.VantagePoint{{Label: "office", Check: judge.Check{Outcome: judge.Passed}}}
	report.Models[0].Servers[0].CacheSize, report.Peer(healthtest.PeerID("a")).Servers[0].CacheSize = 1<<20, 1<<20

	s, err := site.New(site.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	s.Publish(report, monitor.Status{UpdatePeriod: time.Minute, Findings: []finding.Finding{finding.New(finding.StoreFailing, finding.Facts{})}})
	e := exposition{}.merge(crawlSeries(s, s.View()), "").merge(liveSeries(s, s.View()), "")

	receiver := alert.ReceiverStatus{Name: "chat", LastSent: alert.Delivery{At: now}, Refused: []alert.Delivery{{At: now}}}
	e.alerts(alert.Overview{Known: true, Receivers: []alert.ReceiverStatus{receiver}}, []subject.AlertKind{"model_broken"})
	e.fleet(&fleet.Report{
		Serving: true, ContainersKnown: true,
		Endpoints: []fleet.Endpoint{{Stats: fleet.Stats{RequestsPerMin: one, LatencyMS: new(int64(1))}}},
		Backends: []fleet.Backend{{
			State: fleet.Online, Kind: "vllm", CheckedAt: now, StrayAliases: []string{"chat"},
			Load:  fleet.Load{Running: one, Waiting: one, TokensPerSec: one, CacheUse: one},
			Trial: fleet.Trial{Check: judge.Check{Outcome: judge.Passed}},
		}},
	})
	return e
}

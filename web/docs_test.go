package web

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/swarmvitals/swarmvitals/health/finding"
)

func TestManualNamesEveryRouteAndMetric(t *testing.T) {
	manual, err := os.ReadFile("../docs/api.md")
	if err != nil {
		t.Fatal(err)
	}
	s, status := crawledSite(t, Options{Fleet: demoFleet(t)}), everyMinute
	status.Findings = []finding.Finding{finding.New(finding.StoreFailing, finding.Facts{})}
	s.Publish(s.view().Report, status)
	var names []string
	for _, e := range s.routes() {
		names = append(names, e.Path)
	}
	for _, match := range regexp.MustCompile(`# TYPE (?:swarmvitals_(\w+) gauge|(\w+) untyped)`).FindAllStringSubmatch(s.get("/metrics").is(200).Body.String(), -1) {
		names = append(names, "`"+match[1]+match[2])
	}
	for _, name := range names {
		if !strings.Contains(string(manual), name) {
			t.Errorf("docs/api.md lacks %s", name)
		}
	}
}

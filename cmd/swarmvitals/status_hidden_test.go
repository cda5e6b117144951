package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/internal/snapshot"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

func TestStatusWithholdsWhatTheSiteWould(t *testing.T) {
	dump := filepath.Join(t.TempDir(), "crawl.json")
	o := healthtest.Observation(time.Now(), healthtest.Model{Prefix: "m", Blocks: 12, Servers: []healthtest.Server{
		{Name: "large", End: 12, Fields: map[string]any{"public_name": "rack at 198.51.100.7:8080"}},
		{Name: "tiny-lab", End: 4, State: judge.Unreachable},
	}})
	if err := snapshot.WriteDump(dump, &monitor.Snapshot{Observation: o, UpdatePeriod: time.Minute}); err != nil {
		t.Fatal(err)
	}
	for flags, shown := range map[string]string{
		"":                 "rack at, 198.51.100.7, :8080, port 31330, tiny-lab",
		"--hide-addresses": "rack at, tiny-lab",
		"--hide-names":     "port 31330",
		"--hide-addresses --hide-names --public-name-min-blocks 10": "rack at",
	} {
		for _, form := range []string{"", "--json"} {
			output, err := exec.Command("swarmvitals", append([]string{"status", "--replay", dump}, strings.Fields(flags+" "+form)...)...).Output()
			if err != nil {
				t.Fatalf("%s %s: %v", flags, form, err)
			}
			for _, text := range []string{"rack at", "198.51.100.7", ":8080", "port 31330", "tiny-lab"} {
				if has := strings.Contains(string(output), text); has != strings.Contains(shown, text) {
					t.Errorf("%s %s: whether the output has %q is %t", flags, form, text, has)
				}
			}
		}
	}
}

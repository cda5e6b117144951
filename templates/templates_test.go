package templates

import (
	"math"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/dialect"
	"github.com/swarmvitals/swarmvitals/internal/history"
)

// arguments returns what a real shell would pass to python for this command.
func arguments(t *testing.T, shell, command string) []string {
	t.Helper()
	output, err := exec.Command(shell, "-c", `python() { printf '%s\0' "$@"; }; `+command).Output()
	if err != nil {
		t.Fatalf("%s: %v", command, err)
	}
	return strings.Split(strings.TrimSuffix(string(output), "\x00"), "\x00")
}

func TestCommandPassesNamesAsTheyAre(t *testing.T) {
	for _, prefix := range []string{"lab/m-7b", "$(echo${IFS}x)", "`echo`", `a'b"c`, `\'\\`, "*;~!#{a,b}", "=ls", "модель"} {
		m := &health.Model{Prefix: prefix, Repository: "https://huggingface.co/lab/M-7.1B"}
		got := arguments(t, "sh", RunServerCommand(m, health.Range{Start: 3, End: 9}, []string{"/dns4/a.example.org/tcp/1", "b c"}))
		want := []string{
			"-m", "petals.cli.run_server", "lab/M-7.1B", "--dht_prefix", prefix, "--block_indices", "3:9",
			"--identity_path", "server.id", "--initial_peers", "/dns4/a.example.org/tcp/1", "b c",
		}
		if !slices.Equal(got, want) {
			t.Errorf("arguments = %q, want %q", got, want)
		}
	}
}

func TestEachForkHasItsOwnCommand(t *testing.T) {
	for fork, want := range map[dialect.Name]string{
		dialect.BloomBee: "python -m bloombee.cli.run_server PATH_TO_MODEL \\\n  --dht_prefix m \\\n  --block_indices 3:9 ",
		dialect.KwaaiNet: "kwaainet shard serve --start-block 3 --blocks 8",
	} {
		if got := RunServerCommand(&health.Model{Prefix: "m", Dialect: fork}, health.Range{Start: 3, End: 9}, nil); !strings.HasPrefix(got, want) {
			t.Errorf("the command for %s is %q", fork, got)
		}
	}
}

func TestCommandTakesNoOptionFromTheSwarm(t *testing.T) {
	for _, repository := range []string{"https://huggingface.co/--custom_module_path=/tmp/x", "https://example.org/lab/m", "https://huggingface.co/../../x", ""} {
		got := arguments(t, "sh", RunServerCommand(&health.Model{Prefix: "--new_swarm", Repository: repository}, health.Range{End: 1}, nil))
		if want := []string{modelPlaceholder, "--dht_prefix=--new_swarm"}; !slices.Equal(got[2:4], want) || got[len(got)-1] != peersPlaceholder {
			t.Errorf("arguments for %q = %q", repository, got)
		}
	}
}

func TestNames(t *testing.T) {
	for _, c := range []struct {
		name, label string
		linked      bool
	}{
		{" rig 1\n", "rig 1", false},
		{"https://lab.example.org/", "lab.example.org", true},
		{"HTTP://example.org/a", "example.org/a", true},
		{"javascript://example.org/%0aalert(1)", "javascript://example.org/%0aalert(1)", false},
		{"https://good.example.org@example.org", "https://good.example.org@example.org", false},
		{"https://example.org/\u202e", "https://example.org/\uFFFD", false},
		{"https://", "https://", false},
		{"a\x1b[0m\u2028b", "a\uFFFD[0m b", false},
		{strings.Repeat("é", 64), strings.Repeat("é", 64), false},
		{strings.Repeat("é", 65), strings.Repeat("é", 63) + "…", false},
	} {
		if label, linked := Label(c.name), webAddress(c.name) != ""; label != c.label || linked != c.linked {
			t.Errorf("%q is shown as %q, linked %t; want %q, %t", c.name, label, linked, c.label, c.linked)
		}
	}
}

func TestFigures(t *testing.T) {
	for _, c := range [][2]string{
		{number(0), "0"}, {number(0.654), "0.65"}, {number(12.34), "12.3"}, {number(99.99), "100"}, {number(1234567.8), "1,234,568"},
		{number(-5), "−5"}, {number(math.MaxFloat64), "1.8e+308"},
		{roundTrip(0.04321), "43.2 ms"}, {roundTrip(7), "7 s"}, {roundTrip(math.Inf(1)), "failed"},
		{duration(90 * time.Second), "90 s"}, {duration(45 * time.Minute), "45 min"}, {duration(60 * time.Hour), "2.5 days"},
		{uptimeShare(history.Bucket{Up: 30 * 24 * time.Hour, Down: time.Second}), "99.99%"},
		{uptimeShare(history.Bucket{Up: 29, Down: 71}), "29%"},
		{uptimeShare(history.Bucket{Up: time.Minute, Unknown: time.Hour}), "100%"},
		{uptimeShare(history.Bucket{Unknown: time.Hour}), "Unknown"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestChartBreaksOffWhereNothingWasObserved(t *testing.T) {
	at := func(hour int64) time.Time { return time.Unix(3600*hour, 0) }
	c := Chart{From: at(0), To: at(10), Step: time.Hour, Points: []Point{{at(0), 4}, {at(1), 4}, {at(2), 0}, {at(5), 1}}}
	if line, _ := c.paths(); line != "M0.0 20.0H200.0V100.0H300.0M500.0 80.0H600.0" {
		t.Errorf("line = %s", line)
	}
	if got := c.readings(); got != "4 4 0   1" {
		t.Errorf("readings = %q; want two empty steps", got)
	}
}

func TestCutPhraseSkipsPartsOfWords(t *testing.T) {
	if before, after, found := cutPhrase("a banana has a.", "a"); before != "" || after != " banana has a." || !found {
		t.Errorf("cut into %q and %q", before, after)
	}
	if before, after, found := cutPhrase("Server left lef.", "lef"); before != "Server left " || after != "." || !found {
		t.Errorf("cut into %q and %q", before, after)
	}
}

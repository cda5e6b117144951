package dialect_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/swarmvitals/swarmvitals/health/dialect"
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
		join := dialect.Join{Prefix: prefix, Repository: "https://huggingface.co/lab/M-7.1B", Span: dialect.Span{Start: 3, End: 9}}
		join.InitialPeers = []string{"/dns4/a.example.org/tcp/1", "b c"}
		got := arguments(t, "sh", dialect.Of(dialect.Petals).Command(join))
		want := []string{
			"-m", "petals.cli.run_server", "lab/M-7.1B", "--dht_prefix", prefix, "--block_indices", "3:9",
			"--identity_path", "server.id", "--initial_peers", "/dns4/a.example.org/tcp/1", "b c",
		}
		if !slices.Equal(got, want) {
			t.Errorf("arguments = %q, want %q", got, want)
		}
	}
}

func TestCommandTakesNoOptionFromTheSwarm(t *testing.T) {
	for _, repository := range []string{"https://huggingface.co/--custom_module_path=/tmp/x", "https://example.org/lab/m", "https://huggingface.co/../../x", ""} {
		got := arguments(t, "sh", dialect.Of(dialect.Petals).Command(dialect.Join{Prefix: "--new_swarm", Repository: repository}))
		if want := []string{dialect.ModelPlaceholder, "--dht_prefix=--new_swarm"}; !slices.Equal(got[2:4], want) || got[len(got)-1] != dialect.PeersPlaceholder {
			t.Errorf("arguments for %q = %q", repository, got)
		}
	}
}

func TestSnippetKeepsAnnouncedTextInItsStrings(t *testing.T) {
	snippet := dialect.Of(dialect.BloomBee).Snippet(dialect.Client{Prefix: `m");exit("`, Adapters: []string{"a\nexit()\u2028"}})
	for _, want := range []string{"from bloombee import", `dht_prefix="m\");exit(\"",`, `# active_adapter="a\nexit()\u2028",`} {
		if !strings.Contains(snippet, want) {
			t.Errorf("%s is not in %s", want, snippet)
		}
	}
}

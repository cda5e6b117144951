package config_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/spf13/pflag"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/config"
)

const (
	peerA = "/ip4/127.0.0.1/tcp/1/p2p/12D3KooWRoJsPay4bca3uPFs5JPmja3FDTsjqXswa816UgcUbpuR"
	peerB = "/ip4/127.0.0.1/tcp/2/p2p/QmWiMR59eV9zTfVdCL9fZZLyY4AEMGfe17vwKhs4jMnDe7"
)

var serve = [][]string{{"config", "replay"}, config.Reaching, config.Crawling, config.Serving, config.Keeping}

func loadFor(t *testing.T, groups [][]string, needed int, file string, args ...string) (*config.Settings, []string, error) {
	t.Helper()
	if file != "" {
		path := filepath.Join(t.TempDir(), "config.yaml")
		if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
			t.Fatal(err)
		}
		args = append([]string{"--config", path}, args...)
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetNormalizeFunc(config.NormalizeFlag)
	s := config.Bind(flags, groups...)
	if err := flags.Parse(args); err != nil {
		return nil, nil, err
	}
	rest, err := s.Load(flags.Args(), needed)
	return s, rest, err
}

func load(t *testing.T, file string, args ...string) *config.Settings {
	t.Helper()
	s, rest, err := loadFor(t, serve, 0, file, args...)
	if err != nil || len(rest) > 0 {
		t.Fatalf("%q with %q leaves %q, %v", file, args, rest, err)
	}
	return s
}

func TestFlagThenVariableThenFile(t *testing.T) {
	t.Setenv("SWARMVITALS_TITLE", "variable")
	t.Setenv("SWARMVITALS_SWARM", "variable")
	t.Setenv("SWARMVITALS_MODEL", "a:1, b:2:lab/b")
	t.Setenv("SWARMVITALS_TOKEN", "")
	s := load(t, "title: file\nswarm: file\ntoken: file\nmodels: [c:3]\nhide_addresses: true\n", "--title", "flag", "--hide-addresses=false")
	got := []any{s.Title, s.Swarm, s.Token, s.HideAddresses, s.Listen, s.Crawl.Models}
	want := []any{"flag", "variable", "file", false, "127.0.0.1:5000", []seen.ModelSpec{{Prefix: "a", NumBlocks: 1}, {Prefix: "b", NumBlocks: 2, Repository: "lab/b"}}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestInitialPeersAsPeoplePasteThem(t *testing.T) {
	for _, args := range [][]string{
		{"--initial-peers", peerA, "--initial-peers", peerB},
		{"--initial_peers", peerA, peerB, "--title", "x"},
		{"--initial-peers=" + peerA + "," + peerB + ","},
		{"--initial-peers", " " + peerA + " \\\r\n " + peerB},
		{"--initial_peers", "['" + peerA + "',", "'" + peerB + "']"},
	} {
		if got := load(t, "", args...).DHT.InitialPeers; !slices.Equal(got, []string{peerA, peerB}) {
			t.Errorf("%q gives %q", args, got)
		}
	}
	const target = "/ip4/127.0.0.1/tcp/3/p2p/x"
	for _, args := range [][]string{{target, "--initial_peers", peerA, peerB}, {"--initial_peers", peerA, peerB, target}} {
		s, rest, err := loadFor(t, serve, 1, "", args...)
		if err != nil || !slices.Equal(rest, []string{target}) || len(s.DHT.InitialPeers) != 2 {
			t.Errorf("%q leaves %q, %v", args, rest, err)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Setenv("SECRET", "s3cret")
	t.Setenv("PRIORITY", "2")
	const clean = `initial_peers:
  - ` + peerA + `
  - ` + peerB + `
update_period: 90s
retention: 30d
dial_private: off
token: s3cret
models:
  - {prefix: m, blocks: 8, limited: true}
backends:
  - {url: "http://127.0.0.1:1", priority: 2, api_key: s3cret}
backend_poll_period: 1m
`
	want := load(t, clean)
	if want.UpdatePeriod != 90*time.Second || want.Retention != 30*24*time.Hour || want.DHT.DialPrivate != dht.Off ||
		!want.Crawl.Models[0].Limited || len(want.Fleet.Backends) != 1 || want.Fleet.PollPeriod != time.Minute {
		t.Fatalf("the clean file gives %+v", want)
	}
	for name, file := range map[string]string{
		"BOM and CRLF": "\uFEFF" + strings.ReplaceAll(clean, "\n", "  \r\n\r\n"),
		"documents":    "---\n" + clean + "---\n",
		"spellings": strings.NewReplacer("update_period: 90s", "Update-Period: 90", "30d", "30 Days", "off", "False", "limited: true", "Limited: Yes",
			"api_key", "API-key", "blocks: 8", `blocks: "8"`, "1m", "1 min").Replace(clean),
		"variables":     strings.NewReplacer("s3cret", `"${SECRET}"`, "priority: 2", `priority: "${PRIORITY}"`).Replace(clean),
		"lists of text": strings.NewReplacer(":\n  - "+peerA+"\n  - ", ": "+peerA+", ", "  - {", "  {").Replace(clean),
	} {
		if diff := cmp.Diff(want, load(t, file), cmpopts.IgnoreUnexported(config.Settings{})); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestBadFilesNameTheLine(t *testing.T) {
	for file, want := range map[string]string{
		"title: x\ninital_peers: []\n":                     `line 2: unknown key "inital_peers"; did you mean initial_peers?`,
		"models:\n  - prefix: m\n    num_blocks: 3\n":      `line 3: unknown key "num_blocks"`,
		"alerts:\n  receivers:\n    - colour: red\n":       `line 3: unknown key "colour"`,
		"title: a\nTitle: b\n":                             "line 2: title is set already, on line 1",
		"retention: 90\n":                                  "line 1: retention: it must be a length of time with its unit",
		"update_period: 0\n":                               "line 1: update_period: it must be longer than 0",
		"dial_private: maybe\n":                            "one of: auto, off, on",
		"token: ${UNSET_FOR_THIS_TEST}\n":                  "line 1: token: the environment variable UNSET_FOR_THIS_TEST is not set",
		"token: $SWARM_TOKEN\n":                            "line 1: token: an environment variable is written with braces",
		"serving:\n  credentials: {key: a, secret: $S}\n":  "line 2: secret: an environment variable is written with braces",
		"title: [a, b]\n":                                  "line 1: title: it takes a single value",
		"models:\n  - {prefix: a.b, blocks: 1}\n":          "line 2: models: a DHT prefix has no dot",
		"models:\n  - {prefix: a, blocks: many}\n":         "line 2",
		"models: [a:1, a:2]\n":                             `"a" is given twice`,
		"models: [a:5000]\n":                               "from 1 to 4096",
		"models:\n\t- a:1\n":                               "spaces, not tabs",
		"```yaml\ntitle: a\n```\n":                         "belong to Markdown",
		"title:\u00a0a\nswarm: b\n":                        "no-break spaces",
		"title: a\n---\ntitle: b\n":                        "line 3: a second YAML document",
		"just text\n":                                      "'key: value'",
		"initial_peers: /ip/127.0.0.1/tcp/1\n":             "use /ip4/127.0.0.1/tcp/1",
		"swarm: ../other\n":                                "--swarm",
		"only_configured_models: true\n":                   "needs at least one --model",
		"backends:\n  - &a\n    <<: *a\n":                  "line 3",
		"# " + strings.Repeat("x", 1<<20) + "\ntitle: a\n": "1 MiB",
	} {
		if _, _, err := loadFor(t, serve, 0, file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q gives %v, want %q", file, err, want)
		}
	}
}

func TestOneFileServesEveryCommand(t *testing.T) {
	status := [][]string{{"config"}, config.Reaching}
	s, _, err := loadFor(t, status, 0, "initial_peers: "+peerA+"\ntoken: ${UNSET_FOR_THIS_TEST}\nbackends:\n  - url: ${UNSET_FOR_THIS_TEST}\n")
	if err != nil || !s.HasSwarm() || s.Fleet.Enabled() {
		t.Errorf("got %+v, %v", s, err)
	}
	if _, _, err := loadFor(t, status, 0, "backends:\n  - uri: x\n"); err == nil {
		t.Error("an unknown key of another command's section passes")
	}
}

// Only the settings are read. Nothing is dialled.
func TestThePresetFillsInWhatIsNotGiven(t *testing.T) {
	if s := load(t, "", "--network", "Petals"); len(s.DHT.InitialPeers) != 4 || len(s.Crawl.Models) != 2 {
		t.Errorf("the preset gives %+v", s)
	}
	if s := load(t, "", "--network", "petals", "--initial-peers", peerA); len(s.DHT.InitialPeers) != 1 || len(s.JoinPeers) != 0 || len(s.Crawl.Models) != 2 {
		t.Errorf("the preset with an initial peer gives %+v", s)
	}
}

package config_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/swarmvitals/swarmvitals/internal/config"
)

const twoSwarms = `title: All of them
update_period: 30s
token: $${NOT_A_VARIABLE}
public_url: https://health.example.org/
models: [shared:2]
notice: {text: For all, link: "https://example.org/all"}
alerts:
  receivers: [{name: ops, url: "http://127.0.0.1:1/hook"}]
  rules: [{when: crawl_stale}]
swarms:
  - name: lab
    swarm: default
    initial_peers: ` + peerA + `
  - name: größe
    title: Second
    initial_peers: ` + peerB + `
    update_period: 5m
    model: own:3
    notice: Only here
    alerts:
      rules: [{when: model_broken, to: ops}]
`

func TestAnEntryReplacesWhatTheTopLevelGives(t *testing.T) {
	describe := func(s *config.Settings) []any {
		return []any{
			s.Name, s.Swarm, s.Title, s.DHT.InitialPeers, s.UpdatePeriod, s.Token, len(s.Crawl.Models), s.Crawl.Models[0].Prefix, s.Notice, s.NoticeURL,
			s.Alerts.DashboardURL, len(s.Alerts.Receivers), len(s.Alerts.Rules), string(s.Alerts.Rules[0].When),
		}
	}
	want := [][]any{{
		"lab", "default", "lab", []string{peerA}, 30 * time.Second, "${NOT_A_VARIABLE}", 1, "shared", "For all", "https://example.org/all",
		"https://health.example.org/swarms/lab", 1, 1, "crawl_stale",
	}, {
		"größe", "größe", "Second", []string{peerB}, 5 * time.Minute, "${NOT_A_VARIABLE}", 1, "own", "Only here", "",
		"https://health.example.org/swarms/gr%C3%B6%C3%9Fe", 1, 1, "model_broken",
	}}
	var got [][]any
	for _, s := range load(t, strings.Replace(twoSwarms, "ö", "o\u0308", 1)).Each() {
		got = append(got, describe(s))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	s := load(t, twoSwarms, "--update-period", "1s", "--title", "The list")
	if second := s.Swarms[1]; second.UpdatePeriod != time.Second || second.Title != "Second" || s.Title != "The list" {
		t.Errorf("with flags, the period is %v and the titles are %q and %q", second.UpdatePeriod, second.Title, s.Title)
	}
}

func TestEveryCommandNamesTheLineOfEveryMistake(t *testing.T) {
	const (
		receiver = "alerts:\n  receivers:\n    - url: http://127.0.0.1:1/hook\n"
		lab      = "swarms:\n  - name: lab\n    initial_peers: " + peerA + "\n"
	)
	for _, tt := range []struct {
		file string
		line int
		want string
	}{
		{"title: a\ninitial_peers:\n  - " + peerA + "\n  - /ip4/127.0.0.1\n", 4, "initial peer"},
		{"title: a: b\nswarm: c\n", 1, "not allowed"},
		{"title: a\n\nswarm: *nowhere\nlisten: 1\n", 3, "unknown anchor"},
		{"title: a\nswarm: caf\xe9 \nlisten: 1\n", 2, "UTF-8"},
		{"title: a\njoin_peers: nonsense\n", 2, "join peer"},
		{"title: a\nlisten: nowhere\n", 2, "host and port"},
		{"title: a\nlisten: :70000\n", 2, "host and port"},
		{"title: a\nswarm: ../x\n", 2, "letters"},
		{"title: a\nupdate_period: 1ns\n", 2, "at least"},
		{"title: a\nupdate_period: 9999d\n", 2, "at most"},
		{"title: a\nretention: 0s\n", 2, "at least"},
		{"title: a\nhistory: mysql://user:hunter2@db\n", 2, "sqlite"},
		{"title: a\nstore: ftp://user:hunter2@db\n", 2, "scheme"},
		{"title: a\npublic_url: example.org\n", 2, "https://HOST"},
		{"title: a\nbase_path: /a b\n", 2, "a path such as"},
		{"title: a\ntrusted_proxies: [proxy]\n", 2, "IP address"},
		{"notice: a\nnotice_url: javascript:alert(1)\n", 2, "https://"},
		{"title: a\nnotice: {text: a, url: 'javascript:alert(1)'}\n", 2, "https://"},
		{"title: a\nnotice: " + strings.Repeat("x", 1001) + "\n", 2, "1000 characters"},
		{"backends:\n  - url: http://127.0.0.1:1\n  - url: nonsense\n", 3, "entry 2"},
		{"title: a\nbackend_poll_period: 1ns\n", 2, "at least"},
		{"title: a\nbackend_timeout: 1ns\n", 2, "at least"},
		{receiver + "    - url: nonsense\n", 4, "receiver 2"},
		{receiver + "  rules:\n    - when: model_broken\n    - when: nonsense\n", 6, "nonsense"},
		{receiver + "  rules:\n    - {when: model_broken, repeat: 1ns}\n", 5, "repeat"},

		{"swarms:\n  - lab\n", 2, "'key: value'"},
		{"swarms:\n  - initial_peers: " + peerA + "\n", 2, "no name"},
		{"swarms:\n  - title: a\n    name: a/b\n", 3, "letters"},
		{lab + "  - name: Lab\n", 4, "on line 2 is called Lab too"},
		{lab + "  - name: other\n    swarm: lab\n", 4, "under the name lab too"},
		{lab + "    listen: :1\n", 4, "top level"},
		{lab + "    colour: red\n", 4, "unknown key"},
		{lab + "initial_peers: " + peerB + "\n", 4, "move it into an entry"},
		{lab + "  - name: other\n    initial_peers: nonsense\n", 5, "swarm other: initial peer"},
		{receiver + "  rules: [{when: crawl_stale}]\n" + lab + "    alerts:\n      rules:\n        - when: nonsense\n", 10, "swarm lab"},
		{receiver + "  rules: [{when: crawl_stale, to: nobody}]\n" + lab + "    alerts:\n      receivers: [{url: 'http://127.0.0.1:2'}]\n", 4, "swarm lab"},
		{"swarms:\n" + strings.Repeat("  - name: a\n", 65), 1, "the limit is 64"},
	} {
		for _, command := range [][][]string{serve, {{"config"}, config.Reaching}} {
			_, _, err := loadFor(t, command, 0, tt.file)
			if err == nil || config.Line(err) != tt.line || !strings.Contains(err.Error(), tt.want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%.200q gives %v, want %q at line %d", tt.file, err, tt.want, tt.line)
			}
		}
	}
}

func TestRereadKeepsFlagsAndVariablesAndSetsBackWhatNeedsARestart(t *testing.T) {
	t.Setenv("SWARMVITALS_TOKEN", "variable")
	running := load(t, "title: before\ngeoip: gone.mmdb\n", "--initial_peers", peerA, peerB)
	t.Setenv("SWARMVITALS_TOKEN", "later")
	if err := os.WriteFile(running.File(), []byte("title: after\ntoken: file\nlisten: :1\nhistory: off\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	s, err := running.Reread()
	if err != nil {
		t.Fatal(err)
	}
	if s.Title != "after" || s.GeoIP != "" || s.Token != "variable" || !slices.Equal(s.DHT.InitialPeers, []string{peerA, peerB}) || running.Title != "before" {
		t.Errorf("got %+v", s)
	}
	if keys := s.KeepFixed(running); !slices.Equal(keys, []string{"listen", "history"}) || s.Fixed != running.Fixed {
		t.Errorf("a restart is needed for %v, and %+v is left", keys, s.Fixed)
	}
}

package app_test

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
)

func TestAReloadAppliesSettingsAndKeepsStreamsAndData(t *testing.T) {
	peer, _, _ := simulate(t, "llama")
	file := "update_period: 1h\ninitial_peers: " + peer + "\n"
	m := start(t, t.TempDir(), file)
	m.await("/api/v1/state", "llama")
	stream := sim.Must(http.Get(m.url("/api/v2/stream"))) //nolint:bodyclose // the next line does
	defer stream.Body.Close()

	m.reload(file + "title: Renamed\nnotice: <b>Moving</b>\nnotice_url: https://example.org/news")
	m.shows("/", http.StatusOK, "Renamed", "&lt;b&gt;Moving&lt;/b&gt;", `href="https://example.org/news"`, "llama")
	m.shows("/api/v2/swarm", http.StatusOK, `"stale":false`, `"url":"https://example.org/news"`)

	// The next crawl is an hour away, unless the reload starts one.
	m.reload(file + "models: added:3")
	for lines := bufio.NewScanner(stream.Body); !strings.Contains(lines.Text(), `"added"`); {
		if !lines.Scan() {
			t.Fatalf("the stream ended: %v", lines.Err())
		}
	}
	if page := m.shows("/", http.StatusOK); strings.Contains(page, "Moving") {
		t.Error("a notice that was removed is still shown")
	}

	otherPeer, _, _ := simulate(t, "bloom")
	m.reload("update_period: 2h\ninitial_peers: " + otherPeer)
	m.await("/api/v2/swarm", `"prefix":"bloom"`, `"update_period_seconds":7200`)
	if got := m.findings(""); got != "" {
		t.Error(got)
	}
}

func TestABadFileChangesNothingAndAFixedSettingSaysSo(t *testing.T) {
	peer, _, _ := simulate(t, "llama")
	file := "initial_peers: " + peer + "\n"
	m := start(t, t.TempDir(), file+"title: First")
	m.await("/readyz")
	for _, step := range []struct{ file, title, findings string }{
		{file + "title: Second\ntoken: [hunter2]", "First", "config_invalid: The changed config file was refused at line 3."},
		{file + "title: Second\ngeoip: missing.mmdb", "First", "config_invalid: "},
		{"title: Second", "First", "config_invalid: "},
		{file + "title: Second\nlisten: 1\nhistory: off", "Second", "restart_needed: The config file has changes that take effect only at a restart: listen, history.\n"},
		{file + "title: Third\nlisten: 1", "Third", "at a restart: listen.\n"},
		{file + "title: Fourth", "Fourth", ""},
	} {
		m.reload(step.file)
		m.await("/api/v2/swarm", `"title":"`+step.title+`"`)
		if got := m.findings(""); !strings.Contains(got, step.findings) || strings.Count(got, "\n") != min(len(step.findings), 1) {
			t.Errorf("after %q, the findings are %q, want %q", step.file, got, step.findings)
		}
		m.shows("/api/v2/events", http.StatusOK)
	}
	if m.reload(file + "data_dir: elsewhere"); m.logged("keys=data_dir") != 1 {
		t.Error("the log does not say that the flag wins over the changed key")
	}
}

func TestAReloadAddsAndRemovesSwarms(t *testing.T) {
	peer, _, _ := simulate(t, "llama")
	list := func(names ...string) (file string) {
		for _, name := range names {
			file += fmt.Sprintf("  - {name: %s, initial_peers: %s}\n", name, peer)
		}
		return "swarms:\n" + file
	}
	folder := t.TempDir()
	m := start(t, folder, list("a", "b"))
	m.await("/swarms/b/readyz")
	m.reload(list("a", "c"))
	m.await("/swarms/c/readyz")
	m.shows("/swarms/b/readyz", http.StatusNotFound)

	// Another process can now have b. A reload that wants it back fails as a whole, and lets go of d again.
	start(t, folder, list("b"))
	m.reload(list("a", "d", "b"))
	m.await("/", "The changed config file was refused")
	m.shows("/swarms/c/readyz", http.StatusOK)
	m.shows("/swarms/d/readyz", http.StatusNotFound)
	start(t, folder, list("d"))
}

func TestAReloadAddsChangesAndRemovesBackends(t *testing.T) {
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"data": [{"id": "whole"}]}`)
	}))
	t.Cleanup(backend.Close)
	peer, _, _ := simulate(t, "llama")
	file := "initial_peers: " + peer + "\n"
	m := start(t, t.TempDir(), file)
	m.shows("/api/v2/backends", http.StatusNotFound)
	m.reload(file + "backends: [{name: first, url: " + backend.URL + "}]")
	m.await("/api/v2/backends", `"state":"online"`)
	m.reload(file + "backends: [{name: renamed, url: " + backend.URL + "}]\nbackend_poll_period: 100ms")
	m.shows("/api/v2/backends", http.StatusOK, "renamed", `"state":"online"`)
	backend.Close()
	m.await("/api/v2/backends", `"state":"offline"`)
	m.reload(file)
	m.shows("/api/v2/backends", http.StatusNotFound)
}

package local

import (
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
)

func TestAFolderKeepsOneTokenForItsOwner(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "new")
	tokens := make([]string, 4)
	var starting sync.WaitGroup
	for i := range tokens {
		starting.Go(func() { tokens[i], _ = KeepToken(folder) })
	}
	starting.Wait()
	if got := slices.Compact(tokens); len(got) != 1 || len(got[0]) < 26 {
		t.Errorf("monitors that start together got %q", got)
	}
	if err := os.Remove(TokenFile(folder)); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(TokenFile(folder), []byte("\uFEFFby hand \r\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	if got, err := KeepToken(folder); got != "by hand" || err != nil {
		t.Errorf("KeepToken() = %q, %v", got, err)
	}
	if info, err := os.Stat(TokenFile(folder)); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the token's file is %v, %v", info, err)
	}
}

func TestAKilledMonitorIsNotRunning(t *testing.T) {
	folder, want := t.TempDir(), Monitor{Swarm: "lab", Address: Dialable(netip.MustParseAddrPort("[::]:5000"))}
	record, err := OpenRecord(folder, "lab")
	if err != nil || record.Write(want) != nil {
		t.Fatal(err)
	}
	if got := Running(folder); !slices.Equal(got, []Monitor{want}) {
		t.Errorf("Running() = %v", got)
	}
	_ = record.lock.Close()
	if got := Running(folder); got != nil {
		t.Errorf("without the lock, Running() = %v", got)
	}
}

func TestWhichURLsAreTheMonitors(t *testing.T) {
	m := Monitor{Address: netip.MustParseAddrPort("127.0.0.1:5000"), PublicURL: "https://example.org/swarm"}
	for address, want := range map[string]bool{
		"http://127.0.0.1:5000": true, "http://LocalHost:5000/swarms/lab": true, "https://Example.org/swarm/swarms/lab": true,
		"http://127.0.0.1:5001": false, "http://127.0.0.2:5000": false, "http://[::1]:5000": false, "http://localhost": false,
		"http://example.org/swarm": false, "https://example.org": false, "https://example.org/swarmy": false,
		"https://example.org/swarm/../other": false, "https://example.org:8443/swarm": false, "http://127.0.0.1:5000@example.net": false,
	} {
		u, _ := url.Parse(address)
		if got := m.ListensAt(u) || m.PublishedAt(u); got != want {
			t.Errorf("whether %s is the monitor's is %t", address, got)
		}
	}
}

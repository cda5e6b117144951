//go:build integration

package integration

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// awaitSnapshot waits for a whole snapshot in a data folder, and returns the path of its manifest.
func awaitSnapshot(t *testing.T, dataDir string) string {
	path := filepath.Join(dataDir, "snapshots", "default", "manifest.json")
	testenv.WaitFor(t, "a snapshot", func() bool {
		manifest, _ := os.ReadFile(path)
		return strings.Contains(string(manifest), `"generation"`)
	})
	return path
}

func TestIntegrationRestartShowsTheLastSnapshot(t *testing.T) {
	swarm, dir := startGrowingSwarm(t), t.TempDir()
	args := []string{swarm.peersFlag, "--data-dir", dir, "--update-period=1h", "--probe-timeout=2m"}
	first := startInstance(t, args...)
	manifest := awaitSnapshot(t, dir)
	crawled := first.status().UpdatedAt
	first.Kill()

	swarm.Bootstrap().SetSilent(true) // the first crawl cannot end
	second := startInstance(t, args...)
	second.await("the snapshot", func(s instanceStatus) bool { return s.Ready })
	if status := second.status(); !status.Stale || !status.UpdatedAt.Equal(crawled) {
		t.Errorf("after a restart: %+v, want the crawl of %v, stale", status, crawled)
	}
	second.awaitText("/api/v1/state", swarm.Node("first").ID().String())
	second.Kill()

	if err := os.Truncate(manifest, 40); err != nil {
		t.Fatal(err)
	}
	third := startInstance(t, args...)
	third.await("snapshot_invalid", func(s instanceStatus) bool { return s.has(finding.SnapshotInvalid) && !s.Ready })
	third.Kill()

	swarm.Bootstrap().SetSilent(false)
	startInstance(t, args...).await("current data", func(s instanceStatus) bool {
		return s.UpdatedAt.After(crawled) && !s.Stale && len(s.Monitor.Findings) == 0
	})
}

func TestIntegrationFollow(t *testing.T) {
	swarm, redis, postgres, dir := startGrowingSwarm(t), testenv.Redis(t), testenv.StartPostgres(t), t.TempDir()
	shared := []string{"--store", redis.URL, "--history", postgres.URL}
	follower := startInstance(t, append(shared, "--follow", "--data-dir", dir)...)
	crawler := startInstance(t, append(shared, swarm.peersFlag, "--update-period=1s")...)
	crawler.awaitRecording()

	newcomer := swarm.join("newcomer")
	for _, path := range []string{"/api/v1/state", "/events", "/peers/" + newcomer, "/metrics", "/api/v2/events"} {
		follower.awaitText(path, newcomer)
	}
	testenv.WaitFor(t, "the same state from both", func() bool { return follower.get("/api/v1/state") == crawler.get("/api/v1/state") })

	checker := startInstance(t, append(shared, "--follow", swarm.peersFlag)...)
	checker.awaitText("/api/v1/is_reachable/"+newcomer, `"success":true`)

	if err := crawler.Cmd.Process.Signal(syscall.SIGTERM); err != nil || crawler.Wait() != nil {
		t.Fatalf("the crawling instance did not stop cleanly: %v, %v", err, crawler.Wait())
	}
	for _, i := range []*instance{follower, checker} {
		i.await("stale data", func(s instanceStatus) bool { return s.Stale && s.Monitor.Role == monitor.Follower })
	}

	follower.Kill()
	redis.Stop()
	follower = startInstance(t, append(shared, "--follow", "--data-dir", dir)...)
	follower.await("the local copy", func(s instanceStatus) bool { return s.Ready && s.Stale && s.has(finding.StoreFailing) })
	follower.awaitText("/api/v1/state", newcomer)
	follower.keepsSecrets()
}

func TestIntegrationReplayGivesTheSameState(t *testing.T) {
	swarm, dump := startGrowingSwarm(t), filepath.Join(t.TempDir(), "crawl.json")
	if err := swarm.Load(simswarm.Must(simswarm.ReadScenario(filepath.Join(testenv.Root(), "testdata", "recorded", "mixed", "scenario.json")))); err != nil {
		t.Fatal(err)
	}
	status := func(args ...string) (string, int) {
		cmd := testenv.Command(t, append([]string{"status"}, args...)...)
		output, _ := cmd.Output()
		return strings.TrimSpace(string(output)), cmd.ProcessState.ExitCode()
	}
	live, liveCode := status(swarm.peersFlag, "--json", "--dump", dump, "--update-period=45s", "--probe-timeout=2s")
	if !strings.Contains(live, swarm.Node("first").ID().String()) {
		t.Fatalf("status exited %d with %s", liveCode, live)
	}
	swarm.Stop()

	if replayed, code := status("--replay", dump, "--json"); replayed != live || code != liveCode {
		t.Errorf("status --replay exited %d with\n%s\nand the crawl %d with\n%s", code, replayed, liveCode, live)
	}
	if text, _ := status("--replay", dump); !strings.Contains(text, "Replay") {
		t.Errorf("the replay is not labelled:\n%s", text)
	}
	replay := startInstance(t, "--replay", dump, "--hide-addresses=false")
	replay.await("a labelled replay", func(s instanceStatus) bool { return s.Ready && s.Source == monitor.Replay })
	if served := strings.TrimSpace(replay.get("/api/v1/state")); served != live {
		t.Errorf("serve --replay gives\n%s\nand the crawl gave\n%s", served, live)
	}
}

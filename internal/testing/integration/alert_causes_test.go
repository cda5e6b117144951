//go:build integration

package integration

import (
	"regexp"
	"testing"

	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

func TestIntegrationDeadBootstrapPeerSendsOneMessageOrNoneIfSilenced(t *testing.T) {
	swarm, hook := startGrowingSwarm(t), startAlertHook(t)
	config := hook.config(t, "  rules: [{when: newcomers_cannot_join, for: 0s}, {when: model_broken, for: 0s}, "+
		"{when: bootstrap_down, for: 0s}, {when: crawl_stale, for: 0s}]\ntoken: sesame")
	monitor := startInstance(t, swarm.peersFlag, "--config", config, "--update-period=1s")
	monitor.token = "sesame"
	monitor.awaitRecording()
	expect := func(messages int) {
		t.Helper()
		crawled := monitor.status().UpdatedAt
		monitor.await("another crawl", func(s instanceStatus) bool { return s.UpdatedAt.After(crawled) })
		monitor.awaitText("/api/v2/alerts", `"queued":0`)
		hook.mu.Lock()
		defer hook.mu.Unlock()
		if len(hook.got) != messages {
			t.Fatalf("got %+v, want %d messages", hook.got, messages)
		}
	}

	id := silenceID(silenceCommand(t, 0, "active", "add", swarm.Bootstrap().Multiaddr(), "--duration", "1h", "--via", monitor.url, "--token", "sesame"))
	swarm.Bootstrap().Stop()
	for _, kind := range []string{"bootstrap_down", "newcomers_cannot_join", "model_broken"} {
		monitor.awaitText("/api/v2/alerts", `"kind":"`+kind+`"`)
	}
	expect(0)
	testenv.WaitFor(t, "the model's planned downtime", func() bool {
		return regexp.MustCompile(`"planned_seconds":[1-9]`).MatchString(monitor.get("/api/v2/history?model=model"))
	})

	silenceCommand(t, 0, "Ended", "end", id, "--via", monitor.url, "--token", "sesame")
	hook.await(t, "bootstrap_down", "firing")
	expect(1)
}

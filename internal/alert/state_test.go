package alert

import (
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/fleet"
)

func savedBy(t *testing.T, path string) *memoryStore {
	t.Helper()
	saved, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return &memoryStore{state: saved}
}

// The first release wrote this file while a backend was offline, one receiver had been told, and the other failed.
func TestStateOfTheFirstReleaseOpensWhole(t *testing.T) {
	const id = "91a10df610d51042"
	store := savedBy(t, "testdata/fleet-v1.alerts.json")
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2026, 12, 27, 0, 0, 0, 0, time.UTC)))
		ops, chat := newHook(t, "ops.test"), newHook(t, "chat.test")
		const receivers = "receivers: [{name: ops, url: 'https://ops.test'}, {name: chat, url: 'https://chat.test'}]\n"
		config := parseConfig(t, receivers+"rules: [{when: backend_offline, for: 0s}, {when: model_no_backend, models: [qwen], for: 1h}]")
		config.DashboardURL = "https://health.test"
		e := standingBy(t, receivers, store)
		e.reconfigure(t, config)
		e.Lead(0)
		if queued := ops.expect(t, aOffline)[0]; queued.ID != id || queued.URL != "https://health.test/fleet" {
			t.Errorf("the queued message went as %+v", queued)
		}
		if open := e.Overview().Alerts; len(open) != 2 || open[0].ID != id || !open[0].Firing || open[1].Subject != "qwen" || open[1].Firing {
			t.Errorf("open alerts = %+v", open)
		}
		e.polls(10, "x")
		e.polls(1, ".")
		for _, receiver := range []*hook{ops, chat} {
			if recovery := receiver.expect(t, aOnline)[0]; recovery.ID != id {
				t.Errorf("the recovery has ID %s", recovery.ID)
			}
		}
	})
}

func TestEndpointsThatTheFirstReleaseExpectedStillAre(t *testing.T) {
	store := savedBy(t, "testdata/state-v1.json")
	synctest.Test(t, func(t *testing.T) {
		ops := newHook(t, "ops.test")
		e := leading(t, toOps, store)
		e.holds(fleet.Report{ContainersKnown: true})
		ops.expect(t, llamaBroken, "Alert: Endpoint chat is down")
		if !slices.ContainsFunc(e.Overview().Alerts, func(a Alert) bool { return a.Subject == "llama" && a.Cause == "south left." }) {
			t.Errorf("open alerts = %+v", e.Overview().Alerts)
		}
	})
}

//go:build integration && linux

package integration

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// told returns the IDs of the alerts that have been sent with this status.
func (h *alertHook) told(status string) []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	var ids []string
	for _, body := range h.got {
		if body.Status == status {
			ids = append(ids, body.ID)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(ids)))
}

// Each round breaks or mends the model, stops or starts the database, and kills the monitor at a random moment.
func TestIntegrationNothingIsLostWhileTheMonitorAndTheDatabaseComeAndGo(t *testing.T) {
	const outages = 8
	swarm, postgres, hook := startTwoHalves(t, 1), testenv.StartPostgres(t), startAlertHook(t)
	folder := t.TempDir()
	// The silenced rule always holds, so a silence that is forgotten shows as a message.
	config := hook.config(t, "  rules: [{when: model_broken, for: 0s}, {when: server_down, servers: [absent], for: 3s}]")
	args := swarm.serveArgs("--history", postgres.URL, "--data-dir", folder, "--config", config)
	monitor, site := testenv.Serve(t, args...)
	testenv.WaitFor(t, "the silence to be taken", func() bool {
		return testenv.Command(t, "silence", "add", "--kind", "server_down", "--duration", "1h", "--via", site, "--data-dir", folder).Run() == nil
	})
	testenv.WaitFor(t, "the history", func() bool { return strings.Contains(historyPage(site+"/api/v2/history?model=llama"), `"ratio":1`) })

	random, databaseUp := rand.New(rand.NewPCG(3, 3)), true
	for round := range 2 * outages {
		if random.IntN(2) == 0 {
			map[bool]func(){true: postgres.Stop, false: postgres.Start}[databaseUp]()
			databaseUp = !databaseUp
		}
		swarm.set(0, []simswarm.State{simswarm.Offline, simswarm.Online}[round%2])
		<-time.After(time.Duration(random.Int64N(int64(300 * time.Millisecond))))
		monitor.Kill()
		monitor, site = testenv.Serve(t, args...)
		status := []string{"firing", "resolved"}[round%2]
		testenv.WaitFor(t, "the message", func() bool { return len(hook.told(status)) > round/2 })
	}
	if !databaseUp {
		postgres.Start()
	}

	var kinds []string
	testenv.WaitFor(t, "every event", func() bool {
		events, _ := eventLog(site)
		kinds = nil
		for _, e := range events {
			if strings.HasPrefix(e.Kind, "model_") {
				kinds = append(kinds, e.Kind)
			}
		}
		return len(kinds) >= 2*outages
	})
	if want := slices.Repeat([]string{"model_broken", "model_recovered"}, outages); !slices.Equal(kinds, want) {
		t.Errorf("the events are %v", kinds)
	}
	if firing, resolved := hook.told("firing"), hook.told("resolved"); len(firing) != outages || !slices.Equal(firing, resolved) {
		t.Errorf("these alerts were sent: %v, and these ended: %v", firing, resolved)
	}
	if silences := historyPage(site + "/api/v2/silences"); !strings.Contains(silences, "server_down") {
		t.Errorf("the silences are %s", silences)
	}
}

//go:build integration && linux

package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

type recordedUptime struct {
	Start, End time.Time
	Up         float64 `json:"up_seconds"`
	Down       float64 `json:"down_seconds"`
}

// decodePage waits for a page, and decodes it.
func decodePage(t *testing.T, url string, into any) {
	t.Helper()
	testenv.WaitFor(t, url, func() bool { return json.Unmarshal([]byte(historyPage(url)), into) == nil })
}

// The release with history schema 1 wrote testdata/schema1, and answers.json is what its API then said. Its model broke,
// recovered and broke again, while the receiver "ops" was down. So one alert is open, and three messages are queued.
func TestIntegrationDataOfTheFirstReleaseOpensWhole(t *testing.T) {
	for _, database := range []string{"sqlite", "postgres"} {
		t.Run(database, func(t *testing.T) {
			fixture, folder, location := filepath.Join("testdata", "schema1", database), filepath.Join(t.TempDir(), "data"), database
			simswarm.Must(0, os.CopyFS(folder, os.DirFS(filepath.Join(fixture, "data"))))
			if database == "postgres" {
				location = testenv.StartPostgres(t).URL
				load := exec.Command(testenv.Program(t, "psql"), "-v", "ON_ERROR_STOP=1", "-f", filepath.Join(fixture, "history.sql"), location)
				if output, err := load.CombinedOutput(); err != nil {
					t.Fatalf("%v: %s", err, output)
				}
			}
			var want struct {
				Events []loggedEvent
				Uptime map[string]recordedUptime
			}
			simswarm.Must(0, json.Unmarshal(simswarm.Must(os.ReadFile(filepath.Join(fixture, "answers.json"))), &want))
			slices.Reverse(want.Events)

			swarm, hook, config := startTwoHalves(t, 1), startAlertHook(t), filepath.Join(t.TempDir(), "config.yaml")
			swarm.set(0, simswarm.Offline)
			simswarm.Must(0, os.WriteFile(config, fmt.Appendf(nil,
				"alerts: {receivers: [{name: ops, url: '%s/%s'}], rules: [{when: model_broken, for: 0s}]}", hook.url, alertSecret), 0o600))
			_, site := testenv.Serve(t, swarm.serveArgs("--data-dir", folder, "--history", location, "--retention", "500000h", "--config", config)...)

			var events []loggedEvent
			testenv.WaitFor(t, "the events", func() (ok bool) { events, ok = eventLog(site); return ok })
			if !slices.Equal(events, want.Events) {
				t.Errorf("events = %v\nwant %v", events, want.Events)
			}
			for query, was := range want.Uptime {
				var got struct{ Uptime recordedUptime }
				decodePage(t, fmt.Sprintf("%s/api/v2/history?%s&since=%d&until=%d", site, query, was.Start.Unix(), was.End.Unix()), &got)
				if got.Uptime.Up != was.Up || got.Uptime.Down != was.Down {
					t.Errorf("%s has the uptime %+v, want %+v", query, got.Uptime, was)
				}
			}
			sent := func() []alertBody {
				hook.mu.Lock()
				defer hook.mu.Unlock()
				return slices.Clone(hook.got)
			}
			testenv.WaitFor(t, "the three queued messages", func() bool { return len(sent()) >= 3 })
			testenv.WaitFor(t, "the open alert", func() bool { return strings.Contains(historyPage(site+"/api/v2/alerts"), sent()[2].ID) })

			// What began before the upgrade ends after it.
			swarm.set(0, simswarm.Online)
			testenv.WaitFor(t, "the alert to end", func() bool { return len(sent()) >= 4 })
			if got := sent(); got[2].Status != "firing" || got[3].Status != "resolved" || got[3].ID != got[2].ID {
				t.Errorf("the receiver got %+v", got)
			}
			var list struct {
				Outages []struct{ State, Cause string }
			}
			testenv.WaitFor(t, "the outage to end", func() bool {
				decodePage(t, site+"/api/v2/outages?kind=model", &list)
				return len(list.Outages) > 0 && list.Outages[0].State == "recovered"
			})
			if len(list.Outages) != 2 || !strings.Contains(list.Outages[1].Cause, "“south”") {
				t.Errorf("outages = %+v, want both, with their causes", list.Outages)
			}
		})
	}
}

func TestIntegrationAFrozenMonitorLeavesTheFleetsTimeUnknown(t *testing.T) {
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/models" {
			fmt.Fprint(w, `{"data": [{"id": "chat"}]}`)
		} else if r.URL.Path != "/health" {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(backend.Close)
	config := filepath.Join(t.TempDir(), "config.yaml")
	simswarm.Must(0, os.WriteFile(config, fmt.Appendf(nil, "{backend_poll_period: 1s, backends: [{name: gpu1, url: '%s'}]}", backend.URL), 0o600))
	monitor, site := testenv.Serve(t, "serve", "--config", config)
	uptime := func(period string) recordedUptime {
		var reply struct{ Uptime recordedUptime }
		decodePage(t, site+"/api/v2/history?backend=gpu1"+period, &reply)
		return reply.Uptime
	}
	testenv.WaitFor(t, "some uptime", func() bool { return uptime("").Up > 0 })

	simswarm.Must(0, monitor.Process.Signal(syscall.SIGSTOP))
	frozen := time.Now().Unix() + 1
	testenv.WaitFor(t, "five seconds to pass", func() bool { return time.Now().Unix() >= frozen+5 })
	simswarm.Must(0, monitor.Process.Signal(syscall.SIGCONT))
	testenv.WaitFor(t, "the record to go on", func() bool { return uptime(fmt.Sprintf("&since=%d", frozen+5)).Up > 0 })
	if got := uptime(fmt.Sprintf("&since=%d&until=%d", frozen, frozen+5)); got.Up+got.Down > 0 {
		t.Errorf("the frozen time counts as observed: %+v", got)
	}
}

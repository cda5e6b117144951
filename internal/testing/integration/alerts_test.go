package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

const alertSecret = "hunter2hunter2"

type alertBody struct{ ID, Status, Kind, Subject, Summary, URL string }

// alertHook is a webhook that can be made to fail.
type alertHook struct {
	url  string
	mu   sync.Mutex
	down bool
	got  []alertBody
}

func startAlertHook(t *testing.T) *alertHook {
	h := &alertHook{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.mu.Lock()
		defer h.mu.Unlock()
		var body alertBody
		if h.down || r.URL.Path != "/"+alertSecret || json.NewDecoder(r.Body).Decode(&body) != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		h.got = append(h.got, body)
	}))
	t.Cleanup(server.Close)
	h.url = server.URL
	return h
}

func (h *alertHook) setDown(down bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.down = down
}

// await returns the first message of this kind and status.
func (h *alertHook) await(t *testing.T, kind, status string) (found alertBody) {
	t.Helper()
	testenv.WaitFor(t, kind+" "+status, func() bool {
		h.mu.Lock()
		defer h.mu.Unlock()
		i := slices.IndexFunc(h.got, func(b alertBody) bool { return b.Kind == kind && b.Status == status })
		if i >= 0 {
			found = h.got[i]
		}
		return i >= 0
	})
	return found
}

func (h *alertHook) config(t *testing.T, rest string) string {
	t.Setenv("HOOK_SECRET", alertSecret)
	path := filepath.Join(t.TempDir(), "config.yaml")
	text := fmt.Sprintf("alerts:\n  receivers: [{name: ops, url: '%s/${HOOK_SECRET}'}]\n%s", h.url, rest)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func alertMetrics(t *testing.T, site string) string {
	t.Helper()
	response, err := http.Get(site + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}

func TestAlertOutlivesAFailingReceiverAndAKilledMonitor(t *testing.T) {
	for name, flags := range map[string][]string{"state in the history": nil, "state in a file": {"--history", "off"}} {
		t.Run(name, func(t *testing.T) {
			swarm := simswarm.Must(simswarm.Start(simswarm.Options{}))
			t.Cleanup(swarm.Close)
			server := simswarm.Must(swarm.Add("north", simswarm.NodeOptions{}))
			swarm.Announce(server, "llama", 0, 4, simswarm.Info{Throughput: 10})

			hook := startAlertHook(t)
			hook.setDown(true)
			args := append([]string{
				"serve", "--config", hook.config(t, "  rules: [{when: model_broken, for: 0}]"), "--data-dir", t.TempDir(),
				"--initial-peers", swarm.InitialPeers()[0], "--model", "llama:8", "--update-period", "1s", "--public-url", "https://health.example.org",
			}, flags...)
			first, site := testenv.Serve(t, args...)
			testenv.WaitFor(t, "the finding", func() bool { return strings.Contains(alertMetrics(t, site), `code="alerts_failing"`) })
			first.Kill()
			if log := first.Output(); !strings.Contains(log, "cannot deliver alerts") || strings.Contains(log, alertSecret) {
				t.Errorf("want the failure without the secret in the log:\n%s", log)
			}

			// The next monitor never sees the fault, so both messages can only come of the saved state.
			swarm.Announce(simswarm.Must(swarm.Add("south", simswarm.NodeOptions{})), "llama", 4, 8, simswarm.Info{Throughput: 10})
			hook.setDown(false)
			testenv.Serve(t, args...)
			alert, recovery := hook.await(t, "model_broken", "firing"), hook.await(t, "model_broken", "resolved")
			if alert.ID != recovery.ID || !strings.Contains(alert.Summary, "4–7") || alert.URL != "https://health.example.org/models/llama" {
				t.Errorf("alert %+v, recovery %+v", alert, recovery)
			}
		})
	}
}

func TestAlertOfABackendWithoutASwarm(t *testing.T) {
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }))
	t.Cleanup(backend.Close)
	hook := startAlertHook(t)
	testenv.Serve(t, "serve", "--config", hook.config(t,
		"  rules: [{when: backend_offline, for: 0s}]\nbackends: [{name: gpu-1, url: '"+backend.URL+"'}]"))
	if alert := hook.await(t, "backend_offline", "firing"); alert.Subject != "gpu-1" {
		t.Errorf("alert = %+v", alert)
	}
}

func TestAlertsTestCommand(t *testing.T) {
	hook := startAlertHook(t)
	config := hook.config(t, "")
	expect := func(code int, words string, args ...string) {
		t.Helper()
		cmd := testenv.Command(t, append([]string{"alerts", "test"}, args...)...)
		output, _ := cmd.CombinedOutput()
		if text := string(output); cmd.ProcessState.ExitCode() != code || !strings.Contains(text, words) || strings.Contains(text, alertSecret) {
			t.Errorf("exit %d with %q, want %d with %q", cmd.ProcessState.ExitCode(), text, code, words)
		}
	}
	expect(0, "ops: delivered", "--config", config)
	hook.await(t, "test", "test")
	hook.setDown(true)
	expect(1, "ops: failed: the reply was 503", "--config", config, "ops")
	expect(2, "no receiver is configured")
}

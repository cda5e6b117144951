//go:build integration

package integration

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// silenceCommand runs swarmvitals silence, and checks its exit code and output.
func silenceCommand(t *testing.T, code int, words string, args ...string) string {
	t.Helper()
	cmd := testenv.Command(t, append([]string{"silence"}, args...)...)
	output, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code || !strings.Contains(string(output), words) {
		t.Errorf("%q exits %d with %q, want %d with %q", args, cmd.ProcessState.ExitCode(), output, code, words)
	}
	return string(output)
}

// silenceID takes the table that adding a silence prints.
func silenceID(table string) string {
	_, row, _ := strings.Cut(table, "\n")
	id, _, _ := strings.Cut(row, " ")
	return id
}

func TestIntegrationSilenceCommand(t *testing.T) {
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }))
	t.Cleanup(backend.Close)
	config := startAlertHook(t).config(t, "token: sesame\nbackends: [{name: gpu-1, url: '"+backend.URL+"'}]")
	args := []string{"--config", config, "--data-dir", t.TempDir()}
	first := startInstance(t, args...)
	first.awaitText("/api/v2/alerts", `"silenced":false`)
	silenceCommand(t, 0, "No silence", "--via", first.url)
	silenceCommand(t, 1, "--token", "add", "gpu-1", "--duration", "1h", "--via", first.url)
	silenceCommand(t, 2, "--duration", "add", "gpu-1", "--via", first.url, "--config", config)
	silenceCommand(t, 2, "backend_offline", "add", "--kind", "offline", "--duration", "1h", "--via", first.url, "--config", config)
	id := silenceID(silenceCommand(t, 0, "active", "GPU-1", "--duration", "1h", "--reason", "New disk", "--config", config, "--listen", strings.TrimPrefix(first.url, "http://")))
	first.Kill()
	silenceCommand(t, 3, "no monitor answers", "list", "--via", first.url)

	second := startInstance(t, args...)
	second.awaitText("/api/v2/alerts", `"silenced":true`)
	second.awaitText("/fleet", "Planned work under way")
	silenceCommand(t, 0, "New disk", "list", "--via", second.url, "--token", "sesame")
	silenceCommand(t, 0, "Ended "+id, "end", id, "--via", second.url, "--token", "sesame")
	silenceCommand(t, 1, "No silence", "end", id, "--via", second.url, "--token", "sesame")
}

package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

func TestStatusSendsATrialRequestOnlyWhenAsked(t *testing.T) {
	var trials atomic.Int32
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			trials.Add(1)
			w.WriteHeader(http.StatusInternalServerError)
		}
		_, _ = io.WriteString(w, `{"data":[{"id":"chat","owned_by":"vllm"}]}`)
	}))
	defer backend.Close()
	file := filepath.Join(t.TempDir(), "fleet.yaml")
	if err := os.WriteFile(file, []byte("backends: [{name: gpu1, trial_period: 1h, url: '"+backend.URL+"'}]"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		flag, says   string
		exit, trials int
	}{{"--fleet", "gpu1 is online.", 0, 0}, {"--trial", "backend_trial_failed", 1, 1}} {
		cmd := exec.Command("swarmvitals", "status", "--config", file, test.flag)
		output, _ := cmd.CombinedOutput() // the exit code is checked
		if cmd.ProcessState.ExitCode() != test.exit || !strings.Contains(string(output), test.says) || int(trials.Load()) != test.trials {
			t.Errorf("with %s: %s after %d trials:\n%s", test.flag, cmd.ProcessState, trials.Load(), output)
		}
	}
}

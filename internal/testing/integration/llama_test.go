//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// tinyModels returns a folder with a working model file under each name.
func tinyModels(t *testing.T, names ...string) string {
	folder := t.TempDir()
	first := filepath.Join(folder, names[0]+".gguf")
	runFleetClient(t, nil, "python3", "testdata/tiny_gguf.py", first)
	for _, name := range names[1:] {
		if err := os.Link(first, filepath.Join(folder, name+".gguf")); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

// startLlama runs llama-server, and returns its URL once it takes calls. A router's servers end with it.
func startLlama(t *testing.T, args ...string) (*testenv.Process, string) {
	addr := testenv.FreeAddr(t)
	host, port, _ := net.SplitHostPort(addr)
	cmd := exec.Command(testenv.Program(t, "llama-server"), append(args, "--host", host, "--port", port, "--offline", "--threads", "1", "--no-warmup")...)
	cmd.Env, cmd.SysProcAttr = []string{"HOME=" + t.TempDir()}, &syscall.SysProcAttr{Setpgid: true}
	process := testenv.Start(t, cmd)
	t.Cleanup(func() { _ = syscall.Kill(-process.Process.Pid, syscall.SIGKILL) }) // it may have exited already
	testenv.WaitForPort(t, addr)
	waitForFleetText(t, "http://"+addr+"/health", `"ok"`)
	return process, "http://" + addr
}

func signalProcess(t *testing.T, pid int, signal syscall.Signal) {
	t.Helper()
	if err := syscall.Kill(pid, signal); err != nil {
		t.Fatal(err)
	}
}

// postModel makes a call about a model, such as a request for a token.
func postModel(t *testing.T, url, model string) {
	t.Helper()
	client := http.Client{Timeout: time.Minute}
	response, err := client.Post(url, "application/json", strings.NewReader(`{"model":"`+model+`","prompt":"Hi","max_tokens":1}`))
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
}

// failToLoad has a router try its broken model. It can miss that a model's server has exited, until it is told to unload it.
func failToLoad(t *testing.T, router, model string) {
	t.Helper()
	nudges := time.Tick(time.Second)
	testenv.WaitFor(t, "the router to call a model failed", func() bool {
		_, list := fleetGet(t, router+"/v1/models")
		switch {
		case strings.Contains(list, `"failed":true`):
			return true
		case !strings.Contains(list, `"value":"loading"`):
			postModel(t, router+"/models/load", model)
		default:
			select {
			case <-nudges:
				postModel(t, router+"/models/unload", model)
			default:
			}
		}
		return false
	})
}

func wantPick(t *testing.T, monitor, model string, status int, text string) {
	t.Helper()
	if got, body := fleetGet(t, monitor+"/api/v2/pick?model="+model); got != status || !strings.Contains(body, text) {
		t.Errorf("a pick of %s answered %d %s, want %d with %s", model, got, body, status, text)
	}
}

func TestIntegrationLlamaServerIsTriedFrozenThawedAndKilled(t *testing.T) {
	llama, url := startLlama(t, "--model", filepath.Join(tinyModels(t, "tiny"), "tiny.gguf"), "--alias", "tiny", "--metrics")
	_, monitor := serveFleet(t, fmt.Sprintf(
		"{hide_addresses: false, backend_poll_period: 200ms, backend_timeout: 2s, backends: [{name: real, url: '%s', aliases: {chat: tiny}, trial_period: 200ms}]}", url))
	backends := monitor + "/api/v2/backends"

	waitForFleetText(t, backends, `"state":"online"`, `"kind":"llama.cpp"`, `"models":["tiny"]`, `"parameters":26912`,
		`"outcome":"passed"`, `"first_token_seconds":0.`, `"requests_waiting":0`)
	waitForFleetText(t, monitor+"/api/v2/pick?model=chat", `"url":"`+url+`"`, `"model":"tiny"`)
	testenv.WaitFor(t, "the trials' own tokens to show as load", func() bool {
		var reply struct {
			Backends []struct {
				Load struct {
					Tokens float64 `json:"tokens_per_second"`
				}
			}
		}
		_, body := fleetGet(t, backends)
		return json.Unmarshal([]byte(body), &reply) == nil && reply.Backends[0].Load.Tokens > 0
	})

	signalProcess(t, llama.Process.Pid, syscall.SIGSTOP)
	waitForFleetText(t, backends, `"state":"offline"`, `"reason":"timed out after 2s"`)
	wantPick(t, monitor, "chat", http.StatusServiceUnavailable, "real is offline")
	signalProcess(t, llama.Process.Pid, syscall.SIGCONT)
	waitForFleetText(t, backends, `"state":"online"`)

	llama.Kill()
	waitForFleetText(t, backends, `"state":"offline"`, `"reason":"connection refused"`)
	wantPick(t, monitor, "chat", http.StatusServiceUnavailable, "real is offline")
	waitForFleetText(t, monitor+"/api/v2/events", "Backend real is offline")
}

func TestIntegrationLlamaRoutersLoadedModelIsPickedUntilItFreezes(t *testing.T) {
	models := tinyModels(t, "tiny", "other")
	if err := os.WriteFile(filepath.Join(models, "broken.gguf"), []byte("no model"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, cold := startLlama(t, "--models-dir", models, "--metrics")
	router, warm := startLlama(t, "--models-dir", models, "--metrics")
	postModel(t, warm+"/models/load", "tiny")
	waitForFleetText(t, warm+"/v1/models", `"value":"loaded"`)
	failToLoad(t, warm, "broken")
	_, monitor := serveFleet(t, fmt.Sprintf(`{hide_addresses: false, backend_poll_period: 200ms, backend_timeout: 2s, backends: [
		{name: cold, url: '%s'}, {name: warm, url: '%s', priority: 1, trial_period: 200ms, trial_timeout: 2s}]}`, cold, warm))
	pick := monitor + "/api/v2/pick?model=tiny"

	waitForFleetText(t, monitor+"/api/v2/fleet", "All 2 backends are online", `"outcome":"passed"`, `"requests_waiting":0`,
		`"code":"backend_model_failed"`, "Model broken does not work on backend warm")
	waitForFleetText(t, pick, `"name":"warm"`)
	status := testenv.Command(t, "status", "--via", monitor)
	if output, _ := status.CombinedOutput(); status.ProcessState.ExitCode() != 0 || !strings.Contains(string(output), "warning  backend_model_failed") {
		t.Errorf("status ended with %s:\n%s", status.ProcessState, output)
	}

	// The router goes on passing its health check, and only the trial can tell.
	server := modelServer(t, router, "tiny")
	signalProcess(t, server, syscall.SIGSTOP)
	waitForFleetText(t, monitor+"/api/v2/fleet", "Model tiny does not work on backend warm: a trial request failed: timed out after 2s")
	wantPick(t, monitor, "tiny", http.StatusOK, `"name":"cold"`)
	if status, _ := fleetGet(t, warm+"/health"); status != http.StatusOK {
		t.Errorf("the router's own health check answered %d", status)
	}
	signalProcess(t, server, syscall.SIGCONT)
	waitForFleetText(t, pick, `"name":"warm"`)

	if _, list := fleetGet(t, cold+"/v1/models"); strings.Count(list, `"value":"unloaded"`) != 3 || strings.Contains(list, `"failed"`) {
		t.Errorf("polls made the other router start a model: %s", list)
	}
}

// modelServer returns the ID of the process that a router has started for a model.
func modelServer(t *testing.T, router *testenv.Process, model string) int {
	t.Helper()
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", router.Process.Pid)) // the pattern is valid
	for _, list := range lists {
		children, _ := os.ReadFile(list) // a thread can have ended
		for child := range strings.FieldsSeq(string(children)) {
			command, _ := os.ReadFile("/proc/" + child + "/cmdline")
			if pid, err := strconv.Atoi(child); err == nil && strings.Contains(string(command), "--alias\x00"+model+"\x00") {
				return pid
			}
		}
	}
	t.Fatal("the router runs no server for " + model)
	return 0
}

func TestIntegrationPollsLetLlamaServerSleep(t *testing.T) {
	_, url := startLlama(t, "--model", filepath.Join(tinyModels(t, "tiny"), "tiny.gguf"), "--sleep-idle-seconds", "1", "--metrics")
	_, monitor := serveFleet(t, fmt.Sprintf("{backend_poll_period: 100ms, backends: [{url: '%s'}]}", url))
	waitForFleetText(t, monitor+"/api/v2/backends", `"state":"online"`)
	postModel(t, url+"/v1/completions", "tiny")
	waitForFleetText(t, url+"/props", `"is_sleeping":true`)
	waitForFleetText(t, monitor+"/api/v2/backends", `"state":"idle"`)
}

func TestIntegrationALlamaServerThatAnswersWithOneMarkFailsItsTrial(t *testing.T) {
	model := filepath.Join(t.TempDir(), "spoilt.gguf")
	runFleetClient(t, nil, "python3", "testdata/tiny_gguf.py", model, "!")
	_, url := startLlama(t, "--model", model)
	_, monitor := serveFleet(t, fmt.Sprintf("{backend_poll_period: 200ms, backends: [{url: '%s', trial_period: 1h}]}", url))
	waitForFleetText(t, monitor+"/api/v2/backends", `"state":"offline"`, "the answer is garbled, as it has no letter or digit")
}

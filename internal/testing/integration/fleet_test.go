//go:build integration

package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

const fleetCredentials = "serving: {credentials: [{key: lab, secret: lab-secret, tenant: lab, public: true}]}"

// serveFleet starts a monitor that has a fleet and no swarm.
func serveFleet(t testing.TB, config string) (*testenv.Process, string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "fleet.yaml")
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	return testenv.Serve(t, "serve", "--config", path)
}

func fleetGet(t testing.TB, url string) (int, string) {
	t.Helper()
	response, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(body)
}

func waitForFleetText(t testing.TB, url string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		testenv.WaitFor(t, text+" at "+url, func() bool {
			_, body := fleetGet(t, url)
			return strings.Contains(body, text)
		})
	}
}

// runFleetClient runs a program with these variables and none of the user's, and returns its output.
func runFleetClient(t *testing.T, env []string, program string, args ...string) []byte {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, program), args...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}, env...)
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, output, &complaints)
	}
	return output
}

// ClearML looks for updates only when it starts a task, which this client never does.
func TestIntegrationClearMLPackageReportsAndReadsBack(t *testing.T) {
	_, monitor := serveFleet(t, fleetCredentials)
	output := runFleetClient(t, []string{"CLEARML_API_HOST=" + monitor, "CLEARML_API_ACCESS_KEY=lab", "CLEARML_API_SECRET_KEY=lab-secret"},
		"python3", "testdata/clearml_client.py")
	var got, want any
	if err := json.Unmarshal(output, &got); err != nil {
		t.Fatalf("%v in %s", err, output)
	}
	if err := json.Unmarshal([]byte(`{
		"scenario": {
			"summary": {"endpoint": "e", "model": "m", "url": "http://test_url", "instances": 2,
				"uptime_sec": 2000, "requests": 3000, "requests_min": 7.5, "latency_ms": 150},
			"instances": ["container_1", "container_2"],
			"requests": [3000], "requests_min": [15], "latency_ms": [150], "cpu_count": [4], "cpu_util": [15], "ram_used": [100],
			"afterwards": "400/1052"
		},
		"telemetry": {"loading": ["router"], "requests": 1, "cpu_count": 1, "reference": [{"type": "task", "value": "5f1c0a"}]},
		"refused": true
	}`), &want); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the client saw (-want +got):\n%s", diff)
	}
}

func TestIntegrationDocumentedHeartbeatShowsOnTheFleetPage(t *testing.T) {
	heartbeat := regexp.MustCompile("```sh\n(curl [^`]*container_status_report[^`]*)```").FindStringSubmatch(testenv.Manual(t, "fleet.md"))
	if heartbeat == nil {
		t.Fatal("docs/fleet.md has no heartbeat")
	}
	_, monitor := serveFleet(t, fleetCredentials)
	runFleetClient(t, []string{"MONITOR=" + monitor, "KEY=lab", "SECRET=lab-secret"}, "sh", "-c", heartbeat[1])
	waitForFleetText(t, monitor+"/fleet", "acme/chat-8b")
}

// One iteration is 30 s in which each of 1,000 containers reports once, on a new connection, to the built binary
// with its SQLite history. The result is the monitor's whole CPU time, start-up included, as a share of one core.
func BenchmarkThousandContainers(b *testing.B) {
	const containers, endpoints, period = 1000, 50, 30 * time.Second
	process, monitor := serveFleet(b, fleetCredentials)
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	pace := time.Tick(period / containers)
	for b.Loop() {
		for i := range containers {
			<-pace
			body := fmt.Sprintf(`{"container_id":"container-%d","endpoint_name":"endpoint-%d","endpoint_url":"http://e%[2]d.example.org","model_name":"m",
				"reference":[{"type":"task","value":"5f1c0a"}],"uptime_sec":1,"requests_num":%[1]d,"requests_min":12.5,"latency_ms":12.9,
				"machine_stats":{"cpu_usage":[31.5],"gpu_usage":[80,60],"gpu_memory_free":[1024,3072],"gpu_memory_used":[7168,5120],
				"memory_used":3072,"memory_free":1024,"network_rx":0.25,"network_tx":1.5}}`, i, i%endpoints)
			response, err := client.Post(strings.Replace(monitor, "//", "//lab:lab-secret@", 1)+"/serving.container_status_report", "", strings.NewReader(body))
			if err != nil {
				b.Fatal(err)
			}
			if response.Body.Close(); response.StatusCode != http.StatusOK {
				b.Fatalf("a report answered %s", response.Status)
			}
		}
	}
	if err := process.Process.Signal(syscall.SIGTERM); err != nil {
		b.Fatal(err)
	}
	if err := process.Wait(); err != nil {
		b.Fatal(err)
	}
	used := process.ProcessState.UserTime() + process.ProcessState.SystemTime()
	b.ReportMetric(100*used.Seconds()/b.Elapsed().Seconds(), "%core")
}

package integration

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// watched is a running monitor, as seen from outside.
type watched struct {
	*testenv.Process
	url string
}

// watchSwarm starts serve on a swarm.
func watchSwarm(t testing.TB, initialPeers []string, args ...string) watched {
	t.Helper()
	p, url := testenv.Serve(t, append([]string{"serve", "--initial-peers", strings.Join(initialPeers, ",")}, args...)...)
	return watched{p, url}
}

func (w watched) read(path string) ([]byte, error) {
	response, err := http.Get(w.url + path) //nolint:noctx // the server has time-outs
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %.200s", path, response.Status, body)
	}
	return body, err
}

func (w watched) mustRead(t testing.TB, path string) []byte {
	t.Helper()
	body, err := w.read(path)
	if err != nil {
		t.Fatal(err)
	}
	return body
}

var metricSample = regexp.MustCompile(`(?m)^([^#\n].*) (\S+)$`)

// metrics returns each sample by its name and labels.
func (w watched) metrics(t testing.TB) map[string]float64 {
	t.Helper()
	values := map[string]float64{}
	for _, match := range metricSample.FindAllStringSubmatch(string(w.mustRead(t, "/metrics")), -1) {
		value, err := strconv.ParseFloat(match[2], 64)
		if err != nil {
			t.Fatal(err)
		}
		values[match[1]] = value
	}
	return values
}

// crawls returns a function that waits for the end of the next good crawl. The first call also takes an earlier one.
func (w watched) crawls(t testing.TB) (next func()) {
	t.Helper()
	response, err := http.Get(w.url + "/api/v2/stream") //nolint:noctx,bodyclose // it is closed when the test ends
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { response.Body.Close() })
	lines, last := bufio.NewReader(response.Body), ""
	return func() {
		t.Helper()
		for {
			line, err := lines.ReadString('\n')
			if err != nil {
				t.Fatalf("the monitor's stream ended: %v", err)
			}
			var event struct {
				UpdatedAt string `json:"updated_at"`
			}
			data, ok := strings.CutPrefix(line, "data: ")
			if ok && json.Unmarshal([]byte(data), &event) == nil && event.UpdatedAt != "" && event.UpdatedAt != last {
				last = event.UpdatedAt
				return
			}
		}
	}
}

// peakMegabytes returns the most memory that the process has had resident. It needs Linux.
func (w watched) peakMegabytes(t testing.TB) float64 {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", w.Process.Process.Pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	if _, scanErr := fmt.Sscan(rest, &kibibytes); scanErr != nil {
		t.Fatal(errors.Join(err, scanErr))
	}
	return kibibytes * 1024 / 1e6
}

// rowStates returns the state of each server in a v1 state, by model and then peer ID.
func rowStates(state []byte) (map[string]map[string]string, error) {
	var parsed struct {
		Models []struct {
			Prefix string `json:"dht_prefix"`
			Rows   []struct {
				PeerID string `json:"peer_id"`
				State  string
			} `json:"server_rows"`
		} `json:"model_reports"`
	}
	err := json.Unmarshal(state, &parsed)
	states := map[string]map[string]string{}
	for _, m := range parsed.Models {
		states[m.Prefix] = map[string]string{}
		for _, row := range m.Rows {
			states[m.Prefix][row.PeerID] = row.State
		}
	}
	return states, err
}

// countOnline returns how many rows of a v1 state are online.
func countOnline(t testing.TB, state []byte) (online int) {
	t.Helper()
	states, err := rowStates(state)
	if err != nil {
		t.Fatal(err)
	}
	for _, rows := range states {
		for _, state := range rows {
			if state == "online" {
				online++
			}
		}
	}
	return online
}

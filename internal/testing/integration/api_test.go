//go:build integration

package integration

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// callAPI sends a GET, or a POST if there is content.
func callAPI(t *testing.T, target, content string) (status int, body string) {
	t.Helper()
	method := http.MethodGet
	if content != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(t.Context(), method, target, strings.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err != nil {
		t.Fatal(err)
	}
	return reply.StatusCode, string(text)
}

// Every node and backend of the demo is at 127.0.0.1, and its faults give the real errors of libp2p and net.
func TestIntegrationDemoHidesEveryAddress(t *testing.T) {
	_, site := testenv.Serve(t, "demo", "--hide-addresses", "--public-url", "https://example.org/swarm")
	site += "/swarm"
	var state struct {
		Models []struct {
			Prefix string `json:"dht_prefix"`
			Rows   []struct {
				PeerID string `json:"peer_id"`
			} `json:"server_rows"`
		} `json:"model_reports"`
		Issues []struct {
			PeerID string `json:"peer_id"`
		} `json:"reachability_issues"`
	}
	testenv.WaitFor(t, "an unreachable server", func() bool {
		_, body := callAPI(t, site+"/api/v1/state", "")
		return json.Unmarshal([]byte(body), &state) == nil && len(state.Issues) > 0
	})

	check := func(path, content string) {
		status, body := callAPI(t, site+path, content)
		if i := strings.Index(body, "127.0.0.1"); i >= 0 {
			t.Errorf("%s shows an address: …%.200s", path, body[max(0, i-100):])
		} else if status != http.StatusOK {
			t.Errorf("%s gave %d: %.200s", path, status, body)
		}
	}
	for _, path := range []string{
		"/", "/findings", "/events", "/fleet", "/events.atom", "/metrics",
		"/api/v1/state", "/api/v2/swarm", "/api/v2/events", "/api/v2/backends",
	} {
		check(path, "")
	}
	for _, m := range state.Models {
		check("/models/"+m.Prefix+"?blocks=1", "")
		check("/api/v2/model?model="+url.QueryEscape(m.Prefix), "")
		check("/api/v2/placement?blocks=1&model="+url.QueryEscape(m.Prefix), "")
		for _, row := range m.Rows {
			check("/peers/"+row.PeerID, "")
			check("/api/v2/peers/"+row.PeerID, "")
		}
	}
	for _, id := range []string{state.Issues[0].PeerID, state.Models[len(state.Models)-1].Rows[0].PeerID} {
		check("/api/v2/diagnose", `{"target": "`+id+`"}`)
	}
}

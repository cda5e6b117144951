//go:build integration

package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// growingSwarm is a swarm of one model, to which a test adds servers.
type growingSwarm struct {
	*simswarm.Swarm
	peersFlag string
}

func startGrowingSwarm(t *testing.T) growingSwarm {
	swarm := simswarm.Must(simswarm.Start(simswarm.Options{}))
	t.Cleanup(swarm.Close)
	s := growingSwarm{swarm, "--initial-peers=" + strings.Join(swarm.InitialPeers(), ",")}
	s.join("first")
	s.Index(simswarm.PetalsIndex, "model", 4, "")
	return s
}

// join adds a server, and returns its peer ID.
func (s growingSwarm) join(name string) string {
	server := simswarm.Must(s.Add(name, simswarm.NodeOptions{}))
	s.Announce(server, "model", 0, 4, simswarm.Info{Throughput: 10, PublicName: name})
	return server.ID().String()
}

// instance is one running serve.
type instance struct {
	*testenv.Process
	t   *testing.T
	url string
	// token is sent with each request, if it is set.
	token string
}

func startInstance(t *testing.T, args ...string) *instance {
	t.Helper()
	process, url := testenv.Serve(t, append([]string{"serve"}, args...)...)
	return &instance{Process: process, t: t, url: url}
}

func (i *instance) tryGet(path string) ([]byte, error) {
	request := simswarm.Must(http.NewRequestWithContext(i.t.Context(), http.MethodGet, i.url+path, nil))
	if i.token != "" {
		request.Header.Set("Authorization", "Bearer "+i.token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = errors.Join(err, fmt.Errorf("GET %s: %s: %.300s", path, response.Status, body))
	}
	return body, err
}

func (i *instance) get(path string) string {
	i.t.Helper()
	body, err := i.tryGet(path)
	if err != nil {
		i.t.Fatal(err)
	}
	return string(body)
}

type instanceStatus struct {
	Source       monitor.Source
	Ready, Stale bool
	UpdatedAt    time.Time `json:"updated_at"`
	Monitor      struct {
		Role     monitor.Role
		Findings []finding.Finding
	}
}

func (i *instance) status() (status instanceStatus) {
	i.t.Helper()
	if err := json.Unmarshal([]byte(i.get("/api/v2/swarm")), &status); err != nil {
		i.t.Fatal(err)
	}
	return status
}

func (s instanceStatus) has(code finding.Code) bool {
	return slices.ContainsFunc(s.Monitor.Findings, func(f finding.Finding) bool { return f.Code == code })
}

func (i *instance) await(what string, holds func(instanceStatus) bool) {
	i.t.Helper()
	testenv.WaitFor(i.t, what, func() bool { return holds(i.status()) })
}

// awaitText waits until a route answers with this text in its body.
func (i *instance) awaitText(path, text string) {
	i.t.Helper()
	testenv.WaitFor(i.t, text+" in "+path, func() bool {
		body, err := i.tryGet(path)
		return err == nil && strings.Contains(string(body), text)
	})
}

// awaitRecording waits for the history's first crawl, after which every change makes an event.
func (i *instance) awaitRecording() {
	i.t.Helper()
	i.awaitText("/api/v2/history?model=model", `"servers"`)
}

func (i *instance) keepsSecrets() {
	i.t.Helper()
	shown := i.Output() + i.get("/api/v2/swarm") + i.get("/")
	if strings.Contains(shown, testenv.RedisPassword) || strings.Contains(shown, testenv.PostgresPassword) {
		i.t.Error("a password is in the log, the API or the page")
	}
}

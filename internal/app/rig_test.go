package app_test

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/spf13/pflag"

	"github.com/swarmvitals/swarmvitals/internal/app"
	"github.com/swarmvitals/swarmvitals/internal/config"
	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// simulate starts a swarm in which one server has all four blocks of a model. It returns the swarm's initial peer and that server.
func simulate(t *testing.T, model string) (string, *sim.Swarm, *sim.Node) {
	t.Helper()
	swarm := sim.Must(sim.Start(sim.Options{}))
	t.Cleanup(swarm.Close)
	server := sim.Must(swarm.Add("serves-"+model, sim.NodeOptions{}))
	swarm.Index(sim.PetalsIndex, model, 4, "")
	swarm.Announce(server, model, 0, 4, sim.Info{Throughput: 10})
	return swarm.InitialPeers()[0], swarm, server
}

// monitor is the application, running in the test's process.
type monitor struct {
	t *testing.T
	*app.App
	folder string
	stop   func()

	mu  sync.Mutex
	log strings.Builder
}

func (m *monitor) Write(line []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.log.Write(line)
}

func (m *monitor) logged(text string) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return strings.Count(m.log.String(), text)
}

func (m *monitor) writeFile(content string) string {
	path := filepath.Join(m.folder, "config.yaml")
	if !strings.Contains(content, "update_period") {
		content += "\nupdate_period: 100ms"
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		m.t.Fatal(err)
	}
	return path
}

// open keeps the file and the data in folder. Unless the file says otherwise, it crawls often.
func open(t *testing.T, folder, file string) (m *monitor, err error) {
	t.Helper()
	m = &monitor{t: t, folder: folder}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	settings := config.Bind(flags, []string{"config"}, config.Reaching, config.Crawling, config.Serving, config.Keeping)
	settings.SetDefault("listen", "127.0.0.1:0")
	if err := flags.Parse([]string{"--config", m.writeFile(file), "--data-dir", folder}); err != nil {
		t.Fatal(err)
	}
	sim.Must(settings.Load(nil, 0))
	level := new(slog.LevelVar)
	m.App, err = app.Open(t.Context(), settings, app.Options{Log: slog.New(slog.NewTextHandler(m, &slog.HandlerOptions{Level: level})), Level: level})
	return m, err
}

func start(t *testing.T, folder, file string) *monitor {
	t.Helper()
	m := sim.Must(open(t, folder, file))
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- m.Run(ctx) }()
	m.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil || t.Failed() {
			t.Errorf("Run ended with %v, and logged:\n%s", err, m.log.String())
		}
	})
	t.Cleanup(m.stop)
	return m
}

// reload returns once the file has been applied or refused.
func (m *monitor) reload(file string) {
	m.t.Helper()
	answers := func() int { return m.logged("reloaded the config file") + m.logged("the config file is refused") }
	before := answers()
	m.writeFile(file)
	m.Reload()
	testenv.WaitFor(m.t, "the reload", func() bool { return answers() > before })
}

func (m *monitor) url(path string) string { return "http://" + m.Addr().String() + path }

func (m *monitor) get(path string) (status int, body string) {
	m.t.Helper()
	response, err := http.Get(m.url(path))
	if err != nil {
		m.t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode, string(sim.Must(io.ReadAll(response.Body)))
}

// await returns once a route answers 200 with all these texts.
func (m *monitor) await(path string, texts ...string) {
	m.t.Helper()
	for _, text := range append(texts, "") {
		testenv.WaitFor(m.t, path+" to have "+text, func() bool {
			status, body := m.get(path)
			return status == http.StatusOK && strings.Contains(body, text)
		})
	}
}

// shows is like await, but does not wait.
func (m *monitor) shows(path string, status int, texts ...string) string {
	m.t.Helper()
	got, body := m.get(path)
	for _, text := range append(texts, "") {
		if got != status || !strings.Contains(body, text) {
			m.t.Errorf("%s gives %d, want %d with %q:\n%.2000s", path, got, status, text, body)
			break
		}
	}
	return body
}

// findings returns the monitor's own findings, as "code: summary" lines.
func (m *monitor) findings(base string) (lines string) {
	m.t.Helper()
	var reply struct {
		Monitor struct {
			Findings []struct{ Code, Summary string }
		}
	}
	if err := json.Unmarshal([]byte(m.shows(base+"/api/v2/swarm", http.StatusOK)), &reply); err != nil {
		m.t.Fatal(err)
	}
	for _, f := range reply.Monitor.Findings {
		lines += f.Code + ": " + f.Summary + "\n"
	}
	return lines
}

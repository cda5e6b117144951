package alert

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/leader"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

// mockHosts stands in for the network: a request goes to its host's handler in memory, or fails.
// So no test can reach a real service, whose address is fixed in the code under test.
type mockHosts struct{ sync.Map }

var hosts mockHosts

func TestMain(m *testing.M) {
	http.DefaultTransport = &hosts
	os.Exit(m.Run())
}

func (h *mockHosts) RoundTrip(r *http.Request) (*http.Response, error) {
	handler, ok := h.Load(r.URL.Host)
	if !ok {
		return nil, fmt.Errorf("dial %s: connection refused", r.URL.Host)
	}
	recorder := httptest.NewRecorder()
	handler.(http.Handler).ServeHTTP(recorder, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return recorder.Result(), nil
}

func mockHost(t *testing.T, host string, handler http.HandlerFunc) {
	hosts.Store(host, handler)
	t.Cleanup(func() { hosts.Delete(host) })
}

// hook is a webhook receiver.
type hook struct {
	mu       sync.Mutex
	failures int // still to come; negative for ever
	// refuse, if set, can answer a message with a status other than 200.
	refuse   func(http.ResponseWriter, message) bool
	attempts []time.Time
	got      []message
}

func newHook(t *testing.T, host string) *hook {
	h := &hook{}
	mockHost(t, host, func(w http.ResponseWriter, r *http.Request) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.attempts = append(h.attempts, time.Now())
		if h.failures != 0 {
			h.failures--
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		var m message
		if err := json.NewDecoder(r.Body).Decode(&m); err != nil {
			t.Error(err)
		}
		if h.refuse == nil || !h.refuse(w, m) {
			h.got = append(h.got, m)
		}
	})
	return h
}

func (h *hook) fail(times int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failures = times
}

// expect checks the headlines that have come since the last call, and returns their messages.
func (h *hook) expect(t *testing.T, want ...string) []message {
	t.Helper()
	synctest.Wait()
	h.mu.Lock()
	defer h.mu.Unlock()
	var got []string
	for _, m := range h.got {
		got = append(got, m.headline())
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the receiver got %q, want %q", got, want)
	}
	messages := h.got
	h.got = nil
	return messages
}

type memoryStore struct {
	mu           sync.Mutex
	state        []byte
	silences     []byte
	handovers    []byte
	fence        int64
	saves        int
	broken, hung bool
}

func (s *memoryStore) with(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *memoryStore) use(ctx context.Context, work func()) (err error) {
	var hung bool
	s.with(func() {
		if hung = s.hung; s.broken {
			err = errors.New("disk full")
		} else if !hung {
			work()
		}
	})
	if hung {
		<-ctx.Done()
		return ctx.Err()
	}
	return err
}

func (s *memoryStore) LoadAlertState(ctx context.Context) (state []byte, err error) {
	err = s.use(ctx, func() { state = s.state })
	return state, err
}

func (s *memoryStore) SaveAlertState(ctx context.Context, fence int64, state []byte) error {
	return s.use(ctx, func() { s.state, s.fence, s.saves = state, fence, s.saves+1 })
}

func (s *memoryStore) LoadSilences(ctx context.Context) (silences []byte, err error) {
	err = s.use(ctx, func() { silences = s.silences })
	return silences, err
}

func (s *memoryStore) UpdateSilences(ctx context.Context, change func([]byte) ([]byte, error)) error {
	return s.update(ctx, &s.silences, change)
}

func (s *memoryStore) LoadHandovers(ctx context.Context) (handovers []byte, err error) {
	err = s.use(ctx, func() { handovers = s.handovers })
	return handovers, err
}

func (s *memoryStore) UpdateHandovers(ctx context.Context, change func([]byte) ([]byte, error)) error {
	return s.update(ctx, &s.handovers, change)
}

func (s *memoryStore) update(ctx context.Context, saved *[]byte, change func([]byte) ([]byte, error)) error {
	var refused error
	err := s.use(ctx, func() {
		var changed []byte
		if changed, refused = change(*saved); refused == nil {
			*saved = changed
		}
	})
	return errors.Join(err, refused)
}

func parseConfig(t *testing.T, text string) Config {
	t.Helper()
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	config := Config{Sources: []Source{{subject.Swarm, swarm.AlertTypes, time.Minute}, {subject.Fleet, fleet.AlertTypes, time.Second}}}
	if err := decoder.Decode(&config); err != nil && !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return config
}

// running is an engine in fake time.
type running struct {
	*Engine
	*leader.State
	// stop ends Run, and returns the log.
	stop func() string
}

const toOps = "receivers: [{name: ops, url: 'https://ops.test/hook'}]\n"

func standingBy(t *testing.T, config string, store Store) running {
	t.Helper()
	return start(t, parseConfig(t, config), Options{Store: store})
}

func start(t *testing.T, config Config, options Options) running {
	t.Helper()
	var log bytes.Buffer
	leadership := new(leader.State)
	options.Swarm, options.Leadership, options.Log = "lab", leadership, slog.New(slog.NewTextHandler(&log, nil))
	e, err := New(config, options)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var done sync.WaitGroup
	done.Go(func() { e.Run(ctx) })
	r := running{e, leadership, func() string { cancel(); done.Wait(); return log.String() }}
	t.Cleanup(func() { r.stop() })
	return r
}

func leading(t *testing.T, config string, store Store) running {
	t.Helper()
	r := standingBy(t, config, store)
	r.Lead(0)
	return r
}

// Observe shows the engine one crawl.
func (r running) Observe(report *judge.Report) func(subject.Status) bool {
	return r.Engine.Observe(swarm.Lists(report, time.Minute))
}

func (r running) ObserveFleet(report *fleet.Report) {
	r.Engine.Observe(fleet.Lists(report, time.Now(), 2*time.Second))
}

// crawls shows the engine a report once a minute, this many times.
func (r running) crawls(times int, report *judge.Report) {
	for range times {
		r.Observe(report)
		time.Sleep(time.Minute)
	}
}

func span(name string, start, end int) healthtest.Server {
	return healthtest.Server{Name: name, Start: start, End: end}
}

func in(state judge.State, s healthtest.Server) healthtest.Server {
	s.State = state
	return s
}

func crawlOf(servers ...healthtest.Server) *seen.Observation {
	return healthtest.Observation(time.Now(), healthtest.Model{Prefix: "llama", Blocks: 8, Official: true, Servers: servers})
}

func llama(servers ...healthtest.Server) *judge.Report { return judge.Assess(crawlOf(servers...)) }

// afterHalves is llama just after a crawl in which north and south each had a half.
func afterHalves(servers ...healthtest.Server) *judge.Report {
	return judge.Assess(healthtest.After(crawlOf(span("north", 0, 4), span("south", 4, 8)), crawlOf(servers...)))
}

func whole() *judge.Report  { return llama(span("north", 0, 8), span("south", 0, 8)) }
func broken() *judge.Report { return afterHalves(span("north", 0, 4)) }

func stale(servers ...healthtest.Server) *judge.Report {
	return judge.Assess(healthtest.Failed(time.Now(), crawlOf(servers...)))
}

const (
	llamaBroken = "Alert: Model llama is broken"
	llamaWhole  = "Resolved: Model llama is whole again"
)

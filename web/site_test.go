package web

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/doctor"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

var (
	everyMinute = monitor.Status{UpdatePeriod: time.Minute}
	idOf        = healthtest.PeerID
)

// apiModels are a whole model and a broken one, with a server in every state.
func apiModels() []healthtest.Model {
	return []healthtest.Model{{
		Prefix: "lab/whole", Blocks: 24, Repository: "https://example.org/lab/Whole-1.0", Official: true,
		Servers: []healthtest.Server{
			{Name: "north", Start: 0, End: 12, Fields: map[string]any{
				"next_pings": map[string]any{idOf("south"): 0.05, idOf("gone"): math.Inf(1)},
				"adapters":   []any{"lab/tuned"}, "gpu": "A100",
			}},
			{Name: "south", Start: 12, End: 24, Throughput: 50},
			{Name: "gone", Start: 12, End: 24, State: judge.Unreachable},
		},
	}, {
		Prefix: "gappy", Blocks: 10,
		Servers: []healthtest.Server{
			{Name: "east", Start: 0, End: 4},
			{Name: "loading", Start: 4, End: 6, State: judge.Joining},
			{Name: "left", Start: 6, End: 10, State: judge.Offline},
		},
	}}
}

// testSite is a Server under test.
type testSite struct {
	*Server
	t testing.TB
}

func emptySite(t testing.TB, opts Options) testSite {
	t.Helper()
	if opts.Logger == nil {
		opts.Logger = slog.New(slog.DiscardHandler)
	}
	s, err := New(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return testSite{s, t}
}

// crawledSite shows apiModels.
func crawledSite(t testing.TB, opts Options) testSite {
	t.Helper()
	s := emptySite(t, opts)
	s.Publish(healthtest.Report(time.Now(), apiModels()...), everyMinute)
	return s
}

// triedSite is crawledSite after a trial that every online server has passed.
func triedSite(t testing.TB, opts Options) testSite {
	t.Helper()
	s := emptySite(t, opts)
	s.Publish(judge.Assess(tried(time.Now())), everyMinute)
	return s
}

func tried(at time.Time) *seen.Observation {
	return healthtest.Tried(healthtest.Observation(at, apiModels()...), 50*time.Millisecond, nil)
}

func (s testSite) routes() []httpx.Route { return s.visitor.routes() }

func (s testSite) view() *site.View { return s.site.View() }

// answer is a recorded reply.
type answer struct {
	*httptest.ResponseRecorder
	t testing.TB
}

// ask sends a request from 192.0.2.1. Headers are names and values in turn.
func (s testSite) ask(method, target, content string, headers ...string) answer {
	r := httptest.NewRequest(method, target, strings.NewReader(content))
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Add(pair[0], pair[1])
	}
	w := httptest.NewRecorder()
	s.ServeHTTP(w, r)
	return answer{w, s.t}
}

func (s testSite) get(target string, headers ...string) answer {
	return s.ask(http.MethodGet, target, "", headers...)
}

func (s testSite) askDiagnosis(target string, headers ...string) answer {
	content, _ := json.Marshal(map[string]string{"target": target})
	return s.ask(http.MethodPost, "/api/v2/diagnose", string(content), headers...)
}

// is checks the status, and that the body has each of the texts.
func (a answer) is(status int, texts ...string) answer {
	a.t.Helper()
	if a.Code != status {
		a.t.Errorf("status = %d, want %d; body: %.300s", a.Code, status, a.Body)
	}
	for _, text := range texts {
		if !strings.Contains(a.Body.String(), text) {
			a.t.Errorf("the body lacks %s: %.2000s", text, a.Body)
		}
	}
	return a
}

func (a answer) lacks(texts ...string) answer {
	a.t.Helper()
	for _, text := range texts {
		if i := strings.Index(a.Body.String(), text); i >= 0 {
			a.t.Errorf("the body has %s: …%.200s", text, a.Body.String()[max(0, i-80):])
		}
	}
	return a
}

func (a answer) header(name, want string) answer {
	a.t.Helper()
	if got := a.Header().Get(name); got != want {
		a.t.Errorf("%s = %q, want %q", name, got, want)
	}
	return a
}

func (a answer) decode(into any) {
	a.t.Helper()
	if err := json.Unmarshal(a.Body.Bytes(), into); err != nil {
		a.t.Fatalf("%v in %.300s", err, a.Body)
	}
}

// scriptedChecker reaches every peer but "gone", and cannot check "unlucky".
type scriptedChecker struct {
	// takes is how long a check lasts, whatever its context says.
	takes time.Duration

	mu      sync.Mutex
	targets []string
}

func (c *scriptedChecker) Reach(ctx context.Context, id string) doctor.Diagnosis {
	return c.Diagnose(ctx, id)
}

func (c *scriptedChecker) Diagnose(ctx context.Context, target string) doctor.Diagnosis {
	c.mu.Lock()
	c.targets = append(c.targets, target)
	c.mu.Unlock()
	<-time.After(c.takes)
	const addr = "/ip4/203.0.113.9/tcp/31330"
	d := doctor.Diagnosis{PeerID: target, Checked: true, From: "the monitor", Time: time.Now(), Findings: []finding.Finding{}}
	step := doctor.Step{Name: doctor.StageConnect, Address: addr, Path: doctor.Direct, Result: doctor.OK, Summary: "Connected."}
	switch {
	case target == idOf("unlucky") || ctx.Err() != nil:
		d.Checked, d.Findings = false, append(d.Findings, finding.New(finding.NotChecked, finding.Facts{}))
	case target == idOf("gone"):
		refused := finding.New(finding.PortClosed, finding.Facts{})
		refused.Address, refused.Detail = addr, "dial tcp gone.example.org:31330: refused"
		d.Findings, step.Result, step.Detail = append(d.Findings, refused), doctor.Failed, refused.Detail
	default:
		d.Reachable = true
	}
	d.Steps = []doctor.Step{step}
	return d
}

func (c *scriptedChecker) checked() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.targets)
}

// sharedBuffer is written by the server while a test reads it.
type sharedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *sharedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

// take returns what was written since the last call.
func (b *sharedBuffer) take() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer b.buffer.Reset()
	return b.buffer.String()
}

package web

import (
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/fleet/demo"
	"github.com/swarmvitals/swarmvitals/internal/testing/sampletest"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

// demoFleet runs the demo's fleet until the test ends, and returns once all of it has been seen.
func demoFleet(t *testing.T) *fleet.Fleet {
	t.Helper()
	d, err := demo.Start()
	if err != nil {
		t.Fatal(err)
	}
	var samples sampletest.History
	f, err := fleet.New(d.Config(), fleet.Options{History: &samples, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	t.Cleanup(func() {
		cancel()
		running.Wait()
	})
	running.Go(func() { f.Run(ctx) })
	running.Go(func() { d.Run(ctx, f, &samples) })
	testenv.WaitFor(t, "the whole fleet", func() bool {
		r := f.Report()
		return len(r.Endpoints) > 0 && !slices.ContainsFunc(r.Backends, func(b fleet.Backend) bool { return !b.Polled() })
	})
	return f
}

func TestFleetRoutes(t *testing.T) {
	f := demoFleet(t)
	first := f.Report().Backends[0]
	located := `"url":"` + first.URL + `"`

	t.Run("backends and picks", func(t *testing.T) {
		s := emptySite(t, Options{Fleet: f})
		s.get("/api/v2/backends").is(200, `{"backends":[{`+located, `"models":["`+first.Models[0].ID, `"state":"offline","reason":"`)
		s.get("/api/v2/pick").is(200, located).header("Cache-Control", "no-store")
		s.get("/api/v2/pick?"+url.Values{"model": {first.Models[0].ID}, "current": {first.URL}}.Encode()).is(200, located, `"model":"`+first.Models[0].ID)
		s.get("/api/v2/pick?model=nope").is(503, `\"nope\"`).header("Content-Type", httpx.TypeProblem).header("Retry-After", "5")
		s.get("/api/v2/pick?current=nope").is(400, "configured backend")
	})
	t.Run("the verdict and findings", func(t *testing.T) {
		emptySite(t, Options{Fleet: f}).get("/api/v2/fleet").is(200, `"verdict":"degraded"`, `"code":"backend_model_failed","severity":"error"`,
			`{"id":"vision","state":"failed","reason":"`, `"load":{"requests_running":`, `"trial":{"period_seconds":30,`, `"name":"embed"`)
	})
	t.Run("metrics", func(t *testing.T) {
		got := emptySite(t, Options{Fleet: f}).get("/metrics").is(200,
			`swarmvitals_backend_online{backend="`+first.Hash+`",name="`+first.Name+`"} 1`, "swarmvitals_endpoint_instances{",
			"swarmvitals_backend_requests_running{", `swarmvitals_fleet_findings{code="backend_model_failed",severity="error"} 1`)
		if problems, err := promlint.New(got.Body).Lint(); err != nil || len(problems) > 0 {
			t.Errorf("promlint: %v, %v", problems, err)
		}
	})
	t.Run("hidden addresses", func(t *testing.T) {
		s := emptySite(t, Options{Fleet: f, HideAddresses: true, Token: "sesame"})
		s.get("/api/v2/backends", "Authorization", "Bearer sesame").is(200, located).header("Cache-Control", "no-store")
		s.get("/api/v2/backends").is(200, first.Hash).lacks("127.0.0.1", `"url"`)
		s.get("/api/v2/fleet").is(200, first.Hash).lacks("127.0.0.1", "example.org", `"url"`)
		s.get("/api/v2/pick").is(401).lacks("127.0.0.1")
		s.get("/api/v2/pick", "Authorization", "Bearer sesame").is(200, located)
		emptySite(t, Options{Fleet: f, HideAddresses: true}).get("/api/v2/pick").is(401, "--token")
	})
	t.Run("ClearML's calls", func(t *testing.T) {
		s := emptySite(t, Options{Fleet: f, BasePath: "/swarm"})
		for _, path := range []string{"/swarm/auth.login", "/swarm/v2.31/serving.get_endpoints/", "/api/v2.31/serving.get_endpoints"} {
			s.ask(http.MethodPost, path, "{}").is(401, `"result_code":401`)
		}
		s.get("/swarm/badge.svg").is(200)
		s.get("/swarm/api/v2/nope").is(404).header("Content-Type", httpx.TypeProblem)
	})
}

func TestFleetIsOutOfSightUntilConfigured(t *testing.T) {
	s := crawledSite(t, Options{})
	s.get("/api/v2/backends").is(404, "no backends")
	s.get("/api/v2/pick").is(404, "no backends")
	s.ask(http.MethodPost, "/auth.login", "").is(404).lacks("result_code")
	s.get("/api/openapi.json").is(200).lacks("/api/v2/pick")
	s.get("/metrics").is(200).lacks("backend", "instances")
}

func TestUnobservedFleetHasNoSamples(t *testing.T) {
	s := emptySite(t, Options{})
	s.PublishFleet(&fleet.Report{
		Backends: []fleet.Backend{{Hash: "abc", State: fleet.Offline}},
		Serving:  true, ContainersKnown: true, ContainersStale: true, Endpoints: []fleet.Endpoint{{ID: "def"}},
	})
	s.get("/metrics").is(200).lacks("backend", "instances")
}

func TestFleetChangesAreStreamedAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := crawledSite(t, Options{})
		stream := s.listen(nil)
		stream.expect(t, 1, "event: swarm")
		s.PublishFleet(&fleet.Report{Backends: []fleet.Backend{{State: fleet.Online, CheckedAt: time.Now()}, {State: fleet.Loading}}})
		stream.expect(t, 1, "event: fleet", `"backends":2,"backends_online":1`)
		s.listen(nil).expect(t, 2, "event: swarm", "event: fleet")
	})
}

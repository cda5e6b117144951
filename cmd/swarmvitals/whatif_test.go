package main

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
	"github.com/swarmvitals/swarmvitals/internal/whatif"
	"github.com/swarmvitals/swarmvitals/web"
)

func TestWhatIfViaAMonitor(t *testing.T) {
	const online, loading = health.Online, health.Joining
	for name, c := range map[string]struct {
		// twin has the state of the other server at each request. The first is from a crawl of a minute ago.
		twin         []health.State
		wait, maxAge time.Duration
		want         health.Safety
	}{
		"a twin that has only just stopped": {twin: []health.State{online, loading}, want: health.Unsafe},
		"a fresh crawl confirms":            {twin: []health.State{online, online}, want: health.Safe},
		"an old crawl is allowed":           {twin: []health.State{online}, maxAge: time.Hour, want: health.Safe},
		"no is said at once":                {twin: []health.State{loading}, want: health.Unsafe},
		"it waits for the twin":             {twin: []health.State{loading, online}, wait: time.Hour, want: health.Safe},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := sim.Must(web.New(web.Options{}))
			defer site.Close()
			var requests atomic.Int64
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				n, at := int(requests.Add(1)), time.Now()
				if n == 1 {
					at = at.Add(-time.Minute)
				}
				servers := []healthtest.Server{{Name: "a & b", End: 4}, {Name: "twin", End: 4, State: c.twin[min(n, len(c.twin))-1]}}
				site.Publish(healthtest.Report(at, healthtest.Model{Prefix: "m", Blocks: 4, Servers: servers}), monitor.Status{UpdatePeriod: time.Minute})
				site.ServeHTTP(w, r)
			}))
			defer server.Close()
			base, _ := parseVia(server.URL)
			answer, err := whatIfVia(t.Context(), &remoteMonitor{base: base}, whatif.Question{Servers: []string{"a & b"}}, c.maxAge, time.Now().Add(c.wait))
			if err != nil || answer.Safety != c.want || int(requests.Load()) != len(c.twin) {
				t.Errorf("%s (%s), %v after %d requests; want %s after %d", answer.Safety, answer.Summary, err, requests.Load(), c.want, len(c.twin))
			}
		})
	}
}

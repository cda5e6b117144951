package main

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/ask"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
	"github.com/swarmvitals/swarmvitals/internal/whatif"
	"github.com/swarmvitals/swarmvitals/web"
)

func TestWhatIfViaAMonitor(t *testing.T) {
	const online, loading = judge.Online, judge.Joining
	for name, c := range map[string]struct {
		// twin has the state of the other server at each request. The first is from a crawl of a minute ago.
		twin         []judge.State
		wait, maxAge time.Duration
		want         ask.Safety
	}{
		"a twin that has only just stopped": {twin: []judge.State{online, loading}, want: ask.Unsafe},
		"a fresh crawl confirms":            {twin: []judge.State{online, online}, want: ask.Safe},
		"an old crawl is allowed":           {twin: []judge.State{online}, maxAge: time.Hour, want: ask.Safe},
		"no is said at once":                {twin: []judge.State{loading}, want: ask.Unsafe},
		"it waits for the twin":             {twin: []judge.State{loading, online}, wait: time.Hour, want: ask.Safe},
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

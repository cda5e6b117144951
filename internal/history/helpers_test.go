package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

type server = healthtest.Server

var (
	front = server{Name: "front", Start: 0, End: 4, Throughput: 300}
	back  = server{Name: "back", Start: 4, End: 8}
	spare = server{Name: "spare", Start: 2, End: 6}

	// origin starts a step of every tier, and is recent enough for the finest.
	origin = time.Now().UTC().Truncate(4 * time.Hour).Add(-8 * time.Hour)
)

func minute(n int) time.Time { return origin.Add(time.Duration(n) * time.Minute) }

func id(s server) string { return healthtest.PeerID(s.Name) }

func unreachable(s server) server {
	s.State = judge.Unreachable
	return s
}

func observation(at time.Time, servers ...server) *seen.Observation {
	return healthtest.Observation(at, healthtest.Model{Prefix: "llama", Blocks: 8, Servers: servers})
}

// crawl is the Report of a model of 8 blocks, n minutes after the origin.
func crawl(n int, servers ...server) *judge.Report {
	return judge.Assess(observation(minute(n), servers...))
}

// crawls has one for each minute from the first to the last.
func crawls(first, last int, servers ...server) (reports []*judge.Report) {
	for n := first; n <= last; n++ {
		reports = append(reports, crawl(n, servers...))
	}
	return reports
}

func failedCrawl(n int) *judge.Report {
	return judge.Assess(healthtest.Failed(minute(n), observation(minute(0), front, back)))
}

var figures = []subject.Figure{swarm.Servers, swarm.Blocks, swarm.Throughput, swarm.Speed, swarm.RoundTrip}

func observe(h *History, r *judge.Report) { h.Observe(swarm.Lists(r, time.Minute)) }

// observeBackends has the fleet say which backends are online, and which offline.
func observeBackends(h *History, at time.Time, online map[string]bool) {
	r := &fleet.Report{At: at}
	for _, hash := range slices.Sorted(maps.Keys(online)) {
		state := map[bool]fleet.State{true: fleet.Online, false: fleet.Offline}[online[hash]]
		r.Backends = append(r.Backends, fleet.Backend{Hash: hash, State: state, CheckedAt: at})
	}
	h.Observe(fleet.Lists(r, at, 3*time.Minute))
}

var told atomic.Int64

// tell records events as they are.
func tell(h *History, events ...subject.Event) {
	h.Observe(subject.Lists{Source: subject.Fleet, At: time.UnixMilli(told.Add(1)), Blind: true, Compare: func(b subject.Baseline) subject.Changes {
		return subject.Changes{Events: events, Baseline: b}
	}})
}

// must is for calls whose failure would make the rest of a test meaningless.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t testing.TB, opts Options) *History {
	t.Helper()
	h, err := Open(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { h.Close() })
	h.poll(t.Context()) // as Run does, for a machine so busy that Open left the migration to it
	return h
}

func lead(t testing.TB, opts Options, fence int64) *History {
	t.Helper()
	h := open(t, opts)
	h.Lead(fence)
	record(t, h)
	return h
}

// record observes each Report and writes it.
func record(t testing.TB, h *History, reports ...*judge.Report) {
	t.Helper()
	for i := range max(1, len(reports)) {
		if len(reports) > 0 {
			observe(h, reports[i])
		}
		if err := h.Flush(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
}

// run runs the History until the test ends.
func run(t *testing.T, h *History) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		h.Run(t.Context())
	}()
	t.Cleanup(func() { <-done })
}

// wantEvents compares all events, oldest first, with a list such as "1 server_left, 1 model_broken".
func wantEvents(t *testing.T, h *History, want string) {
	t.Helper()
	var lines []string
	for _, e := range slices.Backward(must(h.Events(t.Context(), Filter{Limit: MaxLimit})).Events) {
		lines = append(lines, fmt.Sprint(e.Time.Sub(origin).Minutes(), " ", e.Kind))
	}
	if got := strings.Join(lines, ", "); got != want {
		t.Errorf("events = %s\nwant %s", cmp.Or(got, "none"), cmp.Or(want, "none"))
	}
}

// wantUptime checks the minutes up and down in each window, and that the buckets account for all of it.
func wantUptime(t *testing.T, h *History, s subject.Subject, up, down time.Duration) {
	t.Helper()
	for _, w := range Windows() {
		u := must(h.Uptime(t.Context(), s, w.Ending(origin.Add(8*time.Hour))))
		var sum Bucket
		for _, b := range u.Buckets {
			sum.Up, sum.Down, sum.Unknown = sum.Up+b.Up, sum.Down+b.Down, sum.Unknown+b.Unknown
			if b.Unknown < 0 || b.Up+b.Down+b.Unknown != b.End.Sub(b.Start) {
				t.Errorf("%v over %s has the bucket %+v", s, w, b)
			}
		}
		sum.Start, sum.End = u.Buckets[0].Start, u.Buckets[len(u.Buckets)-1].End
		if u.Up != up*time.Minute || u.Down != down*time.Minute || sum != u.Bucket || u.Up+u.Down+u.Unknown != w.Length() {
			t.Errorf("%v over %s: up %v, down %v, unknown %v, in buckets %+v; want %d and %d minutes", s, w, u.Up, u.Down, u.Unknown, sum, up, down)
		}
	}
}

func rowCount(t *testing.T, h *History, from string) (n int) {
	t.Helper()
	if err := h.db.row(t.Context(), "SELECT count(*) FROM "+from).Scan(&n); err != nil {
		t.Fatal(err)
	}
	return n
}

func execute(t *testing.T, h *History, statement string) {
	t.Helper()
	if err := h.db.own().exec(t.Context(), statement); err != nil {
		t.Fatal(err)
	}
}

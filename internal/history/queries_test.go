package history

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/subject/sample"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

func testEventFilters(t *testing.T, opts Options) {
	h := lead(t, opts, 0)
	tell(h,
		subject.Event{Time: minute(1), Kind: swarm.EventServerLeft, Model: "org/a", Subject: subject.Peer("p"), Member: "p", Name: "One", Blocks: []subject.Range{{End: 1}}},
		subject.Event{Time: minute(1), Kind: swarm.EventModelBroken, Model: "org/a", Member: "p"},
		subject.Event{Time: minute(2), Kind: swarm.EventServerLeft, Model: "b", Member: "q"},
		subject.Event{Time: minute(3), Kind: swarm.EventCrawlFailed},
		subject.Event{Time: minute(0), Kind: fleet.EventBackendOnline, Model: "b"},
	)
	record(t, h)
	for _, c := range []struct {
		filter Filter
		want   []int64
	}{
		{Filter{}, []int64{4, 3, 2, 1, 5}},
		{Filter{Model: "org/a"}, []int64{2, 1}},
		{Filter{Members: []string{"q"}}, []int64{3}},
		{Filter{Kinds: []subject.EventKind{swarm.EventServerLeft, swarm.EventCrawlFailed}}, []int64{4, 3, 1}},
		{Filter{Kinds: []subject.EventKind{swarm.EventServerLeft}, Model: "b"}, []int64{3}},
		{Filter{Since: minute(1), Until: minute(3)}, []int64{3, 2, 1}},
		{Filter{Kinds: []subject.EventKind{"nonsense"}}, nil},
		{Filter{Model: "' OR 1=1 --\x00\xff?"}, nil},
	} {
		for c.filter.Limit = range 4 {
			var got []int64
			for f, more := c.filter, true; more; more = f.Cursor != "" {
				page := must(h.Events(t.Context(), f))
				if f.Cursor = page.Next; f.Limit > 0 && len(page.Events) > f.Limit || len(page.Events) == 0 && c.want != nil {
					t.Errorf("%+v gave a page of %d", f, len(page.Events))
				}
				for _, e := range page.Events {
					got = append(got, e.ID)
				}
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("%+v gave the IDs %v, want %v", c.filter, got, c.want)
			}
		}
	}

	first := must(h.Events(t.Context(), Filter{Limit: 3}))
	tell(h, subject.Event{Time: minute(4), Kind: swarm.EventCrawlResumed})
	record(t, h)
	want := subject.Event{ID: 1, Time: minute(1), Kind: swarm.EventServerLeft, Model: "org/a", Subject: subject.Peer("p"), Member: "p", Name: "One", Blocks: []subject.Range{{End: 1}}}
	if got := must(h.Events(t.Context(), Filter{Cursor: first.Next})).Events[0]; !cmp.Equal(got, want) {
		t.Errorf("after a new event, the second page starts with %+v, want %+v", got, want)
	}
	for _, cursor := range []string{"x", "12", "1-2x", "99999999999999999999-1"} {
		if _, err := h.Events(t.Context(), Filter{Cursor: cursor}); !errors.Is(err, ErrBadCursor) {
			t.Errorf("the cursor %q gave %v", cursor, err)
		}
	}
}

func testUptime(t *testing.T, opts Options) {
	h := lead(t, opts, 0)
	record(t, h, slices.Concat(crawls(0, 19, front, back), crawls(20, 34, front, unreachable(back)), crawls(35, 44, front, spare))...)
	last := observation(minute(45), front, back, spare)
	last.Bootstrap[0].Answered = false
	record(t, h, judge.Assess(last), crawl(46, front, back, spare))

	wantUptime(t, h, subject.Model("llama"), 21, 25)
	wantUptime(t, h, subject.Peer(id(front)), 46, 0)
	wantUptime(t, h, subject.Peer(id(back)), 21, 25)
	wantUptime(t, h, subject.Peer(id(spare)), 11, 0)
	wantUptime(t, h, subject.Bootstrap(healthtest.PeerID("bootstrap")), 45, 1)
	wantUptime(t, h, subject.Peer("stranger"), 0, 0)

	want := []Bucket{
		{Start: minute(-30), End: minute(0), Unknown: 30 * time.Minute},
		{Start: minute(0), End: minute(30), Up: 20 * time.Minute, Down: 10 * time.Minute},
		{Start: minute(30), End: minute(60), Up: time.Minute, Down: 15 * time.Minute, Unknown: 14 * time.Minute},
	}
	if diff := cmp.Diff(want, must(h.Uptime(t.Context(), subject.Model("llama"), Day.Ending(minute(60)))).Buckets[45:]); diff != "" {
		t.Errorf("the last buckets (-want +got):\n%s", diff)
	}
	// This window starts in the middle of a status, and of a stretch.
	if ratio, known := must(h.Uptime(t.Context(), subject.Model("llama"), Day.Ending(minute(24*60+42)))).Ratio(); !known || ratio != 0.25 {
		t.Errorf("the ratio from minute 42 is %v, %v, want 0.25", ratio, known)
	}
}

func testUnknownTime(t *testing.T, opts Options) {
	h := lead(t, opts, 0)
	record(t, h, crawl(0, front, back), crawl(1, front, back), failedCrawl(2), crawl(3, front, back), crawl(4, front, back))
	record(t, h, crawl(60, front, back)) // the machine slept
	unanswered := observation(minute(61), front)
	unanswered.Reading.Models[0].Unanswered = []blocks.Range{{Start: 4, End: 8}}
	record(t, h, judge.Assess(unanswered))
	if must(h.KnownPeer(t.Context(), id(back))).Departed {
		t.Error("a server on unanswered blocks counts as departed")
	}
	unchecked := observation(minute(62), front, back)
	unchecked.Reading.Peers[0].Probe = &seen.Probe{Errors: healthtest.Spoiled()}
	record(t, h, judge.Assess(unchecked), crawl(63, front, back))
	record(t, h, healthtest.Report(minute(64)), healthtest.Report(minute(65))) // the model is no longer watched

	wantUptime(t, h, subject.Model("llama"), 5, 0)
	wantUptime(t, h, subject.Peer(id(front)), 5, 0)
	wantUptime(t, h, subject.Peer(id(back)), 5, 0)
	wantUptime(t, h, subject.Bootstrap(healthtest.PeerID("bootstrap")), 7, 0)
}

func testUncheckedServer(t *testing.T, opts Options) {
	h := lead(t, opts, 0)
	unchecked := observation(minute(1), unreachable(back))
	unchecked.Reading.Peers[0].Probe = &seen.Probe{Errors: healthtest.Spoiled()}
	record(t, h, crawl(0, unreachable(back)), judge.Assess(unchecked), crawl(2, unreachable(back)), crawl(3, unreachable(back)))
	wantUptime(t, h, subject.Peer(id(back)), 0, 2)
}

func testBackendUptime(t *testing.T, opts Options) {
	h := lead(t, opts, 0)
	for n, state := range []map[string]bool{{"a": true}, {"a": true, "b": false}, {"a": false, "b": false}, {"b": true}, {"b": true}} {
		observeBackends(h, minute(n), state)
	}
	observeBackends(h, minute(30), map[string]bool{"b": true})
	record(t, h, failedCrawl(2))
	wantUptime(t, h, subject.Backend("a"), 2, 1)
	wantUptime(t, h, subject.Backend("b"), 1, 2)
}

func testSeries(t *testing.T, opts Options) {
	h := lead(t, opts, 0)
	record(t, h, slices.Concat(crawls(0, 4, front, back), crawls(5, 9, front, unreachable(back)), crawls(60, 60, front, back))...)
	speed := crawl(0, front, back).Models[0].FastestRoute.TokensPerSecond
	model := func(n int, whole float64) Point { // the share of the time for which the model was whole
		return Point{minute(n), map[subject.Figure]float64{
			swarm.Servers: 1 + whole, swarm.Blocks: 4 + 4*whole, swarm.Throughput: 100 * whole, swarm.Speed: speed * whole,
		}}
	}
	serving := func(n int) Point {
		return Point{minute(n), map[subject.Figure]float64{swarm.Servers: 1, swarm.Blocks: 4, swarm.Throughput: 100, swarm.RoundTrip: 0.02}}
	}
	idle := Point{minute(5), map[subject.Figure]float64{swarm.Servers: 0, swarm.Blocks: 0, swarm.Throughput: 0}}
	for _, c := range []struct {
		subject subject.Subject
		window  Window
		want    []Point
	}{
		{subject.Model("llama"), Day, []Point{model(0, 1), model(5, 0), model(60, 1)}},
		{subject.Model("llama"), Week, []Point{model(0, 5.0/9), model(60, 1)}},
		{subject.Model("llama"), Month, []Point{model(0, 5.0/9)}},
		{subject.Peer(id(back)), Day, []Point{serving(0), idle, serving(60)}},
		{subject.Model("other"), Day, nil},
	} {
		near := cmp.Comparer(func(a, b float64) bool { return math.Abs(a-b) < 1e-9 })
		if diff := cmp.Diff(c.want, must(h.Series(t.Context(), c.subject, c.window.Ending(minute(61)), figures...)).Points, near); diff != "" {
			t.Errorf("%v over %s (-want +got):\n%s", c.subject, c.window, diff)
		}
	}
}

func testKnownPeers(t *testing.T, opts Options) {
	named := func(s server, name string) server {
		s.Fields = map[string]any{"public_name": name}
		return s
	}
	old, successor := named(back, "Über Lab"), named(spare, " über  lab")
	h := lead(t, opts, 0)
	dying := crawl(1, front, unreachable(old))
	record(t, h, crawl(0, front, old), dying, crawl(2, front), crawl(3, front, successor), crawl(4, front, successor))

	want := subject.KnownPeer{ID: id(old), Name: "Über Lab", LastSeen: minute(1), Departed: true, Server: subject.Server{
		FirstSeen: minute(0),
		Spans:     []subject.Span{{Model: "llama", Range: subject.Range{Start: 4, End: 8}, State: "unreachable"}},
		Findings:  dying.Peer(id(old)).Findings, LastFailure: (*subject.Failure)(dying.Peer(id(old)).LastFailure),
	}}
	if diff := cmp.Diff(want, must(h.KnownPeer(t.Context(), id(old)))); diff != "" {
		t.Errorf("the departed server (-want +got):\n%s", diff)
	}
	if _, err := h.KnownPeer(t.Context(), "stranger"); !errors.Is(err, ErrNotFound) {
		t.Errorf("a stranger gave %v", err)
	}
	ids := func(peers []subject.KnownPeer, err error) (ids []string) {
		for _, p := range must(peers, err) {
			ids = append(ids, p.ID)
		}
		return ids
	}
	for text, want := range map[string][]string{
		" ÜBER l": {id(old), id(successor)}, id(old)[40:]: {id(old)}, strings.ToUpper(id(front)): {id(front)}, "%": nil, "_": nil, "!": nil, " ": nil,
	} {
		if got := ids(h.SearchPeers(t.Context(), text, 0)); !slices.Equal(got, want) {
			t.Errorf("a search for %q found %v, want %v", text, got, want)
		}
	}
	if got := ids(h.Namesakes(t.Context(), " über  lab", id(successor), 0)); !slices.Equal(got, []string{id(old)}) {
		t.Errorf("the namesakes are %v, want the departed server", got)
	}

	record(t, h, crawl(5, front, old), crawl(6, front, old))
	if p := must(h.KnownPeer(t.Context(), id(old))); p.Departed || !p.FirstSeen.Equal(minute(0)) || !p.LastSeen.Equal(minute(6)) {
		t.Errorf("after its return the server is %+v", p)
	}
}

// One value that the database refuses would hold up all recording.
func testHostileValues(t *testing.T, opts Options) {
	var long strings.Builder // and hard to compress
	for i := range 200 {
		long.WriteString(healthtest.PeerID(string(rune(i))))
	}
	prefix := "nul\x00\xff'?" + long.String()
	hostile := server{Name: "hostile", End: 8, Throughput: math.MaxFloat64, Fields: map[string]any{"public_name": "nul\x00" + long.String()}}
	tiny := server{Name: "tiny", End: 8, Throughput: math.SmallestNonzeroFloat64}
	h := lead(t, opts, 0)
	for n, servers := range [][]server{{}, {hostile, tiny}, {hostile, tiny}, {tiny}} {
		record(t, h, healthtest.Report(minute(n), healthtest.Model{Prefix: prefix, Blocks: 8, Servers: servers}))
	}
	if events := must(h.Events(t.Context(), Filter{Model: prefix})).Events; len(events) != 4 {
		t.Errorf("the model has %d events, want 4", len(events))
	}
	wantUptime(t, h, subject.Model(prefix), 2, 1)
	if p := must(h.Series(t.Context(), subject.Model(prefix), Day.Ending(minute(3)), figures...)).Points[0]; math.IsInf(p.Means[swarm.Throughput], 0) || math.IsNaN(p.Means[swarm.Speed]) {
		t.Errorf("the series has %+v", p)
	}
	if found := must(h.SearchPeers(t.Context(), "NUL\x00", 0)); len(found) != 1 {
		t.Errorf("the search found %d servers, want 1", len(found))
	}
	record(t, lead(t, opts, 0), healthtest.Report(minute(4), healthtest.Model{Prefix: prefix, Blocks: 8, Servers: []server{tiny}}))
	if events := must(h.Events(t.Context(), Filter{})).Events; len(events) != 4 {
		t.Errorf("after a restart there are %d events, want the same 4", len(events))
	}
}

func containerSample(tenant, container string, at time.Time, requests float64) sample.Sample {
	return sample.Sample{Time: at, Tenant: tenant, Endpoint: "endpoint", Container: container, Values: map[sample.Metric]float64{
		sample.Requests: requests, sample.CPUUtil: 0, sample.NetworkTX: 0.125,
	}}
}

func labSamples(t *testing.T, h *History) (all []sample.Sample) {
	t.Helper()
	if err := h.EachSample(t.Context(), "lab", "endpoint", minute(0), minute(600), func(s sample.Sample) error {
		all = append(all, s)
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	return all
}

func testContainerSamples(t *testing.T, opts Options) {
	h := open(t, opts) // it does not lead
	want := []sample.Sample{
		containerSample("lab", "a", minute(0), 1), containerSample("lab", "a", minute(0).Add(time.Millisecond), 2),
		containerSample("lab", "b", minute(1), 3), containerSample("lab", "a", minute(10), 4),
	}
	for _, s := range append(want, containerSample("rival", "a", minute(0), 9), containerSample("lab", "a", minute(600), 9)) {
		h.AddSample(s)
	}
	queued := h.containers.rows
	record(t, h)
	h.containers.rows = queued // as after a commit that seemed to fail
	want = append(want, containerSample("lab", "a", minute(11), 5))
	h.AddSample(want[4])
	if diff := cmp.Diff(want, labSamples(t, h)); diff != "" {
		t.Errorf("samples (-want +got):\n%s", diff)
	}
	enough := errors.New("enough")
	if err := h.EachSample(t.Context(), "lab", "endpoint", minute(0), minute(1), func(sample.Sample) error { return enough }); !errors.Is(err, enough) || errors.Is(err, ErrUnavailable) {
		t.Errorf("a visitor's error came back as %v", err)
	}
}

func testRetention(t *testing.T, opts Options) {
	opts.Retention = 20 * day
	h := lead(t, opts, 0)
	record(t, h, crawl(0, front, back, spare), crawl(1, front, unreachable(back)), crawl(2, front, back), crawl(3, front, back))
	h.AddSample(containerSample("lab", "a", minute(0), 1))
	record(t, h)
	pruneAfter := func(age time.Duration) {
		t.Helper()
		if err := h.prune(t.Context(), origin.Add(age)); err != nil {
			t.Fatal(err)
		}
	}
	before := must(h.Series(t.Context(), subject.Model("llama"), Month.Ending(minute(4)), figures...))
	for age := range 21 {
		pruneAfter(time.Duration(age) * day)
		want := tiers[slices.IndexFunc([]int{2, 14, 20}, func(last int) bool { return age <= last })].step
		if steps := must(column[int64](t.Context(), h.db.session, "SELECT DISTINCT step FROM series WHERE shard < 32")); !slices.Equal(steps, []int64{want.Milliseconds()}) {
			t.Errorf("after %d days, the steps are %v ms, want %v", age, steps, want)
		}
		if diff := cmp.Diff(before, must(h.Series(t.Context(), subject.Model("llama"), Month.Ending(minute(4)), figures...))); diff != "" {
			t.Errorf("after %d days, the means have changed:\n%s", age, diff)
		}
	}
	opts.Retention = time.Hour
	must(0, open(t, opts).prune(t.Context(), origin.Add(day))) // a follower's retention counts for nothing
	wantUptime(t, h, subject.Model("llama"), 2, 1)
	wantEvents(t, h, "1 server_unreachable, 1 server_left, 1 model_broken, 2 server_recovered, 2 model_recovered")

	pruneAfter(21 * day)
	for table, want := range map[string]int{"events": 0, "watches": 0, "series": 0, "container_samples": 0, "peers": 2, "statuses": 4, "outages": 0} {
		if got := rowCount(t, h, table); got != want {
			t.Errorf("past the retention, %s has %d rows, want %d", table, got, want)
		}
	}
	// A status that has not changed for longer than the retention still holds.
	const later = 21 * 24 * 60
	record(t, h, crawl(later, front, back), crawl(later+1, front, back))
	if u := must(h.Uptime(t.Context(), subject.Peer(id(front)), Day.Ending(minute(later+1)))); u.Up != time.Minute {
		t.Errorf("a steady server was up for %v, want a minute", u.Up)
	}
}

package history

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/subject/sample"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

// Each testdata/schema-N.db was written by writeFixture in the release that brought version N, and never changes.
var fixtureStart = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func fixtureTime(minutes int) time.Time {
	return fixtureStart.Add(time.Duration(minutes) * time.Minute)
}

func fixtureCrawl(minutes int, servers ...server) *judge.Report {
	return judge.Assess(observation(fixtureTime(minutes), servers...))
}

func writeFixture(t *testing.T, path string) {
	h := lead(t, Options{DataDir: t.TempDir()}, 5)
	record(t, h, fixtureCrawl(0, front, back), fixtureCrawl(1, front, back), fixtureCrawl(2, front, unreachable(back)), fixtureCrawl(3, front, spare))
	observeBackends(h, fixtureTime(0), map[string]bool{"a": true})
	observeBackends(h, fixtureTime(1), map[string]bool{"a": true})
	h.AddSample(containerSample("lab", "a", fixtureTime(0), 7))
	record(t, h)
	must(0, h.SaveAlertState(t.Context(), 5, []byte("state")))
	must(0, os.MkdirAll(filepath.Dir(path), 0o755))
	execute(t, h, "VACUUM INTO '"+path+"'")
}

func TestEverySchemaStillOpens(t *testing.T) {
	if files := must(fs.Glob(migrationFiles, "migrations/*")); len(files) != schemaVersion {
		t.Fatalf("schemaVersion is %d with the migrations %v", schemaVersion, files)
	}
	for version := 1; version <= schemaVersion; version++ {
		path := fmt.Sprintf("testdata/schema-%d.db", version)
		stored, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) && version == schemaVersion {
			writeFixture(t, path)
			t.Fatalf("wrote the missing %s: commit it", path)
		}
		opts := Options{DataDir: t.TempDir()}
		must(0, os.WriteFile(filepath.Join(opts.DataDir, sqliteFile), must(stored, err), 0o600))
		t.Run(path, func(t *testing.T) { checkFixture(t, open(t, opts), version) })
	}
}

// testReleasedSchemas has each database upgrade the data of every release.
func testReleasedSchemas(t *testing.T, empty func(*testing.T) Options) {
	for version := 1; version <= schemaVersion; version++ {
		opts := empty(t)
		must(Restore(t.Context(), opts, fmt.Sprintf("testdata/schema-%d.db", version)))
		checkFixture(t, open(t, opts), version)
	}
}

func checkFixture(t *testing.T, h *History, version int) {
	ctx, end := t.Context(), fixtureTime(60)
	if events := must(h.Events(ctx, Filter{Members: []string{id(back)}})).Events; len(events) != 3 ||
		events[1].Kind != "model_broken" || events[1].Model != "llama" || !events[1].Time.Equal(fixtureTime(2)) {
		t.Errorf("the departed server's events are %+v", events)
	}
	for of, want := range map[subject.Subject][2]time.Duration{
		subject.Model("llama"): {2, 1}, subject.Peer(id(back)): {2, 1}, subject.Bootstrap(healthtest.PeerID("bootstrap")): {3, 0}, subject.Backend("a"): {1, 0},
	} {
		if u := must(h.Uptime(ctx, of, Day.Ending(end))); u.Up != want[0]*time.Minute || u.Down != want[1]*time.Minute {
			t.Errorf("%v was up %v and down %v, want %d minutes", of, u.Up, u.Down, want)
		}
	}
	outages := must(h.Outages(ctx, OutageFilter{Period: Day.Ending(end), Kinds: []subject.Kind{subject.ModelKind, subject.PeerKind}})).Outages
	if len(outages) != 2 || outages[0].Down != time.Minute || outages[1].Down != time.Minute {
		t.Errorf("the outages are %+v, want the model's and the server's", outages)
	}
	if totals := must(h.Totals(ctx, Day.Ending(end), []subject.Kind{subject.ModelKind})); totals[0].Up != 2*time.Minute || totals[0].Outages != 1 {
		t.Errorf("the model's total is %+v", totals)
	}
	// Schema 1 counted each of the four crawls alike. Later ones count the three minutes between them.
	whole := 2.0 / 3
	if version == 1 {
		whole = 0.5
	}
	servers := map[bool]float64{true: 1.75, false: 1 + whole}[version == 1]
	if points := must(h.Series(ctx, subject.Model("llama"), Month.Ending(end), figures...)).Points; len(points) != 1 ||
		math.Abs(points[0].Means[swarm.Servers]-servers) > 1e-9 || math.Abs(points[0].Means[swarm.Throughput]-100*whole) > 1e-9 {
		t.Errorf("the model's series is %+v", points)
	}
	if p := must(h.KnownPeer(ctx, id(back))); !p.Departed || p.Name != "back" || !p.LastSeen.Equal(fixtureTime(2)) ||
		p.Spans[0] != (subject.Span{Model: "llama", Range: subject.Range{Start: 4, End: 8}, State: "unreachable"}) || p.Findings[0].Code != "port_closed" || p.LastFailure == nil {
		t.Errorf("the departed server is %+v", p)
	}
	var values map[sample.Metric]float64
	must(0, h.EachSample(ctx, "lab", "endpoint", fixtureStart, end, func(s sample.Sample) error { values = s.Values; return nil }))
	if fmt.Sprint(values) != "map[cpu_util:0 network_tx:0.125 requests:7]" {
		t.Errorf("the container's sample has %v", values)
	}
	if state := must(h.LoadAlertState(ctx)); string(state) != "state" || !errors.Is(h.SaveAlertState(ctx, 4, nil), ErrFenced) {
		t.Errorf("the alert state is %q, or the fence is lost", state)
	}

	// Recording goes on from the stored baseline.
	h.Lead(5)
	record(t, h, fixtureCrawl(60, front, back))
	var kinds []string
	for _, e := range must(h.Events(ctx, Filter{Since: end})).Events {
		kinds = append(kinds, fmt.Sprint(e.ID, " ", e.Kind))
	}
	if got := fmt.Sprint(kinds); got != "[7 model_recovered 6 server_left 5 server_joined]" || !must(h.KnownPeer(ctx, id(spare))).Departed {
		t.Errorf("the next crawl gave %s, or missed the departure", got)
	}
}

package history

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// observeStatuses has the swarm say just this.
func observeStatuses(h *History, at time.Time, statuses ...subject.Status) {
	h.Observe(subject.Lists{
		Source: subject.Swarm, At: at, LongestGap: 2 * time.Minute, Statuses: statuses,
		Planned: func(s subject.Status) bool { return s.Cause.Code == "planned" },
		Compare: func(b subject.Baseline) subject.Changes { return subject.Changes{Baseline: b} },
	})
}

// The tallies and the table of outages must say what adding up every minute does, also once the oldest time has been removed.
func testAnyPeriodAgrees(t *testing.T, opts Options) {
	const minutes = 200
	random, of := rand.New(rand.NewPCG(3, 3)), subject.Peer("p")
	opts.Retention = time.Hour
	h := lead(t, opts, 0)
	choices := []subject.Status{
		{State: subject.Up, Blocks: 4}, {State: subject.Up, Blocks: 6, Alone: []subject.Span{{Model: "llama", Range: subject.Range{End: 2}}}},
		{State: subject.Down}, {State: subject.Down, Cause: subject.Cause{Code: "planned"}}, {State: subject.Unknown},
	}
	// seen has what was observed at each minute, and nil if nothing was.
	seen, now := make([]*subject.Status, minutes+1), choices[0]
	for n := range minutes {
		if n%37 > 33 {
			continue
		}
		if random.IntN(3) == 0 {
			now = choices[random.IntN(len(choices))]
		}
		now.Subject = of
		seen[n] = new(now)
		observeStatuses(h, minute(n), now)
		if random.IntN(5) == 0 {
			record(t, h)
		}
	}
	record(t, h)
	check := func(since, until, kept int) {
		t.Helper()
		var want Total
		var down time.Duration
		for n := max(since, kept); n < until; n++ {
			switch s := seen[n]; {
			case s != nil && s.State == subject.Up:
				down = 0
				if seen[n+1] != nil {
					want.Up += time.Minute
					want.BlockHours += float64(s.Blocks) / 60
					want.Alone += time.Duration(len(s.Alone)) * time.Minute
				}
			case s != nil && s.State == subject.Down && seen[n+1] != nil:
				want.Down, down = want.Down+time.Minute, down+time.Minute
				want.Longest = max(want.Longest, down)
				if s.Cause.Code != "" {
					want.Planned += time.Minute
				}
			}
		}
		period := Period{Since: minute(since), Until: minute(until)}
		totals := must(h.Totals(t.Context(), period, []subject.Kind{of.Kind}))
		if len(totals) == 0 && want.Up+want.Down == 0 {
			return
		}
		got := totals[0]
		if got.Up != want.Up || got.Down != want.Down || got.Planned != want.Planned || got.Longest != want.Longest || got.Alone != want.Alone ||
			math.Abs(got.BlockHours-want.BlockHours) > 1e-9 || (got.Alone > 0) != (len(got.AloneWith) == 1) {
			t.Errorf("from minute %d to %d the total is %+v\nwant %+v", since, until, got, want)
		}
		var streamed int
		filter := OutageFilter{Period: period, Kinds: []subject.Kind{of.Kind}, Limit: 2}
		must(0, h.EachOutage(t.Context(), filter, func(some []Outage) error {
			streamed += len(some)
			return nil
		}))
		if listed := must(h.Outages(t.Context(), filter)).Total; listed != got.Outages || streamed != listed {
			t.Errorf("from minute %d to %d there are %d outages in the total, %d in the list and %d in the file", since, until, got.Outages, listed, streamed)
		}
	}
	for range 60 {
		since := random.IntN(minutes)
		check(since, since+1+random.IntN(minutes-since), 0)
	}
	// This minute is in a gap, so whole watches go.
	must(0, h.prune(t.Context(), minute(73).Add(opts.Retention)))
	check(0, minutes, 73)
	check(80, 150, 73)
}

func testMeansKeepToThePeriod(t *testing.T, opts Options) {
	use, peak := subject.Figure{Name: "use"}, subject.Figure{Name: "peak", Peak: true}
	h := lead(t, opts, 0)
	for n, value := range []float64{90, 1, 2, 3, 4, 5, 20, 7, 8, 9, 10, 11, 90, 90} {
		observeStatuses(h, minute(n), subject.Status{Subject: subject.Model("llama"), State: subject.Up, Figures: map[subject.Figure]float64{use: value, peak: value}})
	}
	record(t, h)
	check := func(since, until int, want string) {
		t.Helper()
		total := must(h.Totals(t.Context(), Period{Since: minute(since), Until: minute(until)}, []subject.Kind{subject.ModelKind}, use, peak))[0]
		if got := fmt.Sprintf("%.3g %g %v", total.Means[use], total.Means[peak], total.Known[use]); got != want {
			t.Errorf("from minute %d to %d, the mean, the peak and their time are %s, want %s", since, until, got, want)
		}
	}
	check(1, 3, "1.5 2 2m0s")
	check(1, 12, "7.27 20 11m0s")
	// Once the steps are coarser, a period that cuts one has no mean, and one that holds it has its peak.
	must(0, h.prune(t.Context(), origin.Add(3*day)))
	check(1, 12, "0 0 0s")
	check(0, 30, "20 90 13m0s")
}

func testEventsOfSeveralModels(t *testing.T, opts Options) {
	h := lead(t, opts, 0)
	tell(h,
		subject.Event{Time: minute(1), Name: "both", Models: []string{"chat", "Embed_1"}}, subject.Event{Time: minute(2), Name: "one", Model: "chat"},
		subject.Event{Time: minute(3), Name: "others", Models: []string{"chat-2", "embed%1"}})
	record(t, h)
	for model, want := range map[string][]string{"chat": {"one", "both"}, "Embed_1": {"both"}, "embed%1": {"others"}, "hat": nil} {
		var got []string
		for f, more := (Filter{Model: model, Limit: 1}), true; more; more = f.Cursor != "" {
			page := must(h.Events(t.Context(), f))
			for _, e := range page.Events {
				got = append(got, e.Name)
			}
			f.Cursor = page.Next
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s has the events of %v, want %v", model, got, want)
		}
	}
}

package history

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
)

func testOutages(t *testing.T, opts Options) {
	h := lead(t, opts, 0)
	record(t, h, slices.Concat(
		crawls(0, 1, front, back, spare), crawls(2, 4, front, unreachable(back)), crawls(5, 5, front, back),
		crawls(6, 7, front), crawls(30, 31, front), crawls(32, 33, front, back), crawls(34, 35, unreachable(front), back))...)
	list := func(f OutageFilter) (lines []string) {
		for more := true; more; more = f.Cursor != "" {
			page := must(h.Outages(t.Context(), f))
			for _, o := range page.Outages {
				lines = append(lines, fmt.Sprint(o.Name, " ", o.Start.Sub(origin).Minutes(), " ", o.Down, " ", o.Unknown, " ", o.Cause.Code, " ", o.Ending))
			}
			f.Cursor = page.Next
		}
		return lines
	}
	models, peers := []subject.Kind{subject.ModelKind}, []subject.Kind{subject.PeerKind}
	between := func(since, until int) Period { return Period{Since: minute(since), Until: minute(until)} }
	ongoing, overGap, first := "llama 34 1m0s 0s blocks_missing ongoing", "llama 6 3m0s 23m0s blocks_missing recovered", "llama 2 3m0s 0s blocks_missing recovered"
	for _, c := range []struct {
		filter OutageFilter
		want   []string
	}{
		{OutageFilter{Period: between(0, 60), Kinds: models, Limit: 1}, []string{ongoing, overGap, first}},
		{OutageFilter{Period: between(3, 7), Kinds: models}, []string{overGap, first}},
		{OutageFilter{Period: between(5, 6), Kinds: models}, nil},
		{OutageFilter{Period: between(0, 60), Subjects: []subject.Subject{subject.Peer(id(spare))}}, []string{"spare 2 10m0s 23m0s left left"}},
		{OutageFilter{Period: between(5, 60), Kinds: peers, Limit: 1}, []string{"front 34 1m0s 0s port_closed ongoing", "back 6 3m0s 23m0s left recovered"}},
	} {
		if got := list(c.filter); !slices.Equal(got, c.want) {
			t.Errorf("%+v gave %q, want %q", c.filter, got, c.want)
		}
	}
	if all := list(OutageFilter{Period: between(0, 60), Kinds: slices.Concat(models, peers), Limit: 1}); len(all) != 7 {
		t.Errorf("pages of outages that begin together have %q, want all 7", all)
	}
	o := must(h.Outages(t.Context(), OutageFilter{Period: between(0, 3), Kinds: models})).Outages[0]
	if o.Began.Kind != swarm.EventModelBroken || o.Began.Member != id(back) || o.Ended.Kind != swarm.EventModelRecovered || o.Ended.Duration != o.Down {
		t.Errorf("the outage began with %+v and ended with %+v", o.Began, o.Ended)
	}
	if last := must(h.LastObserved(t.Context(), subject.Model("llama"))); !last.Equal(minute(35)) || !must(h.LastObserved(t.Context(), subject.Model("other"))).IsZero() {
		t.Errorf("the model was last observed at %v, or a stranger ever", last)
	}
}

func testShortStopsDipLess(t *testing.T, opts Options) {
	h := lead(t, opts, 0)
	for _, c := range []struct {
		second  time.Duration
		servers []server
	}{{0, []server{front, back, spare}}, {20, []server{front}}, {30, []server{front, back}}, {150, []server{front, back}}, {275, []server{front, back, spare}}, {300, []server{front, back, spare}}} {
		h.Observe(swarm.Lists(judge.Assess(observation(origin.Add(c.second*time.Second), c.servers...)), 2*time.Minute))
	}
	record(t, h)
	for stopped, s := range map[float64]server{10: back, 255: spare} {
		points := must(h.Series(t.Context(), subject.Peer(id(s)), Day.Ending(minute(5)), swarm.Blocks)).Points
		if want := 4 * (300 - stopped) / 300; math.Abs(points[0].Means[swarm.Blocks]-want) > 1e-9 {
			t.Errorf("a stop of %v s gives %v, want %v blocks", stopped, points[0], want)
		}
	}
}

// A server's records stay for minutes after it has announced that it is offline.
func testLastSeenIsBeforeLeaving(t *testing.T, opts Options) {
	offline := spare
	offline.State = judge.Offline
	h := lead(t, opts, 0)
	for _, r := range slices.Concat(crawls(0, 1, front, back, spare), crawls(2, 4, front, back, offline), crawls(5, 6, front, back)) {
		record(t, h, r)
		if p := must(h.KnownPeer(t.Context(), id(spare))); r.AttemptedAt.After(minute(1)) && (!p.Departed || !p.LastSeen.Equal(minute(1))) {
			t.Errorf("at %v the server is %+v, want it departed and last seen at minute 1", r.AttemptedAt, p)
		}
	}
	wantEvents(t, h, "2 server_left")
	wantUptime(t, h, subject.Peer(id(spare)), 2, 4)
}

func testPlannedWorkEndsForADepartedServer(t *testing.T, opts Options) {
	h := lead(t, opts, 0)
	for n, r := range slices.Concat(crawls(0, 0, front, back, spare), crawls(1, 9, front, back)) {
		lists := swarm.Lists(r, time.Minute)
		lists.Planned = func(s subject.Status) bool { return s.Name == "spare" && n < 4 }
		h.Observe(lists)
	}
	record(t, h)
	outages := must(h.Outages(t.Context(), OutageFilter{Period: Day.Ending(minute(9)), Subjects: []subject.Subject{subject.Peer(id(spare))}})).Outages
	if len(outages) != 1 || outages[0].Down != 8*time.Minute || outages[0].Planned != 3*time.Minute || outages[0].Ending != Left {
		t.Errorf("outages = %+v, want one of 8 minutes, of which 3 were planned", outages)
	}
}

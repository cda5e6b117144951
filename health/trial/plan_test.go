package trial

import (
	"slices"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func TestHowFarAServerIsTried(t *testing.T) {
	s := schedule{period: 10 * time.Minute, timeout: 10 * time.Second, now: noon}
	ago := func(minutes time.Duration) time.Time { return noon.Add(-minutes * time.Minute) }
	tried := func(light, deep time.Duration) seen.ServerTrial {
		parts := map[seen.Part]seen.Attempt{seen.Backward: {}}
		return seen.ServerTrial{Time: ago(light), Draw: 0.5, Thorough: seen.Thorough{Time: ago(deep), Since: ago(1000), Parts: parts}}
	}
	amiss := func(deep, since time.Duration) seen.ServerTrial {
		last := tried(1, deep)
		last.Thorough.Since, last.Thorough.Parts[seen.Backward] = ago(since), seen.Attempt{Error: &seen.Error{Class: seen.Raised}}
		return last
	}
	failed := tried(10, 20)
	failed.Error = &seen.Error{Class: seen.Raised}
	for name, c := range map[string]struct {
		last seen.ServerTrial
		want depth
	}{
		"new":                 {seen.ServerTrial{}, thorough},
		"within the period":   {tried(8, 200), notDue},
		"after a period":      {tried(10, 100), light},
		"after eleven":        {tried(10, 110), thorough},
		"may have recovered":  {failed, thorough},
		"newly amiss":         {amiss(1, 1), thorough},
		"amiss for some time": {amiss(10, 100), notDue},
	} {
		if got := s.depth(c.last, false); got != c.want {
			t.Errorf("%s: the depth is %d, want %d", name, got, c.want)
		}
	}
}

func TestNoJobWaitsForEver(t *testing.T) {
	s := schedule{period: 10 * time.Minute}
	jobs := []job{{jobKey: jobKey{peerID: "unwatched"}, rank: 3}, {jobKey: jobKey{peerID: "watched"}, rank: 1}}
	for waited, want := range map[time.Duration]string{5 * time.Minute: "watched", 11 * time.Minute: "unwatched"} {
		s.order(jobs, map[jobKey]time.Time{{peerID: "watched"}: noon, {peerID: "unwatched"}: noon.Add(-waited)})
		if jobs[0].peerID != want {
			t.Errorf("after %v the %s job goes first", waited, jobs[0].peerID)
		}
	}
}

func TestAMonitorThatFallsBehindSaysSo(t *testing.T) {
	q := &queue{}
	for _, waited := range []time.Duration{0, 5 * time.Minute, 11 * time.Minute} {
		s := schedule{period: 10 * time.Minute, now: noon.Add(waited)}
		q.enter(s, []job{{jobKey: jobKey{peerID: "waiting"}}})
		trials := &seen.Trials{Time: s.now, Period: s.period, Backlog: q.backlog()}
		report := judge.Assess(&seen.Observation{Time: s.now, Reading: &seen.Reading{Time: s.now, Trials: trials}})
		if says := finding.First(report.Findings, finding.TrialsBehind) != nil; says != (waited > s.period) {
			t.Errorf("after %v it has %v", waited, report.Findings)
		}
	}
}

func TestInputsAreFreshUnlessTheSeedIsKnown(t *testing.T) {
	f, seed := form{hidden: 64}, newSeed()
	first := f.input(seed, 4).Values
	if !slices.Equal(first, f.input(seed, 4).Values) || slices.Equal(first, f.input(newSeed(), 4).Values) || !coarse(first) {
		t.Errorf("the input is %v", first)
	}
}

func TestSketchesKeepDistances(t *testing.T) {
	f, seed := form{hidden: 8192}, []byte("fixed")
	in, out, other := f.input(seed, 4), f.input([]byte("a"), 4), f.input([]byte("b"), 4)
	for i := range other.Values {
		other.Values[i] = out.Values[i] + other.Values[i]/5
	}
	want := gapsBetween(rowsOf(in, out), rowsOf(in, other)).Widest.Relative()
	got := answerOf(seed, seen.FullPrecision, in, out).Apart(answerOf(seed, seen.FullPrecision, in, other))
	if got < 0.75*want || got > 1.25*want {
		t.Errorf("outputs that are %.3f apart have sketches that are %.3f apart", want, got)
	}
}

package trial

import (
	"cmp"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// job is one server's trial or comparison, or one model's route.
type job struct {
	jobKey
	// urgent marks the trial of a server that is new, has moved or fails.
	urgent bool
	// doubted is a block that a comparison must ask for, or -1.
	doubted int
	// rank and last order the jobs, from the lowest and then from the one that was done longest ago.
	rank int
	last time.Time
}

type jobKey struct {
	kind   jobKind
	prefix string
	target Target
}

type jobKind int

const (
	serverJob jobKind = iota
	routeJob
	compareJob
)

// schedule says when a trial is due again.
type schedule struct{ period, timeout time.Duration }

// elapsed reports whether the period has passed between two times. Trials start after a crawl and end a little later,
// so without some slack a period of one crawl would be one of two.
func (s schedule) elapsed(since, now time.Time) bool {
	return now.Sub(since) >= s.period-min(s.period/2, s.timeout)
}

// plan orders the jobs that are due: new, moved and failing servers, then routes, then the servers that were tried longest ago,
// and then comparisons. Watched models come first in each. It is pure.
func (s schedule) plan(report *judge.Report, now time.Time) []job {
	var jobs []job
	for i := range report.Models {
		m := &report.Models[i]
		trials := report.Observation().Reading.Trials.Model(m.Prefix)
		add := func(j job, stage int) {
			j.rank = 2 * stage
			if !m.Watched {
				j.rank++
			}
			jobs = append(jobs, j)
		}
		if s.routeDue(m, trials, now) {
			add(job{jobKey: jobKey{kind: routeJob, prefix: m.Prefix}}, 1)
		}
		for j := range m.Servers {
			server := &m.Servers[j]
			if server.State != judge.Online || server.Capped || report.Peer(server.PeerID).Reach.Outcome != judge.Passed {
				continue
			}
			target := TargetOf(server)
			last := target.lastIn(trials)
			urgent := last.Time.IsZero() || server.Computes.Outcome == judge.Failed || server.Full || last.SlowFor(target.Step)
			if trial := (job{jobKey: jobKey{serverJob, m.Prefix, target}, urgent: urgent, last: last.Time}); urgent {
				add(trial, 0)
			} else if s.elapsed(last.Time, now) {
				add(trial, 2)
			}
			compare := job{jobKey: jobKey{compareJob, m.Prefix, target}, doubted: -1, last: last.Compared}
			if len(server.Differs) > 0 {
				compare.doubted = server.Differs[0].Start
			}
			if (urgent || last.Answered()) && (compare.doubted >= 0 || s.elapsed(last.Compared, now)) {
				add(compare, 3)
			}
		}
	}
	slices.SortStableFunc(jobs, func(a, b job) int { return cmp.Or(a.rank-b.rank, a.last.Compare(b.last)) })
	return jobs
}

// routeDue reports whether the model's route is to be tried: at each period, and as soon as the last result no longer holds.
func (s schedule) routeDue(m *judge.Model, trials seen.ModelTrials, now time.Time) bool {
	last := trials.Route
	switch {
	case m.FastestRoute == nil:
		return false
	case last == nil || last.Error != nil || s.elapsed(last.Time, now) || !m.HasRoute(last.Hops, judge.Unproven):
		return true
	}
	return slices.ContainsFunc(m.FastestRoute.Hops, func(hop judge.Hop) bool { return trials.Servers[hop.PeerID].Since.After(last.Time) })
}

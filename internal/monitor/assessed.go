package monitor

import (
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
)

// origin says how a crawl reached this instance.
type origin int

const (
	ownCrawl origin = iota
	fromStore
	fromLocalCopy
)

// assessedCrawl is one crawl and its assessment.
type assessedCrawl struct {
	*Snapshot
	origin origin
	report *judge.Report
	// overdue is when, by this machine's clock, a newer crawl should long have come.
	overdue time.Time
	// stale is the copy that reportMarkedStale last made.
	stale *judge.Report
}

func assess(snapshot *Snapshot, origin origin, made time.Time) *assessedCrawl {
	report := judge.Assess(snapshot.Observation)
	return &assessedCrawl{
		Snapshot: snapshot, origin: origin, report: report,
		overdue: made.Add(longestSnapshotGap(snapshot.UpdatePeriod) + report.Cost.Duration),
	}
}

// longestSnapshotGap is how long to wait for the next snapshot. It lets one be missed, as in a change of leader.
func longestSnapshotGap(period time.Duration) time.Duration { return 2*period + 2*pollPeriod }

// reportMarkedStale returns the Report, with this reason for being stale if there is one. The same reason gives the same pointer.
func (d *assessedCrawl) reportMarkedStale(reason string) *judge.Report {
	if reason == "" {
		return d.report
	}
	if d.stale == nil || d.stale.StaleReason != reason {
		stale := *d.report
		stale.StaleReason = reason
		d.stale = &stale
	}
	return d.stale
}

// staleReason says why the data on show is older than it should be, apart from a failed crawl.
func (m *monitor) staleReason() string {
	switch d := m.shown; {
	case d.origin == fromLocalCopy, d.origin == fromStore && m.role == Standalone:
		return "The monitor has restarted, and shows its last snapshot until it has new data."
	case d.origin == ownCrawl && m.role != Follower, !reached(d.overdue):
		return ""
	case m.fetchErr != nil:
		return "The monitor cannot get newer data from its store."
	default:
		return "No instance has published newer data."
	}
}

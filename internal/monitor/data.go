package monitor

import (
	"time"

	"github.com/swarmvitals/swarmvitals/health"
)

// origin says how a crawl reached this instance.
type origin int

const (
	ownCrawl origin = iota
	fromStore
	fromLocalCopy
)

// data is one crawl and its assessment.
type data struct {
	*Snapshot
	origin origin
	report *health.Report
	// overdue is when, by this machine's clock, a newer crawl should long have come.
	overdue time.Time
	// stale is the copy that marked last made.
	stale *health.Report
}

func assess(snapshot *Snapshot, origin origin, made time.Time) *data {
	report := health.Assess(snapshot.Observation)
	return &data{
		Snapshot: snapshot, origin: origin, report: report,
		overdue: made.Add(patience(snapshot.UpdatePeriod) + report.Cost.Duration),
	}
}

// patience is how long to wait for the next snapshot. It lets one be missed, as in a change of leader.
func patience(period time.Duration) time.Duration { return 2*period + 2*pollPeriod }

// marked returns the Report, with this reason for being stale if there is one. The same reason gives the same pointer.
func (d *data) marked(reason string) *health.Report {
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
	switch d := m.data; {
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

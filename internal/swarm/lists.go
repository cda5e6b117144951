// Package swarm turns a judge.Report into the lists that history and alerts read: statuses, conditions and events.
package swarm

import (
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// Lists returns what one crawl says, good or failed. Period is the time between crawls.
func Lists(r *judge.Report, period time.Duration) subject.Lists {
	return subject.Lists{
		Source: subject.Swarm, At: r.AttemptedAt, LongestGap: 2*period + r.Cost.Duration, Blind: r.Stale(),
		Statuses:   statuses(r),
		Conditions: func(q subject.Query) subject.Conditions { return conditions(r, q) },
		Compare:    func(before subject.Baseline) subject.Changes { return compare(before, r) },
	}
}

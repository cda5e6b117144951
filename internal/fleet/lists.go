package fleet

import (
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// Lists returns what a Report says at a time, which can be later than the Report's own if nothing has changed since.
// A longer time than longestGap since the last Lists counts as not watched.
func Lists(r *Report, at time.Time, longestGap time.Duration) subject.Lists {
	return subject.Lists{
		Source: subject.Fleet, At: at, LongestGap: longestGap,
		Statuses:   statuses(r),
		Conditions: func(q subject.Query) subject.Conditions { return conditions(r, q) },
		Compare:    func(before subject.Baseline) subject.Changes { return compare(before, r, at) },
	}
}

package fleet

import (
	"context"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

const (
	// quietPeriod is the longest time between two calls of OnLists.
	quietPeriod = 10 * time.Second
	// standstill is how late a wake-up must be to show that the monitor was frozen or its machine asleep.
	standstill = 3 * time.Second
)

// announce calls OnChange and OnLists until ctx ends.
func (f *Fleet) announce(ctx context.Context) {
	// Round drops the monotonic reading, which stands still while the machine sleeps.
	now := func() time.Time { return time.Now().Round(0) }
	var told time.Time
	for woke := now(); ; {
		changed := false
		select {
		case <-ctx.Done():
			return
		case <-f.changed:
			changed = true
		case <-time.After(changePause):
		}
		report, at, longestGap := f.Report(), now(), 2*quietPeriod
		if at.Sub(woke) > changePause+standstill {
			longestGap = 0
		}
		woke = at
		if changed && f.options.OnChange != nil {
			f.options.OnChange(report)
		}
		if (changed || longestGap == 0 || at.Sub(told) >= quietPeriod) && f.options.OnLists != nil {
			told = at
			f.options.OnLists(Lists(report, at, longestGap))
		}
		if changed {
			sleep(ctx, changePause)
		}
	}
}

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

package history

import "time"

const day = 24 * time.Hour

// Window is a usual length of time over which uptime and series are shown. Its value is its name in the API.
type Window string

// The windows.
const (
	Day     Window = "24h"
	Week    Window = "7d"
	Month   Window = "30d"
	Quarter Window = "90d"
)

// Windows returns the windows, from the shortest.
func Windows() []Window { return []Window{Day, Week, Month, Quarter} }

var windows = map[Window]struct {
	length time.Duration
	// buckets is the number of equal parts in which its uptime is shown.
	buckets int64
}{Day: {day, 48}, Week: {7 * day, 56}, Month: {30 * day, 60}, Quarter: {90 * day, 45}}

// Length is zero for an unknown Window.
func (w Window) Length() time.Duration { return windows[w].length }

// Ending returns the period of this length that ends at a time.
func (w Window) Ending(end time.Time) Period {
	return Period{Since: end.Add(-w.Length()).UTC(), Until: end.UTC(), Window: w}
}

// Period is the time from Since up to, and not including, Until.
type Period struct {
	Since, Until time.Time
	// Window is empty unless the period was made from one.
	Window Window
}

// stretch is a span of time in Unix milliseconds.
type stretch struct{ start, end int64 }

func (p Period) stretch() stretch { return stretch{p.Since.UnixMilli(), p.Until.UnixMilli()} }

// overlap returns the milliseconds that two stretches share.
func (s stretch) overlap(other stretch) int64 {
	return max(0, min(s.end, other.end)-max(s.start, other.start))
}

// stepStart returns the start of the step that holds a time. Both are in Unix milliseconds.
func stepStart(at int64, step time.Duration) int64 { return at - at%step.Milliseconds() }

func duration(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond }

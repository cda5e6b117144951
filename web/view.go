package web

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"time"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
)

// Data is too old to act on after five update periods or five minutes, whichever is longer.
const (
	maxAgePeriods = 5
	maxAgeFloor   = 5 * time.Minute
)

// publication is one published value's place in the series of them.
type publication struct {
	// version differs between any two publications, across restarts too.
	version string
	// replaced is closed when the next one is published.
	replaced chan struct{}
	*bodies
}

func newPublication() publication {
	return publication{rand.Text()[:12], make(chan struct{}), new(bodies)}
}

// view is what visitors may see of the swarm at one time. It is immutable, and already redacted.
type view struct {
	publication
	// report is empty, and not nil, until the first crawl ends.
	report *health.Report
	status monitor.Status
	// locations has the peers that the GeoIP file knows, by ID.
	locations map[string]location
	// expired means that the data is too old for programs to act on. The report is then stale too.
	expired bool
	// expires is when that will be so, or zero for never.
	expires time.Time
}

// Publish replaces what is shown of the swarm. The report is nil until the first crawl ends,
// and can be the same as before when only the status has changed.
func (s *Server) Publish(report *health.Report, status monitor.Status) {
	s.publishing.Lock()
	defer s.publishing.Unlock()
	status.Source, status.Role = cmp.Or(status.Source, monitor.Live), cmp.Or(status.Role, monitor.Standalone)
	v := view{report: cmp.Or(report, &health.Report{}), status: status}
	if s.opts.HideAddresses {
		v.report, v.status.Findings = redactReport(v.report), redactFindings(status.Findings)
	}
	v.locations = s.geo.locate(v.report.Peers)
	if v.report.HasData() && status.Source != monitor.Replay {
		// Round drops the monotonic reading, which stands still while the machine sleeps.
		v.expires = v.report.UpdatedAt.Round(0).Add(v.maxAge())
	}
	s.show(v)
}

// Refresh has the pages drawn again. Call it when the history has changed.
func (s *Server) Refresh() {
	s.publishing.Lock()
	defer s.publishing.Unlock()
	s.show(*s.current.Load())
}

// show makes v the current view. The caller holds s.publishing.
func (s *Server) show(v view) {
	if v.overdue() {
		aged := *v.report
		aged.StaleReason = cmp.Or(aged.StaleReason, fmt.Sprintf("No crawl has been published for over %.0f minutes.", v.maxAge().Minutes()))
		v.report, v.expired, v.expires = &aged, true, time.Time{}
	}
	v.publication = newPublication()
	if previous := s.current.Swap(&v); previous != nil {
		close(previous.replaced)
	}
}

// view returns the current view. A request calls it once.
func (s *Server) view() *view {
	if v := s.current.Load(); !v.overdue() {
		return v
	}
	s.publishing.Lock()
	defer s.publishing.Unlock()
	if v := s.current.Load(); v.overdue() {
		s.show(*v)
	}
	return s.current.Load()
}

func (v *view) maxAge() time.Duration { return max(maxAgePeriods*v.status.UpdatePeriod, maxAgeFloor) }

func (v *view) overdue() bool { return !v.expires.IsZero() && time.Now().After(v.expires) }

// usable reports whether there is data that programs may act on.
func (v *view) usable() bool { return v.report.HasData() && !v.expired }

// unusable explains why there is none.
func (v *view) unusable() *problem {
	detail := "The first crawl has not finished yet."
	switch {
	case v.expired:
		detail = fmt.Sprintf("The last good crawl, at %s, is too old to act on. %s", v.report.UpdatedAt.UTC().Format(time.RFC3339), v.report.StaleReason)
	case v.report.Stale():
		detail = "No crawl has read the swarm yet. " + v.report.StaleReason
	}
	return refuse(http.StatusServiceUnavailable, "%s", detail).retryAfter(5 * time.Second)
}

package site

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/internal/redact"
	"github.com/swarmvitals/swarmvitals/internal/roster"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

// Data is too old to act on after five update periods or five minutes, whichever is longer.
const (
	maxAgePeriods = 5
	maxAgeFloor   = 5 * time.Minute
)

// publication is one published value's place in the series of them.
type publication struct {
	// Version differs between any two publications, across restarts too.
	Version string
	// Replaced is closed when the next one is published.
	Replaced chan struct{}
	*httpx.Cache
}

func newPublication() publication {
	return publication{rand.Text()[:12], make(chan struct{}), new(httpx.Cache)}
}

// View is what one viewer may see of the swarm at one time. It is immutable, and already redacted.
type View struct {
	publication
	// Report is empty, and not nil, until the first crawl ends.
	Report *judge.Report
	Status monitor.Status
	// Locations has the peers that the GeoIP file knows, by ID.
	Locations map[string]Location
	// Policy has been applied to the view. Anything else that is shown with it goes through this.
	Policy redact.Policy
	// pageReport is Report as the pages show it, and pagePolicy what made it so.
	pageReport *judge.Report
	pagePolicy redact.Policy
	roster     *roster.Roster
	// expired means that the data is too old for programs to act on. The report is then stale too.
	expired bool
	// expires is when that will be so, or zero for never.
	expires time.Time
}

// Publish replaces both viewers' views. The report is nil until the first crawl ends.
func (s *Site) Publish(report *judge.Report, status monitor.Status) {
	s.publishing.Lock()
	defer s.publishing.Unlock()
	status.Source, status.Role = cmp.Or(status.Source, monitor.Live), cmp.Or(status.Role, monitor.Standalone)
	report = cmp.Or(report, &judge.Report{})
	locations := s.geo.locate(report.Peers)
	for _, viewer := range s.viewers() {
		viewer.show(viewer.newView(report, status, locations))
	}
}

func (s *Site) newView(report *judge.Report, status monitor.Status, locations map[string]Location) View {
	if !s.Operator {
		status.Findings = withoutReceivers(status.Findings)
	}
	policy := s.policy()
	status.Findings = policy.Findings(status.Findings)
	v := View{Report: policy.Report(report), Status: status}
	v.Policy, v.pagePolicy, v.pageReport = policy.Given(report), policy.OnPages().Given(report), v.Report
	if v.pagePolicy.HideNames && !policy.HideNames {
		v.pageReport = v.pagePolicy.Report(report)
	}
	if !policy.HideAddresses {
		v.roster = s.shownRoster()
		v.Locations = locations
	}
	if v.Report.HasData() && status.Source != monitor.Replay {
		// Round drops the monotonic reading, which stands still while the machine sleeps.
		v.expires = v.Report.UpdatedAt.Round(0).Add(v.maxAge())
	}
	return v
}

// Refresh has the pages drawn again.
func (s *Site) Refresh() {
	s.publishing.Lock()
	defer s.publishing.Unlock()
	for _, viewer := range s.viewers() {
		viewer.show(*viewer.current.Load())
	}
}

// show makes v the current view. The caller holds s.publishing.
func (s *Site) show(v View) {
	if v.overdue() {
		aged := func(r judge.Report) *judge.Report {
			r.StaleReason = cmp.Or(r.StaleReason, fmt.Sprintf("No crawl has been published for over %.0f minutes.", v.maxAge().Minutes()))
			return &r
		}
		v.Report, v.pageReport, v.expired, v.expires = aged(*v.Report), aged(*v.pageReport), true, time.Time{}
	}
	v.publication = newPublication()
	if previous := s.current.Swap(&v); previous != nil {
		close(previous.Replaced)
	}
}

// View returns the current view. A request calls it once.
func (s *Site) View() *View {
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

// OnPages returns the view as pages and sentences show it, which can withhold more names than the APIs.
func (v *View) OnPages() *View {
	page := *v
	page.Report, page.Policy = v.pageReport, v.pagePolicy
	return &page
}

func (v *View) maxAge() time.Duration { return max(maxAgePeriods*v.Status.UpdatePeriod, maxAgeFloor) }

func (v *View) overdue() bool { return !v.expires.IsZero() && time.Now().After(v.expires) }

// Usable reports whether there is data that programs may act on.
func (v *View) Usable() bool { return v.Report.HasData() && !v.expired }

// Unusable explains why there is none.
func (v *View) Unusable() *httpx.Problem {
	detail := "The first crawl has not finished yet."
	switch {
	case v.expired:
		detail = fmt.Sprintf("The last good crawl, at %s, is too old to act on. %s", v.Report.UpdatedAt.UTC().Format(time.RFC3339), v.Report.StaleReason)
	case v.Report.Stale():
		detail = "No crawl has read the swarm yet. " + v.Report.StaleReason
	}
	return httpx.Refuse(http.StatusServiceUnavailable, "%s", detail).RetryAfter(5 * time.Second)
}

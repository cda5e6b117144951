package dashboard

import (
	"net/http"
	"slices"

	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/templates"
)

var backendCharts = []seriesChart{
	{title: "Requests running", figure: fleet.RequestsRunning},
	{title: "Requests waiting", figure: fleet.RequestsWaiting},
	{title: "Tokens a second", figure: fleet.TokensPerSec},
	{title: "Cache use, %", figure: fleet.CacheUse, scale: 100},
	{title: "Time to first token, ms", figure: fleet.FirstToken, scale: 1000},
	{title: "Latency, ms", figure: fleet.Latency, scale: 1000},
}

func (s *dashboard) getBackendPage(v visit) error {
	f := s.FleetView()
	v.page.FleetVersion = f.Version
	b, found := f.Report.Backend(v.r.PathValue("backend"))
	if !found {
		return s.redirectByName(v, "/fleet/backends/", v.r.PathValue("backend"), subject.BackendKind)
	}
	past := s.readPast(v)
	defer past.close()
	page := templates.BackendView{
		Backend:  b,
		Findings: fleetFindings(f.Report, func(f fleet.Finding) bool { return f.Backend == b.Hash }),
		Past:     past.of(b.Status(), history.Filter{Members: append([]string{b.Label()}, b.Hashes...)}, backendCharts),
	}
	// Most kinds publish only some of the figures.
	page.Past.Charts = slices.DeleteFunc(page.Past.Charts, func(c templates.Chart) bool { return len(c.Points) == 0 && c.Now == nil })
	return v.render(http.StatusOK, v.page.Backend(page))
}

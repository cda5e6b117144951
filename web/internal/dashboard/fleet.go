package dashboard

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/event"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/templates"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

func (s *dashboard) routeFleet() {
	if s.Fleet == nil {
		return
	}
	s.route("GET /fleet", s.getFleetPage)
	s.route("GET /fleet/{endpoint}", s.getEndpointPage, httpx.Param{Name: "window", OneOf: endpointWindows})
	s.route("GET /fleet/backends/{backend}", s.getBackendPage, windowParam)
	if s.NoSwarm {
		s.route("GET /{$}", s.getFleetPage)
	}
}

func (s *dashboard) getFleetPage(v visit) error {
	f := s.FleetView()
	v.page.FleetVersion = f.Version
	page := templates.FleetView{Report: f.Report, Uptime: map[string]history.Uptime{}, Findings: fleetFindings(f.Report, func(fleet.Finding) bool { return true })}
	past := s.readPast(v)
	defer past.close()
	for _, b := range f.Report.Backends {
		if day, ok := past.uptime(subject.Backend(b.Hash), history.Day); ok {
			page.Uptime[b.Hash] = day
		}
	}
	page.Events = past.latestEvents(history.Filter{Kinds: event.Kinds(subject.Fleet)})
	return v.render(http.StatusOK, v.page.Fleet(page))
}

// fleetFindings groups the gravest of the findings that concern a page.
func fleetFindings(r *fleet.Report, concerns func(fleet.Finding) bool) templates.FleetFindings {
	const most = 30
	var all []finding.Finding
	for _, f := range r.Findings() {
		if concerns(f) {
			f.Model = "" // or it would link to a model of the swarm
			all = append(all, f.Finding)
		}
	}
	return templates.FleetFindings{Groups: allGrouped(all[:min(len(all), most)]), More: max(len(all)-most, 0)}
}

// endpointWindows are the lengths of an endpoint's charts, the default first.
var (
	endpointWindows = []string{"1h", "24h", "7d"}
	endpointSpans   = []time.Duration{time.Hour, 24 * time.Hour, 7 * 24 * time.Hour}
)

func (s *dashboard) getEndpointPage(v visit) error {
	f := s.FleetView()
	v.page.FleetVersion = f.Version
	endpoint, found := f.Report.Endpoint(v.r.PathValue("endpoint"))
	if !found {
		return s.redirectByName(v, "/fleet/", v.r.PathValue("endpoint"), subject.EndpointKind)
	}
	window := max(0, slices.Index(endpointWindows, strings.ToLower(v.param("window"))))
	page := templates.EndpointView{Report: f.Report, Endpoint: endpoint, Window: endpointWindows[window]}
	page.Findings = fleetFindings(f.Report, func(f fleet.Finding) bool { return f.Endpoint == endpoint.ID })
	past := s.readPast(v)
	defer past.close()
	page.Events = past.latestEvents(history.Filter{Members: []string{endpoint.ID}})
	charts, err := s.Fleet.Charts(v.r.Context(), endpoint.ID, endpointSpans[window])
	if !errors.Is(err, fleet.ErrNoHistory) {
		page.Windows, page.ChartsFailed = endpointWindows, err != nil
	}
	var finest []fleet.Chart
	if len(endpoint.Instances) > 0 {
		finest, _ = s.Fleet.Charts(v.r.Context(), endpoint.ID, endpointSpans[0]) // without them, no value is shown as current
	}
	page.Charts = httpx.Each(charts, func(c *fleet.Chart) templates.Chart {
		points := httpx.Each(c.Points, func(p *fleet.Point) templates.Point { return templates.Point(*p) })
		return templates.Chart{Title: c.Title, From: c.From, To: c.To, Step: c.Step, Points: points, Now: endpoint.Now(*c, finest)}
	})
	return v.render(http.StatusOK, v.page.Endpoint(page))
}

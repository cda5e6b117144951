package web

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/templates"
)

func (s *Server) getFleetPage(v visit) error {
	f := s.fleetView()
	v.page.FleetVersion = f.version
	page := templates.FleetView{Report: f.report, Uptime: map[string]history.Uptime{}}
	past := s.readPast(v)
	defer past.close()
	for _, b := range f.report.Backends {
		if b.Polled() {
			page.Polled++
		}
		if b.State == fleet.Online {
			page.Online++
		}
		if day, ok := past.uptime(history.Backend(b.Hash), history.Day); ok {
			page.Uptime[b.Hash] = day
		}
	}
	page.Events = past.latestEvents(history.Filter{Kinds: fleetKinds})
	return v.render(http.StatusOK, v.page.Fleet(page))
}

// endpointWindows are the lengths of an endpoint's charts, the default first.
var (
	endpointWindows = []string{"1h", "24h", "7d"}
	endpointSpans   = []time.Duration{time.Hour, 24 * time.Hour, 7 * 24 * time.Hour}
)

func (s *Server) getEndpointPage(v visit) error {
	f := s.fleetView()
	v.page.FleetVersion = f.version
	endpoint, found := f.report.Endpoint(v.r.PathValue("endpoint"))
	if !found {
		return refuse(http.StatusNotFound, "The monitor knows no container of this endpoint. It comes back at this address when one reports.")
	}
	window := max(0, slices.Index(endpointWindows, strings.ToLower(v.param("window"))))
	page := templates.EndpointView{Report: f.report, Endpoint: endpoint, Window: endpointWindows[window]}
	charts, err := s.opts.Fleet.Charts(v.r.Context(), endpoint.ID, endpointSpans[window])
	if !errors.Is(err, fleet.ErrNoHistory) {
		page.Windows, page.ChartsFailed = endpointWindows, err != nil
	}
	page.Charts = each(charts, func(c *fleet.Chart) templates.Chart {
		points := each(c.Points, func(p *fleet.Point) templates.Point { return templates.Point(*p) })
		return templates.Chart{Title: c.Title, From: c.From, To: c.To, Step: c.Step, Points: points}
	})
	return v.render(http.StatusOK, v.page.Endpoint(page))
}

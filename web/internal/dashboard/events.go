package dashboard

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/event"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/templates"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

func (s *dashboard) routeEvents() { s.route("GET /events", s.getEventsPage, site.EventParams...) }

func (s *dashboard) getEventsPage(v visit) error {
	if absent := s.NeedsHistory(); absent != nil {
		return absent
	}
	page := templates.EventsView{
		Query: templates.EventsQuery{
			Model: v.param("model"), Peer: site.AskedPeer(v.r), Backend: v.param("backend"), Endpoint: v.param("endpoint"),
			Kind:  strings.ToLower(strings.Join(httpx.SplitList(v.r.URL.Query()["kind"]), ",")),
			Since: v.param("since"), Until: v.param("until"), Limit: v.param("limit"), Cursor: v.param("cursor"),
		},
		Models: httpx.Each(v.view.Report.Models, func(m *judge.Model) string { return m.Prefix }),
	}
	var sources []subject.Source
	if !s.NoSwarm {
		sources = append(sources, subject.Swarm)
	}
	if s.Fleet != nil {
		f := s.FleetView()
		v.page.FleetVersion, sources = f.Version, append(sources, subject.Fleet)
		page.Backends = templates.WithChoice(httpx.Each(f.Report.Backends, (*fleet.Backend).Label), page.Query.Backend)
		endpoints := httpx.Each(slices.Concat(f.Report.Endpoints, f.Report.Down), func(e *fleet.Endpoint) string { return cmp.Or(e.Name, e.ID) })
		page.Endpoints = templates.WithChoice(slices.Compact(slices.Sorted(slices.Values(endpoints))), page.Query.Endpoint)
	}
	if len(sources) > 1 {
		page.Kinds = []string{string(subject.Swarm), string(subject.Fleet)}
	}
	for _, kind := range event.Kinds(sources...) {
		page.Kinds = append(page.Kinds, string(kind))
	}
	page.Models, page.Kinds = templates.WithChoice(page.Models, page.Query.Model), templates.WithChoice(page.Kinds, page.Query.Kind)
	status := http.StatusOK
	if err := s.listEvents(v, &page); err != nil {
		refusal := s.Explain(v.w, v.r, err)
		status, page.Refusal = refusal.Status, refusal.Detail
	}
	return v.render(status, v.page.Events(page))
}

func (s *dashboard) listEvents(v visit, page *templates.EventsView) error {
	if err := site.RefuseEmptyPeriod(v.r); err != nil {
		return err
	}
	events, next, err := s.Events(v.r)
	if err != nil {
		return err
	}
	page.Next = next
	var day time.Time
	for _, e := range events {
		if start := e.Time.Truncate(24 * time.Hour); !start.Equal(day) {
			day, page.Days = start, append(page.Days, nil)
		}
		page.Days[len(page.Days)-1] = append(page.Days[len(page.Days)-1], e)
	}
	return nil
}

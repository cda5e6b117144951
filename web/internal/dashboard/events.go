package dashboard

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/internal/event"
	"github.com/swarmvitals/swarmvitals/templates"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

// fleetKinds are the events that are about the fleet and not the swarm.
var fleetKinds = []event.Kind{
	event.BackendOnline, event.BackendLoading, event.BackendOffline,
	event.ContainerJoined, event.ContainerLeft, event.EndpointUp, event.EndpointDown,
}

func (s *dashboard) routeEvents() { s.route("GET /events", s.getEventsPage, site.EventParams...) }

func (s *dashboard) getEventsPage(v visit) error {
	if absent := s.NeedsHistory(); absent != nil {
		return absent
	}
	if s.Fleet != nil {
		v.page.FleetVersion = s.FleetView().Version
	}
	page := templates.EventsView{
		Query: templates.EventsQuery{
			Model: v.param("model"), Peer: site.AskedPeer(v.r), Kind: strings.ToLower(v.param("kind")),
			Since: formTime(v.param("since")), Until: formTime(v.param("until")), Cursor: v.param("cursor"),
		},
		Models: httpx.Each(v.view.Report.Models, func(m *health.Model) string { return m.Prefix }),
		Kinds: slices.DeleteFunc(event.Kinds(), func(kind event.Kind) bool {
			if slices.Contains(fleetKinds, kind) {
				return s.Fleet == nil
			}
			return s.NoSwarm
		}),
	}
	if page.Query.Model != "" && !slices.Contains(page.Models, page.Query.Model) {
		page.Models = append(page.Models, page.Query.Model)
	}
	status := http.StatusOK
	if err := s.listEvents(v, &page); err != nil {
		refusal := s.Explain(v.w, v.r, err)
		status, page.Refusal = refusal.Status, refusal.Detail
	}
	return v.render(status, v.page.Events(page))
}

func (s *dashboard) listEvents(v visit, page *templates.EventsView) error {
	found, err := s.Events(v.r)
	if err != nil {
		return err
	}
	page.Next = found.Next
	var day time.Time
	for _, e := range found.Events {
		if start := e.Time.Truncate(24 * time.Hour); !start.Equal(day) {
			day, page.Days = start, append(page.Days, nil)
		}
		page.Days[len(page.Days)-1] = append(page.Days[len(page.Days)-1], e)
	}
	return nil
}

// formTime rewrites a time as a form's field takes it, and leaves other text for the filter to refuse.
func formTime(typed string) string {
	t, ok := httpx.ParseTime(typed)
	if !ok || t.IsZero() {
		return typed
	}
	return strings.TrimSuffix(t.UTC().Format("2006-01-02T15:04:05"), ":00")
}

package dashboard

import (
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/alert"
	"github.com/swarmvitals/swarmvitals/templates"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

const (
	// alertsListed bounds each of the page's lists. The API has them all.
	alertsListed = 100
	// Every page announces the first few silences that are active, or start within noticeOfWork.
	silencesAnnounced = 2
	noticeOfWork      = 7 * 24 * time.Hour
)

func (s *dashboard) routeAlerts() {
	if s.Alerts != nil {
		s.route("GET /alerts", s.getAlertsPage, httpx.Param{Name: "subject"}, httpx.Param{Name: "kind"})
		s.route("POST /alerts", s.forOperator(s.postAlertsPage))
	}
}

func (s *dashboard) renderAlerts(v visit, status int, form templates.SilenceForm) error {
	o := s.AlertOverview(v.view.Policy)
	if !o.Known {
		return site.AlertsUnknown(o)
	}
	page := templates.AlertsView{Receivers: o.Receivers, Silences: o.Silences, Titles: map[string]string{}, Form: form, Kinds: s.Alerts.Kinds()}
	for _, a := range o.Alerts {
		group := &page.Pending
		if len(a.SilencedBy) > 0 {
			group = &page.Silenced
		} else if a.Firing {
			group = &page.Firing
		}
		if group.Count++; group.Count <= alertsListed {
			group.Alerts = append(group.Alerts, a)
		}
		page.Titles[a.ID] = a.Title
	}
	v.page.PlannedWork.Announced, v.page.PlannedWork.More = nil, 0 // this page lists them all
	return v.render(status, v.page.Alerts(page))
}

// plannedWork selects what every page says of the silences.
func (s *dashboard) plannedWork(v *site.View) templates.PlannedWork {
	now := time.Now()
	soon := slices.DeleteFunc(s.Alerts.Silences(), func(s alert.Silence) bool { return s.StartsAt.Sub(now) > noticeOfWork })
	announced := s.ShownSilences(v.Policy, soon[:min(len(soon), silencesAnnounced)])
	return templates.PlannedWork{Now: now, Announced: announced, More: len(soon) - len(announced)}
}

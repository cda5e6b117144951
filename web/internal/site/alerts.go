package site

import (
	"net/http"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/internal/alert"
	"github.com/swarmvitals/swarmvitals/internal/redact"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

// NeedsAlerts is the Absent of a route about alerts or silences.
func (s *Site) NeedsAlerts() *httpx.Problem {
	return absentIf(s.Alerts == nil, "This monitor shows a saved crawl, and raises no alerts.")
}

// AlertOverview returns what a policy lets a visitor see of the alerts.
func (s *Site) AlertOverview(policy redact.Policy) alert.Overview {
	o := s.Alerts.Overview()
	o.Silences = ShownSilences(policy, o.Silences)
	for i := range o.Alerts {
		a := &o.Alerts[i]
		a.SilencedBy = ShownSilences(policy, a.SilencedBy)
		// A rule can name a server by the public name that is to be withheld.
		if policy.HideNames && strings.HasPrefix(a.Page, "peers/") {
			a.Subject = a.PeerID
		}
	}
	return redact.Apply(policy, o)
}

// ShownSilences returns what a policy lets a visitor see of silences, whose subject can be a backend's URL.
func ShownSilences(policy redact.Policy, silences []alert.Silence) []alert.Silence {
	silences = slices.Clone(silences)
	for i, s := range silences {
		if policy.HideAddresses && strings.Contains(s.Subject, "://") {
			silences[i].Subject = "a backend"
		}
	}
	return redact.Apply(policy, silences)
}

// AlertsUnknown explains an overview that is not Known.
func AlertsUnknown(o alert.Overview) *httpx.Problem {
	if o.Detached {
		return httpx.Refuse(http.StatusConflict, "This instance has no alerts or silences. It follows another and does not share its database. "+
			"Ask the instance that crawls, or give both the same PostgreSQL database as --history.")
	}
	return httpx.Refuse(http.StatusServiceUnavailable, "The alerts are not known right now. This instance has just started, or cannot read its database.")
}

package site

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/alert"
	"github.com/swarmvitals/swarmvitals/internal/redact"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

// unnamedServer is the subject of an alert or a silence whose server's name is withheld.
const unnamedServer = "a server"

// NeedsAlerts is the Absent of a route about alerts or silences.
func (s *Site) NeedsAlerts() *httpx.Problem {
	return absentIf(s.Alerts == nil, "This monitor shows a saved crawl, and raises no alerts.")
}

// AlertOverview returns what a policy lets the viewer see of the alerts.
func (s *Site) AlertOverview(policy redact.Policy) alert.Overview {
	o := s.Alerts.Overview()
	public := sync.OnceValue(s.publicSubjects)
	if !s.Operator {
		o.Receivers = nil
	}
	o.Silences = s.shownSilences(policy, o.Silences, public)
	for i := range o.Alerts {
		a := &o.Alerts[i]
		if !s.Operator {
			a.Told, a.ToldWith = nil, nil
		}
		a.SilencedBy = s.shownSilences(policy, a.SilencedBy, public)
		// A rule can name a server by the public name that is to be withheld.
		if policy.HideNames && (a.Kind == swarm.ServerDown || strings.HasPrefix(a.Page, "peers/")) {
			a.Subject = cmp.Or(a.PeerID, unnamedServer)
		}
		*a = policy.Alert(*a)
	}
	return o
}

// ShownSilences returns what a policy lets the viewer see of silences, whose subject can be a backend's URL or a server's name.
func (s *Site) ShownSilences(policy redact.Policy, silences []alert.Silence) []alert.Silence {
	return s.shownSilences(policy, silences, sync.OnceValue(s.publicSubjects))
}

func (s *Site) shownSilences(policy redact.Policy, silences []alert.Silence, public func() map[string]bool) []alert.Silence {
	if s.Operator {
		return silences
	}
	silences = slices.Clone(silences)
	for i, s := range silences {
		silences[i].Subject, silences[i].Reason = policy.Text(s.Subject), ""
		silences[i].Covers, silences[i].Groups = nil, nil
		_, isPeerID := ParsePeerID(s.Subject)
		switch {
		case policy.HideAddresses && strings.Contains(s.Subject, "://"):
			silences[i].Subject = "a backend"
		// A server is often away while it is silenced, so a subject that is not known counts as a server's name.
		case policy.HideNames && !s.Names() && !isPeerID && !public()[strings.ToLower(s.Subject)]:
			silences[i].Subject = unnamedServer
		}
	}
	return silences
}

// publicSubjects returns, in lower case, the names by which the pages show models, servers, backends and endpoints.
func (s *Site) publicSubjects() map[string]bool {
	public := map[string]bool{}
	add := func(names ...string) {
		for _, name := range names {
			public[strings.ToLower(name)] = true
		}
	}
	report := s.View().OnPages().Report
	for i := range report.Models {
		add(report.Models[i].Prefix, report.Models[i].Name, report.Models[i].ShortName)
	}
	for i := range report.Peers {
		add(report.Peers[i].Name)
	}
	if f := s.FleetView().Report; f != nil {
		for _, b := range f.Backends {
			add(b.Name, b.Hash, b.URL)
			for _, m := range slices.Concat(b.Models, b.Unavailable) {
				add(m.ID)
				add(m.Aliases...)
			}
		}
		for _, e := range slices.Concat(f.Endpoints, f.Down) {
			add(e.ID, e.Name)
		}
	}
	return public
}

// AlertsUnknown explains an overview that is not Known.
func AlertsUnknown(o alert.Overview) *httpx.Problem {
	if o.Detached {
		return httpx.Refuse(http.StatusConflict, "This instance has no alerts or silences. It follows another and does not share its database. "+
			"Ask the instance that crawls, or give both the same PostgreSQL database as --history.")
	}
	return httpx.Refuse(http.StatusServiceUnavailable, "The alerts are not known right now. This instance has just started, or cannot read its database.")
}

// withoutReceivers leaves a visitor the fact that alerting has a fault, and nothing of whom it tells.
func withoutReceivers(findings []finding.Finding) []finding.Finding {
	isAlerting := func(f finding.Finding) bool { return f.Code == finding.AlertsFailing }
	if !slices.ContainsFunc(findings, isAlerting) {
		return findings
	}
	others := slices.DeleteFunc(slices.Clone(findings), isAlerting)
	return append(others, finding.New(finding.AlertsFailingWithheld, finding.Facts{}))
}

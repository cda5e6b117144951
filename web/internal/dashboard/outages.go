package dashboard

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/periodreport"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/templates"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

const (
	// A report's page lists this many outages and contributors. Its JSON and CSV have more.
	reportOutages      = 100
	reportContributors = 200
	// firstServerOutages is how many stand under those of the services, until the visitor asks for servers alone.
	firstServerOutages = 20
)

func (s *dashboard) routeOutages() {
	s.route("GET /outages", s.withFiles(s.getOutagesPage), site.OutageParams...)
	s.route("GET /report", s.withFiles(s.getReportPage), site.ReportParams...)
}

// withFiles sends a request that names a format on to the API's route of the same name.
func (s *dashboard) withFiles(page pageHandler) pageHandler {
	return func(v visit) error {
		if absent := s.NeedsHistory(); absent != nil {
			return absent
		}
		// The report's form carries its window, which gives way to a start that has been typed.
		if query := v.r.URL.Query(); v.r.Pattern == "GET /report" && v.param("since") != "" {
			query.Del("window")
			v.r.URL.RawQuery = query.Encode()
		}
		if site.AskedFormat(v.r) == "" {
			return page(v)
		}
		http.Redirect(v.w, v.r, s.BasePath+"/api/v2"+strings.TrimPrefix(v.r.Pattern, "GET ")+"?"+v.r.URL.Query().Encode(), http.StatusFound)
		return nil
	}
}

func (v visit) periodQuery() templates.PeriodQuery {
	return templates.PeriodQuery{Window: strings.ToLower(v.param("window")), Since: v.param("since"), Until: v.param("until")}
}

func (s *dashboard) getOutagesPage(v visit) error {
	page := templates.OutagesView{Query: templates.OutagesQuery{
		PeriodQuery: v.periodQuery(), Model: v.param("model"), Peer: site.AskedPeer(v.r), Bootstrap: v.param("bootstrap"),
		Backend: v.param("backend"), Endpoint: v.param("endpoint"),
		Kind: strings.ToLower(strings.Join(httpx.SplitList(v.r.URL.Query()["kind"]), ",")), Limit: v.param("limit"), Cursor: v.param("cursor"),
	}}
	page.Models = httpx.Each(v.view.Report.Models, func(m *judge.Model) string { return m.Prefix })
	if s.Fleet != nil {
		f := s.FleetView()
		v.page.FleetVersion = f.Version
		page.Backends, page.Endpoints = fleetChoices(f.Report)
	}
	// Every open page asks again after each crawl, and one reading of all servers' outages serves them all.
	groups, err := httpx.Keep(v.view.Cache, httpx.Key{Route: "outages", Query: v.r.URL.RawQuery}, func() ([]templates.OutageGroup, error) {
		return s.outageGroups(v, page.Query.Kind)
	})
	if err != nil {
		refusal := s.Explain(v.w, v.r, err)
		page.Refusal = refusal.Detail
		return v.render(refusal.Status, v.page.Outages(page))
	}
	page.Groups = groups
	return v.render(http.StatusOK, v.page.Outages(page))
}

// fleetChoices returns the names that a filter offers.
func fleetChoices(r *fleet.Report) (backends, endpoints []string) {
	endpoints = httpx.Each(slices.Concat(r.Endpoints, r.Down), (*fleet.Endpoint).Label)
	slices.Sort(endpoints)
	return httpx.Each(r.Backends, (*fleet.Backend).Label), slices.Compact(endpoints)
}

// outageGroups keeps the servers' many outages from burying the others, unless the visitor has chosen what to see.
func (s *dashboard) outageGroups(v visit, askedKinds string) ([]templates.OutageGroup, error) {
	filter, err := s.OutageFilter(v.r)
	if err != nil {
		return nil, err
	}
	read := func(title, kinds string) (templates.OutageGroup, error) {
		list, err := s.Outages(v.r, filter)
		return templates.OutageGroup{Title: title, Kind: kinds, Outages: list.Outages, Total: list.Total, Next: list.Next}, err
	}
	if len(filter.Kinds) > 0 || len(filter.Subjects) > 0 || filter.Cursor != "" || s.NoSwarm {
		chosen, err := read("", askedKinds)
		return []templates.OutageGroup{chosen}, err
	}
	filter.Kinds = periodreport.Services
	services, err := read("All but servers", templates.ServiceKinds)
	if err != nil {
		return nil, err
	}
	filter.Kinds, filter.Limit = []subject.Kind{subject.PeerKind}, min(cmp.Or(filter.Limit, firstServerOutages), firstServerOutages)
	servers, err := read("Servers", string(subject.PeerKind))
	return []templates.OutageGroup{services, servers}, err
}

func (s *dashboard) getReportPage(v visit) error {
	page := templates.ReportView{Query: v.periodQuery(), Servers: site.AskedPeer(v.r), Groups: s.Groups(), Retention: s.History.Retention()}
	report, err := s.PeriodReport(v.r)
	if err != nil {
		refusal := s.Explain(v.w, v.r, err)
		page.Refusal = refusal.Detail
		return v.render(refusal.Status, v.page.PeriodReport(page))
	}
	page.Report, page.Contributors = report, len(report.Contributors)
	for _, c := range report.Contributors {
		page.BlockHours += c.BlockHours
	}
	report.Outages = report.Outages[:min(len(report.Outages), reportOutages)]
	report.Contributors = report.Contributors[:min(len(report.Contributors), reportContributors)]
	return v.render(http.StatusOK, v.page.PeriodReport(page))
}

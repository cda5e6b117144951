package dashboard

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/a-h/templ"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/ask"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
	"github.com/swarmvitals/swarmvitals/internal/whatif"
	"github.com/swarmvitals/swarmvitals/templates"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

// suggestedBlocks is the size of server for which a model's page gives a range before a visitor has named one.
const suggestedBlocks = 8

// maxQuery is the length in bytes of the longest search or filter.
const maxQuery = 512

var errLongQuery = httpx.Refuse(http.StatusBadRequest, "That text is too long. A search or filter can have %d bytes.", maxQuery)

func (s *dashboard) routeModels() {
	s.mux.Handle("GET /models", http.RedirectHandler(s.BasePath+"/", http.StatusTemporaryRedirect))
	s.route("GET /models/{prefix...}", s.getModelPage,
		httpx.Param{Name: "q"}, stateParam, sortParam(), pageParam, httpx.Param{Name: "blocks"}, stopParam, windowParam)
}

func (s *dashboard) getModelPage(v visit) error {
	prefix := v.r.PathValue("prefix")
	if prefix == "" {
		http.Redirect(v.w, v.r, s.BasePath+"/", http.StatusTemporaryRedirect)
		return nil
	}
	m, err := v.view.Model(prefix)
	if err != nil {
		return err
	}
	query := templates.ModelQuery{
		Filter: v.param("q"), State: strings.ToLower(v.param("state")), Sort: strings.ToLower(v.param("sort")),
		Blocks: v.param("blocks"), Stop: v.param("stop"), Window: v.param("window"), Page: v.param("page"),
	}
	if len(query.Filter) > maxQuery {
		return errLongQuery
	}
	if len(query.Stop) > whatif.MaxBytes {
		return errLongList
	}
	paging, err := v.paging(serversPerPage)
	if err != nil {
		return err
	}
	page := templates.ModelView{Model: m, Query: query, Paging: paging, Placement: placeServer(m, query.Blocks)}
	page.Placement.InitialPeers = s.JoinPeers
	page.Shared = func(name string, part templ.Component) templ.Component {
		return v.sharedPart(httpx.Key{Route: "model's " + name, Name: m.Prefix}, part)
	}
	build := func() templ.Component {
		table := v.serverTable(m)
		findings := m.Findings
		if len(m.CutOff) > 0 { // its cause is a finding of the swarm
			findings = append([]finding.Finding{*m.Cause}, findings...)
		}
		page.Findings = groupFindings(findings, overviewFindingsEach)
		page.Lanes, page.Rows = table.lanes, table.rows(query, &page.Paging)
		page.Network, page.WhatIf = v.network(m), v.whatIf(m, query.Stop)
		page.Past = s.modelPast(v, m)
		return v.page.Model(page)
	}
	if page.Placement.Refusal != "" && len(m.Unanswered) == 0 && !m.Disputed { // then the visitor's number is at fault
		return v.render(http.StatusBadRequest, build())
	}
	return v.renderOnce(httpx.Key{Route: "model page", Name: m.Prefix, Query: v.r.URL.Query().Encode()}, build)
}

// modelPast reads the history once for all the visitors who sort, filter and page.
func (s *dashboard) modelPast(v visit, m *health.Model) templates.Past {
	period := v.r.URL.Query()
	for _, name := range []string{"q", "state", "sort", "page", "blocks", "stop"} {
		period.Del(name)
	}
	kept, _ := httpx.Keep(v.view.Cache, httpx.Key{Route: "model past", Name: m.Prefix, Query: period.Encode()}, func() (templates.Past, error) {
		past := s.readPast(v)
		defer past.close()
		return past.of(swarm.ModelStatus(m), history.Filter{Model: m.Prefix}, modelCharts), nil
	})
	return kept
}

func placeServer(m *health.Model, typed string) templates.Placement {
	place := templates.Placement{Blocks: min(suggestedBlocks, m.NumBlocks)}
	if typed != "" {
		place.Blocks, _ = strconv.Atoi(typed) // what is no number is out of range too
	}
	var err error
	if place.Range, err = ask.Placement(m, place.Blocks); err != nil {
		place.Refusal = err.Error()
	}
	for _, missing := range m.Missing {
		place.Gaps += max(0, min(missing.End, place.Range.End)-max(missing.Start, place.Range.Start))
	}
	return place
}

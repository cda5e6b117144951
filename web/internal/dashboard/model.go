package dashboard

import (
	"errors"
	"net/http"
	"strings"

	"github.com/a-h/templ"

	"github.com/swarmvitals/swarmvitals/health/ask"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
	"github.com/swarmvitals/swarmvitals/internal/whatif"
	"github.com/swarmvitals/swarmvitals/templates"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

// maxQuery is the length in bytes of the longest search or filter.
const maxQuery = 512

var errLongQuery = httpx.Refuse(http.StatusBadRequest, "That text is too long. A search or filter can have %d bytes.", maxQuery)

func (s *dashboard) routeModels() {
	s.mux.Handle("GET /models", http.RedirectHandler(s.BasePath+"/", http.StatusTemporaryRedirect))
	s.route("GET /models/{prefix...}", s.getModelPage,
		httpx.Param{Name: "q"}, stateParam, sortParam(), pageParam, windowParam,
		httpx.Param{Name: "gpu_memory"}, httpx.Param{Name: "blocks"},
		httpx.Param{Name: "stop"}, httpx.Param{Name: "all"}, httpx.Param{Name: "add"}, httpx.Param{Name: "move"})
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
		Memory: v.param("gpu_memory"), Blocks: v.param("blocks"),
		Stop: v.param("stop"), All: v.param("all"), Add: v.param("add"), Move: v.param("move"),
		Window: v.param("window"), Page: v.param("page"),
	}
	if len(query.Filter) > maxQuery {
		return errLongQuery
	}
	paging, err := v.paging(serversPerPage)
	if err != nil {
		return err
	}
	page := templates.ModelView{Model: m, Query: query, Paging: paging}
	var offerAtFault bool
	page.Hosting, offerAtFault = s.hosting(m, query)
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
		page.Network, page.WhatIf = v.network(m), v.whatIf(m, query)
		page.Client = new(ask.AdviseClient(m, s.Joiner()))
		if plan, err := s.Plan(v.view, m); err == nil {
			page.Plan = &plan
		}
		page.Past = s.modelPast(v, m)
		return v.page.Model(page)
	}
	if offerAtFault || len(query.Stop)+len(query.Add)+len(query.Move) > whatif.MaxBytes {
		return v.render(http.StatusBadRequest, build())
	}
	return v.renderOnce(httpx.Key{Route: "model page", Name: m.Prefix, Query: v.r.URL.Query().Encode()}, build)
}

// modelPast reads the history once for all the visitors who sort, filter and page.
func (s *dashboard) modelPast(v visit, m *judge.Model) templates.Past {
	period := v.r.URL.Query()
	for _, name := range []string{"q", "state", "sort", "page", "gpu_memory", "blocks", "stop", "all", "add", "move"} {
		period.Del(name)
	}
	kept, _ := httpx.Keep(v.view.Cache, httpx.Key{Route: "model past", Name: m.Prefix, Query: period.Encode()}, func() (templates.Past, error) {
		past := s.readPast(v)
		defer past.close()
		return past.of(swarm.ModelStatus(m), history.Filter{Model: m.Prefix}, modelCharts), nil
	})
	return kept
}

// hosting answers a volunteer, and says whether what was typed is the reason for a refusal.
func (s *dashboard) hosting(m *judge.Model, query templates.ModelQuery) (answer templates.Hosting, atFault bool) {
	answer.InitialPeers = s.JoinPeers
	offer, err := ask.ParseOffer(query.Blocks, query.Memory, "")
	if err == nil {
		var joining ask.Joining
		if joining, err = ask.Join(m, offer, s.Joiner()); err == nil {
			answer.Joining = &joining
			return answer, false
		}
	}
	answer.Refusal = err.Error()
	return answer, query.Blocks+query.Memory != "" && !errors.Is(err, ask.ErrUnknown)
}

// Package dashboard serves the pages. It selects what each one shows, and package templates writes it.
package dashboard

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"runtime"
	"strings"

	"github.com/a-h/templ"

	"github.com/swarmvitals/swarmvitals/templates"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

// pagePolicy lets a page load only this site's own files, and run or style nothing inline.
var pagePolicy = []string{"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'self'"}

// dashboard answers the requests for one site's pages.
type dashboard struct {
	*site.Site
	mux *http.ServeMux
	// renders has an item for each page that is being rendered.
	renders chan struct{}
}

// New returns the pages. The pattern "/" answers for those that do not exist.
func New(of *site.Site) *http.ServeMux {
	s := &dashboard{of, http.NewServeMux(), make(chan struct{}, max(runtime.GOMAXPROCS(0)/2, 1))}
	s.mux.Handle("/", s.withPage(noSuchPage))
	s.routeParents()
	s.mux.Handle("GET /static/{name}", s.withPage(getAsset))
	s.routeSignIn()
	if s.IsList() {
		s.route("GET /{$}", s.getSwarmList)
		return s.mux
	}
	s.routeEvents()
	s.routeOutages()
	s.routeFleet()
	s.routeAlerts()
	if !s.NoSwarm {
		s.routeOverview()
		s.routeModels()
		s.routePeers()
		s.routeSearch()
	}
	return s.mux
}

// routeParents leads somewhere useful from what is left of an address when its end is cut off.
func (s *dashboard) routeParents() {
	parents := map[string]string{"/swarms": "/"}
	if !s.NoSwarm {
		parents["/peers"] = "/search"
	}
	if s.Fleet != nil {
		parents["/fleet/backends"] = "/fleet"
		s.mux.Handle("GET /fleet/{$}", http.RedirectHandler(s.BasePath+"/fleet", http.StatusTemporaryRedirect))
	}
	for parent, page := range parents {
		for _, end := range []string{"", "/{$}"} {
			s.mux.Handle("GET "+parent+end, http.RedirectHandler(s.BasePath+page, http.StatusTemporaryRedirect))
		}
	}
}

// route registers a page with all the query parameters that it takes.
func (s *dashboard) route(pattern string, h pageHandler, params ...httpx.Param) {
	s.mux.Handle(pattern, s.withParams(h, params))
}

func (s *dashboard) withParams(h pageHandler, params []httpx.Param) http.Handler {
	return s.withPage(func(v visit) error {
		if err := httpx.CheckParams(v.w, v.r, params); err != nil {
			return err
		}
		return h(v)
	})
}

// visit is one request for a page, with the one view that answers it.
type visit struct {
	w    http.ResponseWriter
	r    *http.Request
	view *site.View
	page *templates.Page
	// renders has an item for each page that is being rendered.
	renders chan struct{}
}

// pageHandler returns an error only if it has written nothing.
type pageHandler func(visit) error

// withPage reports h's errors as a page.
func (s *dashboard) withPage(h pageHandler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Content-Security-Policy"] = pagePolicy
		v := visit{w: w, r: r, view: s.View().OnPages(), renders: s.renders}
		v.page = s.newPage(v.view)
		if err := h(v); err != nil {
			p := s.Explain(w, r, err)
			title, advice, _ := strings.Cut(p.Detail, ". ")
			_ = v.render(p.Status, v.page.Problem(strings.TrimSuffix(title, "."), advice)) // it fails only if the visitor has left
		}
	}
}

// cachedOr answers with the page kept under key if it has been rendered, which takes no allocation.
func (s *dashboard) cachedOr(key httpx.Key, render http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if kept := s.View().Kept(key); kept != nil && r.URL.RawQuery == "" {
			w.Header()["Content-Security-Policy"] = pagePolicy
			kept.ServeHTTP(w, r)
			return
		}
		render.ServeHTTP(w, r)
	}
}

func (s *dashboard) newPage(v *site.View) *templates.Page {
	page := &templates.Page{
		Title: s.Title, BasePath: s.BasePath, Version: s.Version, Assets: assets().version, Operator: s.Operator,
		HideNames: v.Policy.HideNames, NameMinBlocks: s.PublicNameMinBlocks, HideAddresses: s.HideAddresses,
		SwarmVersion: v.Version, Status: v.Status, HasFleet: s.Fleet != nil, HasHistory: s.History != nil,
	}
	if page.HasAlerts = s.Alerts != nil && !s.Alerts.Detached(); page.HasAlerts {
		page.PlannedWork = s.plannedWork(v)
	}
	page.Notice, page.NoticeURL = s.Notice, s.NoticeURL
	if s.Name != "" {
		page.ListPath = strings.TrimSuffix(s.BasePath, site.SwarmPath(s.Name)) + "/"
	}
	if !s.NoSwarm {
		page.Report, page.Checks = v.Report, s.Checker != nil
	}
	return page
}

// param returns a query parameter without the spaces and invisible marks that pasting adds.
func (v visit) param(name string) string {
	return strings.Trim(httpx.Query(v.r, name), "\uFEFF\u200B ")
}

// renderOnce answers with a page that is the same for everyone until the next publish.
func (v visit) renderOnce(key httpx.Key, build func() templ.Component) error {
	reply, err := httpx.Keep(v.view.Cache, key, func() (*httpx.Body, error) { return v.renderBody(build()) })
	if err == nil {
		reply.ServeHTTP(v.w, v.r)
	}
	return err
}

// render answers with a page that is true of this request only.
func (v visit) render(status int, page templ.Component) error {
	if status == http.StatusOK {
		reply, err := v.renderBody(page)
		if err == nil {
			reply.ServeHTTP(v.w, v.r)
		}
		return err
	}
	var content bytes.Buffer
	if err := v.inTurn(func() error { return page.Render(v.r.Context(), &content) }); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", httpx.TypeHTML)
	v.w.Header().Set("Cache-Control", "no-store")
	v.w.WriteHeader(status)
	_, _ = v.w.Write(content.Bytes()) // a client that has left needs no answer
	return nil
}

// sharedPart is renderOnce for a part of a page.
func (v visit) sharedPart(key httpx.Key, part templ.Component) templ.Component {
	return templ.ComponentFunc(func(ctx context.Context, out io.Writer) error {
		kept, err := v.view.Body(key, httpx.TypeHTML, func(out io.Writer) error { return part.Render(ctx, out) })
		if err == nil {
			_, err = out.Write(kept.Content())
		}
		return err
	})
}

func (v visit) renderBody(page templ.Component) (reply *httpx.Body, err error) {
	err = v.inTurn(func() error {
		var content bytes.Buffer
		if err := page.Render(v.r.Context(), &content); err != nil {
			return err
		}
		reply = httpx.NewBody(httpx.TypeHTML, bytes.Clone(content.Bytes()))
		reply.Prepare(v.r)
		return nil
	})
	return reply, err
}

// inTurn waits for a free slot, so that a crowd on the pages cannot starve the crawl and time its probes out.
// A reply is sent after the slot is freed, since a client can be slow.
func (v visit) inTurn(render func() error) error {
	select {
	case v.renders <- struct{}{}:
		defer func() { <-v.renders }()
		return render()
	case <-v.r.Context().Done():
		return v.r.Context().Err()
	}
}

func noSuchPage(v visit) error {
	if v.r.Method != http.MethodGet && v.r.Method != http.MethodHead {
		return httpx.Refuse(http.StatusNotFound, "Nothing here takes a %.20s request.", v.r.Method)
	}
	return httpx.Refuse(http.StatusNotFound, "There is no such page. Check the address, or start again from the front page.")
}

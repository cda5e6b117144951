package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/a-h/templ"

	"github.com/swarmvitals/swarmvitals/templates"
)

// pagePolicy lets a page load only this site's own files, and run or style nothing inline.
var pagePolicy = []string{"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'self'"}

// routePages registers the dashboard.
func (s *Server) routePages() {
	s.mux.Handle("/", s.withPage(noSuchPage))
	s.mux.Handle("GET /static/{name}", s.withPage(getAsset))
	s.mux.Handle("GET /events", s.withPage(s.getEventsPage))
	if s.opts.Fleet != nil {
		s.mux.Handle("GET /fleet", s.withPage(s.getFleetPage))
		s.mux.Handle("GET /fleet/{endpoint}", s.withPage(s.getEndpointPage))
	}
	if s.opts.NoSwarm {
		if s.opts.Fleet != nil {
			s.mux.Handle("GET /{$}", s.withPage(s.getFleetPage))
		}
		return
	}
	s.mux.Handle("GET /{$}", s.keptOr(overviewKey, s.withPage(s.getOverview)))
	s.mux.Handle("GET /findings", s.withPage(getFindingsPage))
	s.mux.Handle("GET /models", http.RedirectHandler(s.opts.BasePath+"/", http.StatusTemporaryRedirect))
	s.mux.Handle("GET /models/{prefix...}", s.withPage(s.getModelPage))
	s.mux.Handle("GET /peers/{id}", s.withPage(s.getPeerPage))
	s.mux.Handle("GET /search", s.withPage(s.getSearchPage))
	s.mux.Handle("GET /diagnose", s.withPage(getDiagnosePage))
	s.mux.Handle("POST /diagnose", s.withPage(s.postDiagnosePage))
}

// visit is one request for a page, with the one view that answers it.
type visit struct {
	w    http.ResponseWriter
	r    *http.Request
	view *view
	page *templates.Page
	// renders has an item for each page that is being rendered for one visitor.
	renders chan struct{}
}

// pageHandler returns an error only if it has written nothing.
type pageHandler func(visit) error

// withPage reports h's errors as a page.
func (s *Server) withPage(h pageHandler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Content-Security-Policy"] = pagePolicy
		v := visit{w: w, r: r, view: s.view(), renders: s.renders}
		v.page = s.newPage(v.view)
		if err := h(v); err != nil {
			p := s.explain(w, r, err)
			title, advice, _ := strings.Cut(p.Detail, ". ")
			_ = v.render(p.Status, v.page.Problem(strings.TrimSuffix(title, "."), advice)) // it fails only if the visitor has left
		}
	}
}

// keptOr answers with the page kept under key if it has been rendered, which takes no allocation.
func (s *Server) keptOr(key bodyKey, render http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if kept := s.view().slot(key).body.Load(); kept != nil {
			w.Header()["Content-Security-Policy"] = pagePolicy
			kept.ServeHTTP(w, r)
			return
		}
		render.ServeHTTP(w, r)
	}
}

func (s *Server) newPage(v *view) *templates.Page {
	page := &templates.Page{
		Title: s.opts.Title, BasePath: s.opts.BasePath, Version: s.opts.Version, Assets: assets().version,
		NameMinBlocks: s.opts.PublicNameMinBlocks, HideAddresses: s.opts.HideAddresses,
		SwarmVersion: v.version, Status: v.status, HasFleet: s.opts.Fleet != nil, HasHistory: s.opts.History != nil,
	}
	if !s.opts.NoSwarm {
		page.Report, page.Checks = v.report, s.opts.Checker != nil
	}
	return page
}

// param returns a query parameter without the spaces and invisible marks that pasting adds.
func (v visit) param(name string) string { return strings.Trim(query(v.r, name), "\uFEFF\u200B ") }

// render answers with a page that is true of this request only.
func (v visit) render(status int, page templ.Component) error {
	reply, err := v.renderInTurn(status, page)
	if err == nil {
		reply.ServeHTTP(v.w, v.r)
	}
	return err
}

// renderInTurn waits for a free slot, so that a crowd on large pages cannot starve the crawl and time its probes out.
// The reply is sent after the slot is freed, since a client can be slow.
func (v visit) renderInTurn(status int, page templ.Component) (http.Handler, error) {
	select {
	case v.renders <- struct{}{}:
		defer func() { <-v.renders }()
	case <-v.r.Context().Done():
		return nil, v.r.Context().Err()
	}
	var content bytes.Buffer
	if err := page.Render(v.r.Context(), &content); err != nil {
		return nil, err
	}
	if status != http.StatusOK {
		return errorPage{status, content.Bytes()}, nil
	}
	reply := newBody(typeHTML, content.Bytes())
	if acceptsGzip(v.r) {
		reply.compressed()
	}
	return reply, nil
}

type errorPage struct {
	status  int
	content []byte
}

func (p errorPage) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", typeHTML)
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(p.status)
	_, _ = w.Write(p.content) // a client that has left needs no answer
}

// renderOnce answers with a page that is the same for everyone until the next publish.
func (v visit) renderOnce(key bodyKey, build func() templ.Component) error {
	return v.view.serve(v.w, v.r, key, typeHTML, func(out io.Writer) error { return build().Render(v.r.Context(), out) })
}

func noSuchPage(v visit) error {
	if v.r.Method != http.MethodGet && v.r.Method != http.MethodHead {
		return refuse(http.StatusNotFound, "Nothing here takes a %.20s request.", v.r.Method)
	}
	return refuse(http.StatusNotFound, "There is no such page. Check the address, or start again from the front page.")
}

//go:embed static
var staticFiles embed.FS

// assetSet is the static files by name. Its version changes whenever one of them does.
type assetSet struct {
	files   map[string]*body
	version string
}

var assets = sync.OnceValue(func() assetSet {
	set, sum := assetSet{files: map[string]*body{}}, sha256.New()
	for _, file := range [][2]string{
		{"app.js", "text/javascript; charset=utf-8"}, {"style.css", "text/css; charset=utf-8"}, {"favicon.svg", typeSVG},
	} {
		content, err := staticFiles.ReadFile("static/" + file[0])
		if err != nil {
			panic(err)
		}
		set.files[file[0]] = newBody(file[1], content)
		sum.Write(content)
	}
	set.version = hex.EncodeToString(sum.Sum(nil)[:5])
	return set
})

func getAsset(v visit) error {
	file := assets().files[v.r.PathValue("name")]
	if file == nil {
		return noSuchPage(v)
	}
	if v.param("v") == assets().version {
		v.w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	file.ServeHTTP(v.w, v.r)
	return nil
}

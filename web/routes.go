package web

import (
	"cmp"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/web/internal/apiv1"
	"github.com/swarmvitals/swarmvitals/web/internal/apiv2"
	"github.com/swarmvitals/swarmvitals/web/internal/dashboard"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/metrics"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

// router has the routes and pages of one viewer's site.
type router struct {
	site *site.Site
	// api gets every request first, and passes those for pages on.
	api, pages *http.ServeMux
	// clearML is nil unless containers can report.
	clearML http.Handler
	// constant keeps the replies that never change.
	constant httpx.Cache
}

func newRouter(of *site.Site) *router {
	rt := &router{site: of, api: http.NewServeMux(), pages: dashboard.New(of)}
	if of.Fleet != nil {
		rt.clearML = of.Fleet.Handler(of.Proxies.Client)
	}
	rt.routeAPI()
	return rt
}

// routes returns every route but the pages.
func (rt *router) routes() []httpx.Route {
	routes := slices.Concat(apiv1.Routes(rt.site), apiv2.Routes(rt.site), metrics.Routes(rt.site), []httpx.Route{{
		Path: "/api/openapi.json", Handle: rt.getOpenAPI, AnyParams: true,
		ID: "getOpenAPI", Summary: "This document",
		Reply: map[string]any{},
	}, {
		Path: "/healthz", Handle: getHealth, AnyParams: true,
		ID: "getHealth", Summary: "Whether the process is up",
		ContentType: httpx.TypeText,
	}, {
		Path: "/readyz", Handle: rt.getReady, AnyParams: true,
		ID: "getReady", Summary: "Whether it has data to serve",
		ContentType: httpx.TypeText, Refusals: []int{503},
	}})
	for i, route := range routes {
		if rt.site.IsList() && !slices.Contains(routesOfList, route.Path) {
			routes[i].Absent = rt.site.ElsewhereInList()
		}
	}
	return routes
}

// routesOfList are those that a list of swarms answers itself.
var routesOfList = []string{"/api/v2/swarms", "/api/v2/stream", "/api/openapi.json", "/metrics", "/api/prometheus", "/healthz", "/readyz"}

func (rt *router) routeAPI() {
	byPath := map[string][]httpx.Route{}
	for _, route := range rt.routes() {
		route.Method = cmp.Or(route.Method, http.MethodGet)
		byPath[route.Path] = append(byPath[route.Path], route)
		if route.Absent == nil {
			rt.api.Handle(route.Method+" "+route.Path, rt.handler(route))
		}
	}
	for path, routes := range byPath {
		rt.api.Handle(path, rt.handler(httpx.Route{Handle: refuseMethod(routes), AnyParams: true, ErrorBody: routes[0].ErrorBody}))
	}
	rt.api.HandleFunc("/", rt.passOn)
}

// handler checks a route's caller and parameters, and reports its errors as JSON.
func (rt *router) handler(route httpx.Route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		rt.allowOtherSites(w, r)
		var err error
		switch {
		case route.NeedsToken && !rt.site.Operator:
			err = site.NeedsToken("This")
		case !route.AnyParams:
			err = httpx.CheckParams(w, r, route.Params)
		}
		if err == nil {
			err = route.Handle(w, r)
		}
		if err != nil {
			p := rt.site.Explain(w, r, err)
			contentType, value := route.Refusal(p)
			_ = httpx.WriteJSON(w, p.Status, contentType, value) // text always encodes
		}
	}
}

// refuse answers a request that reaches no route.
func (rt *router) refuse(w http.ResponseWriter, r *http.Request, err error) {
	rt.allowOtherSites(w, r)
	p := rt.site.Explain(w, r, err)
	_ = httpx.WriteJSON(w, p.Status, httpx.TypeProblem, p) // text always encodes
}

// refuseMethod answers the requests that none of one path's routes takes.
func refuseMethod(routes []httpx.Route) httpx.Handler {
	return func(w http.ResponseWriter, _ *http.Request) error {
		var methods []string
		for _, route := range routes {
			if route.Absent != nil {
				return route.Absent
			}
			methods = append(methods, route.Method)
		}
		w.Header().Set("Allow", strings.Replace(strings.Join(methods, ", "), "GET", "GET, HEAD", 1)+", OPTIONS")
		return httpx.Refuse(http.StatusMethodNotAllowed, "This route takes %s only.", strings.Join(methods, " or "))
	}
}

// passOn takes the requests that are for no route of the API.
func (rt *router) passOn(w http.ResponseWriter, r *http.Request) {
	switch {
	case rt.isCall(r):
		rt.clearML.ServeHTTP(w, r)
	case r.URL.Path == "/api" || strings.HasPrefix(r.URL.Path, "/api/"):
		rt.refuse(w, r, httpx.Refuse(http.StatusNotFound, "There is no such route. %s/api/openapi.json lists them.", rt.site.BasePath))
	default:
		rt.pages.ServeHTTP(w, r)
	}
}

// isCall reports whether a request is one of ClearML's calls. A route or a page such as /badge.svg has their form too.
func (rt *router) isCall(r *http.Request) bool {
	if rt.clearML == nil || !fleet.IsCall(r.URL.Path) {
		return false
	}
	_, route := rt.api.Handler(r)
	_, page := rt.pages.Handler(r)
	return route == "/" && page == "/"
}

func getHealth(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Content-Type", httpx.TypeText)
	w.Header().Set("Cache-Control", "no-store")
	_, _ = io.WriteString(w, "ok\n") // a client that has left needs no answer
	return nil
}

func (rt *router) getReady(w http.ResponseWriter, r *http.Request) error {
	// One swarm's trouble must not make a load balancer drop the others.
	if rt.site.IsList() && !slices.ContainsFunc(rt.site.Swarms, func(swarm *site.Site) bool { return swarm.Ready(swarm.View()) }) {
		return httpx.Refuse(http.StatusServiceUnavailable, "No swarm has data to serve.").RetryAfter(5 * time.Second)
	}
	if v := rt.site.View(); !rt.site.Ready(v) {
		return v.Unusable()
	}
	return getHealth(w, r)
}

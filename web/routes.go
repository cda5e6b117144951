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
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/metrics"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

// routes returns every route but the pages.
func (s *Server) routes() []httpx.Route {
	routes := slices.Concat(apiv1.Routes(s.site), apiv2.Routes(s.site), metrics.Routes(s.site), []httpx.Route{{
		Path: "/api/openapi.json", Handle: s.getOpenAPI, AnyParams: true,
		ID: "getOpenAPI", Summary: "This document",
		Reply: map[string]any{},
	}, {
		Path: "/healthz", Handle: getHealth, AnyParams: true,
		ID: "getHealth", Summary: "Whether the process is up",
		ContentType: httpx.TypeText,
	}, {
		Path: "/readyz", Handle: s.getReady, AnyParams: true,
		ID: "getReady", Summary: "Whether it has data to serve",
		ContentType: httpx.TypeText, Refusals: []int{503},
	}})
	for i, route := range routes {
		if s.site.IsList() && !slices.Contains(routesOfList, route.Path) {
			routes[i].Absent = s.site.ElsewhereInList()
		}
	}
	return routes
}

// routesOfList are those that a list of swarms answers itself.
var routesOfList = []string{"/api/v2/swarms", "/api/v2/stream", "/api/openapi.json", "/metrics", "/api/prometheus", "/healthz", "/readyz"}

func (s *Server) routeAPI() {
	byPath := map[string][]httpx.Route{}
	for _, route := range s.routes() {
		route.Method = cmp.Or(route.Method, http.MethodGet)
		byPath[route.Path] = append(byPath[route.Path], route)
		if route.Absent == nil {
			s.api.Handle(route.Method+" "+route.Path, s.handler(route))
		}
	}
	for path, routes := range byPath {
		s.api.Handle(path, s.handler(httpx.Route{Handle: refuseMethod(routes), AnyParams: true, ErrorBody: routes[0].ErrorBody}))
	}
	s.api.HandleFunc("/", s.passOn)
}

// handler checks a route's parameters, and reports its errors as JSON.
func (s *Server) handler(route httpx.Route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		allowAnyOrigin(w, r)
		var err error
		if !route.AnyParams {
			err = httpx.CheckParams(w, r, route.Params)
		}
		if err == nil {
			err = route.Handle(w, r)
		}
		if err != nil {
			p := s.site.Explain(w, r, err)
			contentType, value := route.Refusal(p)
			_ = httpx.WriteJSON(w, p.Status, contentType, value) // text always encodes
		}
	}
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
func (s *Server) passOn(w http.ResponseWriter, r *http.Request) {
	switch {
	case s.clearML != nil && fleet.IsCall(r.URL.Path) && !s.isPage(r):
		s.clearML.ServeHTTP(w, r)
	case r.URL.Path == "/api" || strings.HasPrefix(r.URL.Path, "/api/"):
		s.handler(httpx.Route{Handle: s.noSuchRoute, AnyParams: true})(w, r)
	default:
		s.pages.ServeHTTP(w, r)
	}
}

func (s *Server) noSuchRoute(http.ResponseWriter, *http.Request) error {
	return httpx.Refuse(http.StatusNotFound, "There is no such route. %s/api/openapi.json lists them.", s.site.BasePath)
}

// isPage reports whether a page other than the one for unknown paths would answer.
func (s *Server) isPage(r *http.Request) bool {
	_, pattern := s.pages.Handler(r)
	return pattern != "" && pattern != "/" && pattern != "GET /"
}

func getHealth(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Content-Type", httpx.TypeText)
	w.Header().Set("Cache-Control", "no-store")
	_, _ = io.WriteString(w, "ok\n") // a client that has left needs no answer
	return nil
}

func (s *Server) getReady(w http.ResponseWriter, r *http.Request) error {
	// One swarm's trouble must not make a load balancer drop the others.
	if s.site.IsList() && !slices.ContainsFunc(s.site.Swarms, func(swarm *site.Site) bool { return swarm.Ready(swarm.View()) }) {
		return httpx.Refuse(http.StatusServiceUnavailable, "No swarm has data to serve.").RetryAfter(5 * time.Second)
	}
	if v := s.site.View(); !s.site.Ready(v) {
		return v.Unusable()
	}
	return getHealth(w, r)
}

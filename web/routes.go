package web

import (
	"cmp"
	"io"
	"net/http"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/probe"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
)

// endpoint is one route of the API. The same value registers it and describes it in the OpenAPI document.
type endpoint struct {
	// method is GET if empty.
	method, path string
	handle       handler
	id, summary  string
	params       []param
	// request and reply are values of the JSON bodies' types. A reply of another kind has a contentType instead.
	request, reply any
	contentType    string
	// events are values of the types of a stream's data.
	events []any
	// refusals are the statuses of its errors.
	refusals []int
	// absent says why this monitor does not have the endpoint, if it does not.
	absent *problem
}

// param is a query parameter, or a wildcard if the path has one of that name.
type param struct {
	name, doc         string
	required, integer bool
}

func (e *endpoint) v1() bool { return strings.HasPrefix(e.path, "/api/v1/") }

var (
	modelParam  = param{name: "model", doc: "The model's DHT prefix.", required: true}
	peerIDParam = param{name: "peer_id", doc: "A peer ID.", required: true}
)

func (s *Server) endpoints() []endpoint {
	var noSwarm, noFleet, noHistory *problem
	if s.opts.NoSwarm {
		noSwarm = refuse(http.StatusNotFound, "This monitor watches no swarm.")
	}
	if s.opts.Fleet == nil {
		noFleet = refuse(http.StatusNotFound, "This monitor has no backends in its config file.")
	}
	if s.opts.History == nil {
		noHistory = refuse(http.StatusNotFound, "This monitor keeps no history.")
	}
	return []endpoint{{
		path: "/api/v1/state", handle: s.getState, absent: noSwarm,
		id: "getState", summary: "The whole swarm, in the shape of health.petals.dev",
		reply: v1State{}, refusals: []int{503},
	}, {
		path: "/api/v1/is_reachable/{peer_id}", handle: s.getIsReachable,
		id: "isReachable", summary: "Try to connect to a peer now",
		params: []param{peerIDParam}, reply: v1Reachability{}, refusals: []int{400, 429, 503},
	}, {
		path: "/api/v2/swarm", handle: s.getSwarm,
		id: "getSwarm", summary: "Freshness, bootstrap peers, model summaries and findings",
		reply: swarmReply{},
	}, {
		path: "/api/v2/model", handle: s.getModel, absent: noSwarm,
		id: "getModel", summary: "One model's coverage, fastest route and servers",
		params: []param{modelParam}, reply: modelReply{}, refusals: []int{400, 404, 503},
	}, {
		path: "/api/v2/placement", handle: s.getPlacement, absent: noSwarm,
		id: "getPlacement", summary: "Where a new server helps most",
		params: []param{modelParam, {name: "blocks", doc: "How many blocks the server has room for.", required: true, integer: true}},
		reply:  placementReply{}, refusals: []int{400, 404, 503},
	}, {
		path: "/api/v2/peers/{peer_id}", handle: s.getPeer, absent: noSwarm,
		id: "getPeer", summary: "One peer's spans, addresses and findings",
		params: []param{peerIDParam}, reply: peerReply{}, refusals: []int{400, 404, 503},
	}, {
		method: http.MethodPost, path: "/api/v2/diagnose", handle: s.postDiagnose,
		id: "diagnose", summary: "Check a peer now, stage by stage, in up to 20 seconds",
		request: diagnoseRequest{}, reply: probe.Diagnosis{}, refusals: []int{400, 401, 403, 413, 429, 503},
	}, {
		path: "/api/v2/events", handle: s.getEvents, absent: noHistory,
		id: "getEvents", summary: "What changed, the newest first",
		params: eventParams, reply: eventsReply{}, refusals: []int{400, 503},
	}, {
		path: "/events.atom", handle: s.getFeed, absent: noHistory,
		id: "getFeed", summary: "The same as an Atom feed",
		params: eventParams, contentType: typeAtom, refusals: []int{400, 503},
	}, {
		path: "/api/v2/history", handle: s.getHistory, absent: noHistory,
		id: "getHistory", summary: "The uptime and series of one model, peer, bootstrap peer or backend",
		params: []param{
			{name: "model", doc: "A DHT prefix."},
			{name: "peer", doc: "A server's peer ID."},
			{name: "bootstrap", doc: "An initial peer's ID. It has uptime only."},
			{name: "backend", doc: "A backend's name or hash. It has uptime only."},
			{name: "window", doc: "24h (the default), 7d or 30d."},
		},
		reply: historyReply{}, refusals: []int{400, 404, 503},
	}, {
		path: "/api/v2/backends", handle: s.getBackends, absent: noFleet,
		id: "getBackends", summary: "The polled whole-model servers",
		reply: backendsReply{},
	}, {
		path: "/api/v2/pick", handle: s.getPick, absent: noFleet,
		id: "pick", summary: "The backend that should take a request",
		params: []param{
			{name: "model", doc: "A model's ID or alias. Without it, the first online backend is picked."},
			{name: "current", doc: "The URL, name or hash of a backend to keep if it is online, or else to replace for the same model."},
		},
		reply: pickReply{}, refusals: []int{400, 401, 403, 503},
	}, {
		path: "/api/v2/stream", handle: s.getStream,
		id: "getStream", summary: "Server-sent events, on connecting and at each change",
		contentType: typeStream, events: []any{swarmUpdate{}, fleetUpdate{}}, refusals: []int{503},
	}, {
		path: "/api/openapi.json", handle: s.getOpenAPI,
		id: "getOpenAPI", summary: "This document",
		reply: map[string]any{},
	}, {
		path: "/badge.svg", handle: s.getBadge, absent: noSwarm,
		id: "getBadge", summary: "A status badge",
		params:      []param{{name: "model", doc: "The model's DHT prefix. Without it, the badge counts the watched models."}},
		contentType: typeSVG, refusals: []int{404},
	}, {
		path: "/metrics", handle: s.getMetrics,
		id: "getMetrics", summary: "Prometheus metrics",
		contentType: typeMetrics,
	}, {
		path: "/api/prometheus", handle: s.getMetrics,
		id: "getPrometheus", summary: "The same as /metrics",
		contentType: typeMetrics,
	}, {
		path: "/healthz", handle: getHealth,
		id: "getHealth", summary: "Whether the process is up",
		contentType: typeText,
	}, {
		path: "/readyz", handle: s.getReady,
		id: "getReady", summary: "Whether it has data to serve",
		contentType: typeText, refusals: []int{503},
	}}
}

func (s *Server) routeAPI() {
	for _, e := range s.endpoints() {
		adapt, method := s.withProblems, cmp.Or(e.method, http.MethodGet)
		if e.v1() {
			adapt = s.withV1Errors
		}
		if e.absent != nil {
			s.api.Handle(e.path, adapt(func(http.ResponseWriter, *http.Request) error { return e.absent }))
			continue
		}
		s.api.Handle(method+" "+e.path, adapt(e.handle))
		s.api.Handle(e.path, adapt(func(w http.ResponseWriter, _ *http.Request) error {
			w.Header().Set("Allow", strings.Replace(method, "GET", "GET, HEAD", 1)+", OPTIONS")
			return refuse(http.StatusMethodNotAllowed, "This route takes %s only.", method)
		}))
	}
	s.api.HandleFunc("/", s.passOn)
}

// passOn takes the requests that are for no endpoint.
func (s *Server) passOn(w http.ResponseWriter, r *http.Request) {
	switch {
	case s.clearML != nil && fleet.IsCall(r.URL.Path) && !s.isPage(r):
		s.clearML.ServeHTTP(w, r)
	case r.URL.Path == "/api" || strings.HasPrefix(r.URL.Path, "/api/"):
		s.withProblems(s.noSuchRoute)(w, r)
	default:
		if r.ContentLength != 0 {
			r.Body = http.MaxBytesReader(w, r.Body, maxRequestBody)
		}
		s.mux.ServeHTTP(w, r)
	}
}

func (s *Server) noSuchRoute(http.ResponseWriter, *http.Request) error {
	return refuse(http.StatusNotFound, "There is no such route. %s/api/openapi.json lists them.", s.opts.BasePath)
}

// isPage reports whether a page other than the one for unknown paths would answer.
func (s *Server) isPage(r *http.Request) bool {
	_, pattern := s.mux.Handler(r)
	return pattern != "" && pattern != "/" && pattern != "GET /"
}

func getHealth(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Content-Type", typeText)
	w.Header().Set("Cache-Control", "no-store")
	_, _ = io.WriteString(w, "ok\n") // a client that has left needs no answer
	return nil
}

func (s *Server) getReady(w http.ResponseWriter, r *http.Request) error {
	if v := s.view(); !s.ready(v) {
		return v.unusable()
	}
	return getHealth(w, r)
}

func (s *Server) ready(v *view) bool { return s.opts.NoSwarm || v.usable() }

package apiv2

import (
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

func (s *api) fleetRoutes() []httpx.Route {
	return []httpx.Route{{
		Path: "/api/v2/fleet", Handle: s.serveFleet("fleet report", FleetReply), Absent: s.NeedsFleet(),
		ID: "getFleet", Summary: "The verdict and findings of the whole-model servers, with their backends and endpoints",
		Reply: fleetReply{},
	}, {
		Path: "/api/v2/backends", Handle: s.serveFleet("backends", newBackendsReply), Absent: s.NeedsFleet(),
		ID: "getBackends", Summary: "The polled whole-model servers",
		Reply: backendsReply{},
	}, {
		Path: "/api/v2/pick", Handle: s.getPick, Absent: s.NeedsFleet(),
		ID: "pick", Summary: "The backend that should take a request",
		Params: []httpx.Param{
			{Name: "model", Doc: "A model's ID or alias. Without it, the first online backend that has any model is picked."},
			{Name: "current", Doc: "The URL, name or hash of a backend to keep if it is online, or else to replace for the same model."},
		},
		Reply: pickReply{}, Refusals: []int{400, 401, 503},
	}}
}

type backendsReply struct {
	Backends []backendStatus `json:"backends" doc:"The online ones first, from the best."`
}

type fleetReply struct {
	Verdict   fleet.Verdict    `json:"verdict" enum:"healthy,unconfirmed,degraded,broken,starting,unknown"`
	Headline  string           `json:"headline"`
	Findings  []fleetFinding   `json:"findings" doc:"The gravest first."`
	Backends  []backendStatus  `json:"backends" doc:"The online ones first, from the best."`
	Endpoints []endpointStatus `json:"endpoints" doc:"Those of public tenants that are up, then those that went down within a day."`
}

type fleetFinding struct {
	Code     finding.Code     `json:"code"`
	Severity finding.Severity `json:"severity" enum:"error,warning,info"`
	Summary  string           `json:"summary"`
	Advice   string           `json:"advice"`
	Model    string           `json:"model,omitempty" doc:"The ID of the model concerned."`
	Backend  string           `json:"backend,omitempty" doc:"The hash of the backend concerned."`
	Endpoint string           `json:"endpoint,omitempty" doc:"The ID of the endpoint concerned."`
}

type endpointStatus struct {
	ID             string     `json:"id"`
	Name           string     `json:"name"`
	Model          string     `json:"model"`
	URL            string     `json:"url,omitempty" doc:"Left out for a visitor, unless --hide-addresses is false."`
	Replica        string     `json:"replica" doc:"The ID of its first container, or of the last that it had."`
	Instances      int        `json:"instances" doc:"Its containers; 0 while it is down."`
	RequestsPerMin *float64   `json:"requests_per_minute" doc:"The sum of what its containers report."`
	LastReport     *time.Time `json:"last_report"`
	DownSince      *time.Time `json:"down_since"`
}

// FleetReply is the body of /api/v2/fleet.
func FleetReply(r *fleet.Report) any {
	verdict, headline := r.Headline()
	endpoints := httpx.Each(slices.Concat(r.Endpoints, r.Down), func(e *fleet.Endpoint) endpointStatus {
		return endpointStatus{e.ID, e.Name, e.Model, e.URL, e.Replica, len(e.Instances), e.RequestsPerMin, httpx.TimeOrNull(e.LastUpdate), httpx.TimeOrNull(e.DownSince)}
	})
	findings := httpx.Each(r.Findings(), func(f *fleet.Finding) fleetFinding {
		return fleetFinding{f.Code, f.Severity, f.Summary(), f.Advice(), f.Model, f.Backend, f.Endpoint}
	})
	return fleetReply{verdict, headline, findings, httpx.Each(r.Backends, newBackendStatus), endpoints}
}

// serveFleet answers with a part of the fleet's Report.
func (s *api) serveFleet(route string, reply func(*fleet.Report) any) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		f := s.FleetView()
		return f.ServeJSON(w, r, httpx.Key{Route: route}, func() any { return reply(f.Report) })
	}
}

func newBackendsReply(r *fleet.Report) any {
	return backendsReply{httpx.Each(r.Backends, newBackendStatus)}
}

type pickReply struct {
	URL   string `json:"url"`
	Name  string `json:"name"`
	Hash  string `json:"hash"`
	Model string `json:"model,omitempty" doc:"The ID by which this backend knows the model."`
}

func (s *api) getPick(w http.ResponseWriter, r *http.Request) error {
	if s.HideAddresses {
		return site.NeedsToken("A pick gives an address, so it")
	}
	choice, err := s.Fleet.Pick(r.Context(), httpx.Query(r, "model"), httpx.Query(r, "current"))
	switch {
	case errors.Is(err, fleet.ErrUnavailable):
		return httpx.Refuse(http.StatusServiceUnavailable, "Cannot pick: %v.", err).RetryAfter(5 * time.Second)
	case errors.Is(err, fleet.ErrUnknownBackend):
		return httpx.Refuse(http.StatusBadRequest, "Cannot pick: %v.", err)
	case err != nil:
		return err
	}
	return httpx.WriteJSON(w, http.StatusOK, httpx.TypeJSON, pickReply{choice.Backend.URL, choice.Backend.Name, choice.Backend.Hash, choice.Model})
}

// fleetUpdate is the data of a fleet event.
type fleetUpdate struct {
	Version        string `json:"version" doc:"Differs whenever anything shown of the fleet may have changed."`
	Backends       int    `json:"backends"`
	BackendsOnline int    `json:"backends_online"`
}

func fleetEvent(f *site.FleetView) (*httpx.Body, error) {
	return keptEvent(f.Cache, "fleet", func() any {
		return fleetUpdate{Version: f.Version, Backends: len(f.Report.Backends), BackendsOnline: f.Report.Online()}
	})
}

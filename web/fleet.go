package web

import (
	"errors"
	"net/http"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/fleet"
)

// fleetView is what visitors may see of the fleet at one time. It changes independently of the swarm's view.
type fleetView struct {
	publication
	// report is already redacted, and is nil without a fleet.
	report *fleet.Report
	// unredacted is for the bearer of the token.
	unredacted *fleet.Report
}

// PublishFleet replaces what is shown of the fleet.
func (s *Server) PublishFleet(report *fleet.Report) {
	f := &fleetView{newPublication(), report, report}
	if s.opts.HideAddresses && report != nil {
		f.report = redactFleet(report)
	}
	if previous := s.currentFleet.Swap(f); previous != nil {
		close(previous.replaced)
	}
}

func (s *Server) fleetView() *fleetView { return s.currentFleet.Load() }

type backendsReply struct {
	Backends []backendStatus `json:"backends" doc:"The online ones first, from the best."`
}

type backendStatus struct {
	URL        string            `json:"url,omitempty" doc:"Left out under --hide-addresses, except for the bearer of the token."`
	Name       string            `json:"name"`
	Hash       string            `json:"hash" doc:"A short digest of the URL."`
	State      fleet.State       `json:"state" enum:"online,loading,offline"`
	Reason     string            `json:"reason,omitempty" doc:"Why it is not online."`
	Priority   int               `json:"priority" doc:"Lower wins."`
	Kind       fleet.Kind        `json:"kind" doc:"vllm, llama.cpp, ollama, tgi, sglang or openai; empty until recognised."`
	Models     []string          `json:"models" doc:"What it serves or, unless it is online, last served."`
	Aliases    map[string]string `json:"aliases,omitempty" doc:"Configured names, each with the model that it stands for."`
	Parameters int64             `json:"parameters,omitempty" doc:"The configured size, else that of its largest model."`
	Latency    *float64          `json:"latency_seconds" doc:"That of the last health check; null unless it is online."`
	CheckedAt  *time.Time        `json:"checked_at" doc:"Null until its first poll ends."`
	Since      *time.Time        `json:"since" doc:"When this process first saw the present state."`
}

func newBackendStatus(b *fleet.Backend) backendStatus {
	status := backendStatus{
		URL:        b.URL,
		Name:       b.Name,
		Hash:       b.Hash,
		State:      b.State,
		Reason:     b.Reason,
		Priority:   b.Priority,
		Kind:       b.Kind,
		Models:     each(b.Models, func(m *fleet.Model) string { return m.ID }),
		Aliases:    map[string]string{},
		Parameters: int64(b.Size),
		Latency:    secondsOrNull(b.Latency),
		CheckedAt:  timeOrNull(b.CheckedAt),
		Since:      timeOrNull(b.Since),
	}
	for _, m := range b.Models {
		for _, alias := range m.Aliases {
			status.Aliases[alias] = m.ID
		}
	}
	return status
}

func (s *Server) getBackends(w http.ResponseWriter, r *http.Request) error {
	f := s.fleetView()
	if s.opts.HideAddresses && s.hasToken(r) {
		return writeJSON(w, http.StatusOK, typeJSON, backendsReply{each(f.unredacted.Backends, newBackendStatus)})
	}
	return f.serveJSON(w, r, bodyKey{route: "backends"}, func() any { return backendsReply{each(f.report.Backends, newBackendStatus)} })
}

type pickReply struct {
	URL   string `json:"url"`
	Name  string `json:"name"`
	Hash  string `json:"hash"`
	Model string `json:"model,omitempty" doc:"The ID by which this backend knows the model."`
}

func (s *Server) getPick(w http.ResponseWriter, r *http.Request) error {
	switch {
	case !s.opts.HideAddresses || s.hasToken(r):
	case s.opts.Token == "":
		return refuse(http.StatusForbidden, "This monitor hides addresses. To allow picks, start it with --token, and send that token.")
	default:
		return refuse(http.StatusUnauthorized, "This monitor hides addresses, so a pick takes the operator's token.")
	}
	choice, err := s.opts.Fleet.Pick(r.Context(), query(r, "model"), query(r, "current"))
	switch {
	case errors.Is(err, fleet.ErrUnavailable):
		return refuse(http.StatusServiceUnavailable, "Cannot pick: %v.", err).retryAfter(5 * time.Second)
	case errors.Is(err, fleet.ErrUnknownBackend):
		return refuse(http.StatusBadRequest, "Cannot pick: %v.", err)
	case err != nil:
		return err
	}
	return writeJSON(w, http.StatusOK, typeJSON, pickReply{choice.Backend.URL, choice.Backend.Name, choice.Backend.Hash, choice.Model})
}

// fleetUpdate is the data of a fleet event.
type fleetUpdate struct {
	Version        string `json:"version" doc:"Differs whenever anything shown of the fleet may have changed."`
	Backends       int    `json:"backends"`
	BackendsOnline int    `json:"backends_online"`
}

func (f *fleetView) event() (*body, error) {
	return f.publication.event("fleet", func() any {
		update := fleetUpdate{Version: f.version, Backends: len(f.report.Backends)}
		for _, b := range f.report.Backends {
			if b.State == fleet.Online {
				update.BackendsOnline++
			}
		}
		return update
	})
}

func (e exposition) fleet(r *fleet.Report) {
	for _, b := range r.Backends {
		if !b.Polled() {
			continue
		}
		e.gauge("backend_online", "Whether the backend can take requests.", oneIf(b.State == fleet.Online), "backend", b.Hash, "name", b.Name)
		e.gauge("backend_loading", "Whether the backend is loading its model.", oneIf(b.State == fleet.Loading), "backend", b.Hash, "name", b.Name)
		if b.State == fleet.Online {
			e.gauge("backend_latency_seconds", "Time that the last health check took.", b.Latency.Seconds(), "backend", b.Hash, "name", b.Name)
		}
	}
	if !r.Serving || !r.ContainersKnown || r.ContainersStale {
		return
	}
	e.gauge("loading_instances", "Containers of public tenants that have no URL yet.", float64(len(r.Loading)))
	for _, endpoint := range r.Endpoints {
		labels := []string{"endpoint", endpoint.ID, "name", clip(endpoint.Name), "model", clip(endpoint.Model)}
		e.gauge("endpoint_instances", "Live containers of a public tenant's endpoint.", float64(len(endpoint.Instances)), labels...)
		if endpoint.RequestsPerMin != nil {
			e.gauge("endpoint_request_rate", "Requests a second, as the mean of what its containers report.", *endpoint.RequestsPerMin/60, labels...)
		}
		if endpoint.LatencyMS != nil {
			e.gauge("endpoint_latency_seconds", "The mean of the latencies that its containers report.", float64(*endpoint.LatencyMS)/1000, labels...)
		}
	}
}

package apiv2

import (
	"errors"
	"net/http"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

func (s *api) fleetRoutes() []httpx.Route {
	return []httpx.Route{{
		Path: "/api/v2/backends", Handle: s.getBackends, Absent: s.NeedsFleet(),
		ID: "getBackends", Summary: "The polled whole-model servers",
		Reply: backendsReply{},
	}, {
		Path: "/api/v2/pick", Handle: s.getPick, Absent: s.NeedsFleet(),
		ID: "pick", Summary: "The backend that should take a request",
		Params: []httpx.Param{
			{Name: "model", Doc: "A model's ID or alias. Without it, the first online backend is picked."},
			{Name: "current", Doc: "The URL, name or hash of a backend to keep if it is online, or else to replace for the same model."},
		},
		Reply: pickReply{}, Refusals: []int{400, 401, 403, 503},
	}}
}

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
		Models:     httpx.Each(b.Models, func(m *fleet.Model) string { return m.ID }),
		Aliases:    map[string]string{},
		Parameters: int64(b.Size),
		Latency:    httpx.SecondsOrNull(b.Latency),
		CheckedAt:  httpx.TimeOrNull(b.CheckedAt),
		Since:      httpx.TimeOrNull(b.Since),
	}
	for _, m := range b.Models {
		for _, alias := range m.Aliases {
			status.Aliases[alias] = m.ID
		}
	}
	return status
}

func (s *api) getBackends(w http.ResponseWriter, r *http.Request) error {
	f := s.FleetView()
	if s.HideAddresses && s.HasToken(r) {
		return httpx.WriteJSON(w, http.StatusOK, httpx.TypeJSON, backendsReply{httpx.Each(f.Unredacted.Backends, newBackendStatus)})
	}
	return f.ServeJSON(w, r, httpx.Key{Route: "backends"}, func() any { return backendsReply{httpx.Each(f.Report.Backends, newBackendStatus)} })
}

type pickReply struct {
	URL   string `json:"url"`
	Name  string `json:"name"`
	Hash  string `json:"hash"`
	Model string `json:"model,omitempty" doc:"The ID by which this backend knows the model."`
}

func (s *api) getPick(w http.ResponseWriter, r *http.Request) error {
	switch {
	case !s.HideAddresses || s.HasToken(r):
	case s.Token == "":
		return httpx.Refuse(http.StatusForbidden, "This monitor hides addresses. To allow picks, start it with --token, and send that token.")
	default:
		return httpx.Refuse(http.StatusUnauthorized, "This monitor hides addresses, so a pick takes the operator's token.")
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
		update := fleetUpdate{Version: f.Version, Backends: len(f.Report.Backends)}
		for _, b := range f.Report.Backends {
			if b.State == fleet.Online {
				update.BackendsOnline++
			}
		}
		return update
	})
}

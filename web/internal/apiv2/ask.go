package apiv2

import (
	"net/http"

	"github.com/swarmvitals/swarmvitals/health/ask"
	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

var soleModelParam = httpx.Param{Name: "model", Doc: "The model's name or DHT prefix. It can be left out if only one is watched."}

func (s *api) askRoutes() []httpx.Route {
	return []httpx.Route{{
		Path: "/api/v2/placement", Handle: s.getPlacement, Absent: s.NeedsSwarm(),
		ID: "getPlacement", Summary: "What a new server would hold and gain, and the command that starts it",
		Params: []httpx.Param{
			soleModelParam,
			{Name: "gpu_memory", Doc: "The GPU's memory in GiB. Give this or blocks."},
			{Name: "blocks", Doc: "How many blocks the server has room for.", Integer: true},
			{Name: "quant_type", Doc: "nf4, int8 or none, if the server is not to use its default."},
		},
		Reply: placementReply{}, Refusals: []int{400, 404, 503},
	}, {
		Path: "/api/v2/plan", Handle: s.getPlan, Absent: s.NeedsSwarm(),
		ID: "getPlan", Summary: "Which servers should move where, to fill gaps and raise the weakest block",
		Params: []httpx.Param{soleModelParam}, Reply: planReply{}, Refusals: []int{400, 404, 503},
	}, {
		Path: "/api/v2/client", Handle: s.getClient, Absent: s.NeedsSwarm(),
		ID: "getClient", Summary: "How a client should open a model: servers to block, the longest session and the usable adapters",
		Params: []httpx.Param{soleModelParam}, Reply: clientReply{}, Refusals: []int{400, 404, 503},
	}}
}

type placementReply struct {
	ask.Joining
	freshness
}

type planReply struct {
	ask.Plan
	freshness
}

type clientReply struct {
	ask.ClientAdvice
	freshness
}

type adapterCoverage struct {
	Name    string         `json:"name"`
	Servers int            `json:"servers" doc:"The working servers that offer it."`
	Missing []blocks.Range `json:"missing" doc:"Half-open ranges of blocks on which none does."`
	Unknown []blocks.Range `json:"unknown" doc:"Ranges on which one may, but is not known to work."`
}

func newAdapterCoverage(a *judge.Adapter) adapterCoverage {
	return adapterCoverage{a.Name, a.Servers, httpx.List(a.Missing), httpx.List(a.Unknown)}
}

// modelToActOn returns the model that a request names, or else the only one, if the data is fresh enough to act on.
func modelToActOn(v *site.View, r *http.Request) (m *judge.Model, err error) {
	if m = ask.SoleModel(v.Report); m == nil || httpx.Query(r, "model") != "" {
		m, err = askedModel(v, r)
	}
	if err == nil && !v.Usable() {
		return nil, v.Unusable()
	}
	return m, err
}

func (s *api) getPlacement(w http.ResponseWriter, r *http.Request) error {
	v := s.View()
	m, err := modelToActOn(v, r)
	if err != nil {
		return err
	}
	offer, err := ask.ParseOffer(httpx.Query(r, "blocks"), httpx.Query(r, "gpu_memory"), httpx.Query(r, "quant_type"))
	switch {
	case err != nil:
		return site.Unanswerable(err)
	case offer.Blocks == 0 && offer.Memory == 0:
		const give = "Give the GPU's memory in GiB as &gpu_memory=24, or a number of blocks from 1 to %d as &blocks=N."
		return httpx.Refuse(http.StatusBadRequest, give, m.NumBlocks)
	}
	joining, err := ask.Join(m, offer, s.Joiner())
	if err != nil {
		return site.Unanswerable(err)
	}
	return httpx.WriteJSON(w, http.StatusOK, httpx.TypeJSON, placementReply{joining, newFreshness(v)})
}

func (s *api) getPlan(w http.ResponseWriter, r *http.Request) error {
	v := s.View()
	m, err := modelToActOn(v, r)
	if err != nil {
		return err
	}
	plan, err := s.Plan(v, m)
	if err != nil {
		return site.Unanswerable(err)
	}
	return v.ServeJSON(w, r, httpx.Key{Route: "v2/plan", Name: m.Prefix}, func() any { return planReply{plan, newFreshness(v)} })
}

func (s *api) getClient(w http.ResponseWriter, r *http.Request) error {
	v := s.View()
	m, err := modelToActOn(v, r)
	if err != nil {
		return err
	}
	return v.ServeJSON(w, r, httpx.Key{Route: "v2/client", Name: m.Prefix}, func() any {
		return clientReply{ask.AdviseClient(m, s.Joiner()), newFreshness(v)}
	})
}

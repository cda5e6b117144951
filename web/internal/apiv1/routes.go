// Package apiv1 is the API of the Python monitor, on which scripts and Petals servers depend. It never changes its meaning.
package apiv1

import (
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

type api struct{ *site.Site }

// v1Error is the form of error that clients of the v1 API know.
type v1Error struct {
	Error string `json:"error" doc:"The cause, in plain words."`
}

// Routes returns the v1 API. As ever, it ignores any query.
func Routes(of *site.Site) []httpx.Route {
	s, errorBody := &api{of}, func(p *httpx.Problem) any { return v1Error{p.Detail} }
	return []httpx.Route{{
		Path: "/api/v1/state", Handle: s.getState, Absent: s.NeedsSwarm(), AnyParams: true,
		ID: "getState", Summary: "The whole swarm, in the shape of health.petals.dev",
		Reply: v1State{}, Refusals: []int{503}, ErrorBody: errorBody,
	}, {
		Path: "/api/v1/is_reachable/{peer_id}", Handle: s.getIsReachable, AnyParams: true,
		ID: "isReachable", Summary: "Try to connect to a peer now",
		Params: []httpx.Param{site.PeerIDParam}, Reply: v1Reachability{}, Refusals: []int{400, 429, 503}, ErrorBody: errorBody,
	}}
}

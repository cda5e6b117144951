package apiv2

import (
	"net/http"

	"github.com/swarmvitals/swarmvitals/internal/doctor"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

func (s *api) diagnoseRoutes() []httpx.Route {
	return []httpx.Route{{
		Method: http.MethodPost, Path: "/api/v2/diagnose", Handle: s.postDiagnose,
		ID: "diagnose", Summary: "Check a peer now, stage by stage, in up to 20 seconds",
		Request: diagnoseRequest{}, Reply: doctor.Diagnosis{}, Refusals: []int{400, 401, 403, 409, 413, 429, 503},
	}}
}

type diagnoseRequest struct {
	Target string `json:"target" doc:"A peer ID, the end of one or a public name; or, with the operator's token, a multiaddr."`
}

func (s *api) postDiagnose(w http.ResponseWriter, r *http.Request) error {
	var request diagnoseRequest
	if err := httpx.ReadJSON(w, r, &request, false, `{"target": "PEER_ID"}`); err != nil {
		return err
	}
	target, _, err := s.ResolveTarget(r, request.Target)
	if err != nil {
		return err
	}
	d, _, err := s.Diagnose(r, target, "")
	if err != nil {
		return err
	}
	return httpx.WriteJSON(w, http.StatusOK, httpx.TypeJSON, d)
}

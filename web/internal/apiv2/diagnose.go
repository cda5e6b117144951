package apiv2

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/swarmvitals/swarmvitals/health/probe"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

func (s *api) diagnoseRoutes() []httpx.Route {
	return []httpx.Route{{
		Method: http.MethodPost, Path: "/api/v2/diagnose", Handle: s.postDiagnose,
		ID: "diagnose", Summary: "Check a peer now, stage by stage, in up to 20 seconds",
		Request: diagnoseRequest{}, Reply: probe.Diagnosis{}, Refusals: []int{400, 401, 403, 413, 429, 503},
	}}
}

type diagnoseRequest struct {
	Target string `json:"target" doc:"A peer ID or, with the operator's token, a multiaddr."`
}

// postDiagnose ignores Content-Type, which curl -d gets wrong.
func (s *api) postDiagnose(w http.ResponseWriter, r *http.Request) error {
	content, err := io.ReadAll(r.Body)
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return httpx.Refuse(http.StatusRequestEntityTooLarge, "The body is over the limit of %d MiB.", httpx.MaxRequestBody>>20)
	}
	var request diagnoseRequest
	if err != nil || json.Unmarshal(bytes.TrimPrefix(content, []byte("\uFEFF")), &request) != nil {
		return httpx.Refuse(http.StatusBadRequest, `The body must be JSON of the form {"target": "PEER_ID"}.`)
	}
	d, err := s.Diagnose(r, request.Target)
	if err != nil {
		return err
	}
	return httpx.WriteJSON(w, http.StatusOK, httpx.TypeJSON, d)
}

package apiv1

import (
	"net/http"

	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

type v1Reachability struct {
	Success bool    `json:"success"`
	Message *string `json:"message" doc:"Why the connection failed."`
	YourIP  string  `json:"your_ip" doc:"The caller's own address."`
}

// getIsReachable must not answer success: false for our own trouble, or the calling server gives up starting.
func (s *api) getIsReachable(w http.ResponseWriter, r *http.Request) error {
	id, ok := site.ParsePeerID(r.PathValue("peer_id"))
	if !ok {
		return site.ErrBadPeerID
	}
	d, err := s.Reach(r, id)
	if err != nil {
		return err
	}
	reply := v1Reachability{Success: d.Reachable, YourIP: s.Proxies.Client(r).String()}
	if !d.Reachable {
		reply.Message = new(site.Cause(d.Findings).Summary())
	}
	return httpx.WriteJSON(w, http.StatusOK, httpx.TypeJSON, reply)
}

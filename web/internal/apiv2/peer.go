package apiv2

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

func (s *api) peerRoutes() []httpx.Route {
	return []httpx.Route{{
		Path: "/api/v2/peers/{peer_id}", Handle: s.getPeer, Absent: s.NeedsSwarm(),
		ID: "getPeer", Summary: "One peer's spans, addresses and findings",
		Params: []httpx.Param{site.PeerIDParam}, Reply: peerReply{}, Refusals: []int{400, 404, 503},
	}}
}

type peerReply struct {
	PeerID string `json:"peer_id"`
	Name   string `json:"name"`
	State  string `json:"state" enum:"online,joining,offline,unreachable,idle,whole_model,not_announcing,departed,unknown" doc:"The best state among its servers. Unknown means absent from the last crawl, and not seen to leave."`
	freshness
	Roster      *rosterPlace   `json:"roster,omitempty" doc:"Left out without a roster, and where names are withheld."`
	Bootstrap   bool           `json:"bootstrap"`
	Servers     []serverSpan   `json:"servers"`
	WholeModels []string       `json:"whole_models,omitempty" doc:"The models that it serves whole."`
	LastSpans   []lastSpan     `json:"last_spans,omitempty" doc:"What a peer without servers last served."`
	Addresses   []string       `json:"addresses"`
	Connected   []string       `json:"connected" doc:"The addresses of the monitor's open connections to it."`
	Location    *site.Location `json:"location"`
	Probed      bool           `json:"probed" doc:"The last good crawl checked it."`
	Relayed     bool           `json:"relayed" doc:"That check went through a relay."`
	RoundTrip   *float64       `json:"round_trip_seconds"`
	peerPaths
	FirstSeen   *time.Time        `json:"first_seen"`
	LastSeen    *time.Time        `json:"last_seen" doc:"The last crawl that found it in the swarm. A server that has announced itself offline has left."`
	Findings    []finding.Finding `json:"findings" doc:"The gravest first. For a departed peer, the last that it had."`
	LastFailure *judge.Failure    `json:"last_failure" doc:"Its latest failed probe, even if it has recovered."`
}

type rosterPlace struct {
	Owner   string `json:"owner"`
	Site    string `json:"site"`
	Contact string `json:"contact,omitempty" doc:"For the operator alone."`
	Known   bool   `json:"known" doc:"The roster has its peer ID. Otherwise any owner and site rest on its name, which anyone can announce."`
}

func (s *api) servePeer(w http.ResponseWriter, r *http.Request, reply peerReply) error {
	reply.Roster = (*rosterPlace)(s.Place(reply.PeerID, reply.Name))
	return httpx.ServeJSON(w, r, reply)
}

type lastSpan struct {
	Model string `json:"model"`
	blocks.Range
	State judge.State `json:"state" enum:"online,joining,offline,unreachable,idle,whole_model"`
}

func (s *api) getPeer(w http.ResponseWriter, r *http.Request) error {
	id, ok := site.ParsePeerID(r.PathValue("peer_id"))
	if !ok {
		found, err := s.FindOne(r, r.PathValue("peer_id"), subject.PeerKind)
		if err != nil {
			return err
		}
		id = found.ID
	}
	v := s.View()
	p := v.Report.Peer(id)
	switch {
	case p != nil && p.State == judge.Offline: // its records stay for a while after it has left
		reply := newPeerReply(v, p)
		former, _ := s.formerServer(r, v, id) // without the history, when it was last seen is not known
		reply.LastSeen = former.LastSeen
		return s.servePeer(w, r, reply)
	case p != nil && (len(p.Servers) > 0 || p.Bootstrap || p.Listing != nil):
		return s.servePeer(w, r, newPeerReply(v, p))
	case !v.Report.HasData():
		return v.Unusable()
	}
	former, err := s.formerServer(r, v, id)
	switch {
	case p != nil: // its DHT node is still there
		reply := newPeerReply(v, p)
		reply.Name, reply.FirstSeen, reply.LastSeen, reply.LastSpans = former.Name, former.FirstSeen, former.LastSeen, former.LastSpans
		return s.servePeer(w, r, reply)
	case errors.Is(err, history.ErrNotFound):
		return httpx.Refuse(http.StatusNotFound, "The monitor knows no peer %s. POST /api/v2/diagnose looks for it now.", id)
	case err != nil:
		return err
	}
	return s.servePeer(w, r, former)
}

func newPeerReply(v *site.View, p *judge.Peer) peerReply {
	reply := peerReply{
		PeerID:      p.ID,
		Name:        p.Name,
		State:       cmp.Or(string(p.State), "not_announcing"),
		freshness:   newFreshness(v),
		Bootstrap:   p.Bootstrap,
		Servers:     httpx.Each(p.Servers, newServerSpan),
		WholeModels: p.WholeModels,
		Addresses:   httpx.List(p.Addrs),
		Connected:   httpx.List(p.Connected),
		Probed:      p.Reach.Outcome != judge.NotChecked,
		Relayed:     p.Relayed,
		RoundTrip:   httpx.SecondsOrNull(p.RoundTrip),
		peerPaths:   newPeerPaths(p),
		FirstSeen:   httpx.TimeOrNull(p.FirstSeen),
		Findings:    httpx.List(p.Findings),
		LastFailure: p.LastFailure,
	}
	if len(p.Servers) > 0 {
		reply.LastSeen = reply.UpdatedAt
	}
	if where, known := v.Locations[p.ID]; known {
		reply.Location = &where
	}
	for _, b := range v.Report.Bootstrap {
		if b.PeerID == p.ID {
			reply.Findings = httpx.List(slices.Concat(p.Findings, v.Report.BootstrapFindings(p.ID)))
			finding.Sort(reply.Findings)
		}
	}
	return reply
}

// formerServer returns what the history knows of a peer that has no span in the view, or history.ErrNotFound.
func (s *api) formerServer(r *http.Request, v *site.View, id string) (peerReply, error) {
	if s.History == nil {
		return peerReply{}, history.ErrNotFound
	}
	known, err := s.History.KnownPeer(r.Context(), id)
	if err != nil {
		return peerReply{}, site.HistoryProblem(err)
	}
	known = v.Policy.KnownPeer(known)
	p := judge.Peer{ID: id, Name: known.Name, FirstSeen: known.FirstSeen, Findings: known.Findings, LastFailure: (*judge.Failure)(known.LastFailure)}
	reply := newPeerReply(v, &p)
	if reply.State, reply.LastSeen = "unknown", httpx.TimeOrNull(known.LastSeen); known.Departed {
		reply.State = "departed"
	}
	reply.LastSpans = httpx.Each(known.Spans, func(span *subject.Span) lastSpan {
		return lastSpan{span.Model, blocks.Range(span.Range), judge.State(span.State)}
	})
	return reply, nil
}

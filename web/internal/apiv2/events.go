package apiv2

import (
	"net/http"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/event"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

func (s *api) eventRoutes() []httpx.Route {
	return []httpx.Route{{
		Path: "/api/v2/events", Handle: s.getEvents, Absent: s.NeedsHistory(),
		ID: "getEvents", Summary: "What changed, the newest first",
		Params: site.EventParams, Reply: eventsReply{}, Refusals: []int{400, 503},
	}}
}

type eventsReply struct {
	Events []loggedEvent  `json:"events" doc:"The newest first."`
	Next   *string        `json:"next" doc:"The cursor of the following page; null on the last."`
	Source monitor.Source `json:"source" enum:"live,demo,replay"`
}

type loggedEvent struct {
	ID      int64      `json:"id"`
	Time    time.Time  `json:"time"`
	Kind    event.Kind `json:"kind"`
	Model   string     `json:"model" doc:"Empty when no one model is concerned."`
	PeerID  string     `json:"peer_id" doc:"For model_broken, the departure that broke it. Empty when no peer is concerned."`
	Summary string     `json:"summary"`
}

func (s *api) getEvents(w http.ResponseWriter, r *http.Request) error {
	page, err := s.Events(r)
	if err != nil {
		return err
	}
	reply := eventsReply{Source: s.View().Status.Source, Events: httpx.Each(page.Events, func(e *event.Event) loggedEvent {
		return loggedEvent{e.ID, e.Time, e.Kind, e.Model, e.PeerID, e.Summary}
	})}
	if page.Next != "" {
		reply.Next = &page.Next
	}
	return httpx.ServeJSON(w, r, reply)
}

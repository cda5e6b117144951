package apiv2

import (
	"net/http"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/internal/event"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/internal/subject"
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
	ID          int64             `json:"id"`
	Time        time.Time         `json:"time"`
	Kind        subject.EventKind `json:"kind"`
	SubjectKind subject.Kind      `json:"subject_kind" enum:"model,peer,bootstrap,backend,endpoint,container,monitor"`
	Subject     string            `json:"subject" doc:"What changed: a DHT prefix, a peer ID, a backend's hash, an endpoint's ID, or a tenant and a container."`
	Model       string            `json:"model" doc:"Empty when no one model is concerned."`
	PeerID      string            `json:"peer_id" doc:"For model_broken, the departure that broke it. Empty when no peer is concerned."`
	Name        string            `json:"name" doc:"What that peer, or the backend or endpoint, was called."`
	Blocks      []blocks.Range    `json:"blocks" doc:"Those that a server has or had; for model_broken, those that its departure uncovered."`
	Cause       string            `json:"cause" doc:"A finding's code, or left, moved, loading, unreachable or failing. Empty if there is none."`
	Seconds     *float64          `json:"duration_seconds" doc:"For a recovery, the observed downtime of the outage that it ends."`
	GapStart    *time.Time        `json:"gap_start" doc:"Set if it happened at some time after this, while nothing was recorded."`
	Summary     string            `json:"summary"`
}

func (s *api) getEvents(w http.ResponseWriter, r *http.Request) error {
	events, next, err := s.Events(r)
	if err != nil {
		return err
	}
	return httpx.ServeJSON(w, r, eventsReply{Events: httpx.Each(events, newLoggedEvent), Next: cursorOrNull(next), Source: s.View().Status.Source})
}

func newLoggedEvent(e *event.Told) loggedEvent {
	return loggedEvent{
		ID: e.ID, Time: e.Time, Kind: e.Kind, SubjectKind: e.Subject.Kind, Subject: e.Subject.ID, Model: e.Model, PeerID: e.PeerID(), Name: e.Name,
		Blocks: httpx.Each(e.Blocks, func(r *subject.Range) blocks.Range { return blocks.Range(*r) }),
		Cause:  e.Cause.Code, Seconds: httpx.SecondsOrNull(e.Duration), GapStart: httpx.TimeOrNull(e.GapStart), Summary: e.Summary,
	}
}

func cursorOrNull(next string) *string {
	if next == "" {
		return nil
	}
	return &next
}

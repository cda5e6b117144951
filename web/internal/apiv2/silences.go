package apiv2

import (
	"net/http"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/alert"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

func (s *api) silenceRoutes() []httpx.Route {
	return []httpx.Route{{
		Path: "/api/v2/silences", Handle: s.getSilences, Absent: s.NeedsAlerts(),
		ID: "getSilences", Summary: "The silences that are active or still to come",
		Reply: silencesReply{}, Refusals: []int{409, 503},
	}, {
		Method: http.MethodPost, Path: "/api/v2/silences", Handle: s.postSilence, Absent: s.NeedsAlerts(), NeedsToken: true,
		ID: "addSilence", Summary: "Hold back alerts for a while, now or for planned work",
		Request: site.SilenceRequest{}, Reply: silenceItem{}, Refusals: []int{400, 401, 403, 409, 413, 503},
	}, {
		Method: http.MethodDelete, Path: "/api/v2/silences/{id}", Handle: s.deleteSilence, Absent: s.NeedsAlerts(), NeedsToken: true,
		ID: "endSilence", Summary: "End a silence, or call off one that is still to come",
		Params: []httpx.Param{{Name: "id", Required: true, Doc: "The silence's ID."}}, Reply: silenceItem{}, Refusals: []int{401, 403, 404, 409, 503},
	}}
}

type silencesReply struct {
	Silences []silenceItem `json:"silences" doc:"In the order of their starts."`
}

type silenceItem struct {
	ID        string    `json:"id"`
	Subject   string    `json:"subject" doc:"Empty or * for every subject."`
	Kind      string    `json:"kind" doc:"Empty for every kind."`
	Reason    string    `json:"reason" doc:"Empty for a visitor."`
	State     string    `json:"state" enum:"planned,active,ended"`
	CreatedAt time.Time `json:"created_at"`
	StartsAt  time.Time `json:"starts_at"`
	EndsAt    time.Time `json:"ends_at"`
}

func newSilenceItem(s *alert.Silence) silenceItem {
	item := silenceItem{ID: s.ID, Subject: s.Subject, Kind: string(s.Kind), Reason: s.Reason, State: "planned", CreatedAt: s.CreatedAt, StartsAt: s.StartsAt, EndsAt: s.EndsAt}
	if s.ActiveAt(time.Now()) {
		item.State = "active"
	}
	return item
}

func (s *api) getSilences(w http.ResponseWriter, _ *http.Request) error {
	o := s.AlertOverview(s.View().Policy)
	if !o.SilencesKnown {
		return site.AlertsUnknown(o)
	}
	return httpx.WriteJSON(w, http.StatusOK, httpx.TypeJSON, silencesReply{httpx.Each(o.Silences, newSilenceItem)})
}

func (s *api) postSilence(w http.ResponseWriter, r *http.Request) error {
	var typed site.SilenceRequest
	// A misspelt key must not make a silence that covers more than was meant.
	if err := httpx.ReadJSON(w, r, &typed, true, `{"subject": "NAME", "kind": "KIND", "duration": "2h", "reason": "WHY", "start": "TIME"}`); err != nil {
		return err
	}
	added, err := s.AddSilence(r, typed)
	if err != nil {
		return err
	}
	return httpx.WriteJSON(w, http.StatusOK, httpx.TypeJSON, newSilenceItem(&added))
}

func (s *api) deleteSilence(w http.ResponseWriter, r *http.Request) error {
	ended, err := s.EndSilence(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	item := newSilenceItem(&ended)
	item.State, item.EndsAt = "ended", time.Now().UTC()
	return httpx.WriteJSON(w, http.StatusOK, httpx.TypeJSON, item)
}

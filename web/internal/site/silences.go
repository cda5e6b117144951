package site

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/alert"
	"github.com/swarmvitals/swarmvitals/internal/when"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

// SilenceRequest is a silence as it is typed, for the API or into the page's form.
type SilenceRequest struct {
	Subject  string `json:"subject,omitempty" doc:"A server, model, backend, endpoint, owner or site, as the monitor prints it, or * for all. Give this, the kind or both."`
	Kind     string `json:"kind,omitempty" doc:"A kind of alert, such as server_down."`
	Duration string `json:"duration" doc:"With its unit, as in 30m, 2h or 7d."`
	Reason   string `json:"reason,omitempty" doc:"Shown only to the operator."`
	Start    string `json:"start,omitempty" doc:"A time such as 2026-01-31T03:10:00Z (UTC unless it says otherwise), or a wait such as 2h. By default, now."`
	StartsAt string `json:"starts_at,omitempty" doc:"Another name for start."`
}

// AddSilence is for the operator's routes. Its errors are problems.
func (s *Site) AddSilence(r *http.Request, typed SilenceRequest) (added alert.Silence, err error) {
	request := alert.SilenceRequest{Subject: typed.Subject, Kind: typed.Kind, Reason: typed.Reason}
	if request.Duration, err = when.Duration(typed.Duration); err != nil {
		return added, httpx.Refuse(http.StatusBadRequest, "The duration is %.40q; %s.", typed.Duration, err)
	}
	start := cmp.Or(typed.Start, typed.StartsAt)
	if request.Start, err = when.Future(start, time.Now()); err != nil {
		return added, httpx.Refuse(http.StatusBadRequest, "The start is %.40q; %s.", start, err)
	}
	known, _ := s.Known(r, request.Subject, alert.SilenceKinds...) // a silence is most wanted when things fail
	added, err = s.Alerts.AddSilence(r.Context(), request, known)
	return added, s.silenceProblem(err)
}

// EndSilence is for the operator's routes. Its errors are problems.
func (s *Site) EndSilence(ctx context.Context, id string) (alert.Silence, error) {
	ended, err := s.Alerts.EndSilence(ctx, id)
	return ended, s.silenceProblem(err)
}

func (s *Site) silenceProblem(err error) error {
	invalid, isInvalid := errors.AsType[alert.InvalidSilenceError](err)
	switch {
	case err == nil:
		return nil
	case isInvalid:
		return httpx.Refuse(http.StatusBadRequest, "%s", invalid)
	case errors.Is(err, alert.ErrNoSuchSilence):
		return httpx.Refuse(http.StatusNotFound, "No silence that is active or still to come has this ID.")
	case errors.Is(err, alert.ErrDetached):
		return AlertsUnknown(alert.Overview{Detached: true})
	}
	s.Logger.Warn("cannot save a change to the silences", "error", err)
	return httpx.Refuse(http.StatusServiceUnavailable, "The change could not be saved. The monitor's log has the cause.").RetryAfter(5 * time.Second)
}

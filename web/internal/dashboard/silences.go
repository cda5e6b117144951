package dashboard

import (
	"net/http"

	"github.com/swarmvitals/swarmvitals/templates"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

// postAlertsPage adds or ends a silence. A refusal comes back on the page, with what was typed.
func (s *dashboard) postAlertsPage(v visit) error {
	if v.r.ParseForm() != nil {
		return errBadForm
	}
	field := v.r.PostForm.Get
	form := templates.SilenceForm{Subject: field("subject"), Kind: field("kind"), Duration: field("duration"), Start: field("start"), Reason: field("reason")}
	var err error
	if v.r.PostForm.Has("end") {
		_, err = s.EndSilence(v.r.Context(), field("end"))
	} else {
		_, err = s.AddSilence(v.r, site.SilenceRequest{
			Subject: form.Subject, Kind: form.Kind, Duration: form.Duration, Start: form.Start, Reason: form.Reason,
		})
	}
	if err == nil {
		return v.redirect(s.pathTo("/alerts") + "#silences")
	}
	refusal := s.Explain(v.w, v.r, err)
	form.Refusal = refusal.Detail
	return s.renderAlerts(v, refusal.Status, form)
}

// getAlertsPage fills in the form for a silence from the link beside an alert.
func (s *dashboard) getAlertsPage(v visit) error {
	return s.renderAlerts(v, http.StatusOK, templates.SilenceForm{Subject: v.param("subject"), Kind: v.param("kind")})
}

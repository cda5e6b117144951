package apiv2

import (
	"net/http"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/whatif"
	"github.com/swarmvitals/swarmvitals/internal/when"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

func (s *api) whatIfRoutes() []httpx.Route {
	return []httpx.Route{{
		Path: "/api/v2/what-if", Handle: s.getWhatIf, Absent: s.NeedsSwarm(),
		ID: "getWhatIf", Summary: "Whether some servers can be stopped, and what each model would lose",
		Params: []httpx.Param{
			{Name: "stop", Doc: "A server's peer ID, short ID or public name, or several with commas between them.", Required: true, Repeats: true},
			{Name: "model", Doc: "A model's name or DHT prefix, if only that model counts."},
			{Name: "since", Doc: "The answer is unknown unless the crawl began at this time or later: " + when.PastForms + "."},
		},
		Reply: whatIfReply{}, Refusals: []int{400, 404, 503},
	}}
}

type whatIfReply struct {
	whatif.Answer
	freshness
	CrawlBegan   time.Time `json:"crawl_began_at" doc:"A server that stopped after this may still count as working."`
	AnsweredAt   time.Time `json:"answered_at" doc:"The monitor's clock, for use as since."`
	UpdatePeriod float64   `json:"update_period_seconds"`
}

func (s *api) getWhatIf(w http.ResponseWriter, r *http.Request) error {
	v := s.View()
	since, err := site.AskedTime(r, "since")
	if err != nil {
		return err
	}
	answer, err := v.WhatIf(whatif.Question{Servers: r.URL.Query()["stop"], Model: httpx.Query(r, "model")}, since)
	if err != nil {
		return err
	}
	reply := whatIfReply{answer, newFreshness(v), v.CrawlBegan().UTC(), time.Now().UTC(), v.Status.UpdatePeriod.Seconds()}
	return httpx.WriteJSON(w, http.StatusOK, httpx.TypeJSON, reply)
}

package apiv2

import (
	"net/http"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/whatif"
	"github.com/swarmvitals/swarmvitals/internal/when"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

func (s *api) whatIfRoutes() []httpx.Route {
	return []httpx.Route{{
		Path: "/api/v2/what-if", Handle: s.getWhatIf, Absent: s.NeedsSwarm(),
		ID: "getWhatIf", Summary: "Whether some servers can be stopped or moved, and what each model would lose",
		Params: []httpx.Param{
			{Name: "stop", Doc: "A server's peer ID, short ID or public name, or several with commas between them.", Repeats: true},
			{Name: "all", Doc: "With true, every online server is to stop, which gives the batches for a roll-out.", OneOf: []string{"true", "false"}},
			{Name: "add", Doc: "A new server's half-open range, as 40:80, or with its throughput, as 40:80@700.", Repeats: true},
			{Name: "move", Doc: "A server and its new range, as SERVER=40:80.", Repeats: true},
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
	asked := r.URL.Query()
	answer, err := v.WhatIf(whatif.Question{
		Servers: asked["stop"], Add: asked["add"], Move: asked["move"],
		All: strings.EqualFold(httpx.Query(r, "all"), "true"), Model: httpx.Query(r, "model"),
	}, since)
	if err != nil {
		return err
	}
	reply := whatIfReply{answer, newFreshness(v), v.CrawlBegan().UTC(), time.Now().UTC(), v.Status.UpdatePeriod.Seconds()}
	return httpx.WriteJSON(w, http.StatusOK, httpx.TypeJSON, reply)
}

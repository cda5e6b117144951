package apiv2

import (
	"net/http"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

func (s *api) networkRoutes() []httpx.Route {
	return []httpx.Route{{
		Path: "/api/v2/network", Handle: s.getNetwork, Absent: s.NeedsSwarm(),
		ID: "getNetwork", Summary: "One model's hop times, slow and cut links, countries, versions and precisions",
		Params: []httpx.Param{modelParam}, Reply: networkReply{}, Refusals: []int{400, 404, 503},
	}}
}

type networkReply struct {
	Model string `json:"model"`
	freshness
	Route      *timedRoute     `json:"route" doc:"Null unless every block has a working server."`
	Pings      pingSummary     `json:"pings" doc:"What servers announce of the links between them. /api/v2/model has every ping."`
	Geography  *site.Geography `json:"geography" doc:"Null without --geoip, and under --hide-addresses."`
	Versions   []judge.Variant `json:"versions" doc:"The commonest first."`
	Precisions []judge.Variant `json:"precisions" doc:"The commonest first."`
}

type timedRoute struct {
	MeasuredAt *time.Time `json:"measured_at" doc:"When the monitor sent tokens along it; null if the times are estimates."`
	Seconds    float64    `json:"seconds" doc:"For one token. An estimate includes the way back to the client."`
	Hops       []timedHop `json:"hops"`
}

type timedHop struct {
	hop
	Seconds float64 `json:"seconds" doc:"Its share of one token's time, with the way to the server."`
}

type pingSummary struct {
	Count    int          `json:"count"`
	Median   *float64     `json:"median_seconds" doc:"Null if no ping was answered."`
	SlowFrom float64      `json:"slow_from_seconds"`
	Faults   []faultyLink `json:"faults" doc:"The links that are cut or slow, from the worst."`
}

type faultyLink struct {
	From    string            `json:"from" doc:"The peer ID of the server that measured it."`
	To      string            `json:"to"`
	Quality judge.PingQuality `json:"quality" enum:"slow,cut"`
	Seconds *float64          `json:"seconds" doc:"The round trip; null if the ping failed."`
}

func (s *api) getNetwork(w http.ResponseWriter, r *http.Request) error {
	v := s.View()
	m, err := askedModel(v, r)
	if err != nil {
		return err
	}
	return v.ServeJSON(w, r, httpx.Key{Route: "v2/network", Name: m.Prefix}, func() any {
		return networkReply{m.Prefix, newFreshness(v), newTimedRoute(m.TimedRoute()), newPingSummary(m.Pings()), v.Geography(m), m.Versions(), m.Precisions()}
	})
}

func newTimedRoute(route *judge.TimedRoute) *timedRoute {
	if route == nil {
		return nil
	}
	hops := httpx.Each(route.Hops, func(h *judge.TimedHop) timedHop { return timedHop{newHop(&h.Hop), h.Seconds} })
	return &timedRoute{httpx.TimeOrNull(route.MeasuredAt), route.Seconds, hops}
}

func newPingSummary(pings judge.Pings) pingSummary {
	summary := pingSummary{Count: len(pings.All), SlowFrom: pings.SlowFrom}
	if len(pings.All) > judge.CountPings(pings.All, judge.PingCut) {
		summary.Median = &pings.Median
	}
	summary.Faults = httpx.Each(pings.Faults(), func(p *judge.Ping) faultyLink {
		link := faultyLink{From: p.From, To: p.To, Quality: p.Quality}
		if p.Quality != judge.PingCut {
			link.Seconds = &p.Seconds
		}
		return link
	})
	return summary
}

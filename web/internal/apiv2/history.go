package apiv2

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

func (s *api) historyRoutes() []httpx.Route {
	return []httpx.Route{{
		Path: "/api/v2/history", Handle: s.getHistory, Absent: s.NeedsHistory(),
		ID: "getHistory", Summary: "The uptime and series of one model, peer, bootstrap peer or backend",
		Params: slices.Concat(site.SubjectParams, site.PeriodParams),
		Reply:  historyReply{}, Refusals: []int{400, 404, 503},
	}}
}

type historyReply struct {
	Window  history.Window `json:"window" enum:"24h,7d,30d,90d,range" doc:"24h by default; range if since was given."`
	Uptime  uptime         `json:"uptime" doc:"Over the whole period."`
	Buckets []uptime       `json:"buckets" doc:"Over its equal parts, the oldest first."`
	Step    float64        `json:"step_seconds"`
	Series  []point        `json:"series" doc:"Means over each step, weighted by time, the oldest first. A step that was not observed has no point."`
	Source  monitor.Source `json:"source" enum:"live,demo,replay"`
}

type uptime struct {
	Start   time.Time `json:"start"`
	End     time.Time `json:"end"`
	Ratio   *float64  `json:"ratio" doc:"The part of the observed time that was up, from 0 to 1; null if none was observed."`
	Up      float64   `json:"up_seconds"`
	Down    float64   `json:"down_seconds"`
	Planned float64   `json:"planned_seconds" doc:"The part of the downtime that was under planned work."`
	Unknown float64   `json:"unknown_seconds" doc:"Time that the monitor did not observe."`
}

type point struct {
	Time            time.Time `json:"time" doc:"The start of the step."`
	Servers         float64   `json:"servers" doc:"A model's working servers, or a peer's working spans."`
	Blocks          float64   `json:"blocks" doc:"A model's blocks that have a working server, or those that a peer serves."`
	Throughput      float64   `json:"throughput" doc:"That of a model's weakest block, or what a peer announces."`
	Speed           float64   `json:"tokens_per_second" doc:"The estimate for a model's fastest route; 0 while it is broken, and for a peer."`
	MeasuredSpeed   *float64  `json:"measured_tokens_per_second" doc:"That of the trials through all of a model's blocks."`
	FirstToken      *float64  `json:"first_token_seconds" doc:"Their time to the first token, or that of a backend's trial requests."`
	Sessions        *float64  `json:"sessions" doc:"How many more sessions of 2,048 tokens a model had room for."`
	RoundTrip       *float64  `json:"round_trip_seconds" doc:"That of the monitor's checks of a peer, or of its polls of a backend."`
	Step            *float64  `json:"step_seconds,omitempty" doc:"How long a token took through a peer's blocks in its trials."`
	RequestsRunning *float64  `json:"requests_running,omitempty" doc:"This and the next three are a backend's load, as far as it publishes that."`
	RequestsWaiting *float64  `json:"requests_waiting,omitempty"`
	GeneratedTokens *float64  `json:"generated_tokens_per_second,omitempty"`
	CacheUse        *float64  `json:"cache_use,omitempty" doc:"From 0 to 1. A peer has it too, and a model for its fullest block."`
}

func newUptime(b *history.Bucket) uptime {
	u := uptime{Start: b.Start, End: b.End, Up: b.Up.Seconds(), Down: b.Down.Seconds(), Planned: b.Planned.Seconds(), Unknown: b.Unknown.Seconds()}
	if ratio, known := b.Ratio(); known {
		u.Ratio = &ratio
	}
	return u
}

// seriesFigures are those that a point has.
var seriesFigures = []subject.Figure{
	swarm.Servers, swarm.Blocks, swarm.Throughput, swarm.Speed, swarm.RoundTrip, swarm.MeasuredSpeed, swarm.FirstToken, swarm.Sessions,
	swarm.Step, fleet.RequestsRunning, fleet.RequestsWaiting, fleet.TokensPerSec, fleet.CacheUse,
}

func newPoint(p *history.Point) point {
	return point{
		Time: p.Time, Servers: p.Means[swarm.Servers], Blocks: p.Means[swarm.Blocks], Throughput: p.Means[swarm.Throughput],
		Speed: p.Means[swarm.Speed], RoundTrip: p.Means.Of(swarm.RoundTrip), Step: p.Means.Of(swarm.Step),
		MeasuredSpeed: p.Means.Of(swarm.MeasuredSpeed), FirstToken: p.Means.Of(swarm.FirstToken), Sessions: p.Means.Of(swarm.Sessions),
		RequestsRunning: p.Means.Of(fleet.RequestsRunning), RequestsWaiting: p.Means.Of(fleet.RequestsWaiting),
		GeneratedTokens: p.Means.Of(fleet.TokensPerSec), CacheUse: p.Means.Of(fleet.CacheUse),
	}
}

func (s *api) getHistory(w http.ResponseWriter, r *http.Request) error {
	asked, err := s.AskedSubject(r)
	if err != nil {
		return err
	}
	if asked.ID == "" {
		return site.ErrOneSubject
	}
	period, err := s.AskedPeriod(r, history.Day)
	if err != nil {
		return err
	}
	record, err := s.History.Uptime(r.Context(), asked, period)
	if err != nil {
		return site.HistoryProblem(err)
	}
	series, err := s.History.Series(r.Context(), asked, period, seriesFigures...)
	if err != nil {
		return site.HistoryProblem(err)
	}
	return httpx.ServeJSON(w, r, historyReply{
		Window: cmp.Or(period.Window, "range"), Uptime: newUptime(&record.Bucket), Buckets: httpx.Each(record.Buckets, newUptime),
		Step: series.Step.Seconds(), Series: httpx.Each(series.Points, newPoint), Source: s.View().Status.Source,
	})
}

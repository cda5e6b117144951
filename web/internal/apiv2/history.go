package apiv2

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

func (s *api) historyRoutes() []httpx.Route {
	return []httpx.Route{{
		Path: "/api/v2/history", Handle: s.getHistory, Absent: s.NeedsHistory(),
		ID: "getHistory", Summary: "The uptime and series of one model, peer, bootstrap peer or backend",
		Params: []httpx.Param{
			{Name: "model", Doc: "A DHT prefix."},
			{Name: "peer", Doc: "A server's peer ID."},
			{Name: "peer_id", Doc: "The same as peer."},
			{Name: "bootstrap", Doc: "An initial peer's ID. It has uptime only."},
			{Name: "backend", Doc: "A backend's name or hash. It has uptime only."},
			{Name: "window", Doc: "24h (the default), 7d or 30d."},
		},
		Reply: historyReply{}, Refusals: []int{400, 404, 503},
	}}
}

type historyReply struct {
	Window  history.Window `json:"window" enum:"24h,7d,30d"`
	Uptime  uptime         `json:"uptime" doc:"Over the whole window."`
	Buckets []uptime       `json:"buckets" doc:"Over its equal parts, the oldest first."`
	Step    float64        `json:"step_seconds"`
	Series  []point        `json:"series" doc:"Means over each step, the oldest first. A step that was not observed has no point."`
	Source  monitor.Source `json:"source" enum:"live,demo,replay"`
}

type uptime struct {
	Start   time.Time `json:"start"`
	End     time.Time `json:"end"`
	Ratio   *float64  `json:"ratio" doc:"The part of the observed time that was up, from 0 to 1; null if none was observed."`
	Up      float64   `json:"up_seconds"`
	Down    float64   `json:"down_seconds"`
	Unknown float64   `json:"unknown_seconds" doc:"Time that the monitor did not observe."`
}

type point struct {
	Time       time.Time `json:"time" doc:"The start of the step."`
	Servers    float64   `json:"servers" doc:"A model's online servers, or a peer's online spans."`
	Blocks     float64   `json:"blocks" doc:"A model's blocks that have an online server, or those that a peer serves."`
	Throughput float64   `json:"throughput" doc:"That of a model's weakest block, or what a peer announces."`
	Speed      float64   `json:"tokens_per_second" doc:"That of a model's fastest route; 0 while it is broken, and for a peer."`
	RoundTrip  *float64  `json:"round_trip_seconds" doc:"That of the monitor's checks of a peer."`
}

func newUptime(b *history.Bucket) uptime {
	u := uptime{Start: b.Start, End: b.End, Up: b.Up.Seconds(), Down: b.Down.Seconds(), Unknown: b.Unknown.Seconds()}
	if ratio, known := b.Ratio(); known {
		u.Ratio = &ratio
	}
	return u
}

func newPoint(p *history.Point) point {
	return point{p.Time, p.Servers, p.Blocks, min(p.Throughput, math.MaxFloat64), p.Speed, httpx.SecondsOrNull(p.RoundTrip)}
}

// askedSubject returns the one subject that the request names, and whether it is on show now.
func (s *api) askedSubject(r *http.Request) (subject history.Subject, present bool, err error) {
	model, peer, bootstrap, backend := httpx.Query(r, "model"), site.AskedPeer(r), httpx.Query(r, "bootstrap"), httpx.Query(r, "backend")
	if len(slices.DeleteFunc([]string{model, peer, bootstrap, backend}, func(value string) bool { return value == "" })) != 1 {
		return subject, false, httpx.Refuse(http.StatusBadRequest, "Give exactly one of model, peer, bootstrap and backend.")
	}
	report := s.View().Report
	id, ok := site.ParsePeerID(cmp.Or(peer, bootstrap))
	switch {
	case model != "":
		return history.Model(model), report.Model(model) != nil, nil
	case backend != "":
		f := cmp.Or(s.FleetView().Report, &fleet.Report{})
		if i := slices.IndexFunc(f.Backends, func(b fleet.Backend) bool { return b.Hash == backend || b.Name == backend }); i >= 0 {
			return history.Backend(f.Backends[i].Hash), true, nil
		}
		return history.Backend(backend), false, nil
	case !ok:
		return subject, false, site.ErrBadPeerID
	case peer != "":
		return history.Peer(id), report.Peer(id) != nil, nil
	}
	return history.Bootstrap(id), slices.ContainsFunc(report.Bootstrap, func(b health.Bootstrap) bool { return b.PeerID == id }), nil
}

func (s *api) getHistory(w http.ResponseWriter, r *http.Request) error {
	subject, present, err := s.askedSubject(r)
	if err != nil {
		return err
	}
	window := cmp.Or(history.Window(strings.ToLower(httpx.Query(r, "window"))), history.Day)
	if window.Length() == 0 {
		return httpx.Refuse(http.StatusBadRequest, "The window must be 24h, 7d or 30d.")
	}
	now := time.Now()
	record, err := s.History.Uptime(r.Context(), subject, window, now)
	if err != nil {
		return site.HistoryProblem(err)
	}
	series, err := s.History.Series(r.Context(), subject, window, now)
	if err != nil {
		return site.HistoryProblem(err)
	}
	if _, observed := record.Ratio(); !present && !observed && len(series.Points) == 0 {
		return httpx.Refuse(http.StatusNotFound, "The monitor has not observed that model, peer or backend in the last %s.", window)
	}
	return httpx.ServeJSON(w, r, historyReply{
		Window: window, Uptime: newUptime(&record.Bucket), Buckets: httpx.Each(record.Buckets, newUptime),
		Step: series.Step.Seconds(), Series: httpx.Each(series.Points, newPoint), Source: s.View().Status.Source,
	})
}

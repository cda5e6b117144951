package web

import (
	"cmp"
	"errors"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
)

// historyProblem keeps a database's own words, which can name its host, from visitors.
func historyProblem(err error) error {
	switch {
	case errors.Is(err, history.ErrBadCursor):
		return refuse(http.StatusBadRequest, "The cursor is not one that an earlier page gave. Start again without it.")
	case errors.Is(err, history.ErrUnavailable):
		return refuse(http.StatusServiceUnavailable, "The history database is not available. Live data is not affected.").retryAfter(15 * time.Second)
	}
	return err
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
	return point{p.Time, p.Servers, p.Blocks, min(p.Throughput, math.MaxFloat64), p.Speed, secondsOrNull(p.RoundTrip)}
}

// askedSubject returns the one subject that the request names, and whether it is on show now.
func (s *Server) askedSubject(r *http.Request) (subject history.Subject, present bool, err error) {
	model, peer, bootstrap, backend := query(r, "model"), askedPeer(r), query(r, "bootstrap"), query(r, "backend")
	if len(slices.DeleteFunc([]string{model, peer, bootstrap, backend}, func(value string) bool { return value == "" })) != 1 {
		return subject, false, refuse(http.StatusBadRequest, "Give exactly one of model, peer, bootstrap and backend.")
	}
	report := s.view().report
	id, ok := parsePeerID(cmp.Or(peer, bootstrap))
	switch {
	case model != "":
		return history.Model(model), report.Model(model) != nil, nil
	case backend != "":
		f := cmp.Or(s.fleetView().report, &fleet.Report{})
		if i := slices.IndexFunc(f.Backends, func(b fleet.Backend) bool { return b.Hash == backend || b.Name == backend }); i >= 0 {
			return history.Backend(f.Backends[i].Hash), true, nil
		}
		return history.Backend(backend), false, nil
	case !ok:
		return subject, false, errBadPeerID
	case peer != "":
		return history.Peer(id), report.Peer(id) != nil, nil
	}
	return history.Bootstrap(id), slices.ContainsFunc(report.Bootstrap, func(b health.Bootstrap) bool { return b.PeerID == id }), nil
}

// askedPeer also takes the name that replies use, since an ignored filter would give wrong answers silently.
func askedPeer(r *http.Request) string { return cmp.Or(query(r, "peer"), query(r, "peer_id")) }

func (s *Server) getHistory(w http.ResponseWriter, r *http.Request) error {
	subject, present, err := s.askedSubject(r)
	if err != nil {
		return err
	}
	window := cmp.Or(history.Window(strings.ToLower(query(r, "window"))), history.Day)
	if window.Length() == 0 {
		return refuse(http.StatusBadRequest, "The window must be 24h, 7d or 30d.")
	}
	now := time.Now()
	record, err := s.opts.History.Uptime(r.Context(), subject, window, now)
	if err != nil {
		return historyProblem(err)
	}
	series, err := s.opts.History.Series(r.Context(), subject, window, now)
	if err != nil {
		return historyProblem(err)
	}
	if _, observed := record.Ratio(); !present && !observed && len(series.Points) == 0 {
		return refuse(http.StatusNotFound, "The monitor has not observed that model, peer or backend in the last %s.", window)
	}
	return serveOnce(w, r, historyReply{
		Window: window, Uptime: newUptime(&record.Bucket), Buckets: each(record.Buckets, newUptime),
		Step: series.Step.Seconds(), Series: each(series.Points, newPoint), Source: s.view().status.Source,
	})
}

type lastSpan struct {
	Model string `json:"model"`
	health.Range
	State health.State `json:"state" enum:"online,joining,offline,unreachable"`
}

// formerServer returns what the history knows of a peer that has no span in the view, or history.ErrNotFound.
func (s *Server) formerServer(r *http.Request, v *view, id string) (peerReply, error) {
	if s.opts.History == nil {
		return peerReply{}, history.ErrNotFound
	}
	known, err := s.opts.History.KnownPeer(r.Context(), id)
	if err != nil {
		return peerReply{}, historyProblem(err)
	}
	p := health.Peer{ID: id, Name: known.Name, FirstSeen: known.FirstSeen, Findings: known.Findings, LastFailure: known.LastFailure}
	if s.opts.HideAddresses {
		redactPeer(&p)
	}
	reply := v.peerReply(&p)
	if reply.State, reply.LastSeen = "unknown", timeOrNull(known.LastSeen); known.Departed {
		reply.State = "departed"
	}
	reply.LastSpans = each(known.Spans, func(span *history.Span) lastSpan { return lastSpan(*span) })
	return reply, nil
}

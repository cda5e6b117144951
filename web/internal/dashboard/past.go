package dashboard

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/event"
	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
	"github.com/swarmvitals/swarmvitals/templates"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

const (
	// pastTimeout is how long one page waits for all its history, so that a slow database only delays what is live.
	pastTimeout  = 3 * time.Second
	latestEvents = 5
	maxNamesakes = 10
)

// windowParam chooses the length of a page's charts.
var windowParam = site.WindowParam

// pastReader reads the history for one page, ready to be shown. Without a history, and after a failure, it finds nothing.
type pastReader struct {
	s      *dashboard
	visit  visit
	ctx    context.Context
	close  context.CancelFunc
	now    time.Time
	failed bool
}

func (s *dashboard) readPast(v visit) *pastReader {
	// A page can be kept for other visitors, so this one's leaving must not cut it short.
	ctx, cancel := context.WithTimeout(s.Lifetime, pastTimeout)
	return &pastReader{s: s, visit: v, ctx: ctx, close: cancel, now: time.Now()}
}

// readFrom runs one query, and reports whether it gave an answer.
func readFrom[T any](p *pastReader, query func(*history.History) (T, error)) (answer T, ok bool) {
	if p.s.History == nil || p.failed {
		return answer, false
	}
	answer, err := query(p.s.History)
	p.failed = err != nil && !errors.Is(err, history.ErrNotFound)
	return answer, err == nil
}

func (p *pastReader) uptime(of subject.Subject, window history.Window) (history.Uptime, bool) {
	return readFrom(p, func(h *history.History) (history.Uptime, error) {
		return h.Uptime(p.ctx, of, window.Ending(p.now))
	})
}

func (p *pastReader) lastDay(subjects []subject.Subject) map[subject.Subject]history.Uptime {
	days := map[subject.Subject]history.Uptime{}
	for _, of := range subjects {
		if day, ok := p.uptime(of, history.Day); ok {
			days[of] = day
		}
	}
	return days
}

// seriesChart says how to chart one figure. Scale, unless it is zero, turns the figure's unit into the title's.
type seriesChart struct {
	title  string
	figure subject.Figure
	scale  float64
}

var (
	modelCharts = []seriesChart{
		{title: "Working servers", figure: swarm.Servers},
		{title: "Weakest block, tokens/s", figure: swarm.Throughput},
		{title: "Measured speed, tokens/s", figure: swarm.MeasuredSpeed},
		{title: "Time to first token, s", figure: swarm.FirstToken},
		{title: "Cache in use, %", figure: swarm.CacheUse, scale: 100},
		{title: "Room for sessions", figure: swarm.Sessions},
		{title: "Estimated speed, tokens/s", figure: swarm.Speed},
	}
	peerCharts = []seriesChart{
		{title: "Blocks served", figure: swarm.Blocks},
		{title: "Throughput, tokens/s", figure: swarm.Throughput},
		{title: "Cache in use, %", figure: swarm.CacheUse, scale: 100},
		{title: "Step of inference, ms", figure: swarm.Step, scale: 1000},
		{title: "Round trip, ms", figure: swarm.RoundTrip, scale: 1000},
	}
)

// of returns a subject's uptime, its charts over the window that the visitor chose, and the latest of its events.
// Its present status gives each chart its current value.
func (p *pastReader) of(now subject.Status, events history.Filter, charts []seriesChart) templates.Past {
	past := templates.Past{Subject: now.Subject, Window: cmp.Or(history.Window(strings.ToLower(p.visit.param("window"))), history.Day)}
	for _, window := range history.Windows() {
		uptime, _ := p.uptime(now.Subject, window)
		past.Uptime = append(past.Uptime, uptime)
	}
	figures := httpx.Each(charts, func(c *seriesChart) subject.Figure { return c.figure })
	series, _ := readFrom(p, func(h *history.History) (history.Series, error) {
		return h.Series(p.ctx, now.Subject, past.Window.Ending(p.now), figures...)
	})
	stale := now.Subject.Kind.Source() == subject.Swarm && p.visit.view.Report.Stale()
	for _, c := range charts {
		chart, scale := templates.Chart{Title: c.title, From: series.Start, To: series.End, Step: series.Step}, cmp.Or(c.scale, 1)
		for _, point := range series.Points {
			if value, known := point.Means[c.figure]; known {
				chart.Points = append(chart.Points, templates.Point{Time: point.Time, Value: value * scale})
			}
		}
		if value, known := now.Figures[c.figure]; !stale && (known || now.Gone && c.figure.ZeroWhenGone) {
			chart.Now = new(value * scale)
		}
		past.Charts = append(past.Charts, chart)
	}
	past.Events = p.latestEvents(events)
	past.Failed = p.failed
	return past
}

func (p *pastReader) latestEvents(filter history.Filter) []event.Told {
	filter.Limit = latestEvents
	page, _ := readFrom(p, func(h *history.History) (history.Page, error) { return h.Events(p.ctx, filter) })
	return event.Tell(p.visit.view.Policy, page.Events...)
}

func (p *pastReader) redacted(peers []subject.KnownPeer) []subject.KnownPeer {
	return httpx.Each(peers, func(peer *subject.KnownPeer) subject.KnownPeer { return p.visit.view.Policy.KnownPeer(*peer) })
}

// peer returns nil if the history does not know this server.
func (p *pastReader) peer(id string) *subject.KnownPeer {
	peer, ok := readFrom(p, func(h *history.History) (subject.KnownPeer, error) { return h.KnownPeer(p.ctx, id) })
	if !ok {
		return nil
	}
	return new(p.visit.view.Policy.KnownPeer(peer))
}

func (p *pastReader) namesakes(name, exceptID string) []subject.KnownPeer {
	peers, _ := readFrom(p, func(h *history.History) ([]subject.KnownPeer, error) {
		return h.Namesakes(p.ctx, name, exceptID, maxNamesakes)
	})
	return slices.DeleteFunc(p.redacted(peers), func(peer subject.KnownPeer) bool { return peer.Name == "" })
}

// departed returns the servers that have this text in their ID or shown name, and are not in the Report.
// A hidden name must not match, or a search would spell it out.
func (p *pastReader) departed(text string) []subject.KnownPeer {
	peers, _ := readFrom(p, func(h *history.History) ([]subject.KnownPeer, error) {
		return h.SearchPeers(p.ctx, text, history.MaxLimit)
	})
	peers = slices.DeleteFunc(p.redacted(peers), func(peer subject.KnownPeer) bool {
		now := p.visit.view.Report.Peer(peer.ID)
		return now != nil && len(now.Servers) > 0 || !containsFolded(peer.Name, text) && !containsFolded(peer.ID, text)
	})
	return peers[:min(len(peers), maxResults)]
}

// lastWith returns the departed server that last had exactly this ID or name, or nil.
func (p *pastReader) lastWith(pin string) *subject.KnownPeer {
	peers := p.departed(trimEllipsis(pin))
	if i := slices.IndexFunc(peers, func(peer subject.KnownPeer) bool { return peer.ID == pin || templates.Label(peer.Name) == pin }); i >= 0 {
		return &peers[i]
	}
	return nil
}

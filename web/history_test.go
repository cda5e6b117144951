package web

import (
	"encoding/xml"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

// recordedSite has a history of four crawls, a minute apart. After the second, "south" and "gone" leave,
// which breaks lab/whole.
func recordedSite(t *testing.T, opts Options) testSite {
	t.Helper()
	h, err := history.Open(t.Context(), history.Options{InMemory: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = h.Close() })
	opts.History = h
	s, models, start := emptySite(t, opts), apiModels(), time.Now().Add(-3*time.Minute)
	models[0].Servers[1].Fields = map[string]any{"public_name": "south <&> \x00 at 203.0.113.77"}
	h.Lead(0)
	var last *seen.Observation
	for i := range 4 {
		if i == 2 {
			models[0].Servers = models[0].Servers[:1]
		}
		last = healthtest.After(last, healthtest.Observation(start.Add(time.Duration(i)*time.Minute), models...))
		report := judge.Assess(last)
		h.Observe(swarm.Lists(report, time.Minute))
		s.Publish(report, everyMinute)
		if err := h.Flush(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func TestEventsRoute(t *testing.T) {
	s := recordedSite(t, Options{})
	type eventsReply struct {
		Events []struct {
			ID             int64
			Time           time.Time
			Kind           subject.EventKind
			Model, Summary string
			PeerID         string `json:"peer_id"`
		}
		Next *string
	}
	page := func(query string) (reply eventsReply) {
		s.get("/api/v2/events?" + query).is(200).decode(&reply)
		return reply
	}
	all := page("")
	if len(all.Events) != 3 || all.Next != nil {
		t.Fatalf("events = %+v, want two departures and a broken model", all)
	}
	if e := all.Events[0]; e.Kind != swarm.EventModelBroken || e.Model != "lab/whole" || e.PeerID != idOf("south") {
		t.Errorf("the newest event = %+v", e)
	}
	first := page("limit=2")
	if rest := page("limit=2&cursor=" + *first.Next); !slices.Equal(append(first.Events, rest.Events...), all.Events) || rest.Next != nil {
		t.Errorf("pages = %+v and %+v", first, rest)
	}
	at := url.QueryEscape(all.Events[0].Time.Format(time.RFC3339Nano))
	for query, want := range map[string]int{
		"model=lab/whole": 3, "model=gappy": 0, "peer=" + idOf("south"): 2, "peer_id=" + idOf("gone"): 1,
		"kind=Server_Left": 2, "kind=server_left,+model_broken": 3, "kind=crawl_failed&kind=model_broken": 1,
		"since=" + at: 3, "until=" + at: 0, "until=2001-01-01": 0, "since=1d&kind=&limit=": 3,
	} {
		if got := page(query).Events; len(got) != want || got == nil {
			t.Errorf("?%s gave %+v, want %d events", query, got, want)
		}
	}
	for query, cause := range map[string]string{
		"kind=exploded": "model_broken", "peer=nobody": "No server", "model=gapy": "the nearest is “gappy”", "since=yesterday": "since", "until=NaN": "until",
		"limit=0": "from 1 to 500", "limit=501": "from 1 to 500", "limit=x": "from 1 to 500", "cursor=x": "cursor",
	} {
		s.get("/api/v2/events?"+query).is(400, cause)
	}
}

func TestFeed(t *testing.T) {
	s := recordedSite(t, Options{Title: "Lab", PublicURL: "https://example.org/swarm"})
	got := s.get("/swarm/events.atom?kind=server_left").is(200, "south &lt;&amp;&gt;",
		`<link rel="self" href="https://example.org/swarm/events.atom?kind=server_left">`).header("Content-Type", "application/atom+xml; charset=utf-8")
	var feed struct {
		Updated time.Time `xml:"updated"`
		Entries []struct {
			ID       string    `xml:"id"`
			Updated  time.Time `xml:"updated"`
			Category struct {
				Term subject.EventKind `xml:"term,attr"`
			} `xml:"category"`
		} `xml:"entry"`
	}
	if err := xml.Unmarshal(got.Body.Bytes(), &feed); err != nil || len(feed.Entries) != 2 {
		t.Fatalf("feed = %+v, %v", feed, err)
	}
	if a, b := feed.Entries[0], feed.Entries[1]; a.ID == b.ID || !feed.Updated.Equal(a.Updated) || a.Category.Term != swarm.EventServerLeft {
		t.Errorf("feed = %+v", feed)
	}
	s.get("/swarm/events.atom").is(200, "<id>"+feed.Entries[0].ID+"</id>")
	s.get("/swarm/events.atom?kind=server_left", "If-None-Match", got.Header().Get("ETag")).is(304)
}

func TestEventsLoseTheirNamesWhenPagesRestrictThem(t *testing.T) {
	recordedSite(t, Options{PublicNameMinBlocks: 20}).get("/events.atom").is(200, "server_left").lacks("south")
}

func TestHistoryRoute(t *testing.T) {
	s := recordedSite(t, Options{})
	var reply struct {
		Uptime struct {
			Up      float64 `json:"up_seconds"`
			Down    float64 `json:"down_seconds"`
			Unknown float64 `json:"unknown_seconds"`
		}
		Buckets, Series []any
	}
	s.get("/api/v2/history?model=lab/whole").is(200, `"window":"24h"`, `"ratio":null`).decode(&reply)
	if u := reply.Uptime; u.Up == 0 || u.Down == 0 || u.Unknown < 23*3600 || len(reply.Buckets) != 48 || len(reply.Series) == 0 {
		t.Errorf("uptime = %+v, with %d buckets and %d points", u, len(reply.Buckets), len(reply.Series))
	}
	s.get("/api/v2/history?window=7D&peer="+idOf("north")).is(200, `"window":"7d"`, `"ratio":1,`, `"round_trip_seconds":0.02`)
	s.get("/api/v2/history?peer=" + idOf("south")).is(200)
	s.get("/api/v2/history?bootstrap="+idOf("bootstrap")).is(200, `"ratio":1,`, `"series":[]`)
	for _, query := range []string{"model=nope", "backend=nope", "peer=" + idOf("stranger"), "bootstrap=" + idOf("north")} {
		s.get("/api/v2/history?"+query).is(404, "has the name or ID")
	}
	for query, cause := range map[string]string{
		"": "exactly one", "model=gappy&backend=b": "exactly one", "model=gappy&window=1y": "24h, 7d, 30d or 90d",
	} {
		s.get("/api/v2/history?"+query).is(400, cause)
	}
}

func TestDepartedPeerKeepsItsURL(t *testing.T) {
	s := recordedSite(t, Options{})
	s.get("/api/v2/peers/"+idOf("gone")).is(200, `"state":"departed"`, `"name":"gone"`, `"code":"port_closed"`, `"last_seen":"`, "203.0.113",
		`"servers":[],"last_spans":[{"model":"lab/whole","start":12,"end":24,"state":"unreachable"}]`)
	s.get("/api/v2/peers/" + idOf("stranger")).is(404)
}

func TestAPeerWithoutServersHasDepartedOnlyIfItWasSeenToLeave(t *testing.T) {
	s := recordedSite(t, Options{})
	o := healthtest.Observation(time.Now(), apiModels()[1])
	o.Reading.Peers = append(o.Reading.Peers, seen.PeerReading{ID: idOf("south"), FirstSeen: time.Now()})
	s.Publish(judge.Assess(o), everyMinute)
	s.get("/api/v2/peers/"+idOf("north")).is(200, `"state":"unknown"`, `"last_spans":[{"model":"lab/whole","start":0,`)
	s.get("/api/v2/peers/"+idOf("south")).is(200, `"state":"not_announcing"`, `"name":"south `, `"last_spans":[{"model":"lab/whole","start":12,`)
}

func TestHistoryHidesAddresses(t *testing.T) {
	shown, hiding := recordedSite(t, Options{}), recordedSite(t, Options{HideAddresses: true})
	for _, path := range []string{"/api/v2/events", "/events.atom", "/api/v2/peers/" + idOf("south"), "/api/v2/peers/" + idOf("gone")} {
		shown.get(path).is(200, "203.0.113")
		hiding.get(path).is(200).lacks("203.0.113")
	}
}

func TestFailingHistoryLeavesLiveRoutesWorking(t *testing.T) {
	s := recordedSite(t, Options{})
	if err := s.site.History.Close(); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"/api/v2/events", "/events.atom", "/api/v2/history?model=gappy", "/api/v2/peers/" + idOf("gone")} {
		s.get(path).is(503, "history database is not available").header("Retry-After", "15").lacks("sql")
	}
	for _, path := range []string{"/api/v1/state", "/api/v2/swarm", "/api/v2/model?model=gappy", "/api/v2/peers/" + idOf("north"), "/metrics", "/readyz"} {
		s.get(path).is(200)
	}
	crawledSite(t, Options{}).get("/api/v2/events").is(404, "keeps no history")
}

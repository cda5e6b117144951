package web

import (
	"encoding/csv"
	"math"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

const formulaName = `=HYPERLINK("http://203.0.113.9";"x");@SUM(1)`

// outageSite has ten minutes of a model of 32 blocks, up to now. Its second half is unreachable from minute 2 to 5,
// the last minute of that under planned work. The server "tiny" announces itself offline at minute 8.
// The backend gpu1 is offline from minute 1 to 2, and the endpoint chat has a container from minute 3 to 4.
// It is down from then until minute 6, when another URL takes its place.
func outageSite(t *testing.T, opts Options) (s testSite, minute func(int) string) {
	t.Helper()
	h, err := history.Open(t.Context(), history.Options{InMemory: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = h.Close() })
	opts.History = h
	s, start := emptySite(t, opts), time.Now().Truncate(time.Second).Add(-10*time.Minute)
	h.Lead(0)
	for n := range 11 {
		at := start.Add(time.Duration(n) * time.Minute)
		servers := []healthtest.Server{
			{Name: "front", End: 4}, {Name: "back", Start: 4, End: 32}, {Name: "tiny", End: 2, Fields: map[string]any{"public_name": formulaName}},
		}
		f := &fleet.Report{Serving: true, ContainersKnown: true, Backends: []fleet.Backend{{Hash: "a1", Name: "gpu1", State: fleet.Online, CheckedAt: at}}}
		switch n {
		case 1:
			f.Backends[0].State, f.Backends[0].Reason = fleet.Offline, "connection refused"
		case 3:
			f.Endpoints = []fleet.Endpoint{{ID: "e1", Name: "chat", Instances: []fleet.Instance{{ID: "c", Endpoint: "chat"}}}}
		case 4, 5:
			f.Down = []fleet.Endpoint{{ID: "e1", Name: "chat"}}
		}
		if n >= 6 {
			f.Endpoints = []fleet.Endpoint{{ID: "e2", Name: "chat", Instances: []fleet.Instance{{ID: "d", Endpoint: "chat"}}}}
			f.Down = []fleet.Endpoint{{ID: "e1", Name: "chat", LiveReplicas: 1, Replaced: true}}
		}
		if 2 <= n && n < 5 {
			servers[1].State = judge.Unreachable
		}
		if n >= 8 {
			servers[2].State = judge.Offline
		}
		report := healthtest.Report(at, healthtest.Model{Prefix: "llama", Blocks: 32, Servers: servers})
		lists := swarm.Lists(report, time.Minute)
		lists.Planned = func(subject.Status) bool { return n == 4 }
		h.Observe(lists)
		h.Observe(fleet.Lists(f, at, time.Minute))
		s.Publish(report, everyMinute)
	}
	if err := h.Flush(t.Context()); err != nil {
		t.Fatal(err)
	}
	return s, func(n int) string { return start.Add(time.Duration(n) * time.Minute).UTC().Format(time.RFC3339) }
}

// rows returns each row of a CSV reply by the names of its columns.
func (a answer) rows(t *testing.T) (rows []map[string]string) {
	t.Helper()
	table, err := csv.NewReader(a.is(200).header("Content-Type", "text/csv; charset=utf-8").Body).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, cells := range table[1:] {
		row := map[string]string{}
		for i, name := range table[0] {
			row[name] = cells[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func TestOutagesRoute(t *testing.T) {
	s, minute := outageSite(t, Options{})
	s.get("/api/v2/outages?model=llama").is(200,
		`"subject":"llama","kind":"model"`, `"start":"`+minute(2)+`","end":"`+minute(5)+`","seconds":180,"unknown_seconds":0,"planned_seconds":60,"state":"recovered"`,
		"became unreachable, which uncovered blocks 4–31.", `"cause_code":"blocks_missing","caused_by":"`+idOf("back"), `now serves blocks 4–31."`)
	s.get("/api/v2/outages?peer=back").is(200, "The connection was refused", `"cause_code":"port_closed"`, "is reachable again")
	s.get("/api/v2/outages?peer="+idOf("tiny")).is(200, `"end":null,"seconds":120`, `"state":"left"`)
	s.get("/api/v2/outages?backend=GPU1").is(200, `"name":"gpu1"`, `"seconds":60`, `"cause":"connection refused"`, "Backend gpu1 is online.")
	s.get("/api/v2/outages?kind=endpoint").is(200, `"name":"chat"`, `"seconds":120`, `"state":"recovered"`, `"total":1`)
	s.get("/api/v2/report").is(200, `"endpoints":[{"subject":"e1","kind":"endpoint"`, `"outage_count":3`)
	s.get("/api/v2/events?kind=model_recovered").is(200, "It was down for 3 min.", `"duration_seconds":180`)

	for query, want := range map[string]int{
		"": 5, "kind=Peer": 2, "kind=model,+backend": 2, "window=90d": 5, "since=" + minute(5): 2, "until=" + minute(2): 1, "peer=front": 0,
	} {
		var reply struct{ Outages []any }
		s.get("/api/v2/outages?" + query).is(200).decode(&reply)
		if inFile := s.get("/api/v2/outages?format=CSV&" + query).rows(t); len(reply.Outages) != want || len(inFile) != want || reply.Outages == nil {
			t.Errorf("?%s gave %v, and %d in CSV; want %d", query, reply.Outages, len(inFile), want)
		}
	}
	for query, cause := range map[string]string{
		"kind=swarm": "no kind of subject", "since=1h&window=7d": "not both", "since=1h&until=2h": "empty", "since=2999-01-01": "future",
		"format=xml": "json or csv", "cursor=x": "cursor", "model=llama&kind=peer": "exclude each other", "since=0999-01-01": "1970",
	} {
		s.get("/api/v2/outages?"+query).is(400, cause)
		s.get("/outages?"+query).is(400, cause)
	}
	s.get("/api/v2/outages?model=lama").is(404, "the nearest is “llama”")
	s.get("/outages").is(200).says("main", "3 min", "Planned for 1 min", "llama broke", "Backend gpu1", "Has not come back")
	s.get("/outages?kind=peer&format=csv").is(302).header("Location", "/api/v2/outages?format=csv&kind=peer")
}

func TestReportRoute(t *testing.T) {
	s, minute := outageSite(t, Options{})
	period := "since=" + minute(1) + "&until=" + minute(9)
	var report struct {
		Models []struct {
			Uptime  float64
			Outages int
			Speed   float64 `json:"tokens_per_second"`
		}
		Contributors []struct {
			Name       string
			BlockHours float64 `json:"block_hours"`
		}
		Outages []any
	}
	s.get("/api/v2/report?" + period).is(200).decode(&report)
	if m := report.Models[0]; m.Uptime != 5.0/8 || m.Outages != 1 || m.Speed <= 0 || len(report.Outages) != 3 || len(report.Contributors) != 3 {
		t.Fatalf("the report is %+v", report)
	}
	for i, blockMinutes := range []float64{28 * 5, 4 * 8, 2 * 7} {
		if c := report.Contributors[i]; c.Name != []string{"back", "front", formulaName}[i] || math.Abs(c.BlockHours-blockMinutes/60) > 1e-9 {
			t.Errorf("contributor %d is %+v, want %v block-minutes", i, c, blockMinutes)
		}
	}
	rows := s.get("/api/v2/report?format=csv&" + period).rows(t)
	s.get("/report?"+period).is(200).says("only-holders", "front", "8 min", "Blocks 0–3 of llama", "back", "5 min", "Blocks 4–31 of llama")
	if last := rows[len(rows)-1]; rows[0]["uptime"] != "0.625" || last["kind"] != "contributor" || last["block_hours"] != "0.233333" ||
		last["name"] != `'=HYPERLINK("http://203.0.113.9";"x");'@SUM(1)` {
		t.Errorf("the file has %v", rows)
	}
	s.get("/report?"+period).is(200).says("models", "62.5%", "3 min", "1 min planned").says("contributors", "back", "2.3", "75.3%")
	s.get("/report?until=2020-01-01").is(200).says("main", "observed nothing")
	s.get("/api/v2/report?until=2020-01-01").is(200, `"models":[]`, `"contributors":[]`, `"outages":[]`)
	s.get("/report?since=soon").is(400).says("main", "not a time")
}

func TestOutagesAndReportsAreRedacted(t *testing.T) {
	shown, _ := outageSite(t, Options{})
	noAddresses, _ := outageSite(t, Options{HideAddresses: true})
	noNames, _ := outageSite(t, Options{HideNames: true, PublicNameMinBlocks: 10})
	for _, path := range []string{"/outages", "/report", "/api/v2/outages", "/api/v2/report", "/api/v2/outages?format=csv", "/api/v2/report?format=csv"} {
		shown.get(path).is(200, "203.0.113", "HYPERLINK")
		noAddresses.get(path).is(200).lacks("203.0.113", "31330")
		noNames.get(path).is(200, "back").lacks("HYPERLINK", "front")
	}
	noNames.get("/api/v2/events?peer=front").is(400, "No server")
}

func TestHistoryTakesAnyRange(t *testing.T) {
	s, minute := outageSite(t, Options{})
	s.get("/api/v2/history?model=llama&since="+minute(1)+"&until="+minute(4)).is(200, `"window":"range"`,
		`"uptime":{"start":"`+minute(1)+`","end":"`+minute(4)+`"`, `"up_seconds":60,"down_seconds":120,"planned_seconds":0,"unknown_seconds":0}`)
	s.get("/api/v2/history?model=llama&window=24h&until="+minute(3)).is(200, `"up_seconds":120,"down_seconds":60`)
	s.get("/api/v2/history?model=llama&window=90d").is(200, `"step_seconds":43200`)
	s.get("/api/v2/history?model=llama&since=0").is(200, `"down_seconds":180`)
}

func TestEventFiltersTakeNames(t *testing.T) {
	s, _ := outageSite(t, Options{})
	end := idOf("back")[len(idOf("back"))-6:]
	for query, want := range map[string]int{
		"peer=BACK": 4, "peer=" + end: 4, "peer=" + url.QueryEscape("back …"+end): 4, "peer=" + url.QueryEscape("“back” (…"+end+")"): 4,
		"backend=gpu1": 2, "backend=a1": 2, "endpoint=Chat": 6, "endpoint=e1": 4, "kind=fleet": 8, "kind=swarm": 5,
	} {
		var reply struct{ Events []any }
		if s.get("/api/v2/events?" + query).is(200).decode(&reply); len(reply.Events) != want {
			t.Errorf("?%s gave %v, want %d events", query, reply.Events, want)
		}
	}
	for query, cause := range map[string]string{"peer=bac": "No server", "backend=gpu2": "No backend", "peer=back&endpoint=chat": "only one"} {
		s.get("/events?"+query).is(400).says("main", cause)
	}
	for _, filter := range []string{"kind=fleet", "backend=gpu1", "endpoint=chat", "kind=backend_online&kind=backend_offline"} {
		elements := s.get("/events?limit=1&" + filter).is(200).elements()
		for _, element := range elements {
			if attribute(element, "rel") == "next" {
				s.get(strings.Replace(attribute(element, "href"), "limit=1", "limit=50", 1)).is(200).omits("main", "llama broke")
				elements = nil
			}
		}
		if elements != nil {
			t.Errorf("?%s has no second page", filter)
		}
	}
}

func TestTheBoldFigureOfAChartIsTheCurrentValue(t *testing.T) {
	s, minute := outageSite(t, Options{})
	for path, want := range map[string][]string{"/peers/" + idOf("back"): {"28", "100", "20"}, "/peers/" + idOf("tiny"): {"0", "0"}} {
		var got []string
		for _, element := range s.get(path + "?window=7d").is(200).elements() {
			if element.Data == "b" && element.Parent.Data == "figcaption" {
				got = append(got, element.FirstChild.Data)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s has the figures %v, want %v", path, got, want)
		}
	}
	s.get("/api/v2/peers/"+idOf("tiny")).is(200, `"last_seen":"`+minute(7))
}

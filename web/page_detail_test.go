package web

import (
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

func TestModelPage(t *testing.T) {
	s := fullSite(t, Options{JoinPeers: []string{"/dns4/boot.example.org/tcp/1/p2p/" + idOf("bootstrap")}})
	s.get("/models/lab/whole").is(200).
		says("main", "lab/Whole-1.0 Unconfirmed", "Estimated speed", "From self-reported rates", "Bottleneck 50 tokens/s At blocks 12–23").
		says("route", "1 north", "0–11", "2 south", "12–23").
		says("servers", "north", "Adapters tuned", "Online", "0–11", "100 tokens/s", "25 inference 100 forward, 100 network", "bfloat16 nf4", "8,192", "Direct", "2.3.0").
		says("servers", "south", "ping 50 ms").says("servers", "gone", "Unreachable", "ping failed").
		says("history", "24 hours 50%", "5 min up, 5 min down", "unknown", "7 days", "30 days", "Working servers", "Weakest block", "Estimated speed")
	s.get("/models/lab%2Fwhole/?window=7D").is(200).says("history", "Over the last 7 days")
	s.get("/models/long").says("summary", "Limited access.").says("command", "run_server lab/Long-405B", "--initial_peers /dns4/boot.example.org/")
	s.get("/models/gappy?blocks=+5+").is(200).
		says("summary", "Unofficial.", "No complete route", "Someone is loading blocks 4–5").
		says("placement", "Host blocks 5–9. That covers 5 missing blocks.", "PATH_TO_MODEL", "--dht_prefix gappy", "--block_indices 5:10", "--identity_path")
	for _, blocks := range []string{"0", "11", "many", "99999999999999999999"} {
		s.get("/models/gappy?blocks="+blocks).is(400).says("placement", "must be from 1 to 10").omits("placement", "run_server")
	}
}

func TestSortAndFilterServers(t *testing.T) {
	m := healthtest.Model{Prefix: "m", Blocks: 90, Servers: []healthtest.Server{
		{Name: "gpu-10", Start: 0, End: 50, Throughput: 300, Fields: map[string]any{"version": "2.10.0", "adapters": []any{"lab/Chat"}}},
		{Name: "GPU-9", Start: 40, End: 60, Throughput: 100, Capped: true, Fields: map[string]any{"version": "2.9.1", "next_pings": map[string]any{idOf("anon"): 0.2}}},
		{Name: "anon", Start: 70, End: 90, Throughput: 200, State: "joining", Fields: map[string]any{"public_name": nil, "version": nil, "inference_rps": nil}},
	}}
	s := emptySite(t, Options{})
	s.Publish(healthtest.Report(time.Now(), m), everyMinute)
	for query, want := range map[string]string{
		"":                     "gpu-10 GPU-9 anon",
		"sort=-blocks":         "anon GPU-9 gpu-10",
		"sort=name":            "GPU-9 gpu-10 anon",
		"sort=throughput":      "GPU-9 anon gpu-10",
		"sort=inference":       "GPU-9 gpu-10 anon",
		"sort=version":         "GPU-9 gpu-10 anon",
		"sort=ping":            "anon gpu-10 GPU-9",
		"sort=-state":          "anon gpu-10 GPU-9",
		"state=Joining":        "anon",
		"q=+gPu+&sort=-blocks": "GPU-9 gpu-10",
		"q=45":                 "gpu-10 GPU-9",
		"q=45+relay":           "GPU-9",
		"q=chat":               "gpu-10",
		"q=nothing":            "",

		"q=..." + idOf("anon")[44:]:               "anon",
		"q=“GPU-9”+(…" + idOf("GPU-9")[46:] + ")": "GPU-9",
		"q=gpu-10…" + idOf("gpu-10")[46:]:         "gpu-10",
	} {
		var names []string
		for _, element := range s.get("/models/m?" + query).is(200).elements() {
			if i := slices.IndexFunc(m.Servers, func(s healthtest.Server) bool { return idOf(s.Name) == attribute(element, "data-peer") }); i >= 0 && element.Data == "tr" {
				names = append(names, m.Servers[i].Name)
			}
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("?%s lists %q, want %q", query, got, want)
		}
	}
	s.get("/models/m?q="+strings.Repeat("a", 513)).is(400).says("main", "too long")
}

func TestPeerPages(t *testing.T) {
	s := fullSite(t, Options{GeoIP: writeGeoIP(t)})
	s.get("/peers/"+idOf("north")).is(200).
		says("hero", "north Online", idOf("north"), "Diagnose now").
		says("facts", "Reached Directly", "20 ms", "Oslo, Norway").
		says("spans", "Whole-1.0", "On the fastest route", "Blocks 0–11 of 24", "0:12", "25 tokens/s", "196,608", "bfloat16", "nf4", "Direct", "2.3.0", "tuned", "gpu A100").
		says("pings", "Pings from it", "south", "50 ms", "gone", "failed", "Pings to it", "No other server").
		says("addresses", "/ip4/203.0.113.", "Connected").
		says("namesakes", idOf("former")[46:], "Departed Last seen")
	s.get("/peers/"+idOf("gone")).says("facts", "Failed").says("findings", "refused", "Raw error", "What to do:").says("pings", "Pings to it", "north", "failed")
	s.get("/peers/"+idOf("loading")).says("facts", "Not checked")
	s.get("/peers/"+idOf("bootstrap")).says("hero", "Online Bootstrap peer").says("history", "24 hours 100%", "7 days", "30 days")
	s.get("/peers/"+idOf("former")).is(200).
		says("hero", "north Departed").says("facts", "Last seen", "Blocks 0–11", "unreachable").
		says("last-findings", "Its last findings", "refused").says("namesakes", idOf("north")[46:], "Online").says("events", "left")
}

func TestSearch(t *testing.T) {
	s, id := fullSite(t, Options{}), idOf("south")
	find := func(text string) answer { return s.get("/search?q=" + url.QueryEscape(text)) }
	for _, text := range []string{" SOUTH\r\n", "\ufeffsouth", "sout", "..." + id[46:], "…" + id[46:], strings.ToLower(id[12:24])} {
		find(text).is(200).says("results", "south", "Online", "Blocks 12–23 of Whole-1.0")
	}
	for _, text := range []string{id, "'" + id + "',", "/ip4/203.0.113.5/tcp/1/p2p/" + id + "/"} {
		find(text).is(303).header("Location", "/peers/"+id)
	}
	find("rack-2").says("main", "Pin this name").says("results", "rack-2 ", "rack-20", "rack-29")
	find("https://lab.example.org/").says("results", "lab.example.org")
	find("11").is(200).says("results", "rack-11")
	find("North").says("results", "north").says("departed", "north", "Departed")
	find("tiny-visitor").says("departed", "tiny-visitor")
	find("long-405").says("models", "Long-405B")
	find("nobody").is(200).says("main", "No server in the swarm matches")
	find("").is(200).says("main", "Type a server's public name")
	find(strings.Repeat("a", 513)).is(400)

	s.get("/search?pin=south&pin="+idOf("gone")+"&pin=tiny-visitor&pin=sout&pin=").is(200).
		says("pins", "south", "Online", "gone", "Unreachable", "refused", "tiny-visitor", "Departed", "sout Not in the swarm")
	s.get("/search?" + strings.Repeat("pin=a&", 51)).is(400)
}

func TestDiagnosisForm(t *testing.T) {
	checker := &scriptedChecker{}
	s := crawledSite(t, Options{Checker: checker})
	s.get("/diagnose?peer="+idOf("north")).is(200, `value="`+idOf("north")+`"`)
	s.postDiagnosis(" "+idOf("north")+"\r\n").is(200).says("diagnosis", "Reachable. Checked from the monitor", "Connect. Connected.")
	s.postDiagnosis("/ip4/203.0.113.200/tcp/22/p2p/"+idOf("gone")).is(200).says("diagnosis", "Not reachable.", "refused", "What to do:")
	s.postDiagnosis(idOf("unlucky")).is(503).says("diagnosis", "Not checked.", "out of sockets").omits("diagnosis", "Not reachable")
	s.postDiagnosis("/ip4/203.0.113.200/tcp/22").is(401).says("diagnosis", "takes the operator")
	s.postDiagnosis("nobody").is(400).says("diagnosis", "not a peer ID")
	if got, want := checker.checked(), []string{idOf("north"), idOf("gone"), idOf("unlucky")}; !slices.Equal(got, want) {
		t.Errorf("checked %v, want only the posted peer IDs %v", got, want)
	}
	crawledSite(t, Options{}).get("/peers/" + idOf("north")).is(200).lacks("Diagnose")
}

func TestEventsPage(t *testing.T) {
	s := fullSite(t, Options{})
	s.get("/events").is(200, `href="/events.atom"`).says("main", "tiny-visitor", "left")
	s.get("/events?model=lab/whole&kind=model_recovered").is(200, `href="/events.atom?kind=model_recovered&amp;model=lab%2Fwhole"`).
		says("main", "Whole-1.0 recovered").omits("main", "tiny-visitor")
	s.get("/events?until=2020-01-02+03:10").is(200, `value="2020-01-02 03:10"`).says("main", "No event matches")
	s.get("/events?since=soon").is(400).says("main", "not a time")

	first := s.get("/events?limit=1").is(200)
	for _, element := range first.elements() {
		if attribute(element, "rel") == "next" {
			s.get(attribute(element, "href")).is(200).says("pages", "Newest events")
			return
		}
	}
	t.Error("the first page does not link to older events")
}

func TestPagesOutliveTheHistory(t *testing.T) {
	s := fullSite(t, Options{Fleet: demoFleet(t)})
	if err := s.site.History.Close(); err != nil {
		t.Fatal(err)
	}
	const notice = "The history cannot be read"
	s.get("/").is(200).says("models", "Whole-1.0 Unconfirmed").omits("models", "Uptime")
	s.get("/models/lab/whole").is(200).says("history", notice).says("servers", "north")
	s.get("/peers/"+idOf("north")).is(200).says("history", notice)
	s.get("/peers/"+idOf("former")).says("main", notice)
	s.get("/search?q=north").is(200).says("main", "Online", notice)
	s.get("/fleet").is(200).says("backends", "rack-a")
	s.get("/events").is(503).says("main", "not available").lacks("sql:")
}

func TestFleetPages(t *testing.T) {
	f := demoFleet(t)
	s := emptySite(t, Options{NoSwarm: true, Fleet: f})
	s.get("/").is(200).says("main", "backends are online").
		says("backends", "rack-a", "http://127.0.0.1:", "Online", "vLLM").says("backends", "spare", "Offline", "503").
		lacks("Find my server", "crawl is in progress")
	endpoint := f.Report().Endpoints[0]
	s.PublishFleet(f.Report())
	s.get("/fleet").says("endpoints", endpoint.Name, endpoint.URL, endpoint.Model)
	s.get("/fleet/"+endpoint.ID+"?window=24h").is(200).says("history", "Requests per Minute").says("instances", endpoint.Instances[0].ID)
	s.get("/fleet/none").is(404).says("main", "No endpoint has")
	s.everyPage()

	stale := *f.Report()
	stale.ContainersStale, stale.Loading = true, endpoint.Instances
	s.PublishFleet(&stale)
	s.get("/fleet").says("endpoints", "Stale data.").says("loading", endpoint.Instances[0].ID, "Loading")

	stale.Backends = nil
	s.PublishFleet(&stale)
	s.get("/fleet").says("main", "It is not known which endpoints are reporting")
	s.PublishFleet(&fleet.Report{ContainersKnown: true, Warming: true})
	s.get("/fleet").says("main", "Waiting for containers to report")
}

func TestUnansweredBlocksAreNotCalledMissing(t *testing.T) {
	o := healthtest.Observation(time.Now(), healthtest.Model{Prefix: "m", Blocks: 12, Servers: []healthtest.Server{{Name: "north", End: 4}}})
	o.Reading.Models[0].Unanswered = []blocks.Range{{Start: 2, End: 6}}
	s := emptySite(t, Options{})
	s.Publish(judge.Assess(o), everyMinute)
	s.get("/").says("main", "m lacks blocks 6–11", "No server Unknown", "No online server for blocks 6–11, and no node answered for blocks 4–5")
	s.get("/models/m?blocks=2").is(200, "Blocks 4–5: no node answered", "Blocks 6–11: no online server").
		says("main", "4 of 12 2 unknown", "No working server Unknown: no node answered").says("placement", "the best range is unknown").omits("main", "run_server", "server.id")
	s.get("/api/v2/model?model=m").is(200, `"verdict":"broken"`, `"missing":[{"start":6,"end":12}],"unanswered":[{"start":4,"end":6}]`)
	s.get("/api/v2/placement?model=m&blocks=2").is(503, "no node answered for blocks 4–5").header("Retry-After", "15")
	s.get("/metrics").is(200, `swarmvitals_model_missing_blocks{model="m"} 6`)
}

package web

import (
	"encoding/xml"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

func TestSwarmRoute(t *testing.T) {
	s := triedSite(t, Options{Title: "Lab", Version: "1.2.3"})
	var reply struct{ Findings []finding.Finding }
	s.get("/api/v2/swarm").is(200, `"title":"Lab"`, `"ready":true,"verdict":"healthy","headline":"Whole-1.0 is usable"`, `"source":"live"`,
		`"server_counts":{"online":2,"joining":0,"offline":0,"unreachable":1,"idle":0,"whole_model":0,"working":2}`, `"missing":[{"start":4,"end":10}],"unanswered":[],`, `"tokens_per_second":null`,
		`"monitor":{"version":"1.2.3","role":"standalone","findings":[]}`).decode(&reply)
	var codes []finding.Code
	for _, f := range reply.Findings {
		codes = append(codes, f.Code)
	}
	if diff := cmp.Diff([]finding.Code{finding.BlocksMissing, finding.PortClosed}, codes[:2]); diff != "" {
		t.Errorf("the gravest findings (-want +got):\n%s", diff)
	}

	stateTag := s.get("/api/v1/state").Header().Get("ETag")
	status := everyMinute
	status.Role, status.Findings = monitor.Isolated, []finding.Finding{finding.New(finding.StoreFailing, finding.Facts{})}
	s.Publish(s.view().Report, status)
	s.get("/api/v2/swarm").is(200, `"role":"isolated"`, `"code":"store_failing"`)
	s.get("/api/v1/state", "If-None-Match", stateTag).is(304)
}

func TestModelRoute(t *testing.T) {
	crawledSite(t, Options{}).get("/api/v2/model?model=lab/whole").is(200, `"verdict":"unconfirmed"`, "since trials are off", `[{"standing":"unproven"`)
	s := triedSite(t, Options{})
	s.get("/api/v2/model?model=lab%2Fwhole").is(200, `"verdict":"healthy"`, `"missing":[]`, `"extra":{"gpu":"A100"}`, `"bottleneck":{"start":12,"end":24}`,
		`"hops":[{"peer_id":"`+idOf("north")+`","start":0,"end":12},{"peer_id":"`+idOf("south")+`","start":12,"end":24}]`)
	s.get("/api/v2/model?model=+gappy%0D%0A").is(200, `"fastest_route":null`, `"blocks":[{"standing":"proven","online":1,"joining":0,"throughput":100},`)
	s.get("/api/v2/model").is(400, "?model=PREFIX").header("Content-Type", httpx.TypeProblem)
	s.get("/api/v2/model?model=nope").is(404, `\"nope\"`)
	s.get("/api/v2/model?model=whole-1.0").is(200, `"prefix":"lab/whole"`)
}

func TestPlacementRoute(t *testing.T) {
	s := crawledSite(t, Options{JoinPeers: []string{"/dns4/example.org/tcp/1"}})
	s.get("/api/v2/placement?model=gappy&blocks=3").is(200, `"start":6,"end":9`, "--block_indices 6:9", "--initial_peers /dns4/example.org/tcp/1")
	s.get("/api/v2/placement?model=nope&blocks=3").is(404, "nope")
	for _, blocks := range []string{"", "0", "-1", "11", "2.5", "many", "99999999999999999999"} {
		s.get("/api/v2/placement?model=gappy&blocks="+blocks).is(400, "from 1 to 10")
	}
}

func TestPeerRoute(t *testing.T) {
	s := crawledSite(t, Options{})
	s.get("/api/v2/peers/"+idOf("gone")).is(200, `"state":"unreachable"`, `"code":"port_closed"`, `"last_failure":{`, `"pings_to_me":{"`+idOf("north")+`":null}`)
	s.get("/api/v2/peers/%20"+idOf("north")).is(200, `"name":"north"`, `"round_trip_seconds":0.02`, `"connected":["/ip4/203.0.113.3/tcp/31330"]`)
	s.get("/api/v2/peers/"+idOf("bootstrap")).is(200, `"state":"not_announcing"`, `"bootstrap":true`)
	s.get("/api/v2/peers/"+idOf("stranger")).is(404, idOf("stranger"))
	s.get("/api/v2/peers/"+strings.Repeat("1", 20000)).is(404, "No server")
}

func TestBadge(t *testing.T) {
	crawledSite(t, Options{Title: "Lab"}).get("/badge.svg").is(200, "<title>Lab: 1 of 1 whole, unconfirmed</title>")
	s := triedSite(t, Options{Title: "Lab"})
	s.get("/badge.svg?model=gappy").is(200, "<title>gappy: broken</title>").header("Content-Type", httpx.TypeSVG)
	s.get("/badge.svg?model=lab/whole").is(200, "<title>Whole-1.0: healthy</title>")
	s.get("/badge.svg").is(200, "<title>Lab: 1 of 1 usable</title>")
	s.get("/badge.svg?model=nope").is(404)

	report := hostileReport()
	s.Publish(report, everyMinute)
	var svg struct {
		Title string `xml:"title"`
	}
	prefix := report.Models[0].Prefix
	if err := xml.Unmarshal(s.get("/badge.svg?model="+url.QueryEscape(prefix)).is(200).Body.Bytes(), &svg); err != nil || svg.Title != prefix+": unconfirmed" {
		t.Errorf("title = %q, %v", svg.Title, err)
	}
}

func TestWrongRoutesAndMethodsAreProblems(t *testing.T) {
	s := crawledSite(t, Options{})
	s.get("/api/v2/nope").is(404, `"status":404`, "/api/openapi.json").header("Content-Type", httpx.TypeProblem)
	s.get("/api/v2/diagnose").is(405, "POST").header("Allow", "POST, OPTIONS").header("Content-Type", httpx.TypeProblem)
	s.ask(http.MethodDelete, "/api/v2/swarm", "").is(405).header("Allow", "GET, HEAD, OPTIONS")
}

func TestWithoutASwarm(t *testing.T) {
	s := emptySite(t, Options{NoSwarm: true})
	s.get("/readyz").is(200)
	s.get("/api/v1/state").is(404, `"error"`, "no swarm")
	s.get("/api/v2/model?model=m").is(404, "no swarm")
	s.get("/metrics").is(200, "swarmvitals_ready 1").lacks("swarmvitals_stale")
	s.get("/api/openapi.json").is(200).lacks("/api/v1/state")
}

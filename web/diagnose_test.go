package web

import (
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/doctor"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

func twinsSite(t *testing.T, options Options) testSite {
	twin := map[string]any{"public_name": "Twin"}
	s := emptySite(t, options)
	s.Publish(healthtest.Report(time.Now(), healthtest.Model{Prefix: "m", Blocks: 8, Servers: []healthtest.Server{
		{Name: "north", End: 8, Throughput: 900}, {Name: "gone", End: 8, State: judge.Unreachable},
		{Name: "first", End: 4, Fields: twin}, {Name: "second", End: 8, Fields: twin},
	}}), everyMinute)
	return s
}

func TestADiagnosisTakesNamesAndShortIDs(t *testing.T) {
	checker, id := &scriptedChecker{}, idOf("north")
	s := twinsSite(t, Options{Checker: checker})
	for _, target := range []string{" NORTH\r\n", "…" + id[46:], "..." + id[46:]} {
		s.postDiagnosis(target).is(200).says("diagnosis", "Reachable.").omits("diagnosis", "was not tried")
	}
	s.askDiagnosis("north").is(200, id)
	s.postDiagnosis("twin").is(409, `value="`+idOf("first")+`"`, `value="`+idOf("second")+`"`).says("diagnosis", "fits 2 peers")
	s.askDiagnosis("twin").is(409, idOf("first"), idOf("second"))
	if got := checker.checked(); !slices.Equal(got, []string{id, id, id, id}) {
		t.Errorf("checked %v", got)
	}
	twinsSite(t, Options{Checker: checker, HideNames: true}).askDiagnosis("north").is(400).lacks(id)
}

func TestAPastedAddressIsSaidToBeIgnored(t *testing.T) {
	s := twinsSite(t, Options{Checker: &scriptedChecker{}})
	s.postDiagnosis("[<Multiaddr /ip4/203.0.113.200/tcp/22/p2p/"+idOf("north")+">]").is(200).says("diagnosis", "Reachable.", "was not tried")
}

func TestADiagnosisKeepsItsLinkAndItsRedaction(t *testing.T) {
	checker := &scriptedChecker{}
	s := twinsSite(t, Options{Checker: checker, HideAddresses: true})
	var d doctor.Diagnosis
	if err := json.Unmarshal(s.askDiagnosis(idOf("gone")).is(200).Body.Bytes(), &d); err != nil {
		t.Fatal(err)
	}
	link, err := url.Parse(d.Link)
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{link.RequestURI(), "/peers/" + idOf("gone") + "?diagnosis=" + link.Query().Get("diagnosis")} {
		s.get(path).is(200).says("diagnosis", "Not reachable.").says("diagnosis-text", idOf("gone"), "port_closed", d.Link).lacks("203.0.113")
	}
	s.get("/diagnose?diagnosis=other&peer="+idOf("gone")).is(http.StatusNotFound, `value="`+idOf("gone")+`"`).says("diagnosis", "no longer kept")
	if got := len(checker.checked()); got != 1 {
		t.Errorf("following links made %d checks", got-1)
	}
}

func TestTheUsersViewIsOnEverySurface(t *testing.T) {
	at, id := time.Now(), idOf("slow")
	o := healthtest.Observation(at, healthtest.Model{Prefix: "m", Blocks: 8, Servers: []healthtest.Server{
		{Name: "north", End: 8, Throughput: 900}, {Name: "slow", End: 8, Throughput: 9},
	}})
	peers := []seen.VantagePeer{{ID: id, Fault: "dial_timeout"}, {ID: idOf("north")}}
	slices.SortFunc(peers, func(a, b seen.VantagePeer) int { return strings.Compare(a.ID, b.ID) })
	o.Reading.Vantages = []seen.Vantage{{Label: "abroad", Time: at, Peers: peers}, {Label: "lab", Failure: seen.VantageStale}}
	s := emptySite(t, Options{})
	s.Publish(judge.Assess(o), everyMinute)
	s.get("/peers/"+id).says("spans", "Why it is idle:", "for its speed")
	s.get("/api/v2/peers/"+id).is(200, `"reason":"speed"`)

	o.Reading.Newcomer = &seen.NewcomerReading{
		Greetings: []seen.Greeting{{PeerID: idOf("bootstrap")}}, KnewOthers: true, Searched: at, Unfound: []string{id, idOf("north")},
	}
	s.Publish(judge.Assess(o), everyMinute)
	s.get("/").says("main", "0 servers working", "2 not found")
	s.get("/").says("entrance", "empty table", "--initial_peers").says("vantages", "abroad In use Reaches 1 of 2", "lab Unknown").omits("models", "Help by hosting")
	s.get("/models/m").says("summary", "empty table").says("router-command", "--port 31330 --public_ip YOUR_PUBLIC_IP")
	s.get("/peers/"+id).says("reach", "This monitor", "abroad dial_timeout", "Does not reach it", "lab Unknown").says("spans", "Why it is idle:", "A new client finds 0")
	s.get("/peers/"+idOf("bootstrap")).says("findings", "empty table")
	s.get("/api/v2/swarm").is(200, `"verdict":"broken"`, `"newcomers":{"state":"failed"`, `"label":"lab","used":false`, `"cut_off":[{"start":0,"end":8}]`)
	s.get("/api/v2/peers/"+id).is(200, `"kind":"vantage_point","label":"abroad","state":"failed"`, `"reason":"not_working"`)
	s.get("/api/v2/reach").is(200, `{"peer_id":"`+id+`","reached":true}`)
	s.get("/api/v1/state").is(200, `"state":"healthy"`).lacks("unreachable")
	s.get("/metrics").is(200, "swarmvitals_newcomers_can_join 0", `swarmvitals_vantage_used{vantage="lab"} 0`)
}

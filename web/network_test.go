package web

import (
	"fmt"
	"math"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/maxmind/mmdbwriter"
	"github.com/maxmind/mmdbwriter/mmdbtype"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

// linkedModel has servers in three stages. Each pings some of the next stage: in 20 to 40 ms, but for the last server, which none
// reaches, and for the first server's ping to the first of the next stage, which is slow.
func linkedModel(servers int) healthtest.Model {
	model, ids := healthtest.Model{Prefix: "linked", Blocks: 48}, make([]string, servers)
	for i := range ids {
		ids[i] = idOf(fmt.Sprint("node-", i))
	}
	for i := range servers {
		stage, pings := i%3, map[string]any{}
		for next := i + 1; stage < 2 && next < min(servers, i+18); next += 3 {
			pings[ids[next]] = 0.02 + float64((i+next)%5)*0.005
		}
		if _, pinged := pings[ids[servers-1]]; pinged {
			pings[ids[servers-1]] = math.Inf(1)
		}
		if i == 0 {
			pings[ids[1]] = 0.4
		}
		model.Servers = append(model.Servers, healthtest.Server{
			Name: fmt.Sprint("node-", i), Start: 16 * stage, End: 16*stage + 16, Throughput: 800,
			Fields: map[string]any{"next_pings": pings, "version": []string{"2.3.0", "2.2.0"}[min(i/3, 1)]},
		})
	}
	return model
}

// writeWorld spreads the addresses of healthtest over twelve countries, one of which has no outline and one no place on the map.
func writeWorld(t *testing.T) string {
	t.Helper()
	tree, err := mmdbwriter.New(mmdbwriter.Options{DatabaseType: "Test-Country", IPVersion: 4, IncludeReservedNetworks: true})
	if err != nil {
		t.Fatal(err)
	}
	countries := strings.Split("US United States,DE Germany,US United States,SG Singapore,BR Brazil,ZZ <Nowhere>,US United States,JP Japan,"+
		"DE Germany,FR France,IN India,AU Australia,ZA South Africa,NL Netherlands,CA Canada", ",")
	for host := 4; host < 256; host++ {
		code, name, _ := strings.Cut(countries[host%len(countries)], " ")
		record := mmdbtype.Map{"country": mmdbtype.Map{"iso_code": mmdbtype.String(code), "names": mmdbtype.Map{"en": mmdbtype.String(name)}}}
		if err := tree.Insert(&net.IPNet{IP: net.IP{203, 0, 113, byte(host)}, Mask: net.CIDRMask(32, 32)}, record); err != nil {
			t.Fatal(err)
		}
	}
	file, err := os.Create(filepath.Join(t.TempDir(), "world.mmdb"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := tree.WriteTo(file); err != nil {
		t.Fatal(err)
	}
	return file.Name()
}

func linkedSite(t *testing.T, servers int, opts Options) testSite {
	t.Helper()
	s := emptySite(t, opts)
	s.Publish(healthtest.Report(time.Now(), linkedModel(servers)), everyMinute)
	return s
}

func TestSlowAndCutLinksStandOut(t *testing.T) {
	s := linkedSite(t, 9, Options{})
	page := s.get("/models/linked").is(200)
	page.says("troubles", "12 pings: 3 cut, 1 slow (up to 400 ms)", "node-8", "3 pings: 3 cut", "From", "failed", "node-1", "From node-0", "400 ms")
	page.omits("troubles", "To node-8") // a link is blamed on one of its ends
	s.get("/api/v2/network?model=linked").is(200, `"count":12`, `"to":"`+idOf("node-8")+`","quality":"cut","seconds":null`,
		`{"from":"`+idOf("node-0")+`","to":"`+idOf("node-1")+`","quality":"slow","seconds":0.4}`, `"geography":null`, `"measured_at":null`)

	large := linkedSite(t, 999, Options{}).get("/models/linked").is(200)
	large.says("troubles", "6 cut, 1 slow", "node-998")
}

func TestRouteSaysWhetherItWasMeasured(t *testing.T) {
	s := linkedSite(t, 3, Options{})
	s.get("/models/linked").says("route", "Fastest route", "944 ms a token, estimated", "node-0", "248 ms", "node-1", "298 ms Slowest hop", "node-2", "Cut", "Back to the client 150 ms")
	s.Publish(judge.Assess(healthtest.Tried(healthtest.Observation(time.Now(), linkedModel(3)), 70*time.Millisecond, nil)), everyMinute)
	s.get("/models/linked").says("route", "Measured route", "210 ms a token, measured", "node-0", "70 ms").omits("route", "estimated", "Back to", "Slowest")
}

func TestWorldMap(t *testing.T) {
	path := writeWorld(t)
	s := linkedSite(t, 16, Options{GeoIP: path})
	page := s.get("/models/linked").is(200)
	page.says("world", "Natural Earth", "United States 3 servers", "Germany 2 servers", "4 more", "Singapore", "<Nowhere>", "No country is known for 1 server.")
	if dots := strings.Count(page.Body.String(), " cx=\"") - 2; dots != 11 { // two are icons
		t.Errorf("%d dots, want 11", dots)
	}
	s.get("/api/v2/network?model=linked").is(200, `{"country_code":"US","country":"United States","servers":3,"working":3}`, `"unplaced":1`)
	for _, opts := range []Options{{}, {GeoIP: path, HideAddresses: true}} {
		s := linkedSite(t, 16, opts)
		s.get("/models/linked").is(200).lacks(`id="world"`, "Germany")
		s.get("/api/v2/network?model=linked").is(200, `"geography":null`)
	}
}

func TestWhatIf(t *testing.T) {
	s := linkedSite(t, 6, Options{})
	s.get("/models/linked").says("in-use", "Versions", "2.3.0 3 servers", "48 of 48 blocks", "2.2.0 3 servers", "Precisions", "bfloat16 nf4 6 servers")
	s.get("/models/linked?stop=node-1").is(200).says("stop-answer", "Safe to stop.", "node-1", "Unconfirmed Unconfirmed", "By one server only 0 16", "Room for sessions 8 4")
	s.get("/models/linked?stop=node-1,NODE-4").is(200).says("stop-answer", "Not safe to stop.", "Unconfirmed Broken", "Would go missing Blocks 16–31", "32 of 48", "No route")
	s.get("/peers/"+idOf("node-1")).is(200, `href="/models/linked?stop=`+idOf("node-1")+`#what-if"`)
	s.get("/models/linked?stop=node-1,nobody").is(200).says("stop-answer", `"nobody"`).omits("stop-answer", "Safe")
	s.get("/models/linked?stop="+strings.Repeat("x", 6001)).is(400).says("stop-answer", "over 6000 bytes").says("servers", "node-1")

	const route = "/api/v2/what-if?stop="
	s.get(route+"node-1").is(200, `{"answer":"safe"`, `"would_go_missing":[]`)
	s.get(route+"node-1&stop="+idOf("node-4")).is(200, `{"answer":"unsafe"`, `"would_go_missing":[{"start":16,"end":32}]`, `"tokens_per_second":null`)
	s.get(route+"node-1&since=1h").is(200, `{"answer":"safe"`)
	s.get(route+"node-1&since=0s").is(200, `{"answer":"unknown"`).lacks(`"safe"`)
	s.get(route+"nobody").is(404, "no server has")
	s.get(route+"node-1&model=nope").is(404, "no model has")
	for _, bad := range []string{"", url.QueryEscape(" ,"), "node-1&since=soon", strings.Repeat("x", 6001)} {
		s.get(route + bad).is(400)
	}

	good := healthtest.Observation(time.Now(), linkedModel(6))
	for why, publish := range map[string]func(){
		"No node of the swarm answered": func() { s.Publish(judge.Assess(healthtest.Failed(time.Now(), good)), everyMinute) },
		"No crawl has been published":   func() { s.Publish(healthtest.Report(time.Now().Add(-time.Hour), linkedModel(6)), everyMinute) },
		"saved crawl":                   func() { s.Publish(judge.Assess(good), monitor.Status{Source: monitor.Replay}) },
	} {
		publish()
		s.get(route+"node-1").is(200, `{"answer":"unknown"`, why).lacks(`"safe"`)
		s.get("/models/linked?stop=node-1").says("stop-answer", "Unknown.", why)
	}
	emptySite(t, Options{}).get(route + "node-1").is(503)
}

func TestWhatIfGivesAwayNoHiddenName(t *testing.T) {
	s := linkedSite(t, 6, Options{HideNames: true})
	s.get("/api/v2/what-if?stop=node-1").is(404)
	s.get("/api/v2/what-if?stop="+idOf("node-1")).is(200, `{"answer":"safe"`).lacks("node-")

	s = linkedSite(t, 6, Options{PublicNameMinBlocks: 20}) // which hides names on the pages alone
	s.get("/api/v2/what-if?stop=node-1").is(200)
	s.get("/models/linked?stop=node-1").says("stop-answer", "no server has")
}

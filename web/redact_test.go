package web

import (
	"encoding/json"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

func writeGeoIP(t *testing.T) string { return testenv.GeoIP(t, "203.0.113.0/24") }

func TestLocations(t *testing.T) {
	var log sharedBuffer
	path := writeGeoIP(t)
	s := emptySite(t, Options{GeoIP: path, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	report := healthtest.Report(time.Now(), apiModels()...)
	relayed := report.Peer(idOf("south"))
	relayed.Connected = []string{"/ip4/203.0.113.1/tcp/1/p2p/" + idOf("bootstrap") + "/p2p-circuit"}
	relayed.Addrs = []string{"/ip6/2001:db8::1/tcp/1", "/dns4/example.org/tcp/1", "/ip4/192.168.1.1/tcp/1"}
	s.Publish(report, everyMinute)
	s.get("/api/v1/state").is(200, `"location":{"country":"Norway","countryCode":"NO","city":"Oslo"}`, `"location":{}`)
	s.get("/api/v2/peers/"+idOf("north")).is(200, `"location":{"country":"Norway","country_code":"NO","city":"Oslo"}`)
	s.get("/api/v2/peers/"+idOf("south")).is(200, `"location":null`)

	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	s.Publish(report, everyMinute)
	s.Publish(report, everyMinute)
	s.get("/api/v1/state").is(200).lacks("Oslo")
	if got := log.take(); strings.Count(got, "\n") != 1 {
		t.Errorf("log = %q, want one line", got)
	}
}

func TestHiddenAddressesAppearNowhere(t *testing.T) {
	models := apiModels()
	models[0].Repository = "http://203.0.113.50/lab/whole"
	models[0].Servers[0].Fields = map[string]any{
		"public_name": "http://203.0.113.51/", "endpoints": []any{"/dns4/secret.example.org/tcp/1", "2001:db8::52"},
		"addrs_signed": []any{203, 0, 113, 53}, "next_pings": map[string]any{"203.0.113.54": 0.1},
	}
	models[0].Servers[1].Fields = map[string]any{"public_name": "http://203.0.113.55/"}
	models[1].Servers[0].Fields = map[string]any{"start_block": "203.0.113.56"}
	report := judge.Assess(healthtest.Failed(time.Now(), healthtest.Observation(time.Now(), models...)))
	status := everyMinute
	status.Findings = []finding.Finding{finding.New(finding.RestartNeeded, finding.Facts{Text: "203.0.113.57", Detail: "lookup secret.example.org"})}
	before, _ := json.Marshal(report.Peer(idOf("gone")).LastFailure)

	secrets := []string{"203.0.113", "2001:db8", "secret.example.org", "gone.example.org", "203, 0, 113", "Oslo"}
	var shown strings.Builder
	for _, hide := range []bool{true, false} {
		s := emptySite(t, Options{HideAddresses: hide, GeoIP: writeGeoIP(t), Checker: &scriptedChecker{}})
		s.Publish(report, status)
		answers := []answer{s.askDiagnosis(idOf("gone"))}
		for _, path := range []string{
			"/api/v1/state", "/api/v1/is_reachable/" + idOf("gone"), "/metrics", "/api/v2/swarm", "/api/v2/model?model=lab/whole",
			"/api/v2/placement?model=lab/whole&blocks=1", "/badge.svg?model=lab/whole",
		} {
			answers = append(answers, s.get(path))
		}
		for _, p := range report.Peers {
			answers = append(answers, s.get("/api/v2/peers/"+p.ID))
		}
		for _, a := range answers {
			if a.is(200); hide {
				a.lacks(secrets...)
			}
			shown.WriteString(a.Body.String())
		}
		if hide {
			s.get("/api/v1/state").is(200, `"top_contributors":{"http://[hidden]/":24}`)
		}
	}
	for _, secret := range secrets {
		if !strings.Contains(shown.String(), secret) {
			t.Errorf("%s is not shown even without HideAddresses", secret)
		}
	}
	if after, _ := json.Marshal(report.Peer(idOf("gone")).LastFailure); string(after) != string(before) {
		t.Errorf("the published report was changed: %s", after)
	}
}

func TestHiddenNamesAppearNowhere(t *testing.T) {
	paths := []string{
		"/api/v1/state", "/metrics", "/api/v2/swarm", "/api/v2/model?model=gappy", "/api/v2/model?model=lab/whole", "/api/v2/events", "/events.atom",
		"/api/v2/peers/" + idOf("east"), "/api/v2/peers/" + idOf("tiny-visitor"), "/api/v2/peers/" + idOf("south"),
		"/", "/models/gappy", "/events", "/peers/" + idOf("tiny-visitor"),
	}
	for name, test := range map[string]struct {
		opts  Options
		shown string
	}{
		"only kept off pages": {Options{PublicNameMinBlocks: 10}, "east tiny-visitor south"},
		"below a size":        {Options{HideNames: true, PublicNameMinBlocks: 10}, "south"},
		"all":                 {Options{HideNames: true}, ""},
	} {
		s, all := fullSite(t, test.opts), ""
		for _, path := range paths {
			all += s.get(path).is(200).Body.String()
		}
		for _, server := range []string{"east", "tiny-visitor", "south"} {
			if found := regexp.MustCompile(`\b` + server + `\b`).MatchString(all); found != strings.Contains(test.shown, server) {
				t.Errorf("%s: whether %s is named is %t", name, server, found)
			}
		}
	}
}

// TestNoPageOrRouteShowsWhatIsHidden takes its addresses from the links and the table of routes, so it covers those added later.
func TestNoPageOrRouteShowsWhatIsHidden(t *testing.T) {
	secrets := []string{`203\.0\.113`, `(on port |tcp/)31330`, `127\.0\.0\.1`, `Oslo`, `Norway`, `\bsouth\b`, `tiny-visitor`, `rack-17`}
	for _, hide := range []bool{true, false} {
		s := fullSite(t, Options{HideAddresses: hide, HideNames: hide, GeoIP: writeGeoIP(t), Fleet: demoFleet(t)})
		replies := s.pagesFrom([]string{"/", "/models/lab/whole?stop=" + idOf("south"), "/peers/" + idOf("gone")}, kindOfPage)
		for _, route := range s.routes() {
			if route.Method != "" || route.ContentType == httpx.TypeStream || route.ID == "getOpenAPI" {
				continue
			}
			for _, peer := range []string{"south", "gone", "tiny-visitor"} {
				for _, query := range []string{"", "?format=csv", "?model=lab/whole", "?model=long", "?peer=" + idOf(peer)} {
					link := strings.Replace(route.Path, "{peer_id}", idOf(peer), 1) + query
					if _, asked := replies[link]; !asked && route.ID != "isReachable" {
						replies[link] = s.get(link)
					}
				}
			}
		}
		for _, secret := range secrets {
			pattern, found := regexp.MustCompile(secret), false
			for link, reply := range replies {
				if at := pattern.FindIndex(reply.Body.Bytes()); at != nil && hide {
					t.Errorf("%s shows %s: …%.160s", link, secret, reply.Body.Bytes()[max(0, at[0]-80):])
				} else if at != nil {
					found = true
				}
			}
			if !found && !hide {
				t.Errorf("%s is not shown even when nothing is hidden", secret)
			}
		}
	}
}

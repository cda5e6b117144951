package web

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

const pagePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'self'"

func TestEveryPageIsSafeAndStaysUnderTheBasePath(t *testing.T) {
	pages := fullSite(t, Options{BasePath: "/swarm", Fleet: demoFleet(t)}).everyPage()
	for _, path := range []string{"/fleet", "/events", "/diagnose", "/models/lab/whole", hostileModelPath, "/peers/" + idOf("former"), "/peers/" + idOf("hostile-4")} {
		if _, reached := pages["/swarm"+path]; !reached {
			t.Errorf("no link leads to %s", path)
		}
	}
	outside := []string{"https://example.org/lab/Whole-1.0", "https://huggingface.co/lab/Long-405B", "https://huggingface.co/lab/tuned", "https://lab.example.org/"}
	for path, page := range pages {
		page.header("Content-Security-Policy", pagePolicy).lacks("NaN", "Inf%", strings.Repeat("W", 601))
		if words := page.words("main"); strings.ContainsFunc(words, func(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }) {
			t.Errorf("%s shows a control character: %q", path, words)
		}
		ids := map[string]bool{}
		for _, element := range page.elements() {
			source, link, id := attribute(element, "src"), attribute(element, "href"), attribute(element, "id")
			switch {
			case element.Data == "style", (element.Data == "script" || element.Data == "img") && !strings.HasPrefix(source, "/swarm/static/"):
				t.Errorf("%s has a <%s> of its own", path, element.Data)
			case strings.HasPrefix(link, "http") && !slices.Contains(outside, link):
				t.Errorf("%s links to %s", path, link)
			case id != "" && ids[id]:
				t.Errorf("%s has #%s twice", path, id)
			}
			ids[id] = true
			for _, a := range element.Attr {
				if a.Key == "style" || strings.HasPrefix(a.Key, "on") {
					t.Errorf("%s has the attribute %s", path, a.Key)
				}
			}
		}
	}
}

func TestOverview(t *testing.T) {
	s := fullSite(t, Options{Title: "Lab swarm"})
	s.get("/").is(200, "<title>Lab swarm</title>").
		says("main", "2 of 3 official models are whole but unconfirmed;", "lacks blocks 50–59", "38 servers working", "1 joining", "1 unreachable", "1 offline").
		says("models", "Whole-1.0 Unconfirmed", "2 of 3 servers", "tokens/s", "Uptime", "Inference was not tried, since trials are off.").
		says("models", "gappy Broken Unofficial", "No online server for blocks 4–9", "Long-405B Unconfirmed Limited access").
		says("bootstrap", "Online", "24 hours 100%", "unknown").
		says("findings", "gone", "The connection was refused", "What to do:", "--port", "port_closed").
		says("contributors", "lab.example.org 20 blocks").
		says("events", "Whole-1.0 recovered").
		lacks("Stale", "/fleet")
	triedSite(t, Options{}).get("/").says("main", "Whole-1.0 is usable", "Whole-1.0 Healthy", "Measured 10 tokens/s")
}

func TestOverviewExplainsWhatItLacks(t *testing.T) {
	now := time.Now()
	good := tried(now.Add(-2 * time.Minute))
	never := healthtest.Failed(now, good)
	never.Reading = nil
	failing := finding.New(finding.StoreFailing, finding.Facts{Detail: "redis://secret"})
	for name, c := range map[string]struct {
		report        *judge.Report
		status        monitor.Status
		id            string
		says, notSaid string
	}{
		"first crawl":     {nil, everyMinute, "main", "The first crawl is in progress", "usable"},
		"first of others": {nil, monitor.Status{Role: monitor.Follower}, "main", "Waiting for the first published crawl", "in progress"},
		"never read":      {judge.Assess(never), everyMinute, "main", "The swarm cannot be read No node of the swarm answered.", "lists no model"},
		"empty":           {healthtest.Report(now), everyMinute, "main", "The swarm answers, but lists no model", "Stale"},
		"stale banner":    {judge.Assess(healthtest.Failed(now, good)), everyMinute, "stale", "No node of the swarm answered.", "Demo."},
		"stale verdict":   {judge.Assess(healthtest.Failed(now, good)), everyMinute, "main", "When last read: Whole-1.0 is usable", "Replay"},
		"too old":         {healthtest.Report(now.Add(-time.Hour), apiModels()...), everyMinute, "banners", "Stale data, last read", "Replay"},
		"demo":            {judge.Assess(good), monitor.Status{Source: monitor.Demo}, "banners", "Demo. The swarm and its past are simulated", "Stale"},
		"replay":          {judge.Assess(good), monitor.Status{Source: monitor.Replay, UpdatePeriod: time.Minute}, "banners", "Replay.", "Crawled every"},
		"follower":        {judge.Assess(good), monitor.Status{Role: monitor.Follower}, "age", "Follower", "Isolated"},
		"isolated":        {judge.Assess(good), monitor.Status{Role: monitor.Isolated}, "banners", "Isolated.", "Follower"},
		"own trouble":     {judge.Assess(good), monitor.Status{Findings: []finding.Finding{failing}}, "banners", "cannot save snapshots to its store", "secret"},
	} {
		t.Run(name, func(t *testing.T) {
			s := emptySite(t, Options{})
			s.Publish(c.report, c.status)
			s.get("/").is(200).says(c.id, c.says).lacks(c.notSaid)
			s.everyPage()
		})
	}
}

func TestPagesThatDoNotExist(t *testing.T) {
	s := crawledSite(t, Options{BasePath: "/swarm"})
	for path, cause := range map[string]string{
		"/nowhere":                "There is no such page",
		"/static/none.js":         "There is no such page",
		"/fleet":                  "There is no such page",
		"/events":                 "This monitor keeps no history",
		"/findings?code=none":     "No finding has that code",
		"/models/%3Cb%3E":         `No model has the name or ID "<b>"`,
		"/peers/none":             "No server has the name",
		"/peers/" + idOf("other"): "This peer announces no blocks",
	} {
		s.get("/swarm"+path).is(404).header("Content-Type", httpx.TypeHTML).says("main", cause)
	}
	s.get("/swarm/models").is(307).header("Location", "/swarm/")
	emptySite(t, Options{}).get("/models/gappy").is(503).says("main", "The first crawl has not finished")
}

func TestStaticFilesAreKeptOnlyByTheirVersion(t *testing.T) {
	s := emptySite(t, Options{})
	s.get(regexp.MustCompile(`/static/app\.js\?v=\w+`).FindString(s.get("/").Body.String())).is(200, "EventSource").header("Cache-Control", "public, max-age=31536000, immutable")
	s.get("/static/style.css?v=older").is(200).header("Content-Type", "text/css; charset=utf-8").header("Cache-Control", "no-cache")
}

func TestOverviewIsRenderedOnceForEachPublish(t *testing.T) {
	s := crawledSite(t, Options{})
	tag := s.get("/").Header().Get("ETag")
	s.view().Report.Models[0].ShortName = "changed behind its back"
	s.get("/").is(200).header("Content-Security-Policy", pagePolicy).lacks("behind its back")
	s.get("/", "If-None-Match", tag).is(304)
	s.Publish(s.view().Report, everyMinute)
	s.get("/", "If-None-Match", tag).is(200, "behind its back")
}

func TestOverviewOfAThousandServersIsSmall(t *testing.T) {
	models := healthtest.Large(1000)
	for _, m := range models {
		for i := range len(m.Servers) / 2 {
			m.Servers[i].State = judge.Unreachable
		}
	}
	s := fullSite(t, Options{})
	s.Publish(healthtest.Report(time.Now(), models...), everyMinute)
	size := s.get("/", "Accept-Encoding", "gzip").is(200).header("Content-Encoding", "gzip").Body.Len()
	if t.Logf("%d bytes compressed", size); size >= 50_000 {
		t.Error("the limit is 50 kB")
	}
	s.get("/").says("findings", "497 more of this kind")
	if n := strings.Count(s.get("/findings?code=port_closed").words("main"), "The connection was refused"); n != 500 {
		t.Errorf("the page of findings lists %d unreachable servers, want 500", n)
	}
}

func TestMarkupGrowsWithServersPlusBlocks(t *testing.T) {
	elements := func(servers, blocks int) int {
		m := healthtest.Large(4 * servers)[0]
		m.Blocks = blocks
		for i := range m.Servers {
			m.Servers[i].Start, m.Servers[i].End = i%(blocks/2), blocks/2+i%(blocks/2)+1
		}
		s := emptySite(t, Options{})
		s.Publish(healthtest.Report(time.Now(), m), everyMinute)
		return len(s.get("/models/model-0").is(200).elements())
	}
	const servers, blocks = 200, 400
	if both, apart := elements(servers, blocks), elements(servers, 2)+elements(1, blocks); both > apart+10*blocks {
		t.Errorf("%d elements for %d servers over %d blocks, and only %d for them apart", both, servers, blocks, apart)
	}
}

func TestPagesHideAddresses(t *testing.T) {
	secrets := []string{"203.0.113", "gone.example.org", "Oslo", "127.0.0.1:", ".example.org:8080"}
	for _, hide := range []bool{true, false} {
		s := fullSite(t, Options{HideAddresses: hide, GeoIP: writeGeoIP(t), Fleet: demoFleet(t)})
		shown := s.postDiagnosis(idOf("gone")).is(200).Body.String()
		for _, page := range s.everyPage() {
			shown += page.Body.String()
		}
		for _, secret := range secrets {
			if strings.Contains(shown, secret) == hide {
				t.Errorf("with HideAddresses %t, whether the pages have %q is wrong", hide, secret)
			}
		}
	}
}

func TestPagesHideTheNamesOfShortSpans(t *testing.T) {
	s := fullSite(t, Options{PublicNameMinBlocks: 10})
	for path, page := range s.everyPage() {
		if words := page.words("main"); strings.Contains(words, "tiny-visitor") || strings.Contains(words, " east ") {
			t.Errorf("%s names a short span: %s", path, words)
		}
	}
	s.get("/search?q=tiny-visitor").says("main", "No server in the swarm matches")
	s.get("/search?q=east").says("main", "No server in the swarm matches")
	s.get("/search?q=south").says("results", "south")
}

func (s testSite) postDiagnosis(target string) answer {
	form := url.Values{"peer": {target}}.Encode()
	return s.ask(http.MethodPost, "/diagnose", form, "Content-Type", "application/x-www-form-urlencoded")
}

func BenchmarkRenderOverview(b *testing.B) { benchmarkRender(b, "/") }

func BenchmarkRenderModel(b *testing.B) { benchmarkRender(b, "/models/model-0") }

// benchmarkRender measures the first request after a publish, with 1,000 servers in four models.
func benchmarkRender(b *testing.B, path string) {
	s, report := emptySite(b, Options{}), healthtest.Report(time.Now(), healthtest.Large(1000)...)
	for b.Loop() {
		s.Publish(report, everyMinute)
		b.ReportMetric(float64(s.get(path, "Accept-Encoding", "gzip").is(200).Body.Len()), "gzip-bytes")
	}
}

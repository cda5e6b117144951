//go:build integration

package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/swarmvitals/swarmvitals/internal/ratelimit"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

// stallingSite is a site whose replies a test can hold up, as a slow link or a frozen monitor does.
type stallingSite struct {
	url     string
	stalled sync.RWMutex
}

func (s testSite) stalling() *stallingSite {
	link := &stallingSite{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.ServeHTTP(stallingWriter{w, link}, r) }))
	s.t.Cleanup(func() {
		s.Close()
		server.Close()
	})
	link.url = server.URL
	return link
}

// stall holds up every reply until resume is called, or the test ends.
func (s *stallingSite) stall(t *testing.T) (resume func()) {
	s.stalled.Lock()
	resume = sync.OnceFunc(s.stalled.Unlock)
	t.Cleanup(resume)
	return resume
}

type stallingWriter struct {
	http.ResponseWriter
	site *stallingSite
}

func (w stallingWriter) Write(p []byte) (int, error) {
	w.site.stalled.RLock()
	defer w.site.stalled.RUnlock()
	return w.ResponseWriter.Write(p)
}

func (w stallingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (b *browser) on(t *testing.T) *browser { return &browser{t: t, ctx: b.ctx} }

// expect checks that a JavaScript expression is true now.
func (b *browser) expect(what, expression string) {
	b.t.Helper()
	if got := b.text(expression); got != "true" {
		b.t.Errorf("%s: got %s", what, got)
	}
}

// centre scrolls an element into view, and returns its middle.
func (b *browser) centre(selector string) (x, y float64) {
	b.t.Helper()
	at := b.text(fmt.Sprintf(`(e => (e.scrollIntoView({block: "center"}), (r => [r.x + r.width / 2, r.y + r.height / 2].join(" "))(e.getBoundingClientRect())))(%s)`, element(selector)))
	if _, err := fmt.Sscan(at, &x, &y); err != nil {
		b.t.Fatal(err)
	}
	return x, y
}

// click is the nth click of the mouse in quick succession.
func (b *browser) click(x, y float64, nth int) {
	b.t.Helper()
	b.do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(nth)))
}

func (b *browser) clipboard() string {
	b.t.Helper()
	b.text(`document.body.append(Object.assign(document.createElement("textarea"), {id: "pasted"}))`)
	b.press("#pasted", "")
	if _, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Commands: []string{"paste"}}); err != nil {
		b.t.Fatal(err)
	}
	b.waitFor(element("#pasted") + ".value")
	return b.text(element("#pasted") + ".value")
}

// beatEverySecond makes the page ask for quicker heartbeats than it would.
func (b *browser) beatEverySecond() {
	b.t.Helper()
	b.text(`(document.documentElement.dataset.heartbeat = 1, dispatchEvent(new Event("online")))`)
}

func TestIntegrationBrowserInUse(t *testing.T) {
	b, link := startBrowser(t), fullSite(t, Options{}).stalling()
	for name, test := range map[string]func(*testing.T, *browser, *stallingSite){
		"a frozen monitor": testFrozenMonitor, "a refused stream": testRefusedStream, "a slow link": testSlowLink,
		"a number out of range": testNumberOutOfRange, "a long table": testLongTable, "links and filters": testLinksAndFilters,
		"an answer and its question": testAnswerAndQuestion, "pins": testPins, "layout": testLayout,
		"the reader's place": testReadersPlace, "a live filter": testLiveFilter, "the theme": testTheme, "a phone": testPhone,
	} {
		t.Run(name, func(t *testing.T) {
			b.on(t).resize(1280, "light")
			test(t, b.on(t), link)
		})
	}
}

func testFrozenMonitor(t *testing.T, b *browser, link *stallingSite) {
	b.open(link.url + "/")
	b.text(`(delays => (window.delays = delays, (real => window.setTimeout = (f, ms) => (delays.push(ms), real(f, ms)))(setTimeout), dispatchEvent(new Event("online"))))([])`)
	b.expect("the page gives up on a silent stream after one heartbeat and before two", `delays.length > 0 && delays.every(ms => ms > 15000 && ms <= 30000)`)
	b.beatEverySecond()
	b.waitFor(`delays.filter(ms => ms < 2000).length > 4`) // each heartbeat renews the wait
	b.waitFor(element("#disconnected") + ".hidden")
	resume := link.stall(t)
	b.waitFor("!" + element("#disconnected") + ".hidden")
	resume()
	b.waitFor(element("#disconnected") + ".hidden")
}

func testRefusedStream(t *testing.T, b *browser, _ *stallingSite) {
	s := crawledSite(t, Options{InFlight: ratelimit.NewInFlight(0)})
	b.open(s.url() + "/")
	b.beatEverySecond()
	s.Publish(healthtest.Report(time.Now(), pageModels()...), everyMinute)
	b.waitForText("#models", "Long-405B")
	b.expect("a page that polls shows no banner", element("#disconnected")+".hidden")
}

func testSlowLink(t *testing.T, b *browser, link *stallingSite) {
	b.open(link.url + "/models/long")
	resume := link.stall(t)
	b.press("#host [name=blocks]", "30")
	b.press("#placement [data-copy]", kb.Enter)
	b.press("#filter", "rack-1")
	for _, sort := range []string{"name", "-throughput", "-throughput"} {
		b.press(`th a[href*="sort=`+sort+`"]`, kb.Enter)
	}
	resume()
	b.waitForText("#placement [data-copy]", "Copied")
	if command := b.clipboard(); !strings.Contains(command, "--num_blocks 30") {
		t.Errorf("the copied command is from before the change: %s", command)
	}
	b.waitForText("th[aria-sort=ascending]", "Throughput")
	b.waitForText("#servers .count", "11 of 30")
}

func testAnswerAndQuestion(t *testing.T, b *browser, link *stallingSite) {
	shows := func(selector, text string) string {
		return fmt.Sprintf("%s.innerText.includes(%q)", element(selector), text)
	}
	b.open(link.url + "/models/lab/whole?stop=gone&blocks=3")
	b.waitFor(shows("#stop-answer", "Safe to stop."))
	resume := link.stall(t)
	b.press("#stop", "north, south")
	b.expect("the last answer is not shown under new names", "!"+shows("#stop-answer", "Safe to stop."))
	b.expect("the answer to another question stays", shows("#placement", "--num_blocks"))
	b.press("#host [name=blocks]", "5")
	b.expect("the last range is not shown under a new number", "!"+shows("#placement", "--num_blocks"))
	resume()
	b.waitFor(shows("#stop-answer", "Not safe to stop."))

	b.press("#stop", "gone")
	b.waitFor(shows("#stop-answer", "Safe to stop."))
	b.beatEverySecond()
	resume = link.stall(t)
	b.waitFor("!" + element("#disconnected") + ".hidden")
	b.expect("a page that has lost the monitor calls nothing safe", "!"+shows("#stop-answer", "Safe to stop."))
	resume()
	b.waitFor(shows("#stop-answer", "Safe to stop."))
}

func testNumberOutOfRange(_ *testing.T, b *browser, link *stallingSite) {
	b.open(link.url + "/models/long")
	for _, typed := range []string{"127", "0", "-1"} {
		b.press("#host [name=blocks]", "30")
		b.waitForText("#command", "--num_blocks 30")
		b.press("#host [name=blocks]", typed)
		b.waitForText("#placement", "from 1 to 126")
		b.expect("no command is left for "+typed, "!"+element("#command"))
	}
	b.press("#host [name=blocks]", kb.Backspace)
	b.waitForText("#placement", "The server fills the GPU")
}

func testLongTable(t *testing.T, b *browser, _ *stallingSite) {
	s := emptySite(t, Options{})
	publish := func(round int) {
		models := healthtest.Large(200)
		for i, server := range models[0].Servers {
			server.Fields["cache_tokens_left"] = 100_000 * (1 + (i*7+round*13)%50)
		}
		s.Publish(healthtest.Report(time.Now(), models...), everyMinute)
	}
	publish(0)
	b.open(s.url() + "/models/model-0?sort=-cache")
	b.expect("a shared link opens at the table", "Math.abs("+element("#servers")+".getBoundingClientRect().top) < 40")
	b.centre("tbody tr:nth-child(25)")
	top := b.text("scrollY")
	for round := 1; round < 3; round++ {
		publish(round)
		b.waitFor(fmt.Sprintf("document.documentElement.dataset.swarm === %q", s.view().Version))
		b.expect("a live update leaves the window where it is", "(await new Promise(requestAnimationFrame), Math.abs(scrollY - "+top+") < 3 || scrollY - "+top+")")
	}
	b.press("#filter", "host-1")
	b.waitFor(`location.hash === "#servers"`)
}

func testLinksAndFilters(_ *testing.T, b *browser, link *stallingSite) {
	b.open(link.url + "/")
	b.press(`.hero a[href*="state=unreachable"]`, kb.Enter)
	b.waitForText("#results", "gone")
	b.expect("only the unreachable server is listed", `document.querySelectorAll("#results > li").length === 1`)
	b.text(fmt.Sprintf(`(getSelection().selectAllChildren(%s), %s.value = String(getSelection()))`, element("#results .peer"), element("#find")))
	b.text(element("#find") + ".form.requestSubmit()")
	b.waitForText("h1", "Results for")
	b.waitForText("#results", "gone")

	b.open(link.url + "/models/lab/whole")
	b.press(`#summary a[href*="state=unreachable"]`, kb.Enter)
	b.waitForText("#servers .count", "1 of 3")

	b.open(link.url + "/findings")
	b.press("#code", "port_closed")
	b.waitFor(`[...document.querySelectorAll("main .kind")].map(e => e.innerText).join() === "port_closed"`)
}

func testPins(t *testing.T, b *browser, link *stallingSite) {
	t.Cleanup(func() { b.text("localStorage.clear()") })
	b.open(link.url + "/")
	for _, name := range []string{"north", "south"} {
		b.text(fmt.Sprintf("location.assign(%q)", "/peers/"+idOf(name)))
		b.waitForText("h1", name)
		b.press("#hero [data-pin]", kb.Enter)
		b.text("history.back()")
		b.waitForText("#pinned", name)
	}
	x, y := b.centre("#pinned [data-pin]")
	b.click(x, y, 1)
	b.waitFor(`document.querySelectorAll("#pinned [data-pin]").length === 1`)
	b.click(x, y, 2)
	b.expect("a double click removes one pin", `JSON.parse(localStorage["swarmvitals:pins"]).length === 1`)
}

func testLayout(t *testing.T, b *browser, link *stallingSite) {
	b.open(link.url + "/")
	for _, selector := range []string{".model .tag[title]", ".model .strip g"} {
		x, y := b.centre(selector)
		b.expect("the pointer reaches the tooltip of "+selector, fmt.Sprintf(`Boolean(document.elementFromPoint(%v, %v).closest("[title], .strip"))`, x, y))
	}

	s := emptySite(t, Options{})
	s.Publish(healthtest.Report(time.Now(), healthtest.Model{Prefix: "m", Blocks: 126, Servers: []healthtest.Server{{
		Name: "the-institute-of-very-long-names.example.org", Start: 100, End: 126, Throughput: 1234567, Capped: true,
		Fields: map[string]any{"version": "2.3.0.dev2+g1a2b3c4d", "forward_rps": 1234567.0, "network_rps": 1234567.0, "cache_tokens_left": 1 << 30},
	}}}), everyMinute)
	b.open(s.url() + "/models/m")
	for _, width := range []int64{1110, 1280} {
		b.resize(width, "light")
		b.expect("the table shows all of its last column", `[...document.querySelectorAll("#servers .card, #servers td")]
		.filter(e => e.scrollWidth > e.clientWidth).map(e => [e.className, e.scrollWidth, e.clientWidth]).join() || true`)
	}

	const brokenHeader = `[...document.querySelectorAll(".top :is(.brand span, nav a, #theme, #find)")]
		.filter(e => e.scrollWidth > e.clientWidth + 1 || e.clientWidth < 20 || e.getBoundingClientRect().right > innerWidth).map(e => e.outerHTML).join()`
	f := demoFleet(t)
	for _, opts := range []Options{{Fleet: f, NoSwarm: true}, {Fleet: f}} {
		b.open(fullSite(t, opts).url() + "/")
		for _, width := range []int64{360, 850, 1110} {
			b.resize(width, "light")
			if broken := b.text(brokenHeader); broken != "" {
				t.Errorf("at %d px the header cuts off %s", width, broken)
			}
		}
	}
}

//go:build integration

package web

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// browser is one tab of a real Chromium. It works the pages by keyboard.
type browser struct {
	t   *testing.T
	ctx context.Context

	mu      sync.Mutex
	console []string
}

func startBrowser(t *testing.T) *browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Program(t, "chromium")), chromedp.DisableGPU, chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	limited, endLimit := context.WithTimeout(context.WithoutCancel(t.Context()), 8*time.Minute)
	allocator, endAllocator := chromedp.NewExecAllocator(limited, options...)
	ctx, endTab := chromedp.NewContext(allocator)
	b := &browser{t: t, ctx: ctx}
	var reading sync.WaitGroup
	t.Cleanup(func() {
		endTab()
		endAllocator()
		endLimit()
		reading.Wait()
	})
	b.do(chromedp.EmulateViewport(1280, 800))
	messages := chromedp.Console(ctx)
	reading.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			b.mu.Lock()
			if message.Type != chromedp.ConsoleDebug {
				b.console = append(b.console, message.String()+" "+message.URL)
			}
			b.mu.Unlock()
		}
	})
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) open(url string) {
	b.t.Helper()
	b.do(chromedp.Navigate(url))
}

// text returns the value of a JavaScript expression as text.
func (b *browser) text(expression string) string {
	b.t.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("(async () => String(await ("+expression+")))()", chromedp.EvalAwaitPromise))
	if err != nil {
		b.t.Fatalf("%.200s: %v", expression, err)
	}
	return text
}

// waitFor returns once a JavaScript expression is true of a loaded page. It throws, harmlessly, while the page changes.
func (b *browser) waitFor(expression string) {
	b.t.Helper()
	testenv.WaitFor(b.t, expression, func() bool {
		holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.readyState === "complete" && Boolean(`+expression+`)`))
		return holds
	})
}

func element(selector string) string { return fmt.Sprintf("document.querySelector(%q)", selector) }

func (b *browser) waitForText(selector, text string) {
	b.t.Helper()
	b.waitFor(fmt.Sprintf("%s.innerText.includes(%q)", element(selector), text))
}

// press focuses an element, selects any text in it, and types.
func (b *browser) press(selector, keys string) {
	b.t.Helper()
	b.waitFor(fmt.Sprintf("(e => (e.focus(), e.select?.(), document.activeElement === e))(%s)", element(selector)))
	b.do(chromedp.KeyEvent(keys))
}

func (b *browser) resize(width int64, scheme string) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(width, 800))
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		b.t.Fatal(err)
	}
}

// checkConsole fails for whatever the pages have logged, which includes breaches of their policy and failed requests.
func (b *browser) checkConsole() {
	b.t.Helper()
	const last = "the end of the test"
	b.text(fmt.Sprintf("console.log(%q)", last))
	testenv.WaitFor(b.t, "the console's messages", func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		return len(b.console) > 0 && strings.Contains(strings.Join(b.console, "\n"), last)
	})
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, message := range b.console {
		if !strings.Contains(message, last) {
			b.t.Errorf("console: %s", message)
		}
	}
}

// url serves the site until the test ends, and returns its URL.
func (s testSite) url() string {
	addr, stop := s.start()
	s.t.Cleanup(func() { _ = stop() })
	return "http://" + addr + s.site.BasePath
}

func TestIntegrationBrowserFindsAndDiagnosesAServerOfTheDemo(t *testing.T) {
	for name, base := range map[string]string{"at the root": "", "under a base path, through nginx": "/swarm"} {
		t.Run(name, func(t *testing.T) {
			_, site := testenv.Serve(t, "demo", "--update-period", "2s", "--base-path", base)
			if base != "" {
				site = startNginx(t, site)
			}
			b := startBrowser(t)
			b.open(site + "/")
			b.waitForText("#banners", "Demo.")
			b.waitForText("h1", "usable")

			b.do(chromedp.KeyEvent("/"))
			b.waitFor(`document.activeElement.id === "find"`)
			b.press("#find", "Glacier"+kb.Enter)
			b.waitForText("#results", "glacier-institute")
			b.press("#results a", kb.Enter)
			b.waitForText("#peer-id", idOf("glacier-institute"))
			b.press("#diagnose button", kb.Enter)
			b.waitForText("#diagnosis", "Reachable.")
			b.waitForText("#diagnosis ol", "Call the server")

			b.text("window.notReloaded = true")
			b.waitFor(fmt.Sprintf("%s.innerText !== %q", element("#age"), b.text(element("#age")+".innerText")))
			if b.text("window.notReloaded") != "true" || !strings.Contains(b.text(element("#diagnosis")+".innerText"), "Reachable.") {
				t.Error("a live update reloaded the page or lost the diagnosis")
			}

			b.press("[data-pin]", kb.Enter)
			b.press(".brand", kb.Enter)
			b.waitForText("#pinned", "glacier-institute")
			b.press("#pinned [data-pin]", kb.Enter)
			b.waitFor(element("#pinned") + ".hidden")
			b.checkConsole()
		})
	}
}

func TestIntegrationBrowserKeepsItsPlaceThroughLiveUpdates(t *testing.T) {
	s, b := fullSite(t, Options{}), startBrowser(t)
	addr, stop := s.start()
	b.open("http://" + addr + "/models/long")
	b.press("#host [name=blocks]", "30")
	b.waitForText("#command", "--num_blocks 30")
	b.press(`th a[href*="sort=-throughput"]`, kb.Enter)
	b.waitForText("tbody tr", "rack-29")
	b.press("#filter", "rack-1")
	b.waitForText("#servers .count", "11 of 30")

	place := fmt.Sprintf(`[document.activeElement.id, document.activeElement.value, document.activeElement.selectionStart, %s.scrollTop,
		location.search]`, element(".map-lanes"))
	top := element("#filter") + ".getBoundingClientRect().top"
	b.text(element(".map-lanes") + ".scrollTop = 100")
	b.text(element("#filter") + `.scrollIntoView({block: "center"})`)
	before, topBefore := b.text(place), b.text(top)
	models := pageModels()
	models[2].Servers[19].State = judge.Unreachable
	report := healthtest.Report(time.Now(), models...)
	s.Publish(report, everyMinute)
	b.waitForText("tbody tr", "Unreachable")
	if after := b.text(place); after != before || !strings.HasPrefix(after, "filter,rack-1,6,100,") {
		t.Errorf("focus, text, caret, scroll and query were %s, and are %s", before, after)
	}
	if b.text("scrollY > 500 && Math.abs("+top+" - "+topBefore+") < 3") != "true" {
		t.Errorf("the filter was %s px from the top of the window, and is %s px from it", topBefore, b.text(top))
	}

	b.press("#servers .help", kb.Enter)
	b.waitForText(":popover-open", "Anyone can announce any name")
	s.Publish(judge.Assess(healthtest.Failed(time.Now(), healthtest.Observation(time.Now(), models...))), everyMinute)
	b.waitForText("#stale", "Stale data")
	b.waitFor(`document.title.startsWith("Stale")`)
	b.checkConsole()

	if err := stop(); err != nil {
		t.Fatal(err)
	}
	b.waitFor("!" + element("#disconnected") + ".hidden")
}

func TestIntegrationBrowserCopiesAHostileModelAsText(t *testing.T) {
	b := startBrowser(t)
	b.open(fullSite(t, Options{}).url() + "/")
	b.press("#models article:last-of-type h3 a", kb.Enter)
	for _, name := range []string{hostileNames[0], hostileNames[1], "\uFFFDgnp.exe\uFFFD[31m"} {
		b.waitForText("#servers", name)
	}
	b.press("#placement [data-copy]", kb.Enter)
	b.waitForText("#placement [data-copy]", "Copied")
	script := `python() { printf '%s\n' "$@"; }; ` + b.clipboard()
	output, err := exec.Command(testenv.Program(t, "bash"), "-c", script).CombinedOutput()
	if want := "\nPATH_TO_MODEL\n--dht_prefix=" + hostilePrefix + "\n"; err != nil || !strings.Contains(string(output), want) {
		t.Errorf("the pasted command passes %q, %v; want %q among them", output, err, want)
	}
	b.checkConsole()
}

func TestIntegrationBrowserWithoutJavaScript(t *testing.T) {
	site, b := fullSite(t, Options{BasePath: "/swarm"}).url(), startBrowser(t)
	if _, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true}); err != nil {
		t.Fatal(err)
	}
	b.open(site + "/models/long")
	b.waitFor(`!document.documentElement.classList.contains("js")`)
	b.press("#host [name=blocks]", "30"+kb.Enter)
	b.waitForText("#command", "--num_blocks 30")
	b.press("#filter", "rack-1"+kb.Enter)
	b.waitForText("#servers .count", "11 of 30")
	b.press(`th a[href*="sort=-throughput"]`, kb.Enter)
	b.waitForText("tbody tr", "rack-19")
	b.waitForText("#command", "--num_blocks 30")
	b.press("#find", "gone"+kb.Enter)
	b.press("#results a", kb.Enter)
	b.press("#diagnose button", kb.Enter)
	b.waitForText("#diagnosis", "Not reachable.")
}

// sideways is how far a page scrolls sideways. The room that is kept for a scroll bar can make it narrower than the window.
const sideways = "Math.max(0, document.documentElement.scrollWidth - document.documentElement.clientWidth)"

func TestIntegrationBrowserFindsEveryPageAccessible(t *testing.T) {
	axe, err := os.ReadFile(os.Getenv("AXE_CORE_JS"))
	if err != nil {
		t.Fatalf("this test needs AXE_CORE_JS to name axe.min.js of the npm package axe-core; .ci/run shows how to install it: %v", err)
	}
	f := demoFleet(t)
	site, troubled, b := fullSite(t, Options{Fleet: f}).url(), emptySite(t, Options{}), startBrowser(t)
	audit := func(page string) {
		t.Helper()
		b.do(chromedp.Evaluate[chromedp.Void](string(axe)))
		for scheme, width := range map[string]int64{"light": 1280, "dark": 360} {
			b.resize(width, scheme)
			if faults := b.text(`(await axe.run({resultTypes: ["violations"], preload: false})).violations
				.filter(v => v.impact === "serious" || v.impact === "critical").map(v => v.id + " " + v.nodes[0].html).join("\n")`); faults != "" {
				t.Errorf("%s, %s at %d px: %s", page, scheme, width, faults)
			}
		}
		for _, width := range []int64{360, 600, 850, 1110} {
			b.resize(width, "light")
			if excess := b.text(sideways); excess != "0" {
				t.Errorf("%s scrolls sideways by %s px at %d px", page, excess, width)
			}
		}
	}
	for _, path := range []string{
		"/", "/models/long", hostileModelPath, "/peers/" + idOf("hostile-4"), "/peers/" + idOf("former"),
		"/search?q=nor", "/events", "/fleet", "/fleet/" + f.Report().Endpoints[0].ID,
	} {
		b.open(site + path)
		audit(path)
	}
	b.open(site + "/diagnose?peer=" + idOf("gone"))
	b.press("#target", kb.Enter)
	b.waitForText("#diagnosis", "Not reachable.")
	audit("a diagnosis")

	b.open(troubled.url() + "/")
	troubled.Publish(judge.Assess(healthtest.Failed(time.Now(), healthtest.Observation(time.Now(), apiModels()...))),
		monitor.Status{Source: monitor.Demo, Role: monitor.Isolated})
	b.waitForText("#stale", "Stale data")
	audit("a stale overview")
	b.checkConsole()
}

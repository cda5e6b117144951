//go:build integration

package web

import (
	"os"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

func TestIntegrationBrowserAsksWhatIfAndReadsTheNetwork(t *testing.T) {
	axe, err := os.ReadFile(os.Getenv("AXE_CORE_JS"))
	if err != nil {
		t.Fatalf("this test needs AXE_CORE_JS to name axe.min.js of the npm package axe-core: %v", err)
	}
	s, b := linkedSite(t, 6, Options{GeoIP: writeWorld(t)}), startBrowser(t)
	b.open(s.url() + "/models/linked")
	b.do(chromedp.Evaluate[chromedp.Void](string(axe)))
	audit := func() {
		t.Helper()
		for scheme, width := range map[string]int64{"light": 360, "dark": 1280} {
			b.resize(width, scheme)
			if faults := b.text(`(await axe.run("#summary, #next, #network, #troubles, #world, #roll-out", {resultTypes: ["violations"], preload: false})).violations
				.map(v => v.id + " " + v.nodes[0].html).join("\n")`); faults != "" {
				t.Errorf("%s at %d px: %s", scheme, width, faults)
			}
			if cramped := b.text(`[...document.querySelectorAll("html, #network .card, #roll-out .card, #route .list, #next .card")]
				.filter(e => e.scrollWidth > e.clientWidth + 1 || e.clientWidth < 12).map(e => [e.scrollWidth, e.clientWidth, e.outerHTML.slice(0, 200)])`); cramped != "" {
				t.Errorf("at %d px there is no room for %s", width, cramped)
			}
		}
	}

	b.press("#stop", "node-1")
	b.waitForText("#stop-answer", "Safe to stop.")
	model := linkedModel(6)
	model.Servers[4].State = judge.Unreachable
	s.Publish(healthtest.Report(time.Now(), model), everyMinute)
	b.waitForText("#stop-answer", "would lose blocks 16–31")
	if typed := b.text("[document.activeElement.value, location.search]"); typed != "node-1,?stop=node-1" {
		t.Errorf("after a live update, the text and the query are %s", typed)
	}
	audit()

	s.Publish(healthtest.Report(time.Now(), linkedModel(999)), everyMinute)
	b.waitForText("#troubles", "node-998")
	b.waitForText("#stop-answer", "Safe to stop.")
	audit()
	b.checkConsole()
}

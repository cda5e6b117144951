//go:build integration

package web

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

func (b *browser) waitForPublish(s testSite) {
	b.t.Helper()
	b.waitFor(fmt.Sprintf("document.documentElement.dataset.swarm === %q", s.view().Version))
}

func testReadersPlace(t *testing.T, b *browser, _ *stallingSite) {
	s, report := emptySite(t, Options{}), healthtest.Report(time.Now(), healthtest.Large(400)...)
	s.Publish(report, everyMinute)
	link := s.stalling()
	b.open(link.url + "/models/model-0")
	resume := link.stall(t)
	b.press("#filter", "host")
	b.press("#next-page", kb.Enter)
	resume()
	b.waitFor(`location.search.includes("page=2") && location.search.includes("q=host")`)

	b.text(element("#filter") + ".scrollIntoView()")
	const place = `Math.round(document.getElementById("filter").getBoundingClientRect().top)`
	before := b.text(place)
	b.press("#filter", "nobody")
	b.waitForText("#servers", "No server matches")
	b.expect("narrowing the table leaves its filter in place", "Math.abs("+place+" - "+before+") < 2 || "+place)

	s.Publish(nil, everyMinute)
	b.waitFor("!" + element("#restarted") + ".hidden")
	s.Publish(report, everyMinute)
	b.waitForPublish(s)
	b.expect("a restart with nothing leaves the reader in place", fmt.Sprintf(
		`Math.abs(%s - %s) < 2 && document.activeElement.value === "nobody" && %s.hidden`, place, before, element("#restarted")))
}

func testLiveFilter(t *testing.T, b *browser, _ *stallingSite) {
	s := emptySite(t, Options{})
	publish := func(end int) {
		servers := []healthtest.Server{{Name: "up", End: end}, {Name: "gone", End: 2, State: judge.Unreachable}}
		s.Publish(healthtest.Report(time.Now(), healthtest.Model{Prefix: "m", Blocks: 4, Servers: servers}), everyMinute)
	}
	publish(4)
	b.open(s.url() + "/findings")
	b.press("#code", "port_closed")
	b.waitFor(element("#code [selected]") + `.value === "port_closed"`)
	publish(3)
	b.waitForPublish(s)
	b.expect("the filter shows the code in force", element("#code")+`.value === "port_closed"`)
}

func testTheme(t *testing.T, b *browser, link *stallingSite) {
	t.Cleanup(func() { b.text("localStorage.clear()") })
	b.open(link.url + "/")
	b.text(`document.documentElement.dataset.base = "/swarms/east"`)
	b.press("#theme", kb.Enter)
	b.open(link.url + "/")
	b.expect("another swarm has the same theme", `document.documentElement.dataset.theme === "dark"`)
}

// brokenNames lists the names and ranges that would fit on a line and stand on two.
const brokenNames = `(() => {
	const broken = [], walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
	while (walker.nextNode()) {
		for (const match of walker.currentNode.data.matchAll(/rack-\d+|Long-405B|tiny-visitor|…\w{6}/g)) {
			const range = new Range();
			range.setStart(walker.currentNode, match.index);
			range.setEnd(walker.currentNode, match.index + match[0].length);
			const lines = new Set([...range.getClientRects()].map((box) => Math.round(box.top)));
			if (lines.size > 1 && !walker.currentNode.parentElement.closest("pre")) broken.push(walker.currentNode.data);
		}
	}
	return broken.join() || true;
})()`

func testPhone(t *testing.T, b *browser, _ *stallingSite) {
	site := fullSite(t, Options{Fleet: demoFleet(t)}).url()
	b.resize(360, "light")
	for _, path := range []string{"/events", "/report", "/findings", "/"} {
		b.open(site + path)
		b.expect("no name breaks on "+path, brokenNames)
	}
	b.expect("the pages stand in one row", `new Set([...document.querySelectorAll(".top nav a")].map(a => a.offsetTop)).size === 1`)
}

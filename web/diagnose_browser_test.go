//go:build integration

package web

import (
	"testing"

	"github.com/chromedp/chromedp/kb"
)

func TestIntegrationBrowserKeepsADiagnosisThroughBackAndReload(t *testing.T) {
	checker := &scriptedChecker{}
	site, b := twinsSite(t, Options{Checker: checker}).url(), startBrowser(t)
	for page, control := range map[string]string{"/peers/" + idOf("gone"): "#diagnose button", "/diagnose?peer=gone": "#target"} {
		b.open(site + page)
		b.press(control, kb.Enter)
		b.waitFor(`location.search.includes("diagnosis=")`)
		b.text("window.old = true, setTimeout(() => location.reload())")
		b.waitFor("!window.old")
		b.waitForText("#diagnosis", "Not reachable.")
		b.press(".brand", kb.Enter)
		b.waitFor(element("#findings, #models"))
		b.text("setTimeout(() => history.back())")
		b.waitForText("#diagnosis", "Not reachable.")
	}
	b.open(site + "/diagnose?peer=gone")
	b.press("#target", kb.Enter)
	b.waitFor(`location.search.includes("diagnosis=")`)
	b.press("#target", "nobody"+kb.Enter)
	b.waitForText("#diagnosis", "Not checked.")
	b.expect("the address names no earlier diagnosis", `location.search === ""`)
	if got := len(checker.checked()); got < 2 || got > 3 {
		t.Errorf("%d checks, want one for each press", got)
	}
}

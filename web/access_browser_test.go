//go:build integration

package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// manualsLocation returns the location block of the manual's nginx recipe, for a path and an upstream.
func manualsLocation(t *testing.T, base, upstream string) string {
	t.Helper()
	block := regexp.MustCompile(`location / \{[^}]*\}`).FindString(testenv.Manual(t, "run-a-monitor.md"))
	if block == "" {
		t.Fatal("the manual has no recipe")
	}
	return strings.NewReplacer("location /", "location "+base+"/", "127.0.0.1:5000", upstream).Replace(block)
}

func TestIntegrationBrowserSignsInBehindTheManualsNginx(t *testing.T) {
	b := startBrowser(t)
	for name, base := range map[string]string{"at the root": "", "under a base path": "/swarm"} {
		t.Run(name, func(t *testing.T) {
			b, front := b.on(t), testenv.FreeAddr(t)
			site, peerPage := "http://"+front+base, "/peers/"+idOf("north")
			s := crawledSite(t, Options{Token: token, HideAddresses: true, PublicURL: site, Alerts: alertsOn(t, apiModels()...), Checker: &scriptedChecker{}})
			upstream, stop := s.start()
			t.Cleanup(func() { _ = stop() })
			folder := runNginx(t, front, manualsLocation(t, base, upstream))

			b.open(site + peerPage)
			b.waitForText("#addresses", "Signing in shows")
			b.press("#addresses a", kb.Enter)
			b.press("#token", token+kb.Enter)
			b.waitForText("#addresses", northsAddress)
			b.expect("scripts cannot read the cookie", `document.cookie === ""`)

			b.open(site + "/alerts")
			b.press(`#firing a[href*="subject=gappy"]`, kb.Enter)
			b.waitFor(element("#add-silence [name=subject]") + `.value === "gappy"`)
			b.press("#add-silence [name=reason]", "New driver"+kb.Enter)
			b.waitForText("#silenced", "gappy")
			b.waitForText("#silences", "New driver")

			b.open(site + "/diagnose")
			b.press("#target", "/ip4/203.0.113.9/tcp/31330/p2p/"+idOf("north")+kb.Enter)
			b.waitForText("#diagnosis", "203.0.113.9")

			b.open(site + "/alerts")
			b.press("#viewer button", kb.Enter)
			b.waitForText("#viewer", "Sign in")
			b.waitForText("#silenced", "gappy")
			b.expect("a visitor sees no reason and no receiver", `!/New driver|\bops\b/.test(document.body.innerText)`)

			b.open(SignInLink(site, token, true))
			b.waitForText("#viewer", "Sign out")
			b.expect("the token has left the address bar", `!(location.href + document.referrer).includes("sesame")`)
			b.open(site + "/alerts")
			b.press("#silences [name=end]", kb.Enter)
			b.waitForText("#firing", "gappy")
			if log, err := os.ReadFile(filepath.Join(folder, "access.log")); !strings.Contains(string(log), "/sign-in") || strings.Contains(string(log), "sesame") {
				t.Errorf("the proxy's log is %s, %v", log, err)
			}
		})
	}

	t.Run("a page of another origin", func(t *testing.T) {
		b := b.on(t)
		other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!doctype html><title>Other</title>") }))
		t.Cleanup(other.Close)
		for publicURL, want := range map[string]string{"": "refused", "https://health.example.org": "the visitor's view"} {
			site := crawledSite(t, Options{Token: token, HideAddresses: true, PublicURL: publicURL}).url()
			b.open(SignInLink(site, token, false))
			b.waitForText("#viewer", "Sign out")
			b.open(other.URL)
			read := func(credentials string) string {
				return b.text(fmt.Sprintf(`fetch(%q, {credentials: %q}).then(reply => reply.text())
					.then(text => text.includes(%q) ? "addresses" : "the visitor's view", () => "refused")`, site+northPath, credentials, northsAddress))
			}
			if plain, withCookie := read("omit"), read("include"); plain != want || withCookie != "refused" {
				t.Errorf("with the public URL %q it got %s, and with the cookie %s", publicURL, plain, withCookie)
			}
		}
	})
}

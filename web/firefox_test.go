//go:build integration

package web

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// firefoxSettings turn off its background networking. Without names resolved, it reaches only the address that a test gives it.
const firefoxSettings = `
user_pref("network.dns.disabled", true);
user_pref("network.trr.mode", 5);
user_pref("network.proxy.type", 0);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("app.normandy.enabled", false);
user_pref("browser.region.network.url", "");
user_pref("browser.safebrowsing.update.enabled", false);
user_pref("datareporting.policy.dataSubmissionEnabled", false);
user_pref("dom.push.connection.enabled", false);
user_pref("extensions.update.enabled", false);
user_pref("media.gmp-manager.updateEnabled", false);
user_pref("dom.ipc.processPrelaunch.enabled", false);
`

// firefox is one tab of a real Firefox, driven over WebDriver BiDi.
type firefox struct {
	t      *testing.T
	socket *websocket.Conn
	tab    string
	calls  int
}

type object = map[string]any

func startFirefox(t *testing.T) *firefox {
	t.Helper()
	profile, addr := t.TempDir(), testenv.FreeAddr(t)
	if err := os.WriteFile(filepath.Join(profile, "user.js"), []byte(firefoxSettings), 0o600); err != nil {
		t.Fatal(err)
	}
	_, port, _ := net.SplitHostPort(addr)
	cmd := exec.Command(testenv.Program(t, "firefox-esr"), "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", port, "about:blank")
	cmd.Env = append(os.Environ(), "HOME="+profile)
	testenv.Start(t, cmd)
	f := &firefox{t: t}
	testenv.WaitFor(t, "Firefox's remote agent", func() bool {
		f.socket, _, _ = websocket.DefaultDialer.Dial("ws://"+addr+"/session", nil) //nolint:bodyclose // the library says that it need not be closed
		return f.socket != nil
	})
	t.Cleanup(func() { _ = f.socket.Close() })
	f.call("session.new", object{"capabilities": object{}}, nil)
	f.call("session.subscribe", object{"events": []string{"log.entryAdded"}}, nil)
	var tree struct{ Contexts []struct{ Context string } }
	f.call("browsingContext.getTree", object{}, &tree)
	f.tab = tree.Contexts[0].Context
	return f
}

// call fails the test for any error that a page logs before the answer comes.
func (f *firefox) call(method string, params object, result any) {
	f.t.Helper()
	f.calls++
	err := f.socket.WriteJSON(object{"id": f.calls, "method": method, "params": params})
	for err == nil {
		var reply struct {
			ID      int
			Message string
			Result  json.RawMessage
			Params  struct{ Level, Text string }
		}
		_ = f.socket.SetReadDeadline(time.Now().Add(2 * time.Minute))
		switch err = f.socket.ReadJSON(&reply); {
		case reply.Params.Level == "error":
			f.t.Errorf("console: %s", reply.Params.Text)
		case reply.Message != "":
			f.t.Fatalf("%s: %s", method, reply.Message)
		case reply.ID == f.calls && (result == nil || json.Unmarshal(reply.Result, result) == nil):
			return
		}
	}
	f.t.Fatalf("%s: %v", method, err)
}

func (f *firefox) open(url string) {
	f.t.Helper()
	f.call("browsingContext.navigate", object{"context": f.tab, "url": url, "wait": "complete"}, nil)
}

func (f *firefox) resize(width int) {
	f.t.Helper()
	f.call("browsingContext.setViewport", object{"context": f.tab, "viewport": object{"width": width, "height": 800}}, nil)
}

// text returns the value of a JavaScript expression as text, or "" if it throws.
func (f *firefox) text(expression string) string {
	f.t.Helper()
	var reply struct{ Result struct{ Value string } }
	f.call("script.evaluate", object{
		"expression": "String(" + expression + ")", "target": object{"context": f.tab}, "awaitPromise": false, "userActivation": true,
	}, &reply)
	return reply.Result.Value
}

func (f *firefox) waitForText(selector, text string) {
	f.t.Helper()
	testenv.WaitFor(f.t, text+" in "+selector, func() bool {
		return f.text(fmt.Sprintf("%s.innerText.includes(%q)", element(selector), text)) == "true"
	})
}

func (f *firefox) fill(selector, text string) {
	f.t.Helper()
	f.text(fmt.Sprintf(`(e => (e.value = %q, e.dispatchEvent(new Event("input", {bubbles: true}))))(%s)`, text, element(selector)))
}

func (f *firefox) click(selector string) {
	f.t.Helper()
	f.text(element(selector) + ".click()")
}

func TestIntegrationFirefoxRunsTheMainPages(t *testing.T) {
	s, f := fullSite(t, Options{Fleet: demoFleet(t)}), startFirefox(t)
	home := s.url()
	for path, heading := range map[string]string{
		"/": "models", "/models/long": "Long-405B", "/peers/" + idOf("north"): "north", "/findings": "Findings", "/events": "Events", "/fleet": "backend",
	} {
		f.open(home + path)
		f.waitForText("h1", heading)
		for _, width := range []int{360, 1280} {
			f.resize(width)
			if excess := f.text(sideways); excess != "0" {
				t.Errorf("%s scrolls sideways by %s px at %d px", path, excess, width)
			}
		}
	}

	f.open(home + "/models/long")
	f.fill("#host [name=blocks]", "30")
	f.click("#placement [data-copy]")
	f.waitForText("#placement [data-copy]", "Copied")
	f.waitForText("#command", "--num_blocks 30")
	f.fill("#filter", "rack-1")
	f.click(`th a[href*="sort=-throughput"]`)
	f.waitForText("#servers .count", "11 of 30")
	f.waitForText("tbody tr", "rack-19")
	f.click("#servers .help")
	f.waitForText(":popover-open", "Anyone can announce any name")
	models := pageModels()
	models[2].Servers[19].State = judge.Unreachable
	s.Publish(healthtest.Report(time.Now(), models...), everyMinute)
	f.waitForText("tbody tr", "Unreachable")

	f.open(home + "/peers/" + idOf("north"))
	f.click("#diagnose button")
	f.waitForText("#diagnosis", "Reachable.")
	f.click("#hero [data-pin]")
	f.open(home + "/")
	f.waitForText("#pinned", "north")
}

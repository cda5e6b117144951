package web

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/ratelimit"
)

func TestBodiesInFlightAreCappedBeforeTheyAreRead(t *testing.T) {
	for _, path := range []string{"/api/v2/diagnose", "/diagnose"} {
		synctest.Test(t, func(t *testing.T) {
			s := emptySite(t, Options{Checker: &scriptedChecker{}})
			var senders []*io.PipeWriter
			// stall sends no more than the headers, and reports whether the monitor waits for the body.
			stall := func(client int, length int64) bool {
				body, sender := io.Pipe()
				r, w := httptest.NewRequest(http.MethodPost, path, body), httptest.NewRecorder()
				r.RemoteAddr, r.ContentLength, senders = fmt.Sprintf("198.51.100.%d:1", client), length, append(senders, sender)
				r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
				go s.ServeHTTP(w, r)
				if synctest.Wait(); w.Body.Len() > 0 {
					answer{w, t}.is(429, "large requests").header("Connection", "close").header("Retry-After", "5")
				}
				return w.Body.Len() == 0
			}
			fromOne, fromMany := 0, 0
			for i := range 50 {
				if stall(0, []int64{1 << 20, -1, 1 << 30}[i%3]) {
					fromOne++
				}
			}
			for client := range 50 {
				if stall(1+client, 1<<20) {
					fromMany++
				}
			}
			if fromOne != 4 || fromOne+fromMany != 16 {
				t.Errorf("%s waits for %d MiB from one client and %d in all, want 4 and 16", path, fromOne, fromOne+fromMany)
			}
			s.askDiagnosis(idOf("north")).is(200)

			for _, sender := range senders {
				_ = sender.Close()
			}
			synctest.Wait()
			s.askDiagnosis(idOf("north") + strings.Repeat(" ", 1<<19)).is(200)
		})
	}
}

func TestStreamsOfAllSitesLeaveDescriptorsForTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := Options{InFlight: ratelimit.NewInFlight(1024)}
		one, other := emptySite(t, opts), emptySite(t, opts)
		for range 128 {
			one.listen(nil)
			other.listen(nil)
		}
		one.get("/api/v2/stream").is(503, "limit of 256 live streams").header("Connection", "close")
		other.Close()
		synctest.Wait()
		one.listen(nil).expect(t, 1, "event: swarm")
	})
}

func TestHeartbeatsAreEventsOnRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, w := emptySite(t, Options{}), &streamWriter{discard: discard{}}
		go s.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/api/v2/stream?heartbeat=5", nil))
		w.expect(t, 1, "event: swarm")
		time.Sleep(10 * time.Second)
		w.expect(t, 2, "event: heartbeat\ndata: {}\n\n")
		for _, seconds := range []string{"0", "46", "soon"} {
			s.get("/api/v2/stream?heartbeat="+seconds).is(400, "from 1 to 45")
		}
	})
}

func TestNoParameterIsIgnoredInSilence(t *testing.T) {
	s := fullSite(t, Options{Fleet: demoFleet(t)})
	var paths []string
	for _, route := range s.routes() {
		if strings.HasPrefix(route.Path, "/api/v2/") && route.Method == "" && route.Absent == nil && !strings.Contains(route.Path, "{") {
			paths = append(paths, route.Path+"?")
		}
	}
	for link := range s.everyPage() {
		path, _, _ := strings.Cut(link, "?")
		paths = append(paths, path+"?")
	}
	for _, path := range append(paths, "/events.atom?", "/api/v2/peers/"+idOf("north")+"?") {
		s.get(path+"modle=gappy").is(400, "unknown parameter", "modle")
	}
	for path, cause := range map[string]string{
		"/api/v2/model?Model=gappy":                     `It takes model, not \"Model\"`,
		"/api/v2/model?model=gappy&model=long":          "model has two values",
		"/api/v2/events?model=gappy;limit=1":            "malformed",
		"/api/v2/peers/" + idOf("north") + "?peer_id=x": "It takes none",
		"/models/long?state=busy":                       "online, whole_model, joining, unreachable, idle or offline",
		"/models/long?sort=nonsense":                    "no value of sort",
		"/models/long?window=1y":                        "24h",
		"/models/long?page=0":                           "whole number",
		"/api/v2/events?bogus=1":                        "unknown parameter",
		"/api/v2/swarm?format=csv":                      "unknown parameter",
		"/search?pin=north&q=south":                     "not both",
	} {
		s.get(path).is(400, cause)
	}
	for _, path := range []string{
		"/api/v1/state?model=gappy", "/metrics?name[]=up", "/api/v2/swarm?_=1700000000", "/?utm_source=chat&fbclid=x", "/api/v2/model?model=gappy&model=+gappy",
	} {
		s.get(path).is(200)
	}
}

func TestParameterThatChangesNothingIsNoError(t *testing.T) {
	s := fullSite(t, Options{Fleet: demoFleet(t)})
	for path, ignored := range map[string]string{
		"/?kiosk":                            "kiosk",
		"/models/long?source=newsletter":     "source",
		"/api/v2/backends?foo=1&a%0Ab=2":     "a%0Ab, foo",
		"/api/v2/model?model=gappy&client=x": "client",
		"/api/v2/swarm?format=json&pretty":   "",
		"/api/v2/events?nonce=7&format=json": "",
		"/events.atom?format=atom":           "",
	} {
		if got := s.get(path).is(200).Header().Get("Swarmvitals-Ignored"); got != ignored {
			t.Errorf("%s passed over %q, want %q", path, got, ignored)
		}
	}
	// A script that asks for what happened since its last poll can ask twice in one second.
	s.get("/api/v2/events?since=1700000000&until=1700000000").is(200, `"events":[]`)
	s.get("/events?since=2026-01-31&until=2026-01-31").is(400, "period is empty")
}

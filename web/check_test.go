package web

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

func TestOnlyTheTokenHasAnAddressDialled(t *testing.T) {
	checker := &scriptedChecker{}
	s, tokenless := emptySite(t, Options{Checker: checker, Token: "sesame\n"}), emptySite(t, Options{Checker: checker})
	address := "/ip4/203.0.113.9/tcp/31330/p2p/" + idOf("north")
	for _, authorization := range []string{"", "Bearer ", "Basic sesame", "sesame"} {
		s.askDiagnosis(address, "Authorization", authorization).is(401, "token").header("WWW-Authenticate", "Bearer").lacks("sesame")
		s.askDiagnosis(idOf("north")+" "+address, "Authorization", authorization).is(401)
		tokenless.askDiagnosis(address, "Authorization", authorization).is(401, "token")
	}
	s.askDiagnosis("example.org:31330").is(400, "not a peer ID")
	s.askDiagnosis(strings.Repeat("/", 2049), "Authorization", "Bearer sesame").is(400, "bytes long")
	if got := checker.checked(); len(got) > 0 {
		t.Fatalf("refused requests checked %q", got)
	}

	id, _ := peer.Decode(idOf("north"))
	s.askDiagnosis(address+"\r\n", "Authorization", "bearer  sesame").is(200, `"reachable":true`)
	s.askDiagnosis(" "+idOf("gone")+"\n").is(200, `"reachable":false`, `"code":"port_closed"`, `"steps":[{`)
	s.askDiagnosis(peer.ToCid(id).String()).is(200)
	if got, want := checker.checked(), []string{address, idOf("gone"), idOf("north")}; !slices.Equal(got, want) {
		t.Errorf("checked %q, want %q", got, want)
	}
}

func TestDiagnoseRequestBodies(t *testing.T) {
	s := emptySite(t, Options{Checker: &scriptedChecker{}})
	post := func(content string) answer { return s.ask(http.MethodPost, "/api/v2/diagnose", content) }
	post("\uFEFF{\"target\": \"" + idOf("north") + "\"}\r\n").is(200)
	for _, content := range []string{"", "target=x", `{"target": 1}`, `[]`, strings.Repeat("[", 100000)} {
		post(content).is(400, "must be JSON")
	}
	post(`{}`).is(400, "Give a peer ID")
	post(strings.Repeat(" ", httpx.MaxRequestBody+1)).is(413, "1 MiB")
	s.askDiagnosis(idOf("unlucky")).is(503, "out of sockets")
	emptySite(t, Options{}).askDiagnosis(idOf("north")).is(503, "cannot check peers")
}

func TestConcurrentRequestsShareOneCheck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		checker := &scriptedChecker{takes: 19 * time.Second}
		s := emptySite(t, Options{Checker: checker})
		var requests sync.WaitGroup
		for range 100 {
			requests.Go(func() { s.askDiagnosis(idOf("north")).is(200, `"reachable":true`) })
		}
		requests.Wait()
		s.askDiagnosis(idOf("north")).is(200)
		if got := len(checker.checked()); got != 2 {
			t.Errorf("%d checks, want one shared and then a fresh one", got)
		}
	})
}

func TestChecksAreLimitedByClientAndOverall(t *testing.T) {
	const clientEvery, clientBurst, overallBurst = 5 * time.Second, 10, 30
	synctest.Test(t, func(t *testing.T) {
		s := emptySite(t, Options{Checker: &scriptedChecker{}, Token: "sesame", TrustedProxies: []string{"192.0.2.1"}})
		from := func(client string) answer { return s.askDiagnosis(idOf("north"), "X-Forwarded-For", client) }
		for i := range clientBurst {
			from(fmt.Sprintf("2001:db8::%d", i)).is(200)
		}
		for range 100 { // refusals cost others nothing
			from("2001:db8::ffff").is(429, "You have asked").header("Retry-After", "5")
		}
		for i := range overallBurst - clientBurst {
			from(fmt.Sprintf("198.51.100.%d", i)).is(200)
		}
		from("198.51.100.200").is(429, "other visitors")
		s.askDiagnosis(idOf("north"), "Authorization", "Bearer sesame").is(200)
		s.get("/api/v1/is_reachable/" + idOf("north")).is(200) // visitors cannot use up a starting server's check

		time.Sleep(clientEvery)
		from("2001:db8::1").is(200)
	})
}

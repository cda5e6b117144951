package web

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/swarmvitals/swarmvitals/web/internal/signin"
)

// northsAddress is in the operator's reply about that peer, and in no visitor's.
const northsAddress = "/ip4/203.0.113."

var northPath = "/api/v2/peers/" + idOf("north")

func (s testSite) post(path string, form url.Values, headers ...string) answer {
	return s.ask(http.MethodPost, path, form.Encode(), append(headers, "Content-Type", "application/x-www-form-urlencoded")...)
}

// cookie returns the header with which a browser would send back the reply's cookie.
func (a answer) cookie() []string {
	a.t.Helper()
	cookie, err := http.ParseSetCookie(a.Header().Get("Set-Cookie"))
	if err != nil {
		a.t.Fatalf("no cookie was set: %v", err)
	}
	return []string{"Cookie", cookie.Name + "=" + cookie.Value}
}

func (s testSite) signIn(token string) []string {
	s.t.Helper()
	return s.post(s.BasePath()+"/sign-in", url.Values{"token": {token}}).is(303).cookie()
}

func TestTheTwoViewsShareNoCache(t *testing.T) {
	s := crawledSite(t, Options{Token: token, HideAddresses: true, HideNames: true})
	for _, path := range []string{northPath, "/api/v1/state", "/peers/" + idOf("north")} {
		for _, credentials := range [][]string{withToken, s.signIn(token)} {
			whole := s.get(path, credentials...).is(200, northsAddress, "north").header("Cache-Control", "no-store")
			public := s.get(path, "If-None-Match", whole.Header().Get("Etag")).is(200).lacks(northsAddress, "north")
			public.header("Vary", "Accept-Encoding, Authorization, Cookie").header("Cache-Control", "no-cache")
			s.get(path, append(credentials, "If-None-Match", public.Header().Get("Etag"))...).is(200, northsAddress)
		}
	}
	s.get("/", withToken...).says("viewer", "Sign out")
	s.get("/").says("viewer", "Sign in")
	s.get("/peers/"+idOf("north")).says("addresses", "Signing in shows")
}

func TestADiagnosisShowsEachViewerTheirOwnPart(t *testing.T) {
	s := crawledSite(t, Options{Token: token, HideAddresses: true, Checker: &scriptedChecker{}})
	for _, asker := range [][]string{nil, withToken} {
		var d struct{ Link string }
		s.askDiagnosis(idOf("gone"), asker...).is(200).decode(&d)
		s.get(d.Link).is(200, "Not reachable").lacks("203.0.113.9", "gone.example.org")
		s.get(d.Link, withToken...).is(200, "203.0.113.9", "gone.example.org")
	}
}

func TestSigningInAndOut(t *testing.T) {
	options := Options{Token: token, HideAddresses: true, BasePath: "/swarm"}
	s := crawledSite(t, options)
	for name, reply := range map[string]answer{
		"a link":        s.get(SignInLink("/swarm", token, false)).header("Referrer-Policy", "no-referrer"),
		"a token":       s.post("/swarm/sign-in", url.Values{"token": {"\uFEFF " + token + "\r\n"}}),
		"a pasted link": s.post("/swarm/sign-in", url.Values{"token": {SignInLink("https://example.org/swarm/", token, true)}}),
	} {
		set := reply.is(303).header("Location", "/swarm/").Header().Get("Set-Cookie")
		if !strings.HasSuffix(set, "; Path=/swarm/; Max-Age=2592000; HttpOnly; SameSite=Lax") || strings.Contains(set, "sesame") {
			t.Errorf("%s set the cookie %s", name, set)
		}
		restarted := crawledSite(t, options)
		restarted.get("/swarm"+northPath, reply.cookie()...).is(200, northsAddress)
	}
	overTLS := s.post("/swarm/sign-in", url.Values{"token": {token}}, "Origin", "https://example.com").is(303)
	if set := overTLS.Header().Get("Set-Cookie"); !strings.Contains(set, "; Secure") {
		t.Errorf("a page on TLS got the cookie %s", set)
	}
	s.post("/swarm/sign-in", url.Values{"token": {"guess"}}).is(401, "not this monitor").lacks("guess").header("Set-Cookie", "")
	s.get("/swarm/sign-in?token=guess").is(401).header("Refresh", "0; url=/swarm/sign-in?refused")

	out := s.post("/swarm/sign-out", nil, append(s.signIn(token), "Referer", "http://example.com/swarm/events?kind=fleet")...)
	if set := out.is(303).header("Location", "/swarm/events?kind=fleet").Header().Get("Set-Cookie"); !strings.Contains(set, "Max-Age=0") {
		t.Errorf("signing out set the cookie %s", set)
	}
}

func TestSigningInLeadsOnlyToThisSite(t *testing.T) {
	s := crawledSite(t, Options{Token: token})
	for next, want := range map[string]string{
		"/models/a%2Fb?q=x": "/models/a%2Fb?q=x", "https://other.example/alerts": "/alerts", "/sign-in?token=x": "/",
		"//other.example": "/", "///other.example": "/", `/\other.example`: "/%5Cother.example", "javascript:x": "/",
	} {
		s.post("/sign-in", url.Values{"token": {token}, "next": {next}}).is(303).header("Location", want)
	}
}

func TestASessionEndsWithItsTimeOrItsToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := crawledSite(t, Options{Token: token})
		session := s.signIn(token)
		crawledSite(t, Options{Token: "another"}).get("/", session...).says("viewer", "Sign in")
		s.get("/", "Cookie", strings.Replace(session[1], "=", "=9", 1)).says("viewer", "Sign in")
		time.Sleep(signin.SessionLength - time.Minute)
		s.get("/", session...).says("viewer", "Sign out")
		time.Sleep(time.Minute)
		s.get("/", session...).says("viewer", "Sign in")
	})
}

func TestGuessesAreLimited(t *testing.T) {
	long := strings.Repeat("X", 26)
	for name, guess := range map[string]func(s testSite, session []string){
		"in the header": func(s testSite, _ []string) { s.get(northPath, "Authorization", "Bearer guess").is(401) },
		"in the form":   func(s testSite, _ []string) { s.post("/sign-in", url.Values{"token": {"guess"}}).is(401) },
		"in a link":     func(s testSite, _ []string) { s.get("/sign-in?token=guess").is(401) },
		"in the cookie": func(s testSite, session []string) { s.get("/", "Cookie", session[1]+"0").is(200) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				for right, whileLimited := range map[string]int{token: 429, long: 200} {
					options := Options{Token: right, TrustedProxies: []string{"192.0.2.1"}}
					s := crawledSite(t, options)
					session := s.signIn(right)
					for range 10 {
						guess(s, session)
					}
					reloaded := crawledSite(t, options)
					reloaded.TakeOver(s.Server)
					reloaded.get(northPath, "Authorization", "Bearer guess").is(429).header("Retry-After", "10")
					reloaded.get(northPath, "Authorization", "Bearer "+right).is(whileLimited)
					reloaded.get(northPath).is(200)
					reloaded.get(northPath, "Authorization", "Bearer "+right, "X-Forwarded-For", "198.51.100.1").is(200)
					time.Sleep(11 * time.Second)
					reloaded.get(northPath, "Authorization", "Bearer "+right).is(200)
				}
			})
		})
	}
}

func TestOtherSites(t *testing.T) {
	const allowed = "Access-Control-Allow-Origin"
	other := []string{"Origin", "http://localhost:8000", "Sec-Fetch-Site", "same-site"}
	private := crawledSite(t, Options{Token: token, Checker: &scriptedChecker{}})
	public := crawledSite(t, Options{Token: token, Checker: &scriptedChecker{}, PublicURL: "https://Health.example.org:443"})
	for _, path := range []string{"/api/v1/state", "/metrics", "/api/nothing"} {
		private.get(path, other...).header(allowed, "")
		private.ask(http.MethodOptions, path, "", other...).header(allowed, "")
		public.get(path, other...).header(allowed, "*")
		public.ask(http.MethodOptions, path, "", other...).header(allowed, "*")
		public.get(path, append(public.signIn(token), other...)...).header(allowed, "")
	}
	private.askDiagnosis(idOf("north"), other...).is(403, "--public-url")
	public.askDiagnosis(idOf("north"), other...).is(200)
	for _, s := range []testSite{private, public} {
		s.askDiagnosis(idOf("north"), append(s.signIn(token), other...)...).is(403)
		s.post("/sign-out", nil, append(s.signIn(token), other...)...).is(403)
		s.post("/sign-in", url.Values{"token": {token}}, other...).is(403)
	}
	public.post("/sign-in", url.Values{"token": {token}}, "Origin", "https://health.example.org").is(303)
}

func TestNamesThatAMonitorOnLoopbackAnswersTo(t *testing.T) {
	s := crawledSite(t, Options{PublicURL: "https://Bücher.example:8443/swarm"})
	for host, want := range map[string]int{
		"localhost:5000": 200, "LOCALHOST.": 200, "lab.localhost": 200, "127.0.0.1:5000": 200, "[::1]:5000": 200, "192.0.2.7": 200, "": 200,
		"xn--bcher-kva.example": 200, "xn--bcher-kva.example:8443": 200,
		"other.example:5000": 403, "localhost.other.example": 403, "127.0.0.1.other.example": 403, "notlocalhost": 403,
	} {
		r, w := httptest.NewRequest(http.MethodGet, "/api/v1/state", nil), httptest.NewRecorder()
		r.Host = host
		s.serveOnLoopback(w, r)
		if w.Code != want || want == 403 && !strings.Contains(w.Body.String(), "--public-url") {
			t.Errorf("the host %q got %d: %.200s", host, w.Code, w.Body)
		}
	}
}

func TestASwarmWithItsOwnTokenHasItsOwnOperator(t *testing.T) {
	same := crawledSite(t, Options{Name: "lab", Token: token, HideAddresses: true})
	own := crawledSite(t, Options{Name: "guest", Token: "guest's", HideAddresses: true})
	front, err := NewList(Options{Token: token}, []*Server{same.Server, own.Server})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(front.Close)
	list := testSite{front, t}
	host, guest := list.signIn(token), own.signIn("guest's")
	list.get("/swarms/lab"+northPath, host...).is(200, northsAddress)
	list.get("/swarms/guest"+northPath, host...).is(200).lacks(northsAddress).header("Set-Cookie", "")
	list.get("/swarms/guest"+northPath, guest...).is(200, northsAddress)
	list.get("/swarms/lab"+northPath, guest...).is(200).lacks(northsAddress)
}

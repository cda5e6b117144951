package web

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/ratelimit"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

func TestOptionsAsTyped(t *testing.T) {
	for _, test := range []struct{ base, public, wantBase, wantPublic string }{
		{"", "", "", ""},
		{"/", "", "", ""},
		{" swarm/ ", "", "/swarm", ""},
		{"//a//b/", "", "/a/b", ""},
		{"", "HTTPS://example.org/swarm/\n", "/swarm", "https://example.org/swarm"},
		{"swarm", "https://example.org:8443/", "/swarm", "https://example.org:8443/swarm"},
		{"swarm", "https://example.org/swarm", "/swarm", "https://example.org/swarm"},
	} {
		if got := emptySite(t, Options{BasePath: test.base, PublicURL: test.public}).site.Options; got.BasePath != test.wantBase || got.PublicURL != test.wantPublic {
			t.Errorf("%+v gave %q and %q", test, got.BasePath, got.PublicURL)
		}
	}
}

func TestBadOptionsNameTheFlag(t *testing.T) {
	for _, test := range []struct {
		opts Options
		want string
	}{
		{Options{BasePath: "https://example.org/swarm"}, "--base-path"},
		{Options{BasePath: "/a b"}, "--base-path"},
		{Options{PublicURL: "example.org"}, "--public-url"},
		{Options{PublicURL: "https://user:sesame@example.org"}, "--public-url"},
		{Options{PublicURL: "https://example.org/a", BasePath: "/b"}, "the same in both"},
		{Options{TrustedProxies: []string{"10.0.0.0/8, proxy"}}, `--trusted-proxies: "proxy"`},
		{Options{GeoIP: "absent.mmdb"}, "--geoip"},
		{Options{GeoIP: "server.go"}, "--geoip"},
	} {
		if _, err := New(test.opts); err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "sesame") {
			t.Errorf("New(%+v) = %v, want an error with %s", test.opts, err, test.want)
		}
	}
}

func TestBasePath(t *testing.T) {
	s := crawledSite(t, Options{BasePath: "/api"})
	s.get("/api/api/v1/state").is(200)
	s.get("/api/healthz").is(200)
	s.get("/healthz").is(200)
	s.get("/api?q=1").is(307).header("Location", "/api/?q=1")
	s.get("/api//api/v1/state").is(307).header("Location", "/api/api/v1/state")
	s.get("/api/api/openapi.json").is(200, `"servers":[{"url":"/api"}]`)
	s.get("/apihealthz").is(404)
}

func TestClientAddress(t *testing.T) {
	for _, test := range []struct{ trusted, remote, forwarded, realIP, want string }{
		{"", "198.51.100.1:1", "203.0.113.1", "203.0.113.2", "198.51.100.1"},
		{"", "127.0.0.1:1", "203.0.113.1", "203.0.113.2", "203.0.113.1"},
		{"", "[::1]:1", "", "203.0.113.2", "203.0.113.2"},
		{"", "[::ffff:127.0.0.1]:1", "[2001:db8::1]:4711", "", "2001:db8::1"},
		{"", "127.0.0.1:1", "203.0.113.66, 203.0.113.1", "", "203.0.113.1"},
		{"", "127.0.0.1:1", "203.0.113.66, <script>", "", "127.0.0.1"},
		{"None", "127.0.0.1:1", "203.0.113.1", "", "127.0.0.1"},
		{"10.0.0.0/8", "127.0.0.1:1", "203.0.113.1", "", "127.0.0.1"},
		{"10.1.2.3/8, 192.0.2.7", "10.0.0.1:1", "203.0.113.66,203.0.113.1, 192.0.2.7", "", "203.0.113.1"},
	} {
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.RemoteAddr = test.remote
		r.Header.Set("X-Real-IP", test.realIP)
		if test.forwarded != "" {
			r.Header.Set("X-Forwarded-For", test.forwarded)
		}
		if got := emptySite(t, Options{TrustedProxies: []string{test.trusted}}).site.Proxies.Client(r); got.String() != test.want {
			t.Errorf("%+v gave %v", test, got)
		}
	}
}

func TestBodiesAreCompressedAndRevalidated(t *testing.T) {
	s := crawledSite(t, Options{})
	const path = "/api/v1/state"
	plain := s.get(path).is(200).header("Vary", "Accept-Encoding, Authorization, Cookie").header("Content-Encoding", "").header("Cache-Control", "no-cache")
	zipped := s.get(path, "Accept-Encoding", "br, GZIP;q=0.5").is(200).header("Content-Encoding", "gzip")
	zipped.header("Content-Length", strconv.Itoa(zipped.Body.Len()))
	reader, err := gzip.NewReader(zipped.Body)
	if err != nil {
		t.Fatal(err)
	}
	if content, err := io.ReadAll(reader); err != nil || string(content) != plain.Body.String() {
		t.Errorf("the compressed body differs: %v", err)
	}
	s.get(path, "Accept-Encoding", "gzip;q=0.0").header("Content-Encoding", "")
	s.ask(http.MethodHead, path, "").is(200).header("Content-Length", strconv.Itoa(plain.Body.Len())).lacks("{")

	tag := plain.Header().Get("ETag")
	for _, known := range []string{tag, "W/" + tag, `"other", ` + tag, zipped.Header().Get("ETag"), "*"} {
		s.get(path, "If-None-Match", known).is(304).header("ETag", tag).lacks("{")
	}
	s.Publish(healthtest.Report(time.Now()), everyMinute)
	s.get(path, "If-None-Match", tag).is(200, `"top_contributors":{},"model_reports":[],"reachability_issues":[]`)
}

// discard is a ResponseWriter that allocates nothing.
type discard http.Header

func (d discard) Header() http.Header       { return http.Header(d) }
func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) WriteHeader(int)             {}

func TestPollingTheStateAllocatesNothing(t *testing.T) {
	s, w, r := crawledSite(t, Options{}), discard{}, httptest.NewRequest(http.MethodGet, "/api/v1/state", nil)
	r.Header.Set("Accept-Encoding", "gzip")
	if n := testing.AllocsPerRun(100, func() { s.ServeHTTP(w, r) }); n > 0 || w["Etag"] == nil {
		t.Errorf("%v allocations a request, with headers %v", n, w)
	}
}

func TestInternalErrorsGoToTheLogOnly(t *testing.T) {
	var log sharedBuffer
	s := emptySite(t, Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	s.visitor.api.Handle("/failing", s.visitor.handler(httpx.Route{Handle: func(http.ResponseWriter, *http.Request) error { return errors.New("disk on fire") }}))
	s.get("/failing").is(500).lacks("fire")
	if got := log.take(); !strings.Contains(got, `error="disk on fire"`) {
		t.Errorf("log = %q", got)
	}
}

// streamWriter records a stream. A stalled one blocks in Flush.
type streamWriter struct {
	discard
	sharedBuffer
	stalled chan struct{}
}

func (w *streamWriter) Write(p []byte) (int, error) { return w.sharedBuffer.Write(p) }

func (w *streamWriter) Flush() {
	if w.stalled != nil {
		<-w.stalled
	}
}

// listen opens a stream until the test ends. It needs a synctest bubble.
func (s testSite) listen(stalled chan struct{}) *streamWriter {
	w := &streamWriter{discard: discard{}, stalled: stalled}
	go s.ServeHTTP(w, httptest.NewRequestWithContext(s.t.Context(), http.MethodGet, "/api/v2/stream", nil))
	synctest.Wait()
	return w
}

func (w *streamWriter) expect(t *testing.T, events int, texts ...string) {
	t.Helper()
	time.Sleep(500 * time.Millisecond)
	synctest.Wait()
	got := w.take()
	if n := strings.Count(got, "event: "); n != events {
		t.Errorf("%d events, want %d: %q", n, events, got)
	}
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Errorf("the stream lacks %s: %q", text, got)
		}
	}
}

func TestStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, stalled := emptySite(t, Options{}), make(chan struct{})
		quick, slow := s.listen(nil), s.listen(stalled)
		quick.expect(t, 1, "event: swarm\ndata: {", `"updated_at":null`)
		for range 3 {
			s.Publish(healthtest.Report(time.Now(), apiModels()...), everyMinute)
			quick.expect(t, 1, s.view().Version, `{"prefix":"gappy","verdict":"broken"}]}`+"\n\n")
		}
		for range 2 {
			s.Refresh()
			synctest.Wait()
		}
		quick.expect(t, 1, s.view().Version, "gappy")
		close(stalled)
		slow.expect(t, 1, s.view().Version)

		time.Sleep(15 * time.Second)
		quick.expect(t, 0, ": heartbeat\n\n")
		time.Sleep(5 * time.Minute)
		quick.expect(t, 1, `"stale":true`)
	})
}

func TestStreamsAreLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := emptySite(t, Options{InFlight: ratelimit.NewInFlight(1 << 20)})
		for range 2000 {
			s.listen(nil)
		}
		s.get("/api/v2/stream").is(503, "live streams")
		s.Close()
		synctest.Wait()
		s.get("/metrics").is(200, "swarmvitals_streams 0\n")
	})
}

// start serves on loopback until the test ends or stop is called, which returns the result of Serve.
func (s testSite) start() (addr string, stop func() error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		s.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(s.t.Context())
	done := make(chan error, 1)
	go func() { done <- Serve(ctx, listener, func() *Server { return s.Server }) }()
	return listener.Addr().String(), func() error {
		cancel()
		return <-done
	}
}

func TestShutdownEndsStreamsCleanly(t *testing.T) {
	addr, stop := crawledSite(t, Options{}).start()
	reply, err := http.Get("http://" + addr + "/api/v2/stream")
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	stream := bufio.NewReader(reply.Body)
	if _, err := stream.ReadString('}'); err != nil {
		t.Fatal(err)
	}
	if err := stop(); err != nil {
		t.Errorf("Serve() = %v", err)
	}
	if _, err := io.ReadAll(stream); err != nil {
		t.Errorf("the stream was cut off: %v", err)
	}
}

// Package web presents the monitor's reports over HTTP: the dashboard, the v1 and v2 APIs, metrics and a live stream.
package web

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/swarmvitals/swarmvitals/internal/monitor"
)

const (
	readTimeout = 15 * time.Second
	// writeTimeout leaves room for a diagnosis. A stream renews it at every write.
	writeTimeout  = time.Minute
	idleTimeout   = 2 * time.Minute
	shutdownGrace = 3 * time.Second

	maxRequestHeader = 32 << 10
	maxRequestBody   = 1 << 20
)

// Server is an http.Handler for the latest reports that were published to it. It is safe for concurrent use.
type Server struct {
	// opts is normalised: BasePath is "" or like "/swarm", and PublicURL has no final slash.
	opts    Options
	log     *slog.Logger
	proxies proxies
	geo     *locator
	// api gets every request first, and passes those for pages on to mux.
	api, mux *http.ServeMux
	// clearML is nil unless containers can report.
	clearML http.Handler
	// constant keeps the replies that never change.
	constant bodies
	runtime  prometheus.Gatherer

	// publishing is held while a view is replaced.
	publishing   sync.Mutex
	current      atomic.Pointer[view]
	currentFleet atomic.Pointer[fleetView]

	diagnoses, reaches *checks
	streams            atomic.Int64
	renders            chan struct{}
	// lifetime ends at shutdown, and with it every stream and check.
	lifetime context.Context
	stop     context.CancelFunc
}

// New returns a Server with nothing published yet. Its error names the setting at fault.
func New(opts Options) (*Server, error) {
	opts, err := opts.normalised()
	if err != nil {
		return nil, err
	}
	s := &Server{opts: opts, log: cmp.Or(opts.Logger, slog.Default()), api: http.NewServeMux(), mux: http.NewServeMux()}
	if s.proxies, err = parseProxies(opts.TrustedProxies); err != nil {
		return nil, err
	}
	if s.geo, err = newLocator(opts.GeoIP, s.log); err != nil {
		return nil, err
	}
	s.runtime, s.renders = newRuntimeMetrics(), make(chan struct{}, max(runtime.GOMAXPROCS(0)/2, 1))
	s.lifetime, s.stop = context.WithCancel(context.Background())
	s.diagnoses, s.reaches = newChecks(s.lifetime, diagnosisLimits), newChecks(s.lifetime, reachLimits)
	s.Publish(nil, monitor.Status{})
	s.PublishFleet(nil)
	if opts.Fleet != nil {
		s.PublishFleet(opts.Fleet.Report())
		s.clearML = opts.Fleet.Handler(s.proxies.client)
	}
	s.routeAPI()
	s.routePages()
	return s, nil
}

// BasePath returns the path under which the site is shown: "" or like "/swarm".
func (s *Server) BasePath() string { return s.opts.BasePath }

// Serve answers requests until ctx ends. It then ends the streams and checks, and gives other requests a moment
// to finish. It closes the listener, and can be called once.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler:        s,
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxRequestHeader,
		ErrorLog:       slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	defer server.Close()
	defer s.stop()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	s.stop()
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if err := server.Shutdown(grace); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return nil // a slow client is no fault of the monitor's
}

// Header values are made once, because the hot routes allocate nothing.
var (
	anything = []string{"*"}
	noSniff  = []string{"nosniff"}
)

// ServeHTTP answers with and without the base path, so a reverse proxy may strip it or pass it on.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header()["X-Content-Type-Options"] = noSniff
	if r.Method == http.MethodOptions {
		answerPreflight(w, r)
		return
	}
	base := s.opts.BasePath
	switch rest, under := strings.CutPrefix(r.URL.Path, base); {
	case base == "" || !under || rest != "" && rest[0] != '/':
		s.api.ServeHTTP(w, r)
	case rest == "":
		home := *r.URL
		home.Path += "/"
		http.Redirect(w, r, home.RequestURI(), http.StatusTemporaryRedirect) //nolint:gosec // its path is the base path
	case strings.Contains(rest, "//") && strings.Contains(r.URL.EscapedPath(), "//"):
		s.api.ServeHTTP(w, r) // which redirects to the clean path, and so must see all of it
	default:
		http.StripPrefix(base, s.api).ServeHTTP(w, r)
	}
}

// allowAnyOrigin lets scripts on other sites read a reply of the API. No route reads a cookie.
func allowAnyOrigin(w http.ResponseWriter, r *http.Request) {
	w.Header()["Access-Control-Allow-Origin"] = anything
	if _, fromScript := r.Header["Origin"]; fromScript {
		w.Header()["Access-Control-Expose-Headers"] = anything
	}
}

func answerPreflight(w http.ResponseWriter, r *http.Request) {
	allowAnyOrigin(w, r)
	w.Header().Set("Access-Control-Allow-Methods", "GET, HEAD, POST")
	w.Header().Set("Access-Control-Allow-Headers", "Authorization, *") // the wildcard does not cover Authorization
	w.Header().Set("Access-Control-Max-Age", "86400")
	w.WriteHeader(http.StatusOK) // as ClearML does
}

// siteURL returns the absolute URL of the overview, without a final slash.
func (s *Server) siteURL(r *http.Request) string {
	if s.opts.PublicURL != "" {
		return s.opts.PublicURL
	}
	scheme := "http"
	if r.TLS != nil || s.proxies.trust(remoteAddr(r)) && r.Header.Get("X-Forwarded-Proto") == "https" {
		scheme = "https"
	}
	return scheme + "://" + r.Host + s.opts.BasePath
}

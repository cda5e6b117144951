// Package web presents the monitor's reports over HTTP: the dashboard, the v1 and v2 APIs, metrics and a live stream.
package web

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/internal/ratelimit"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

const (
	readTimeout   = 15 * time.Second
	idleTimeout   = 2 * time.Minute
	shutdownGrace = 3 * time.Second

	maxRequestHeader = 32 << 10
)

type (
	// Options are a Server's settings. The zero value serves a swarm at the root, without checks on demand.
	Options = site.Options
	// Checker checks one peer on demand.
	Checker = site.Checker
)

// Server is an http.Handler for the latest reports that were published to it. It is safe for concurrent use.
type Server struct {
	// site is the visitor's, from which the operator's is reached.
	site              *site.Site
	visitor, operator *router
	// ownPages refuses changes that a page of another site asks for.
	ownPages *http.CrossOriginProtection
	// public is the origin of --public-url, or nil.
	public *url.URL
	// swarms is by name, and nil unless this is the list of several.
	swarms map[string]*Server
}

// New returns a Server with nothing published yet. Its error names the setting at fault.
func New(opts Options) (*Server, error) {
	state, err := site.New(opts)
	if err != nil {
		return nil, err
	}
	return newServer(state), nil
}

func newServer(state *site.Site) *Server {
	s := &Server{
		site: state, visitor: newRouter(state), operator: newRouter(state.ForOperator()),
		ownPages: http.NewCrossOriginProtection(), public: publicOrigin(state.PublicURL),
	}
	if s.public != nil { // a proxy can change the Host, with which the Origin is otherwise compared
		_ = s.ownPages.AddTrustedOrigin(s.public.String()) // it has a scheme and a host, and nothing else
	}
	return s
}

// BasePath returns the path under which the site is shown: "" or like "/swarm".
func (s *Server) BasePath() string { return s.site.BasePath }

// PublicURL returns the site's address as visitors see it, without a final slash, or "" if that is not known.
func (s *Server) PublicURL() string { return s.site.PublicURL }

// Publish replaces what is shown of the swarm. The report is nil until the first crawl ends,
// and can be the same as before when only the status has changed.
func (s *Server) Publish(report *judge.Report, status monitor.Status) {
	s.site.Publish(report, status)
}

// PublishFleet replaces what is shown of the fleet.
func (s *Server) PublishFleet(report *fleet.Report) { s.site.PublishFleet(report) }

// Refresh has the pages drawn again. Call it when the history has changed.
func (s *Server) Refresh() { s.site.Refresh() }

// Close ends the streams and checks. Serve calls it, so it is for a Server that was used as a handler.
func (s *Server) Close() { s.site.Close() }

// Serve answers requests until ctx ends. It then ends the streams and checks, gives other requests a moment to finish,
// and closes the listener. It asks for the Server at each request, so that one can be replaced while connections stay open.
func Serve(ctx context.Context, listener net.Listener, current func() *Server) error {
	closeAll := func() {
		current().Close()
		for _, swarm := range current().swarms {
			swarm.Close()
		}
	}
	answer := (*Server).ServeHTTP
	if isLoopback(listener.Addr()) {
		answer = (*Server).serveOnLoopback
	}
	server := &http.Server{
		Handler:        http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { answer(current(), w, r) }),
		ReadTimeout:    readTimeout,
		WriteTimeout:   httpx.WriteTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxRequestHeader,
		ConnState:      closeIdleBeyond(ratelimit.OpenFiles() / 3),
		ErrorLog:       slog.NewLogLogger(current().site.Logger.Handler(), slog.LevelWarn),
	}
	defer server.Close()
	defer closeAll()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	closeAll()
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if err := server.Shutdown(grace); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return nil // a slow client is no fault of the monitor's
}

// ServeHTTP answers with and without the base path, so a reverse proxy may strip it or pass it on.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header()["X-Content-Type-Options"] = noSniff
	switch {
	case s.swarms != nil && s.passToSwarm(w, r):
	case r.Method == http.MethodOptions:
		s.visitor.answerPreflight(w, r)
	case r.ContentLength != 0:
		s.serveWithBody(w, r)
	default:
		s.route(w, r)
	}
}

func (s *Server) route(w http.ResponseWriter, r *http.Request) {
	base := s.site.BasePath
	switch rest, under := strings.CutPrefix(r.URL.Path, base); {
	case base == "" || !under || rest != "" && rest[0] != '/':
		s.admit(w, r)
	case rest == "":
		home := *r.URL
		home.Path += "/"
		http.Redirect(w, r, home.RequestURI(), http.StatusTemporaryRedirect) //nolint:gosec // its path is the base path
	case strings.Contains(rest, "//") && strings.Contains(r.URL.EscapedPath(), "//"):
		s.admit(w, r) // which redirects to the clean path, and so must see all of it
	default:
		http.StripPrefix(base, http.HandlerFunc(s.admit)).ServeHTTP(w, r)
	}
}

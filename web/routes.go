package web

import (
	"io"
	"net/http"
)

func (s *Server) routeAPI() {
	s.mux.Handle("GET /api/v1/state", s.withV1Errors(s.getState))
	s.mux.Handle("GET /api/v1/is_reachable/{peer_id}", s.withV1Errors(s.getIsReachable))
	s.mux.Handle("GET /api/v2/stream", s.withProblems(s.getStream))
	s.mux.Handle("GET /healthz", s.withProblems(getHealth))
	s.mux.Handle("GET /readyz", s.withProblems(s.getReady))
}

func getHealth(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Content-Type", typeText)
	w.Header().Set("Cache-Control", "no-store")
	_, _ = io.WriteString(w, "ok\n") // a client that has left needs no answer
	return nil
}

func (s *Server) getReady(w http.ResponseWriter, r *http.Request) error {
	if v := s.view(); !s.opts.NoSwarm && !v.usable() {
		return v.unusable()
	}
	return getHealth(w, r)
}

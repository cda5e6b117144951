package web

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

// SwarmPath returns the path, below the base path, of a swarm that is one of several.
func SwarmPath(name string) string { return site.SwarmPath(name) }

// NewList returns the Server in front of several swarms, which were made with a Name and the same base path.
// It lists them, has the metrics of them all, and passes on the requests for each. Refresh it when one has changed.
func NewList(opts Options, swarms []*Server) (*Server, error) {
	opts.NoSwarm = true
	state, err := site.New(opts)
	if err != nil {
		return nil, err
	}
	byName := map[string]*Server{}
	for _, swarm := range swarms {
		state.List(swarm.site)
		byName[swarm.site.Name] = swarm
	}
	s := newServer(state)
	s.swarms = byName
	return s, nil
}

// TakeOver makes s the successor of a Server with older settings: open streams go on with what s shows,
// and running checks and visitors' rate limits carry over. Call it before s gets a request.
func (s *Server) TakeOver(previous *Server) { s.site.TakeOver(previous.site) }

// passToSwarm answers a request that is for a listed swarm, and reports whether it was one.
func (s *Server) passToSwarm(w http.ResponseWriter, r *http.Request) bool {
	base := s.site.BasePath
	for _, kept := range []string{base, ""} { // a proxy may have stripped the base path
		rest, under := strings.CutPrefix(r.URL.Path, kept+SwarmPath(""))
		name, _, _ := strings.Cut(rest, "/")
		swarm := s.swarms[name]
		if !under || swarm == nil {
			continue
		}
		whole, address := *r, *r.URL
		whole.URL, address.Path = &address, base+SwarmPath(rest)
		if rawRest, escaped := strings.CutPrefix(r.URL.RawPath, kept+SwarmPath(url.PathEscape(name))); escaped {
			address.RawPath = swarm.BasePath() + rawRest
		} else {
			address.RawPath = ""
		}
		swarm.ServeHTTP(w, &whole)
		return true
	}
	return false
}

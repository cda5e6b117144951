package web

import (
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

// serveWithBody makes room for a request's body before any route reads it, and refuses the request if there is none.
func (s *Server) serveWithBody(w http.ResponseWriter, r *http.Request) {
	size := r.ContentLength
	if size < 0 || size > httpx.MaxRequestBody { // no route reads more
		size = httpx.MaxRequestBody
	}
	release, ok := s.site.InFlight.Body(s.site.Proxies.Client(r), size)
	if !ok {
		w.Header().Set("Connection", "close") // or the server would wait for the body, to throw it away
		s.visitor.refuse(w, r, errNoRoomForBody)
		return
	}
	defer release()
	r.Body = http.MaxBytesReader(w, r.Body, httpx.MaxRequestBody)
	s.route(w, r)
}

var errNoRoomForBody = httpx.Refuse(http.StatusTooManyRequests,
	"Too many large requests are arriving at once. Try again in a few seconds.").RetryAfter(5 * time.Second)

// closeIdleBeyond returns an http.Server's ConnState that keeps no connection waiting for another request
// while too many are open.
func closeIdleBeyond(most int) func(net.Conn, http.ConnState) {
	var open atomic.Int64
	return func(conn net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			open.Add(1)
		case http.StateClosed, http.StateHijacked:
			open.Add(-1)
		case http.StateIdle:
			if open.Load() > int64(most) {
				_ = conn.Close() // its reply has been sent
			}
		}
	}
}

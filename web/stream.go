package web

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/swarmvitals/swarmvitals/health"
)

const (
	typeStream = "text/event-stream"
	maxStreams = 2000
	// heartbeat is well under the 60 s after which nginx drops a silent upstream.
	heartbeat = 15 * time.Second
	// settling makes one event of a crawl and the history's record of it, which follows at once.
	settling = 250 * time.Millisecond
)

// swarmUpdate is the data of a swarm event. It stays small, since every open page gets it.
type swarmUpdate struct {
	Version string `json:"version" doc:"Differs whenever anything shown of the swarm may have changed."`
	freshness
	Models []modelVerdict `json:"models"`
}

type modelVerdict struct {
	Prefix  string         `json:"prefix"`
	Verdict health.Verdict `json:"verdict" enum:"healthy,degraded,broken,unknown"`
}

func (v *view) event() (*body, error) {
	return v.publication.event("swarm", func() any {
		return swarmUpdate{
			Version:   v.version,
			freshness: v.freshness(),
			Models:    each(v.report.Models, func(m *health.Model) modelVerdict { return modelVerdict{m.Prefix, m.Verdict} }),
		}
	})
}

func (p publication) event(name string, data func() any) (*body, error) {
	return p.body(bodyKey{route: "stream"}, typeStream, func(out io.Writer) error {
		line, err := json.Marshal(data())
		if err == nil {
			_, err = fmt.Fprintf(out, "event: %s\ndata: %s\n\n", name, line)
		}
		return err
	})
}

// getStream sends the current state and then each change. Nothing is queued: a slow client skips to the latest.
func (s *Server) getStream(w http.ResponseWriter, r *http.Request) error {
	defer s.streams.Add(-1)
	if s.streams.Add(1) > maxStreams {
		return refuse(http.StatusServiceUnavailable, "The monitor has its limit of %d live streams open.", maxStreams).retryAfter(time.Minute)
	}
	w.Header().Set("Content-Type", typeStream)
	w.Header().Set("Cache-Control", "no-store, no-transform")
	w.Header().Set("X-Accel-Buffering", "no")
	if r.Method == http.MethodHead {
		return nil
	}
	out := &stream{w: w, control: http.NewResponseController(w)}
	out.send([]byte("retry: 3000\n\n"))
	var sentSwarm *view
	var sentFleet *fleetView
	for beat := time.Tick(heartbeat); out.err == nil; {
		v, f := s.view(), s.fleetView()
		if v != sentSwarm {
			out.sendEvent(v.event())
		}
		if f != sentFleet && f.report != nil {
			out.sendEvent(f.event())
		}
		if sentSwarm, sentFleet = v, f; out.err != nil {
			break
		}
		select {
		case <-v.replaced:
			time.Sleep(settling)
		case <-f.replaced:
		case <-beat:
			out.send([]byte(": heartbeat\n\n"))
		case <-r.Context().Done():
			return nil
		case <-s.lifetime.Done():
			return nil
		}
	}
	return nil
}

// stream writes to one client until that fails.
type stream struct {
	w       io.Writer
	control *http.ResponseController
	err     error
}

func (s *stream) sendEvent(event *body, err error) {
	if s.err = cmp.Or(s.err, err); s.err == nil {
		s.send(event.plain.content)
	}
}

func (s *stream) send(message []byte) {
	_ = s.control.SetWriteDeadline(time.Now().Add(writeTimeout)) // a writer without deadlines needs none renewed
	_, err := s.w.Write(message)
	s.err = cmp.Or(err, s.control.Flush())
}

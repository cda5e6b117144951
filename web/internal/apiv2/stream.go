package apiv2

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

func (s *api) streamRoutes() []httpx.Route {
	return []httpx.Route{{
		Path: "/api/v2/stream", Handle: s.getStream,
		ID: "getStream", Summary: "Server-sent events, on connecting and at each change",
		Params: []httpx.Param{{
			Name: "heartbeat", Doc: "Seconds between heartbeat events, from 1 to 45. Without it, a comment is sent every 15 s.", Integer: true,
		}},
		ContentType: httpx.TypeStream, Events: []any{swarmUpdate{}, fleetUpdate{}}, Refusals: []int{503},
	}}
}

const (
	// Heartbeats, in seconds, stay under the 60 after which nginx drops a silent upstream.
	usualHeartbeat, slowestHeartbeat = 15, 45
	// mergeDelay makes one event of a crawl and the history's record of it, which follows at once.
	mergeDelay = 250 * time.Millisecond
)

// swarmUpdate is the data of a swarm event. It stays small, since every open page gets it.
type swarmUpdate struct {
	Version string `json:"version" doc:"Differs whenever anything shown of the swarm may have changed."`
	freshness
	Models []modelVerdict `json:"models"`
}

type modelVerdict struct {
	Prefix  string        `json:"prefix"`
	Verdict judge.Verdict `json:"verdict" enum:"healthy,unconfirmed,degraded,broken,unknown"`
}

func swarmEvent(v *site.View) (*httpx.Body, error) {
	return keptEvent(v.Cache, "swarm", func() any {
		return swarmUpdate{
			Version:   v.Version,
			freshness: newFreshness(v),
			Models:    httpx.Each(v.Report.Models, func(m *judge.Model) modelVerdict { return modelVerdict{m.Prefix, m.Verdict} }),
		}
	})
}

func keptEvent(kept *httpx.Cache, name string, data func() any) (*httpx.Body, error) {
	return kept.Body(httpx.Key{Route: "stream"}, httpx.TypeStream, func(out io.Writer) error {
		line, err := json.Marshal(data())
		if err == nil {
			_, err = fmt.Fprintf(out, "event: %s\ndata: %s\n\n", name, line)
		}
		return err
	})
}

// getStream sends the current state and then each change. Nothing is queued: a slow client skips to the latest.
func (s *api) getStream(w http.ResponseWriter, r *http.Request) error {
	seconds, err := httpx.QueryInt(r, "heartbeat", 1, slowestHeartbeat, 0)
	if err != nil {
		return err
	}
	heartbeat := []byte(": heartbeat\n\n")
	if seconds > 0 { // a browser keeps comments from its scripts
		heartbeat = []byte("event: heartbeat\ndata: {}\n\n")
	}
	release, ok := s.InFlight.Stream()
	if !ok {
		w.Header().Set("Connection", "close")
		return httpx.Refuse(http.StatusServiceUnavailable, "The monitor has its limit of %d live streams open.", s.InFlight.MaxStreams).RetryAfter(time.Minute)
	}
	defer release()
	s.Streams.Add(1)
	defer s.Streams.Add(-1)
	w.Header().Set("Content-Type", httpx.TypeStream)
	w.Header().Set("Cache-Control", "no-store, no-transform")
	w.Header().Set("X-Accel-Buffering", "no")
	if r.Method == http.MethodHead {
		return nil
	}
	out := &stream{w: w, control: http.NewResponseController(w)}
	out.send([]byte("retry: 3000\n\n"))
	shown := s.Site
	var sentSwarm *site.View
	var sentFleet *site.FleetView
	for beat := time.Tick(time.Duration(cmp.Or(seconds, usualHeartbeat)) * time.Second); out.err == nil; {
		shown = shown.Latest()
		v, f := shown.View(), shown.FleetView()
		if shown != shown.Latest() { // replaced just now, so that these views may never be
			continue
		}
		if v != sentSwarm {
			out.sendEvent(swarmEvent(v))
		}
		if f != sentFleet && f.Report != nil {
			out.sendEvent(fleetEvent(f))
		}
		if sentSwarm, sentFleet = v, f; out.err != nil {
			break
		}
		select {
		case <-v.Replaced:
			time.Sleep(mergeDelay)
		case <-f.Replaced:
		case <-beat:
			out.send(heartbeat)
		case <-r.Context().Done():
			return nil
		case <-s.Lifetime.Done():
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

func (s *stream) sendEvent(event *httpx.Body, err error) {
	if s.err = cmp.Or(s.err, err); s.err == nil {
		s.send(event.Content())
	}
}

func (s *stream) send(message []byte) {
	_ = s.control.SetWriteDeadline(time.Now().Add(httpx.WriteTimeout)) // a writer without deadlines needs none renewed
	_, err := s.w.Write(message)
	s.err = cmp.Or(err, s.control.Flush())
}

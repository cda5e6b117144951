package fleet

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

// inProcess is a transport without sockets, so it works in fake time.
type inProcess http.HandlerFunc

func (serve inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	serve(w, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return w.Result(), nil
}

// stepped is a fleet of one backend, which a test polls step by step in fake time.
type stepped struct {
	*backendWatch
	t       *testing.T
	replies replies
	// hangs is a path that never answers, and posts counts the requests for a token.
	hangs string
	posts int
}

func step(t *testing.T, config BackendConfig, rs replies) *stepped {
	config.Name, config.URL = "gpu1", "http://gpu1.example.org"
	f, err := New(Config{Backends: []BackendConfig{config}}, Options{})
	if err != nil {
		t.Fatal(err)
	}
	s := &stepped{backendWatch: f.newBackendWatch(0), t: t, replies: rs}
	s.poller.http.Transport = inProcess(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			s.posts++
			time.Sleep(250 * time.Millisecond)
		}
		if r.URL.Path == s.hangs {
			<-r.Context().Done()
		}
		s.replies.ServeHTTP(w, r)
	})
	return s
}

// polls makes n polls, a default period apart, each with its trial, and returns the backend after the last.
func (s *stepped) polls(n int) Backend {
	for range n {
		next := time.Now().Add(defaultPollPeriod)
		s.pollAndAwaitTrial(s.t.Context())
		time.Sleep(time.Until(next))
	}
	return s.fleet.Report().Backends[0]
}

func (s *stepped) picks(model string) bool {
	_, err := s.fleet.Pick(s.t.Context(), model, "gpu1")
	return err == nil
}

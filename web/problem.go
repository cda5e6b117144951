package web

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"
)

const typeProblem = "application/problem+json"

// problem is a refusal that may be shown to the caller, in the form of RFC 9457.
type problem struct {
	Title  string `json:"title" doc:"The name of the HTTP status."`
	Status int    `json:"status"`
	Detail string `json:"detail" doc:"The cause, in plain words."`
	wait   time.Duration
}

func refuse(status int, detail string, args ...any) *problem {
	return &problem{Title: http.StatusText(status), Status: status, Detail: fmt.Sprintf(detail, args...)}
}

func (p *problem) Error() string { return p.Detail }

func (p *problem) retryAfter(wait time.Duration) *problem {
	p.wait = wait
	return p
}

// explain returns what the caller may know of err, and sets the headers that go with it.
// An error that is not a problem goes to the log instead.
func (s *Server) explain(w http.ResponseWriter, r *http.Request, err error) *problem {
	p, public := errors.AsType[*problem](err)
	if !public {
		if r.Context().Err() == nil {
			s.log.Error("cannot answer a request", "route", r.Pattern, "error", err)
		}
		p = refuse(http.StatusInternalServerError, "The monitor could not answer. Its log has the cause.")
	}
	if p.wait > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(p.wait.Seconds()))))
	}
	if p.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	return p
}

// handler is a route that can fail. One that returns an error has written nothing.
type handler func(http.ResponseWriter, *http.Request) error

// withProblems makes h a route of the API, whose errors are application/problem+json.
func (s *Server) withProblems(h handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		allowAnyOrigin(w, r)
		if err := h(w, r); err != nil {
			p := s.explain(w, r, err)
			_ = writeJSON(w, p.Status, typeProblem, p) // a problem always encodes
		}
	}
}

// v1Error is the form of error that clients of the v1 API know.
type v1Error struct {
	Error string `json:"error" doc:"The cause, in plain words."`
}

// withV1Errors makes h a route of the API, whose errors are a v1Error.
func (s *Server) withV1Errors(h handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		allowAnyOrigin(w, r)
		if err := h(w, r); err != nil {
			p := s.explain(w, r, err)
			_ = writeJSON(w, p.Status, typeJSON, v1Error{p.Detail}) // text always encodes
		}
	}
}

package httpx

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"strconv"
	"time"
)

// Problem is a refusal that may be shown to the caller, in the form of RFC 9457.
type Problem struct {
	Title  string `json:"title" doc:"The name of the HTTP status."`
	Status int    `json:"status"`
	Detail string `json:"detail" doc:"The cause, in plain words."`
	wait   time.Duration
}

// Refuse returns a Problem whose detail is formatted as by fmt.Sprintf.
func Refuse(status int, detail string, args ...any) *Problem {
	return &Problem{Title: http.StatusText(status), Status: status, Detail: fmt.Sprintf(detail, args...)}
}

func (p *Problem) Error() string { return p.Detail }

// RetryAfter adds when to ask again.
func (p *Problem) RetryAfter(wait time.Duration) *Problem {
	p.wait = wait
	return p
}

// Explain returns what the caller may know of err, and sets the headers that go with it.
// An error that is not a problem goes to the log instead.
func Explain(log *slog.Logger, w http.ResponseWriter, r *http.Request, err error) *Problem {
	p, public := errors.AsType[*Problem](err)
	if !public {
		if r.Context().Err() == nil {
			log.Error("cannot answer a request", "route", r.Pattern, "error", err)
		}
		p = Refuse(http.StatusInternalServerError, "The monitor could not answer. Its log has the cause.")
	}
	if p.wait > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(p.wait.Seconds()))))
	}
	if p.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	return p
}

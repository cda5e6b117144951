package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/swarmvitals/swarmvitals/health/ask"
	"github.com/swarmvitals/swarmvitals/internal/whatif"
)

const (
	pollPause = time.Second
	// crawlAllowance is how long a monitor may take over a crawl, beyond its update period.
	crawlAllowance = 30 * time.Second
)

// monitorAnswer is the reply of /api/v2/what-if. Its times are by the monitor's clock, which need not be ours.
type monitorAnswer struct {
	whatif.Answer
	CrawlBegan   time.Time `json:"crawl_began_at"`
	AnsweredAt   time.Time `json:"answered_at"`
	UpdatePeriod float64   `json:"update_period_seconds"`
}

// whatIfVia asks a monitor until the answer is safe or the deadline has passed, and at least once.
// A safe answer counts only from a crawl that began at most maxAge before the first reply, and that crawl is waited for past the deadline.
func whatIfVia(ctx context.Context, monitor *remoteMonitor, q whatif.Question, maxAge time.Duration, deadline time.Time) (whatif.Answer, error) {
	asked := url.Values{"stop": q.Servers, "add": q.Add, "move": q.Move, "model": {q.Model}}
	if q.All {
		asked.Set("all", "true")
	}
	monitor.base.RawQuery = asked.Encode()
	defer progress("")
	var since, crawlDue time.Time
	for {
		reply := askMonitor(ctx, monitor)
		if since.IsZero() && !reply.AnsweredAt.IsZero() {
			since = reply.AnsweredAt.Add(-maxAge)
			crawlDue = time.Now().Add(time.Duration(2*reply.UpdatePeriod*float64(time.Second)) + crawlAllowance)
		}
		switch {
		case reply.Safety != ask.Safe:
			if !pause(ctx, pollPause, deadline, reply.Summary) {
				return reply.Answer, nil
			}
		case !reply.CrawlBegan.Before(since):
			return reply.Answer, nil
		case !pause(ctx, pollPause, later(deadline, crawlDue), "the monitor's next crawl must confirm it"):
			return whatif.NoAnswer("The monitor's last crawl is from before the command, and no later one has confirmed it."), nil
		}
	}
}

// askMonitor turns every failure into an unknown answer, since a monitor can restart during a long wait.
func askMonitor(ctx context.Context, monitor *remoteMonitor) (reply monitorAnswer) {
	err := monitor.call(ctx, http.MethodGet, "api/v2/what-if", nil, &reply)
	if err == nil && (reply.Safety == "" || reply.AnsweredAt.IsZero()) {
		err = errNotAMonitor
	}
	if refused, ok := errors.AsType[refusal](err); ok && refused.status == http.StatusNotFound && refused.detail != askIfMonitor {
		return monitorAnswer{Answer: whatif.NoAnswer(refused.detail)}
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // without the URL and its long query
	}
	if err != nil {
		return monitorAnswer{Answer: whatif.NoAnswer(fmt.Sprintf("The monitor at %s gave no answer: %v", monitor.base.Host, err))}
	}
	return reply
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

package fleet

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"time"
)

const (
	// maxRouterReadings is how many of a router's models have their load read.
	maxRouterReadings = 8
	// longestIdleTimer is the longest --sleep-idle-seconds that is waited for.
	longestIdleTimer = time.Hour
)

// llamaProps is llama.cpp's /props, which neither wakes a model nor keeps one awake.
type llamaProps struct {
	Sleeping bool `json:"is_sleeping"`
	// Metrics and Autoload are nil in releases that do not tell.
	Metrics  *bool `json:"endpoint_metrics"`
	Autoload *bool `json:"models_autoload"`
}

// askLlamaCpp adds what /props and /metrics say. The latter wakes a model, even where it is turned off,
// and restarts its idle timer.
func (p *poller) askLlamaCpp(ctx context.Context, x *exchange, seen *outcome) {
	answer := x.get(ctx, "/props")
	if answer.status == http.StatusUnauthorized && p.hasCredentials() { // the routes so far take any key
		*seen = outcome{condition: answer.failure(), modelList: modelList{kind: LlamaCpp}}
		return
	}
	var props llamaProps
	_ = json.Unmarshal(answer.body, &props) // then it tells nothing
	for i, m := range seen.models {
		switch {
		case props.Sleeping:
			seen.models[i].State = ModelIdle
		case m.State == ModelUnloaded && props.Autoload != nil && !*props.Autoload:
			seen.models[i].Reason = "it is not loaded, and the router loads no model on request"
		}
	}
	switch {
	case !p.readLoad:
	case seen.router:
		for _, id := range seen.metered[:min(len(seen.metered), maxRouterReadings)] {
			seen.load = seen.load.plus(readLoad(x.get(ctx, "/metrics?autoload=false&model="+url.QueryEscape(id)), LlamaCpp))
		}
	case props.Metrics != nil && !*props.Metrics:
	case props.Sleeping:
		p.rest.sawAsleep(time.Now())
	case answer.fault != "" || time.Now().Before(p.rest.until):
		seen.load.failed = true
	default:
		seen.load = readLoad(x.get(ctx, "/metrics"), LlamaCpp)
		p.rest.sawAwake(seen.load)
	}
}

// rest lets a single llama.cpp fall asleep. No route tells whether it has an idle timer, so while it is idle
// each reading of its load waits twice as long as the one before, until it sleeps or shows that it never does.
type rest struct {
	last loadReading
	// until is the earliest time for the next reading.
	until time.Time
	// enough is a wait in which it has been seen to fall asleep.
	enough      time.Duration
	neverSleeps bool
}

func (r *rest) sawAwake(now loadReading) {
	if now.at.IsZero() {
		return
	}
	before := r.last
	r.last, r.until = now, time.Time{}
	if now.busy() || before.at.IsZero() || orZero(now.progress) != orZero(before.progress) {
		return
	}
	idle := now.at.Sub(before.at)
	r.neverSleeps = r.neverSleeps || idle > longestIdleTimer
	if !r.neverSleeps {
		r.until = now.at.Add(max(2*idle, r.enough))
	}
}

// sawAsleep has the load read as soon as a user wakes the model.
func (r *rest) sawAsleep(now time.Time) {
	if !r.last.at.IsZero() {
		*r = rest{enough: now.Sub(r.last.at)}
	}
}

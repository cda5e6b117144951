package fleet

import (
	"cmp"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// The figures of a backend. Times are in seconds.
var (
	RequestsRunning = subject.Figure{Name: "requests_running"}
	RequestsWaiting = subject.Figure{Name: "requests_waiting"}
	TokensPerSec    = subject.Figure{Name: "generated_tokens"}
	CacheUse        = subject.Figure{Name: "cache_use"}
	// FirstToken is that of the last trial request, and Latency that of the last poll.
	// They have the names of the swarm's like figures, so that the API gives them in the same fields.
	FirstToken = subject.Figure{Name: "first_token"}
	Latency    = subject.Figure{Name: "round_trip"}
)

func statuses(r *Report) []subject.Status {
	all := make([]subject.Status, len(r.Backends))
	for i, b := range r.Backends {
		all[i] = b.Status()
	}
	return append(all, endpointStatuses(r)...)
}

// Status says that a backend is up while it is online. Sleep is meant, and counts neither for nor against it.
func (b Backend) Status() subject.Status {
	s := subject.Status{Subject: subject.Backend(b.Hash), Name: b.Name, Figures: b.figures()}
	switch {
	case !b.Current(), b.State == Asleep:
	case b.State == Online:
		s.State = subject.Up
	default:
		s.State, s.Cause = subject.Down, subject.Cause{Code: cmp.Or(string(b.Code), string(b.State)), Text: b.Reason}
	}
	return s
}

func (b Backend) figures() map[subject.Figure]float64 {
	figures := map[subject.Figure]float64{}
	for figure, value := range map[subject.Figure]*float64{
		RequestsRunning: b.Load.Running, RequestsWaiting: b.Load.Waiting, TokensPerSec: b.Load.TokensPerSec, CacheUse: b.Load.CacheUse,
	} {
		if value != nil {
			figures[figure] = *value
		}
	}
	if b.State == Online && b.Current() {
		figures[Latency] = b.Latency.Seconds()
		if b.Trial.Outcome == judge.Passed {
			figures[FirstToken] = b.Trial.FirstToken.Seconds()
		}
	}
	return figures
}

package fleet

import (
	"cmp"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

func statuses(r *Report) []subject.Status {
	all := make([]subject.Status, len(r.Backends))
	for i, b := range r.Backends {
		all[i] = backendStatus(b)
	}
	return all
}

// backendStatus says that a backend is up while it is online, and unknown until it has been polled.
func backendStatus(b Backend) subject.Status {
	s := subject.Status{Subject: subject.Backend(b.Hash), Name: b.Name}
	switch {
	case !b.Polled():
	case b.State == Online:
		s.State = subject.Up
	default:
		s.State, s.Cause = subject.Down, subject.Cause{Code: cmp.Or(string(b.Code), string(b.State)), Text: b.Reason}
	}
	return s
}

package alert

import (
	"cmp"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// A stored WatchedAt is behind by at most a tenth of the youngest fault, within these bounds. So a long fault causes
// few writes, and a crash takes little off its duration.
const shortestLag, longestLag = 2 * time.Second, 5 * time.Minute

// noteUnwatched keeps the time since the source's last round out of its faults' durations, as far as nobody watched.
func (s *state) noteUnwatched(r round) {
	last := cmp.Or(s.watchedAt[r.source], s.WatchedAt[r.source])
	gap := r.now.Sub(last) - r.elapsed
	if last.IsZero() || gap < shortestLag {
		return
	}
	for _, a := range s.lasting(r) {
		a.Unwatched += min(gap, r.now.Sub(a.Since))
	}
}

// noteWatched records a round, once its alerts are open.
func (s *state) noteWatched(r round) {
	s.watchedAt[r.source] = r.now
	lasting := s.lasting(r)
	lag := longestLag
	for _, a := range lasting {
		lag = min(lag, max(shortestLag, r.now.Sub(a.Since)/10))
	}
	switch {
	case len(lasting) == 0:
		delete(s.WatchedAt, r.source)
	case r.now.Sub(s.WatchedAt[r.source]) >= lag:
		s.WatchedAt[r.source] = r.now
	}
}

// settleWatched makes WatchedAt exact, for the last save of a term.
func (s *state) settleWatched() {
	for source, at := range s.watchedAt {
		if _, kept := s.WatchedAt[source]; kept {
			s.WatchedAt[source] = at
		}
	}
}

// lasting returns the alerts of a round's source whose fault has not been seen to end.
func (s *state) lasting(r round) []*openAlert {
	ofSource := map[subject.AlertKind]bool{}
	for _, k := range r.kinds {
		ofSource[k.Kind] = k.source == r.source
	}
	var lasting []*openAlert
	for _, a := range s.Alerts {
		if ofSource[a.Kind] && !a.isUp() {
			lasting = append(lasting, a)
		}
	}
	return lasting
}

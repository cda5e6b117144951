package leader_test

import (
	"testing"

	"github.com/swarmvitals/swarmvitals/internal/leader"
)

func TestWatchersHearOfEachNewTermAndOfNothingElse(t *testing.T) {
	var s leader.State
	for _, step := range []struct {
		name           string
		do             func()
		changes, leads bool
	}{
		{"standing by at the start", s.StandBy, false, false},
		{"leading", func() { s.Lead(1) }, true, true},
		{"the same fence", func() { s.Lead(1) }, false, true},
		{"a new fence", func() { s.Lead(2) }, true, true},
		{"a break with the same fence", func() { s.StandBy(); s.Lead(2) }, true, true},
		{"standing by", s.StandBy, true, false},
	} {
		before, changed := s.Watch()
		step.do()
		told := false
		select {
		case <-changed:
			told = true
		default:
		}
		if after := s.Term(); told != step.changes || (after != before) != step.changes || (after != nil) != step.leads {
			t.Errorf("%s: the term went from %v to %v, and the watcher was told: %v", step.name, before, after, told)
		}
	}
}

package fleet

import (
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// maxModelEvents is for one backend at one time, and for each direction.
const maxModelEvents = 10

// known returns what a polled backend adds to what was known of it. Only one that gave its list tells of its models.
func (b Backend) known(was knownBackend) knownBackend {
	now := knownBackend{
		State: b.State, Place: b.place, Models: was.Models, Gone: was.Gone,
		Worse: len(b.Declines) > 0, Gauges: b.gauges.known(),
	}
	if b.meter.stalled() {
		now.StalledAt = b.meter.last.progress
	}
	if t := b.Trial; t.Outcome == judge.Failed {
		now.FailedTrial = &failedTrial{t.Model, t.Reason, t.TimedOut}
	}
	if !b.listsModels() {
		return now
	}
	now.Models, now.Gone = make([]string, 0, len(b.Models)), map[string]time.Time{}
	for _, m := range b.Models {
		now.Models = append(now.Models, m.ID)
	}
	for _, m := range b.Unavailable {
		switch {
		case m.State == ModelGone:
			now.Gone[m.ID] = m.GoneAt
		case m.State == ModelLoading && slices.Contains(was.Models, m.ID): // a router loads its models by turns
			now.Models = append(now.Models, m.ID)
		}
	}
	slices.Sort(now.Models)
	return now
}

// models tells of the models that a backend has lost or gained. Its first list is no change.
func (c *comparison) models(b Backend, was, now knownBackend) {
	if was.Models == nil {
		return
	}
	tell := func(kind subject.EventKind, these, butNot []string) {
		changed := filter(these, func(id string) bool {
			_, found := slices.BinarySearch(butNot, id)
			return !found
		})
		for _, id := range changed[:min(len(changed), maxModelEvents)] {
			e := backendEvent(b, was)
			e.Model, e.Models, e.GapStart = id, nil, was.GapStart
			if i := slices.IndexFunc(b.Unavailable, func(m Model) bool { return m.ID == id }); i >= 0 {
				e.Cause = subject.Cause{Code: string(b.Unavailable[i].State), Text: b.Unavailable[i].Reason}
			}
			c.add(kind, e)
		}
	}
	tell(EventBackendModelLost, was.Models, now.Models)
	tell(EventBackendModelAdded, now.Models, was.Models)
}

package history

import (
	"context"
	"encoding/json"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// Baseline returns what was last recorded of a source, for it to start from. It is the zero value if nothing was.
// The queue's counts if it is the later one, or if the database cannot be read.
func (h *History) Baseline(ctx context.Context, source subject.Source) (subject.Baseline, error) {
	var stored map[subject.Source]sourceRow
	err := h.read(ctx, func(ctx context.Context) (err error) {
		stored, err = h.loadSources(ctx, h.db.own())
		return err
	})
	h.queue.mu.Lock()
	queued := h.queue.tracker.sourceRows()[source]
	h.queue.mu.Unlock()
	row := stored[source]
	if queued.seenAt > row.seenAt {
		row = queued
	}
	if row.baseline == nil {
		return subject.Baseline{}, err
	}
	var facts json.RawMessage
	err = json.Unmarshal(row.baseline, &baseline{Facts: &facts})
	return subject.Baseline{SeenAt: fromMillis(row.seenAt), Interrupted: true, Facts: facts}, err
}

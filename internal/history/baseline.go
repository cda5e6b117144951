package history

import (
	"context"
	"encoding/json"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// Baseline returns what was last stored of a source, for it to start from. It is the zero value if nothing was.
func (h *History) Baseline(ctx context.Context, source subject.Source) (subject.Baseline, error) {
	var stored map[subject.Source]sourceRow
	err := h.read(ctx, func(ctx context.Context) (err error) {
		stored, err = h.loadSources(ctx, h.db.session)
		return err
	})
	row, found := stored[source]
	if err != nil || !found {
		return subject.Baseline{}, err
	}
	var facts json.RawMessage
	err = json.Unmarshal(row.baseline, &baseline{Facts: &facts})
	return subject.Baseline{SeenAt: fromMillis(row.seenAt), Interrupted: true, Facts: facts}, err
}

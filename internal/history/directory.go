package history

import (
	"context"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// maxEntries bounds what Entries returns of each kind, since an autoscaler leaves many endpoints behind.
const maxEntries = 5000

// Entries returns the subjects of one kind that the history has, under their last names. SearchPeers has the servers.
func (h *History) Entries(ctx context.Context, kind subject.Kind) (entries []subject.Entry, err error) {
	err = h.read(ctx, func(ctx context.Context) error {
		e := subject.Entry{Subject: subject.Subject{Kind: kind}, Departed: true}
		return h.db.each(ctx, `SELECT id, name FROM subjects WHERE swarm = ? AND kind = ? LIMIT ?`,
			[]any{h.opts.Swarm, string(kind), maxEntries}, []any{&e.ID, &e.Name}, func() error {
				entries = append(entries, e)
				return nil
			})
	})
	return entries, err
}

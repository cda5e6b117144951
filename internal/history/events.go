package history

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/event"
)

// The number of events on a page.
const (
	DefaultLimit = 50
	MaxLimit     = 500
)

// Filter selects events. A zero field selects all.
type Filter struct {
	// Model is a DHT prefix.
	Model, PeerID string
	// Kinds selects the events of any of these kinds.
	Kinds []event.Kind
	// Since is included and Until is not.
	Since, Until time.Time
	// Cursor is the Next of the page before.
	Cursor string
	// Limit is DefaultLimit if it is not positive, and at most MaxLimit.
	Limit int
}

// Page is a run of events, the newest first.
type Page struct {
	Events []event.Event
	// Next is the cursor of the following page, and empty on the last.
	Next string
}

// cursorFormat holds the time and the ID of a page's last event.
const cursorFormat = "%d-%d"

// Events returns committed events. It fails with ErrBadCursor or ErrUnavailable.
func (h *History) Events(ctx context.Context, f Filter) (Page, error) {
	query, args := `SELECT id, at, kind, model, peer_id, summary FROM events `+h.indexFor(f)+` WHERE swarm = ?`, []any{h.opts.Swarm}
	where := func(condition string, values ...any) {
		query, args = query+" AND "+condition, append(args, values...)
	}
	if f.Model != "" {
		where("model = ?", storable(f.Model, longestKey))
	}
	if f.PeerID != "" {
		where("peer_id = ?", storable(f.PeerID, longestKey))
	}
	if len(f.Kinds) > 0 {
		var kinds []any
		for _, kind := range event.Kinds() {
			if slices.Contains(f.Kinds, kind) {
				kinds = append(kinds, string(kind))
			}
		}
		if len(kinds) == 0 {
			return Page{}, nil
		}
		where("kind IN "+placeholders(len(kinds)), kinds...)
	}
	if !f.Since.IsZero() {
		where("at >= ?", f.Since.UnixMilli())
	}
	if !f.Until.IsZero() {
		where("at < ?", f.Until.UnixMilli())
	}
	if f.Cursor != "" {
		var at, id int64
		if _, err := fmt.Sscanf(f.Cursor, cursorFormat, &at, &id); err != nil || fmt.Sprintf(cursorFormat, at, id) != f.Cursor {
			return Page{}, ErrBadCursor
		}
		where("(at, id) < (?, ?)", at, id)
	}
	limit := min(f.Limit, MaxLimit)
	if limit <= 0 {
		limit = DefaultLimit
	}

	var page Page
	err := h.read(ctx, func(ctx context.Context) error {
		var e event.Event
		var at int64
		return h.db.each(ctx, query+" ORDER BY at DESC, id DESC LIMIT ?", append(args, limit+1),
			[]any{&e.ID, &at, &e.Kind, &e.Model, &e.PeerID, &e.Summary}, func() error {
				e.Time = fromMillis(at)
				page.Events = append(page.Events, e)
				return nil
			})
	})
	if err != nil {
		return Page{}, err
	}
	if len(page.Events) > limit {
		last := page.Events[limit-1]
		page.Events, page.Next = page.Events[:limit], fmt.Sprintf(cursorFormat, millis(last.Time), last.ID)
	}
	return page, nil
}

// indexFor names the narrowest index to SQLite, which has no statistics and would read all events in order of time.
func (h *History) indexFor(f Filter) string {
	switch {
	case h.db.postgres:
	case f.PeerID != "":
		return "INDEXED BY events_by_peer"
	case len(f.Kinds) > 0:
		return "INDEXED BY events_by_kind"
	case f.Model != "":
		return "INDEXED BY events_by_model"
	}
	return ""
}

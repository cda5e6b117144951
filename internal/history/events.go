package history

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// The number of events on a page.
const (
	DefaultLimit = 50
	MaxLimit     = 500
)

// Filter selects events. A zero field selects all.
type Filter struct {
	// Model is a DHT prefix, or the name of one of a backend's models.
	Model string
	// Members selects the events of any of these peers, backends and endpoints, by ID.
	// An event from history schema 1 has the name of a backend or endpoint in place of its ID, if it had one.
	Members []string
	// Kinds selects the events of any of these kinds.
	Kinds []subject.EventKind
	// Since is included and Until is not.
	Since, Until time.Time
	// Cursor is the Next of the page before.
	Cursor string
	// Limit is DefaultLimit if it is not positive, and at most MaxLimit.
	Limit int
}

// Page is a run of events, the newest first.
type Page struct {
	Events []subject.Event
	// Next is the cursor of the following page, and empty on the last.
	Next string
}

// cursor is the place of a page's last item: its time, and what tells it from others of that time.
type cursor struct{ at, id int64 }

func (c cursor) String() string { return fmt.Sprintf("%d-%d", c.at, c.id) }

func (c cursor) compare(other cursor) int {
	return cmp.Or(cmp.Compare(c.at, other.at), cmp.Compare(c.id, other.id))
}

func parseCursor(text string) (c cursor, err error) {
	if _, err := fmt.Sscanf(text, "%d-%d", &c.at, &c.id); text != "" && (err != nil || c.String() != text) {
		return c, ErrBadCursor
	}
	return c, nil
}

// Events returns committed events. It fails with ErrBadCursor or ErrUnavailable.
func (h *History) Events(ctx context.Context, f Filter) (Page, error) {
	after, err := parseCursor(f.Cursor)
	if err != nil {
		return Page{}, err
	}
	query, args := ` WHERE swarm = ?`, []any{h.opts.Swarm}
	where := func(condition string, values ...any) {
		query, args = query+" AND "+condition, append(args, values...)
	}
	if members := distinctKeys(f.Members); len(members) > 0 {
		where("member IN "+placeholders(len(members)), members...)
	}
	if kinds := distinctKeys(f.Kinds); len(kinds) > 0 {
		where("kind IN "+placeholders(len(kinds)), kinds...)
	}
	if !f.Since.IsZero() {
		where("at >= ?", f.Since.UnixMilli())
	}
	if !f.Until.IsZero() {
		where("at < ?", f.Until.UnixMilli())
	}
	if f.Cursor != "" {
		where("(at, id) < (?, ?)", after.at, after.id)
	}
	limit := cmp.Or(min(max(f.Limit, 0), MaxLimit), DefaultLimit)

	var page Page
	err = h.read(ctx, func(ctx context.Context) error {
		add := func(index, condition string, values ...any) error {
			return h.eachEvent(ctx, index+query+condition+" ORDER BY at DESC, id DESC LIMIT ?", slices.Concat(args, values, []any{limit + 1}),
				func(e subject.Event) { page.Events = append(page.Events, e) })
		}
		if f.Model == "" {
			return add(h.indexFor(f), "")
		}
		if err := add(h.indexFor(f), " AND model = ?", storable(f.Model, longestKey)); err != nil {
			return err
		}
		return add(h.db.indexedBy("events_of_several_models"), " AND models <> '' AND replace(models, ?, '') <> models", listOfModels(f.Model))
	})
	if err != nil {
		return Page{}, err
	}
	slices.SortFunc(page.Events, func(a, b subject.Event) int { return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(b.ID, a.ID)) })
	if len(page.Events) > limit {
		last := page.Events[limit-1]
		page.Events, page.Next = page.Events[:limit], cursor{millis(last.Time), last.ID}.String()
	}
	return page, nil
}

// listOfModels returns the column models, in which the list of any one of them can be found.
func listOfModels(models ...string) string {
	if len(models) == 0 {
		return ""
	}
	var list strings.Builder
	for _, model := range models {
		list.WriteString("\n" + storable(model, longestKey))
	}
	return list.String() + "\n"
}

func distinctKeys[T ~string](texts []T) (keys []any) {
	for _, text := range slices.Compact(slices.Sorted(slices.Values(texts))) {
		keys = append(keys, storable(string(text), longestKey))
	}
	return keys
}

// indexFor names the narrowest index to SQLite, which would otherwise read all events in order of time.
func (h *History) indexFor(f Filter) string {
	switch {
	case len(f.Members) > 0:
		return h.db.indexedBy("events_by_peer")
	case len(f.Kinds) > 0:
		return h.db.indexedBy("events_by_kind")
	case f.Model != "":
		return h.db.indexedBy("events_by_model")
	}
	return ""
}

// eventFields is the column fields of the table events.
type eventFields struct {
	subject.Event
	// SubjectID is set if it is not the usual one.
	SubjectID string `json:"subject_id,omitempty"`
}

func usualSubjectID(e subject.Event) string {
	if e.Subject.Kind == subject.ModelKind {
		return e.Model
	}
	return e.Member
}

// eventRow is a row of the table events. Its JSON form is a stored format.
type eventRow struct {
	ID                  int64 `json:"-"`
	At                  int64
	Kind                subject.EventKind
	SubjectKind         subject.Kind
	Model, Member, Text string
	Fields              string
}

func rowOfEvent(e subject.Event) eventRow {
	stored := eventFields{Event: e}
	if e.Subject.ID != usualSubjectID(e) {
		stored.SubjectID = e.Subject.ID
	}
	fields, _ := json.Marshal(stored) // it holds only strings, integers and a time
	return eventRow{
		At: millis(e.Time), Kind: e.Kind, SubjectKind: e.Subject.Kind, Fields: string(fields),
		Model: storable(e.Model, longestKey), Member: storable(e.Member, longestKey), Text: storable(e.Text, longestText),
	}
}

func (row eventRow) event() (subject.Event, error) {
	e := eventFields{Event: subject.Event{ID: row.ID, Time: fromMillis(row.At), Kind: row.Kind, Model: row.Model, Member: row.Member, Text: row.Text}}
	if err := json.Unmarshal([]byte(row.Fields), &e); err != nil {
		return e.Event, fmt.Errorf("%w: event %d: %w", errDamaged, e.ID, err)
	}
	e.Subject.Kind = row.SubjectKind
	e.Subject.ID = cmp.Or(e.SubjectID, usualSubjectID(e.Event))
	return e.Event, nil
}

const eventColumns = `id, at, kind, subject_kind, model, member, summary, fields`

// eachEvent visits the events that the rest of a query selects.
func (h *History) eachEvent(ctx context.Context, rest string, args []any, visit func(subject.Event)) error {
	var row eventRow
	into := []any{&row.ID, &row.At, &row.Kind, &row.SubjectKind, &row.Model, &row.Member, &row.Text, &row.Fields}
	return h.db.each(ctx, `SELECT `+eventColumns+` FROM events `+rest, args, into, func() error {
		e, err := row.event()
		if err == nil {
			visit(e)
		}
		return err
	})
}

// writeEvents gives events the IDs after lastID.
func writeEvents(ctx context.Context, tx session, swarm string, lastID int64, events []subject.Event) error {
	rows := make([][]any, len(events))
	for i, e := range events {
		row := rowOfEvent(e)
		rows[i] = []any{
			swarm, lastID + 1 + int64(i), row.At, string(row.Kind), string(row.SubjectKind), row.Model, row.Member, row.Text, row.Fields,
			listOfModels(e.Models...),
		}
	}
	return tx.insert(ctx, "events (swarm, "+eventColumns+", models)", rows, "")
}

// IDsOf returns the IDs of the subjects of a kind that have this ID, or last had this name in any letter case.
func (h *History) IDsOf(ctx context.Context, kind subject.Kind, idOrName string) (ids []string, err error) {
	idOrName = storable(idOrName, longestKey)
	err = h.read(ctx, func(ctx context.Context) error {
		ids, err = column[string](ctx, h.db.session, `SELECT id FROM subjects WHERE swarm = ? AND kind = ? AND (id = ? OR lower(name) = lower(?)) LIMIT ?`,
			h.opts.Swarm, string(kind), idOrName, idOrName, MaxLimit)
		return err
	})
	return ids, err
}

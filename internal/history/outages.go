package history

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// Ending says how an outage ended, or that it has not. The values are part of the API.
type Ending string

// The endings.
const (
	Recovered Ending = "recovered"
	Ongoing   Ending = "ongoing"
	// Left means that the subject has left the swarm, and has not come back.
	Left Ending = "left"
	// Unobserved means that the subject was down when it was last observed.
	Unobserved Ending = "unobserved"
)

// Outage is the time from when a subject was first seen down until it was next seen up. Unknown time does not end one.
type Outage struct {
	Subject subject.Subject
	// Name is what the subject was last called, if anything. It is untrusted text.
	Name string
	// End is zero unless Ending is Recovered.
	Start, End time.Time
	Ending     Ending
	// Down is the observed downtime, of which Planned was under planned work. Unknown is the rest of the outage so far.
	Down, Planned, Unknown time.Duration
	// Cause is that of its start. It is empty for an outage recorded by history schema 1.
	Cause subject.Cause
	// Began and Ended are the subject's events at Start and End, where it has one.
	Began, Ended *subject.Event
}

// OutageFilter selects the outages that overlap a period.
type OutageFilter struct {
	Period
	// Subjects selects any of these, at most MaxLimit. Without them, Kinds selects all of these kinds, except those that were away throughout.
	Subjects []subject.Subject
	Kinds    []subject.Kind
	// Cursor is the Next of the page before.
	Cursor string
	// Limit is DefaultLimit if it is not positive.
	Limit int
}

// OutagePage is a run of outages, from the one that began last.
type OutagePage struct {
	Outages []Outage
	// Total counts the outages on all pages.
	Total int
	// Next is the cursor of the following page, and empty on the last.
	Next string
}

// Outages fails with ErrBadCursor or ErrUnavailable.
func (h *History) Outages(ctx context.Context, f OutageFilter) (OutagePage, error) {
	page, err := h.outagePage(ctx, f)
	if err != nil {
		return OutagePage{}, err
	}
	page.Total = len(page.Outages)
	if f.Cursor != "" || page.Next != "" {
		err = h.read(ctx, func(ctx context.Context) (err error) {
			page.Total, err = h.countOutages(ctx, f)
			return err
		})
	}
	return page, err
}

// EachOutage calls visit with the outages of every page, a few hundred at a time, and at least once.
// It holds no connection meanwhile, and stops at visit's first error.
func (h *History) EachOutage(ctx context.Context, f OutageFilter, visit func([]Outage) error) error {
	for f.Limit = MaxLimit; ; {
		page, err := h.outagePage(ctx, f)
		if err == nil {
			err = visit(page.Outages)
		}
		if err != nil || page.Next == "" {
			return err
		}
		f.Cursor = page.Next
	}
}

// placedOutage is an Outage with its place in the list.
type placedOutage struct {
	cursor
	Outage
}

// outagePage leaves out the Total.
func (h *History) outagePage(ctx context.Context, f OutageFilter) (page OutagePage, err error) {
	before, err := parseCursor(f.Cursor)
	if err != nil {
		return page, err
	}
	if end := (cursor{f.stretch().end, math.MinInt64}); f.Cursor == "" || end.compare(before) < 0 {
		before = end
	}
	limit := cmp.Or(max(f.Limit, 0), DefaultLimit)
	err = h.read(ctx, func(ctx context.Context) error {
		timelines := readTimelines(h.db.session, h.opts.Swarm)
		var found []placedOutage
		for _, kind := range f.kinds() {
			some, err := timelines.outagesBefore(ctx, f, kind, before, limit+1)
			if err != nil {
				return err
			}
			found = append(found, some...)
		}
		slices.SortFunc(found, func(a, b placedOutage) int { return b.compare(a.cursor) })
		if len(found) > limit {
			found, page.Next = found[:limit], found[limit-1].String()
		}
		for _, o := range found {
			page.Outages = append(page.Outages, o.Outage)
		}
		return h.addEvents(ctx, page.Outages)
	})
	return page, err
}

func (f OutageFilter) kinds() []subject.Kind {
	if len(f.Subjects) == 0 {
		return f.Kinds
	}
	var kinds []subject.Kind
	for _, s := range f.Subjects {
		if !slices.Contains(kinds, s.Kind) {
			kinds = append(kinds, s.Kind)
		}
	}
	return kinds
}

// outageQuery is a FROM and a WHERE clause, which can be added to.
type outageQuery struct {
	text string
	args []any
}

func (q outageQuery) and(condition string, args ...any) outageQuery {
	return outageQuery{q.text + " AND " + condition, slices.Concat(q.args, args)}
}

// outagesOf returns two queries: for the outages of a kind that began within the period, and for the few that reach into it.
// With the two apart, each reads only its own part of an index.
func (r *timelineReader) outagesOf(f OutageFilter, kind subject.Kind) (within, reaching outageQuery) {
	span := f.stretch()
	var keys []any
	for _, s := range f.Subjects {
		if s.Kind == kind {
			keys = append(keys, keyOf(s))
		}
	}
	from := func(index string) outageQuery {
		if len(keys) > 0 {
			return outageQuery{`FROM outages o WHERE o.swarm = ?`, []any{r.swarm}}.and(`o.subject IN `+placeholders(len(keys)), keys...)
		}
		return outageQuery{`FROM outages o ` + r.indexedBy(index) + ` WHERE o.swarm = ? AND o.kind = ?`, []any{r.swarm, string(kind)}}
	}
	reaching = from("outages_by_end").and(`o.end_at > ? AND o.start_at < ?`, span.start, span.start)
	if len(keys) == 0 {
		reaching = reaching.and(`(o.left_at >= ? OR o.back_at < ?)`, span.start, span.end)
	}
	return from("outages_by_start").and(`o.start_at >= ?`, span.start), reaching
}

// outagesBefore returns up to limit outages of a kind, from the last that began before a place.
func (r *timelineReader) outagesBefore(ctx context.Context, f OutageFilter, kind subject.Kind, before cursor, limit int) ([]placedOutage, error) {
	watched, err := r.watched(ctx, kind.Source())
	if err != nil {
		return nil, err
	}
	var found []placedOutage
	var row outageRow
	var key int64
	var id, name string
	within, reaching := r.outagesOf(f, kind)
	for _, q := range []outageQuery{within, reaching} {
		if len(found) == limit {
			break
		}
		q = q.and(`(o.start_at, o.subject) < (?, ?)`, before.at, before.id)
		err := r.each(ctx, `
			SELECT `+outageColumns+`, o.subject, s.id, s.name
			FROM (SELECT * `+q.text+` ORDER BY o.start_at DESC, o.subject DESC LIMIT ?) o
			CROSS JOIN subjects s WHERE s.swarm = o.swarm AND s.kind = o.kind AND s.subject = o.subject`,
			append(q.args, limit-len(found)), append(row.columns(), &key, &id, &name), func() error {
				o := row.asOf(watched)
				o.Subject, o.Name = subject.Subject{Kind: kind, ID: id}, name
				found = append(found, placedOutage{cursor{row.start, key}, o})
				return nil
			})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (h *History) countOutages(ctx context.Context, f OutageFilter) (total int, err error) {
	for _, kind := range f.kinds() {
		within, reaching := readTimelines(h.db.session, h.opts.Swarm).outagesOf(f, kind)
		for _, q := range []outageQuery{within.and(`o.start_at < ?`, f.stretch().end), reaching} {
			var n int
			if err := h.db.row(ctx, `SELECT count(*) `+q.text, q.args...).Scan(&n); err != nil {
				return 0, err
			}
			total += n
		}
	}
	return total, nil
}

// addEvents fills in Began and Ended.
func (h *History) addEvents(ctx context.Context, outages []Outage) error {
	type moment struct {
		subject subject.Subject
		at      int64
	}
	began, ended, times := map[moment]*Outage{}, map[moment]*Outage{}, map[any]bool{}
	for i := range outages {
		o := &outages[i]
		began[moment{o.Subject, millis(o.Start)}], ended[moment{o.Subject, millis(o.End)}] = o, o
		times[millis(o.Start)], times[millis(o.End)] = true, true
	}
	for chunk := range slices.Chunk(slices.Collect(maps.Keys(times)), 200) {
		err := h.eachEvent(ctx, fmt.Sprintf(`WHERE swarm = ? AND at IN %s ORDER BY at, id`, placeholders(len(chunk))),
			append([]any{h.opts.Swarm}, chunk...), func(e subject.Event) {
				// A server's last event of a crawl says what state it is left in. A model's first says that it broke or recovered.
				at, replaces := moment{e.Subject, millis(e.Time)}, e.Subject.Kind == subject.PeerKind
				if o := began[at]; o != nil && (o.Began == nil || replaces) {
					o.Began = &e
				}
				if o := ended[at]; o != nil && (o.Ended == nil || replaces) {
					o.Ended = &e
				}
			})
		if err != nil {
			return err
		}
	}
	return nil
}

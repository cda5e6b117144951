package history

import (
	"cmp"
	"context"
	"fmt"
	"maps"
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

// outages returns those that overlap a stretch, whole and the oldest first.
func (t timeline) outages(span stretch) []Outage {
	var all []Outage
	for first := 0; first < len(t.changes); first++ {
		if t.changes[first].State != subject.Down {
			continue
		}
		rest := t.changes[first:]
		o := Outage{Subject: t.subject, Name: t.name, Start: fromMillis(rest[0].at), Cause: rest[0].cause}
		lasted := stretch{rest[0].at, max(t.watched.end(), rest[len(rest)-1].at)}
		n := slices.IndexFunc(rest, func(c change) bool { return c.State == subject.Up })
		switch last := rest[len(rest)-1]; {
		case n >= 0:
			o.Ending, o.End, lasted.end = Recovered, fromMillis(rest[n].at), rest[n].at
		case last.State == subject.Unknown:
			o.Ending, lasted.end = Unobserved, last.at
		case last.Gone:
			o.Ending = Left
		default:
			o.Ending = Ongoing
		}
		if lasted.start < span.end && (lasted.end > span.start || o.Ending == Ongoing || o.Ending == Left) {
			b := t.bucket(lasted)
			o.Down, o.Planned, o.Unknown = b.Down, b.Planned, b.Unknown
			all = append(all, o)
		}
		if n < 0 {
			break
		}
		first += n
	}
	return all
}

// OutageFilter selects the outages that overlap a period.
type OutageFilter struct {
	Period
	// Subject selects one subject. Without it, Kinds selects all subjects of these kinds, except those that left before the period.
	Subject subject.Subject
	Kinds   []subject.Kind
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
func (h *History) Outages(ctx context.Context, f OutageFilter) (page OutagePage, err error) {
	after, err := parseCursor(f.Cursor)
	if err != nil {
		return page, err
	}
	limit := cmp.Or(max(f.Limit, 0), DefaultLimit)
	type placed struct {
		cursor
		Outage
	}
	var found []placed
	trim := func() {
		slices.SortFunc(found, func(a, b placed) int { return b.compare(a.cursor) })
		found = found[:min(len(found), limit+1)]
	}
	add := func(t timeline) {
		key := keyOf(t.subject) & always.end // a cursor has no sign
		for _, o := range t.outages(f.stretch()) {
			page.Total++
			if place := (cursor{millis(o.Start), key}); f.Cursor == "" || place.compare(after) < 0 {
				found = append(found, placed{place, o})
			}
		}
		if len(found) > 4*limit {
			trim()
		}
	}
	read := h.read
	if f.Subject == (subject.Subject{}) && slices.Contains(f.Kinds, subject.PeerKind) {
		read = h.scan
	}
	err = read(ctx, func(ctx context.Context) error {
		if err := h.eachTimeline(ctx, f, add); err != nil {
			return err
		}
		if trim(); len(found) > limit {
			found, page.Next = found[:limit], found[limit-1].String()
		}
		for _, o := range found {
			page.Outages = append(page.Outages, o.Outage)
		}
		return h.addEvents(ctx, page.Outages)
	})
	if err != nil {
		return OutagePage{}, err
	}
	return page, nil
}

func (h *History) eachTimeline(ctx context.Context, f OutageFilter, visit func(timeline)) error {
	timelines := readTimelines(h.db.session, h.opts.Swarm)
	if f.Subject == (subject.Subject{}) {
		for _, kind := range f.Kinds {
			if err := timelines.ofKind(ctx, kind, f.stretch(), visit); err != nil {
				return err
			}
		}
		return nil
	}
	t, err := timelines.of(ctx, f.Subject, f.stretch())
	if err == nil {
		err = h.db.row(ctx, `SELECT coalesce(max(name), '') FROM subjects WHERE swarm = ? AND kind = ? AND subject = ?`,
			h.opts.Swarm, string(f.Subject.Kind), keyOf(f.Subject)).Scan(&t.name)
	}
	if err == nil {
		visit(t)
	}
	return err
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

// withDurations tells each event that ends an outage how long that lasted. The batch's statuses must have been written.
func (b *batch) withDurations(ctx context.Context, timelines *timelineReader) ([]subject.Event, error) {
	events := slices.Clone(b.events)
	for i := range events {
		e := &events[i]
		at := millis(e.Time)
		if b.statuses[statusKey{keyOf(e.Subject), at}].State != subject.Up {
			continue
		}
		justBefore := stretch{at - 1, at}
		t, err := timelines.of(ctx, e.Subject, justBefore)
		if err != nil {
			return nil, err
		}
		for _, o := range t.outages(justBefore) {
			e.Duration, e.Unobserved = o.Down, o.Unknown
		}
	}
	return events, nil
}

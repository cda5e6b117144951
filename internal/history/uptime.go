package history

import (
	"cmp"
	"context"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// Bucket divides a span of time. Up, Down and Unknown add up to its length.
type Bucket struct {
	Start, End        time.Time
	Up, Down, Unknown time.Duration
	// Planned is the part of Down that was under planned work.
	Planned time.Duration
}

// Ratio returns the part of the observed time that was up, from 0 to 1. It is not known if none was observed.
func (b Bucket) Ratio() (ratio float64, known bool) {
	if b.Up+b.Down == 0 {
		return 0, false
	}
	return float64(b.Up) / float64(b.Up+b.Down), true
}

// Uptime is a subject's record over a period.
type Uptime struct {
	// Window is the period's, if it has one.
	Window Window
	// Bucket is the whole period.
	Bucket
	// Buckets are its equal parts, the oldest first: 48 for a Day, 56 for a Week, 45 for a Quarter and otherwise 60.
	Buckets []Bucket
}

// Uptime returns a subject's record. One that was never seen is unknown throughout.
func (h *History) Uptime(ctx context.Context, s subject.Subject, p Period) (Uptime, error) {
	span := p.stretch()
	t, err := h.timeline(ctx, s, span)
	if err != nil {
		return Uptime{}, err
	}
	u := Uptime{Window: p.Window, Bucket: t.sum(span).bucket(span)}
	length := span.end - span.start
	parts := min(cmp.Or(windows[p.Window].buckets, 60), length)
	for i := range parts {
		part := stretch{span.start + length*i/parts, span.start + length*(i+1)/parts}
		u.Buckets = append(u.Buckets, t.sum(part).bucket(part))
	}
	return u, nil
}

// LastObserved returns when a subject was last known to be up or down, and the zero time if it never was.
func (h *History) LastObserved(ctx context.Context, s subject.Subject) (time.Time, error) {
	t, err := h.timeline(ctx, s, stretch{always.end, always.end})
	last := t.watched.end()
	for i := len(t.changes) - 1; i >= 0; i-- {
		if t.changes[i].State != subject.Unknown {
			return fromMillis(last), err
		}
		last = t.changes[i].at
	}
	return time.Time{}, err
}

func (h *History) timeline(ctx context.Context, s subject.Subject, span stretch) (t timeline, err error) {
	err = h.read(ctx, func(ctx context.Context) error {
		t, err = readTimelines(h.db.session, h.opts.Swarm).of(ctx, s, span)
		return err
	})
	return t, err
}

func (t tally) bucket(span stretch) Bucket {
	return Bucket{
		Start: time.UnixMilli(span.start).UTC(), End: time.UnixMilli(span.end).UTC(),
		Up: duration(t.up), Down: duration(t.down), Planned: duration(t.planned), Unknown: duration(span.end - span.start - t.up - t.down),
	}
}

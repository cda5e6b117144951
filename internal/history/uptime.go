package history

import (
	"context"
	"fmt"
	"time"
)

// Bucket divides a span of time. Up, Down and Unknown add up to its length.
type Bucket struct {
	Start, End        time.Time
	Up, Down, Unknown time.Duration
}

// Ratio returns the part of the observed time that was up, from 0 to 1. It is not known if none was observed.
func (b Bucket) Ratio() (ratio float64, known bool) {
	if b.Up+b.Down == 0 {
		return 0, false
	}
	return float64(b.Up) / float64(b.Up+b.Down), true
}

// Uptime is a subject's record over a window.
type Uptime struct {
	Window Window
	// Bucket is the whole window.
	Bucket
	// Buckets are its equal parts, the oldest first: 48 for a Day, 56 for a Week and 60 for a Month.
	Buckets []Bucket
}

// change is a row of the table statuses.
type change struct {
	at     int64
	status status
}

// Uptime returns the window that ends at end. A subject that was never seen is unknown throughout.
func (h *History) Uptime(ctx context.Context, s Subject, w Window, end time.Time) (Uptime, error) {
	shape, ok := shapes[w]
	if !ok {
		return Uptime{}, fmt.Errorf("there is no window %q", w)
	}
	from, to := end.Add(-shape.length).UnixMilli(), end.UnixMilli()
	watched := swarmWatch
	if s.kind == backendKind {
		watched = fleetWatch
	}

	var watches []stretch
	var changes []change
	err := h.read(ctx, func(ctx context.Context) error {
		// In this order, a commit between the two queries adds only changes that no stretch covers.
		var watch stretch
		err := h.db.each(ctx, `SELECT start_at, end_at FROM watches WHERE swarm = ? AND watched = ? AND start_at < ? AND end_at > ? ORDER BY start_at`,
			[]any{h.opts.Swarm, watched, to, from}, []any{&watch.start, &watch.end}, func() error {
				watches = append(watches, watch)
				return nil
			})
		if err != nil {
			return err
		}
		var at, value int64
		return h.db.each(ctx, `
			SELECT at, status FROM statuses WHERE swarm = ? AND subject = ? AND at < ?
			AND at >= (SELECT coalesce(max(at), 0) FROM statuses WHERE swarm = ? AND subject = ? AND at <= ?) ORDER BY at`,
			[]any{h.opts.Swarm, s.key(), to, h.opts.Swarm, s.key(), from}, []any{&at, &value}, func() error {
				changes = append(changes, change{at, status(value)})
				return nil
			})
	})
	if err != nil {
		return Uptime{}, err
	}

	u := Uptime{Window: w, Bucket: unknownBucket(from, to), Buckets: make([]Bucket, shape.buckets)}
	width := (to - from) / int64(shape.buckets)
	for i := range u.Buckets {
		u.Buckets[i] = unknownBucket(from+int64(i)*width, from+int64(i+1)*width)
	}
	// The cursor only advances, so stretches that overlap after the clock was set back count once.
	cursor, current := from, unknown
	for _, watch := range watches {
		for cursor = max(cursor, watch.start); cursor < min(watch.end, to); {
			for len(changes) > 0 && changes[0].at <= cursor {
				current, changes = changes[0].status, changes[1:]
			}
			i := (cursor - from) / width
			next := min(watch.end, from+(i+1)*width)
			if len(changes) > 0 {
				next = min(next, changes[0].at)
			}
			u.count(current, next-cursor)
			u.Buckets[i].count(current, next-cursor)
			cursor = next
		}
	}
	return u, nil
}

func unknownBucket(from, to int64) Bucket {
	return Bucket{Start: fromMillis(from), End: fromMillis(to), Unknown: time.Duration(to-from) * time.Millisecond}
}

func (b *Bucket) count(s status, ms int64) {
	switch d := time.Duration(ms) * time.Millisecond; s {
	case up:
		b.Up, b.Unknown = b.Up+d, b.Unknown-d
	case down:
		b.Down, b.Unknown = b.Down+d, b.Unknown-d
	}
}

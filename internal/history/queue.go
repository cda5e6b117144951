package history

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// backlogLimit is the number of rows at which the queue stops taking inputs. Two batches can reach it.
const backlogLimit = 20_000

// queue turns inputs into rows, which are far smaller, and holds them until they are written. It never waits for the database.
//
// Its batches follow from the write whose token it has, and can be written only if that is still the last one.
type queue struct {
	// mu guards all of it.
	mu sync.Mutex
	// follows is the token of the last write that the queue knows of, and stored the sources as that left them.
	follows string
	stored  map[subject.Source]sourceRow
	// sealed is the batch whose write may have been tried. It never changes, while the tracker fills the next one.
	sealed  *batch
	tracker *tracker
	// fence is that of the last input.
	fence int64
	// tracked is the number of the last input that was taken, and sealedThrough that of the last in sealed.
	tracked, sealedThrough int64
	// unsaved is whether the queue differs from its file.
	unsaved bool
}

// fill takes the inbox's new inputs, and seals a batch unless one is waiting.
func (q *queue) fill(from *inbox) {
	for _, in := range from.after(q.tracked) {
		if q.tracker.batch.rows() >= backlogLimit {
			break
		}
		q.take(in)
	}
	if q.sealed == nil && q.tracker.batch.rows() > 0 {
		q.sealed = q.tracker.seal()
		q.sealedThrough, q.unsaved = q.tracked, true
	}
}

func (q *queue) take(in input) {
	if in.number != q.tracked+1 {
		q.tracker.noteLoss()
	}
	if q.tracker.batch.rows() > backlogLimit/4 { // which leaves more room for events
		q.tracker.batch.step = tiers[1].step
	}
	q.tracker.track(in.Lists)
	q.tracked, q.fence, q.unsaved = in.number, in.fence, true
}

// written takes the sealed batch off the queue.
func (q *queue) written(from *inbox) {
	q.follows = q.sealed.token
	maps.Copy(q.stored, q.sealed.sources)
	q.sealed = nil
	from.dropThrough(q.sealedThrough)
}

// startFrom discards the batches, since somebody else has written, and compares the inbox anew with what that write left.
// It returns the number of events that are in neither.
func (q *queue) startFrom(token string, stored map[subject.Source]sourceRow, from *inbox) (lost int, err error) {
	t, err := trackerAt(stored)
	if err != nil {
		return 0, err
	}
	inputs := from.after(0)
	for _, b := range []*batch{q.sealed, q.tracker.batch} {
		if b != nil {
			lost += countLost(b.events, stored, inputs)
		}
	}
	q.follows, q.stored, q.sealed, q.tracker, q.unsaved = token, stored, nil, t, true
	for _, in := range inputs {
		if millis(in.At) > stored[in.Source].seenAt {
			q.take(in)
		}
		q.tracked = in.number
	}
	if t.batch.rows() == 0 {
		from.dropThrough(q.tracked)
	}
	return lost, nil
}

func countLost(events []subject.Event, stored map[subject.Source]sourceRow, inputs []input) (lost int) {
	for _, e := range events {
		source := e.Subject.Kind.Source()
		held := slices.ContainsFunc(inputs, func(in input) bool { return in.Source == source && !in.At.After(e.Time) })
		if !held && millis(e.Time) > stored[source].seenAt {
			lost++
		}
	}
	return lost
}

// trackerAt returns a tracker that goes on from stored baselines.
func trackerAt(stored map[subject.Source]sourceRow) (*tracker, error) {
	t := newTracker()
	for source, row := range stored {
		var facts json.RawMessage
		s := t.source(source)
		s.Facts = &facts
		if err := json.Unmarshal(row.baseline, &s.baseline); err != nil {
			return nil, fmt.Errorf("read the stored baseline: %w", err)
		}
		s.Facts, s.seenAt = facts, fromMillis(row.seenAt)
	}
	return t, nil
}

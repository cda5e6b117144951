package history

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/swarmvitals/swarmvitals/internal/leader"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// errOvertaken means that somebody else has written since the recorder loaded its baseline.
var errOvertaken = errors.New("another instance records the same swarm")

// recorder writes the inputs of one term.
//
// Each transaction holds events together with the baseline that follows from them, so a crash can neither lose
// nor repeat one. It also leaves a token, which tells the next attempt whether a commit that seemed to fail did.
type recorder struct {
	term *leader.Term
	// fenced is whether the term is over. Its inputs are then dropped.
	fenced  bool
	tracker *tracker
	// lastWrite and stored are what the database is known to hold.
	lastWrite string
	stored    map[subject.Source]sourceRow
	// sealed is the batch whose write has been tried. It never changes, while the tracker fills the next one.
	sealed *batch
}

// backlogLimit is the number of rows at which the recorder stops taking inputs. Two batches can reach it.
const backlogLimit = 20_000

// record empties the inbox into the database. It needs h.writing.
func (h *History) record(ctx context.Context) error {
	for {
		if h.recorder != nil {
			if err := h.drain(ctx, h.recorder); err != nil {
				return err
			}
		}
		switch next, waiting := h.nextTerm(); {
		case next == nil:
			h.recorder = nil
			return nil
		case h.recorder == nil || h.recorder.term != next:
			h.recorder = &recorder{term: next}
		case waiting: // it came while the last batch was being written
		case h.recorder.fenced:
			return ErrFenced
		default:
			return nil
		}
	}
}

// drain writes all the inputs of the recorder's term.
func (h *History) drain(ctx context.Context, r *recorder) error {
	for {
		if r.fenced {
			for ok := true; ok; {
				_, ok = h.inbox.take(r.term)
			}
			return nil
		}
		var err error
		if r.tracker == nil {
			err = h.claim(ctx, r)
		} else if h.fill(r); r.sealed == nil {
			return nil
		} else {
			err = h.commit(ctx, r)
		}
		switch {
		case errors.Is(err, ErrFenced):
			*r = recorder{term: r.term, fenced: true}
		case errors.Is(err, errOvertaken):
			*r = recorder{term: r.term}
		case err != nil:
			return err
		}
	}
}

// fill turns inputs into rows, which are far smaller, and seals a batch unless one is waiting.
func (h *History) fill(r *recorder) {
	for r.tracker.batch.rows() < backlogLimit {
		in, ok := h.inbox.take(r.term)
		if !ok {
			break
		}
		if in.afterLoss {
			r.tracker.noteLoss()
		}
		r.tracker.track(in.Lists)
	}
	if r.sealed == nil && r.tracker.batch.rows() > 0 {
		r.sealed = r.tracker.seal()
	}
}

// swarmRow is a row of the table swarms.
type swarmRow struct {
	lastWrite string
	lastEvent int64
}

// lockSwarm makes this transaction the only writer for the swarm, and records the fence or returns ErrFenced.
func (h *History) lockSwarm(ctx context.Context, tx session, fence int64) (swarmRow, error) {
	var row swarmRow
	var highest int64
	err := tx.row(ctx, `
		INSERT INTO swarms (swarm, fence) VALUES (?, ?)
		ON CONFLICT (swarm) DO UPDATE SET fence = CASE WHEN excluded.fence > swarms.fence THEN excluded.fence ELSE swarms.fence END
		RETURNING fence, last_write, last_event`, h.opts.Swarm, fence).Scan(&highest, &row.lastWrite, &row.lastEvent)
	if err == nil && fence != 0 && fence < highest {
		err = ErrFenced
	}
	return row, err
}

// claim records the term's fence and loads the baselines.
func (h *History) claim(ctx context.Context, r *recorder) error {
	var row swarmRow
	var stored map[subject.Source]sourceRow
	err := h.db.transact(ctx, func(tx session) (err error) {
		if row, err = h.lockSwarm(ctx, tx, r.term.Fence); err == nil {
			stored, err = h.loadSources(ctx, tx)
		}
		return err
	})
	if err != nil {
		return err
	}
	t := newTracker()
	for source, row := range stored {
		var facts json.RawMessage
		s := t.source(source)
		s.Facts = &facts
		if err := json.Unmarshal(row.baseline, &s.baseline); err != nil {
			return fmt.Errorf("read the stored baseline: %w", err)
		}
		s.Facts, s.seenAt = facts, fromMillis(row.seenAt)
	}
	r.tracker, r.lastWrite, r.stored = t, row.lastWrite, stored
	return nil
}

func (h *History) loadSources(ctx context.Context, tx session) (map[subject.Source]sourceRow, error) {
	all := map[subject.Source]sourceRow{}
	var source subject.Source
	var row sourceRow
	return all, tx.each(ctx, `
		SELECT s.source, s.seen_at, b.value FROM sources s JOIN states b ON b.swarm = s.swarm AND b.name = ? || s.source WHERE s.swarm = ?`,
		[]any{baselinePrefix, h.opts.Swarm}, []any{&source, &row.seenAt, &row.baseline}, func() error {
			all[source] = row
			return nil
		})
}

// writeBatch writes a sealed batch, with those of its baselines that differ from the stored ones.
func (h *History) writeBatch(ctx context.Context, tx session, b *batch, stored map[subject.Source]sourceRow, lastEvent int64) error {
	for source, row := range b.sources {
		if bytes.Equal(row.baseline, stored[source].baseline) {
			continue
		}
		if err := saveState(ctx, tx, h.opts.Swarm, baselinePrefix+string(source), row.baseline); err != nil {
			return err
		}
	}
	return b.write(ctx, tx, h.opts.Swarm, lastEvent)
}

// commit writes the sealed batch, unless an earlier attempt did.
func (h *History) commit(ctx context.Context, r *recorder) error {
	b := r.sealed
	err := h.db.transact(ctx, func(tx session) error {
		row, err := h.lockSwarm(ctx, tx, r.term.Fence)
		switch {
		case err != nil:
			return err
		case row.lastWrite == b.token:
			return nil
		case row.lastWrite != r.lastWrite:
			return errOvertaken
		}
		return h.writeBatch(ctx, tx, b, r.stored, row.lastEvent)
	})
	if err != nil {
		return err
	}
	r.lastWrite, r.sealed = b.token, nil
	maps.Copy(r.stored, b.sources)
	h.sawWrite(b.token)
	return nil
}

// seal hands over the batch, with the baselines that follow from it, and starts another.
func (t *tracker) seal() *batch {
	b := t.batch
	b.token = rand.Text()
	for source := range b.sources {
		s := t.sources[source]
		baseline, _ := json.Marshal(s.baseline) // a source's facts are plain data
		b.sources[source] = sourceRow{millis(s.seenAt), baseline}
	}
	t.batch = newBatch()
	return b
}

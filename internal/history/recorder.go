package history

import (
	"bytes"
	"context"
	"errors"

	"github.com/swarmvitals/swarmvitals/internal/leader"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// recorder is what the writer of the queue knows of its terms.
type recorder struct {
	// claimed is the last term whose fence is recorded.
	claimed *leader.Term
	// fenced is the last fence that was refused. It is not tried again.
	fenced int64
}

// record empties the queue into the database. It needs h.writing.
//
// Each transaction holds events together with the baseline that follows from them, so a crash can neither lose
// nor repeat one. It also leaves a token, which tells the next attempt whether a commit that seemed to fail did.
func (h *History) record(ctx context.Context) error {
	for r := &h.recorder; ; {
		term, next := h.Term(), h.nextWrite()
		if term != nil {
			next.fence = term.Fence
		}
		fenced := next.fence != 0 && next.fence == r.fenced
		switch {
		case term == nil && (fenced || next.batch == nil):
			return h.follow(ctx, next.follows)
		case fenced:
			return ErrFenced
		case next.batch == nil && term == r.claimed:
			return nil
		}
		switch err := h.commit(ctx, next); {
		case errors.Is(err, ErrFenced):
			r.fenced = next.fence
		case err != nil:
			return err
		default:
			r.claimed = term
		}
	}
}

// write is the head of the queue. Without a batch, it only records its fence.
type write struct {
	batch   *batch
	fence   int64
	follows string
	stored  map[subject.Source]sourceRow
}

// nextWrite brings the queue and its file up to date, and returns its head.
func (h *History) nextWrite() write {
	q := &h.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	q.fill(&h.inbox)
	h.saveQueue()
	return write{q.sealed, q.fence, q.follows, q.stored}
}

// commit writes a batch, unless an earlier attempt did, or somebody else has written since the write that it follows.
func (h *History) commit(ctx context.Context, w write) error {
	var row swarmRow
	var others map[subject.Source]sourceRow
	err := h.db.transact(ctx, func(tx session) (err error) {
		row, err = h.lockSwarm(ctx, tx, w.fence)
		switch {
		case err != nil, w.batch != nil && row.lastWrite == w.batch.token:
		case row.lastWrite != w.follows:
			others, err = h.loadSources(ctx, tx)
		case w.batch != nil:
			err = h.writeBatch(ctx, tx, w.batch, w.stored, row.lastEvent)
		}
		return err
	})
	switch {
	case err != nil:
		return err
	case others != nil:
		return h.startFrom(row.lastWrite, others)
	case w.batch != nil:
		h.queue.mu.Lock()
		h.queue.written(&h.inbox)
		h.queue.mu.Unlock()
		h.db.checkpoint(ctx)
		h.sawWrite(w.batch.token)
	}
	return nil
}

// follow keeps up with the leader's baselines, so that this instance could go on from them while the database is down.
func (h *History) follow(ctx context.Context, known string) error {
	h.mu.Lock()
	idle := h.lastWrite == known || h.faults[reaching] != nil
	h.mu.Unlock()
	if idle || !h.db.postgres {
		return nil
	}
	// A write between the two readings leaves the token out of date, which is noticed.
	token, err := h.lastToken(ctx)
	if err != nil || token == known {
		return err
	}
	stored, err := h.loadSources(ctx, h.db.own())
	if err != nil {
		return err
	}
	defer raise(h.observed) // to have it saved
	return h.startFrom(token, stored)
}

func (h *History) lastToken(ctx context.Context) (token string, err error) {
	err = h.db.own().row(ctx, `SELECT coalesce(max(last_write), '') FROM swarms WHERE swarm = ?`, h.opts.Swarm).Scan(&token)
	return token, err
}

func (h *History) startFrom(token string, stored map[subject.Source]sourceRow) error {
	h.queue.mu.Lock()
	defer h.queue.mu.Unlock()
	lost, err := h.queue.startFrom(token, stored, &h.inbox)
	if lost > 0 {
		h.opts.Log.Warn("some waiting events do not follow from what the database now holds, and become a gap in the record", "events", lost)
	}
	return err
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

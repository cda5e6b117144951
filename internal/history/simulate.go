package history

import (
	"context"
	"iter"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// SimulatedUntil returns the end of the past that Simulate stored, and the zero time if all is real.
func (h *History) SimulatedUntil(ctx context.Context) (time.Time, error) {
	var until int64
	err := h.read(ctx, func(ctx context.Context) error {
		return h.db.row(ctx, `SELECT coalesce(max(simulated_until), 0) FROM swarms WHERE swarm = ?`, h.opts.Swarm).Scan(&until)
	})
	return fromMillis(until), err
}

// Simulate stores the demo's invented past, which ends just before until, and marks its events as simulated.
// Call it before Observe gets the first real crawl: it does nothing if the swarm has any history.
func (h *History) Simulate(ctx context.Context, past iter.Seq[subject.Lists], until time.Time) error {
	t := newTracker()
	for lists := range past {
		// A week of the finest steps would be large.
		if t.batch.step = tiers[0].step; until.Sub(lists.At) > day+2*tiers[1].step {
			t.batch.step = tiers[1].step
		}
		t.track(lists)
	}
	b := t.seal()
	for i := range b.events {
		b.events[i].Simulated = true
	}
	err := h.db.transact(ctx, func(tx session) error {
		row, err := h.lockSwarm(ctx, tx, 0)
		if err != nil {
			return err
		}
		stored, err := h.loadSources(ctx, tx)
		if err != nil || stored[subject.Swarm].seenAt != 0 {
			return err
		}
		if err := h.writeBatch(ctx, tx, b, nil, row.lastEvent); err != nil {
			return err
		}
		return tx.exec(ctx, `UPDATE swarms SET simulated_until = ? WHERE swarm = ?`, millis(until), h.opts.Swarm)
	})
	if err == nil {
		h.sawWrite(b.token)
	}
	return err
}

package history

import (
	"context"
	"time"
)

// prune removes what is older than the retention, and the finer tiers sooner. Only the leader's retention counts.
// Any instance caps the container samples, since it can be the only one to use its database.
func (h *History) prune(ctx context.Context, now time.Time) error {
	if err := h.capSamples(ctx); err != nil || !h.leads() {
		return err
	}
	type statement struct {
		query string
		args  []any
	}
	swarm, oldest := h.opts.Swarm, now.Add(-h.opts.Retention)
	cutoff := []any{swarm, oldest.UnixMilli()}
	statements := []statement{
		{`DELETE FROM events WHERE swarm = ? AND at < ?`, cutoff},
		// A stretch that began earlier stays whole, since its start is its key.
		{`DELETE FROM watches WHERE swarm = ? AND end_at < ?`, cutoff},
		{`DELETE FROM statuses WHERE swarm = ? AND at < ? AND EXISTS (
			SELECT 1 FROM statuses later
			WHERE later.swarm = statuses.swarm AND later.subject = statuses.subject AND later.at > statuses.at AND later.at <= ?)`,
			[]any{swarm, oldest.UnixMilli(), oldest.UnixMilli()}},
		{`DELETE FROM statuses WHERE swarm = ? AND at < ? AND status = 0`, cutoff},
	}
	for _, tier := range tiers {
		statements = append(statements, statement{`DELETE FROM summaries WHERE swarm = ? AND step = ? AND at < ?`,
			[]any{swarm, tier.step.Milliseconds(), stepStart(now.Add(-min(tier.kept, h.opts.Retention)), tier.step)}})
	}
	for grade := range gradeSteps {
		statements = append(statements,
			statement{`DELETE FROM container_samples WHERE swarm = ? AND grade = ? AND at < ?`, []any{swarm, grade, oldest.UnixMicro()}})
	}
	// One transaction each keeps the recorder from waiting long.
	for _, s := range statements {
		if err := h.db.transact(ctx, func(tx session) error { return tx.exec(ctx, s.query, s.args...) }); err != nil {
			return err
		}
	}
	return h.db.transact(ctx, func(tx session) error { return h.forgetPeers(ctx, tx, oldest) })
}

func (h *History) capSamples(ctx context.Context) error {
	for grade := range gradeSteps {
		if err := h.db.transact(ctx, func(tx session) error {
			return tx.exec(ctx, `DELETE FROM container_samples WHERE swarm = ? AND grade = ? AND at <= (
				SELECT at FROM container_samples WHERE swarm = ? AND grade = ? ORDER BY at DESC LIMIT 1 OFFSET ?)`,
				h.opts.Swarm, grade, h.opts.Swarm, grade, rowsPerGrade)
		}); err != nil {
			return err
		}
	}
	return nil
}

// forgetPeers removes the servers that left before oldest, each with its last status.
func (h *History) forgetPeers(ctx context.Context, tx session, oldest time.Time) error {
	var id string
	var keys []int64
	err := tx.each(ctx, `DELETE FROM peers WHERE swarm = ? AND last_seen < ? RETURNING id`, []any{h.opts.Swarm, oldest.UnixMilli()}, []any{&id}, func() error {
		keys = append(keys, Peer(id).key())
		return nil
	})
	if err != nil {
		return err
	}
	for _, key := range keys {
		if err := tx.exec(ctx, `DELETE FROM statuses WHERE swarm = ? AND subject = ?`, h.opts.Swarm, key); err != nil {
			return err
		}
	}
	return nil
}

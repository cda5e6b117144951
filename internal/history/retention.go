package history

import (
	"context"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// prune removes what is older than the retention, and merges old series into coarser steps. Only the leader's retention counts.
// Any instance caps the container samples, since it can be the only one to use its database.
func (h *History) prune(ctx context.Context, now time.Time) error {
	if err := h.capSamples(ctx); err != nil || h.Term() == nil {
		return err
	}
	type statement struct {
		query string
		args  []any
	}
	swarm, oldest := h.opts.Swarm, now.Add(-h.Retention())
	cutoff := []any{swarm, oldest.UnixMilli()}
	statements := []statement{
		{`DELETE FROM events WHERE swarm = ? AND at < ?`, cutoff},
		{`DELETE FROM subjects WHERE swarm = ? AND kind = ? 
			AND NOT EXISTS (SELECT 1 FROM events e WHERE e.swarm = subjects.swarm AND e.member = subjects.id)
			AND NOT EXISTS (SELECT 1 FROM statuses c WHERE c.swarm = subjects.swarm AND c.subject = subjects.subject)`,
			[]any{swarm, string(subject.EndpointKind)}},
		// A stretch that began earlier stays whole, since its start is its key.
		{`DELETE FROM watches WHERE swarm = ? AND end_at < ?`, cutoff},
		{`DELETE FROM statuses WHERE swarm = ? AND at < ? AND EXISTS (
			SELECT 1 FROM statuses later
			WHERE later.swarm = statuses.swarm AND later.subject = statuses.subject AND later.at > statuses.at AND later.at <= ?)`,
			[]any{swarm, oldest.UnixMilli(), oldest.UnixMilli()}},
		{`DELETE FROM statuses WHERE swarm = ? AND at < ? AND status = 0`, cutoff},
		{`DELETE FROM outages WHERE swarm = ? AND kind IN ` + kindsWithStatus + ` AND end_at < ?`, cutoff},
		{`DELETE FROM series WHERE swarm = ? AND shard = ? AND at < ?`,
			[]any{swarm, exactShard, now.Add(-min(h.Retention(), tiers[0].kept)).UnixMilli()}},
		{`DELETE FROM series WHERE swarm = ? AND shard IN ` + placeholders(shards) + ` AND at < ? AND at + step <= ?`,
			append(append([]any{swarm}, allShards()...), oldest.UnixMilli(), oldest.UnixMilli())},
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
	if err := h.db.transact(ctx, func(tx session) error { return h.forgetPeers(ctx, tx, oldest) }); err != nil {
		return err
	}
	return h.coarsen(ctx, now)
}

func allShards() (all []any) {
	for shard := range int64(shards) {
		all = append(all, shard)
	}
	return all
}

// tierEnd returns the time before which a tier's steps are merged into the next tier's. Those are then complete.
func tierEnd(tier int, now time.Time) int64 {
	return stepStart(now.Add(-tiers[tier].kept).UnixMilli(), tiers[tier+1].step)
}

// coarsen merges the steps that each tier has kept for long enough into the next.
func (h *History) coarsen(ctx context.Context, now time.Time) error {
	for tier := range len(tiers) - 1 {
		for shard := range int64(shards) {
			err := h.db.transact(ctx, func(tx session) error {
				var at int64
				var packed []byte
				merged := seriesRows{}
				err := tx.each(ctx, `DELETE FROM series WHERE swarm = ? AND shard = ? AND at < ? AND step = ? RETURNING at, means`,
					[]any{h.opts.Swarm, shard, tierEnd(tier, now), tiers[tier].step.Milliseconds()}, []any{&at, &packed}, func() error {
						return unpackMeans(packed, func(figure int64, m mean) { merged.add(seriesKeyAt(shard, at, tiers[tier+1].step), figure, m) })
					})
				if err != nil {
					return err
				}
				return merged.write(ctx, tx, h.opts.Swarm)
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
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

// forgetPeers removes the servers that left before oldest, each with its last status, its last outage and its name.
func (h *History) forgetPeers(ctx context.Context, tx session, oldest time.Time) error {
	var id string
	var keys []int64
	err := tx.each(ctx, `DELETE FROM peers WHERE swarm = ? AND last_seen < ? RETURNING id`, []any{h.opts.Swarm, oldest.UnixMilli()}, []any{&id}, func() error {
		keys = append(keys, keyOf(subject.Peer(id)))
		return nil
	})
	if err != nil {
		return err
	}
	for _, key := range keys {
		for _, table := range []string{"statuses", "outages"} {
			if err := tx.exec(ctx, `DELETE FROM `+table+` WHERE swarm = ? AND subject = ?`, h.opts.Swarm, key); err != nil {
				return err
			}
		}
		if err := tx.exec(ctx, `DELETE FROM subjects WHERE swarm = ? AND kind = ? AND subject = ?`, h.opts.Swarm, string(subject.PeerKind), key); err != nil {
			return err
		}
	}
	return nil
}

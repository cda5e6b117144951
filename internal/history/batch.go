package history

import (
	"context"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// batch is the rows of one transaction.
type batch struct {
	events []subject.Event
	// watches has the end of each stretch.
	watches  map[watchKey]int64
	statuses map[statusKey]change
	subjects map[int64]subjectRow
	series   seriesRows
	// step is that of the series.
	step  time.Duration
	peers map[string]peerRow
	// departures has when each peer that is gone was last seen.
	departures map[string]int64
	// sources has those that the batch is about. Their rows, like token, are set by sealing.
	sources map[subject.Source]sourceRow
	token   string
}

type watchKey struct {
	source subject.Source
	start  int64
}

type statusKey struct{ subject, at int64 }

type subjectRow struct {
	subject.Subject
	name string
}

type peerRow struct {
	name, details string
	firstSeen     int64
	// present is whether it was in the swarm at some time in the batch, which undoes an earlier departure.
	present bool
}

type sourceRow struct {
	seenAt   int64
	baseline []byte
}

func newBatch() *batch {
	return &batch{
		watches: map[watchKey]int64{}, statuses: map[statusKey]change{}, subjects: map[int64]subjectRow{}, series: seriesRows{},
		peers: map[string]peerRow{}, departures: map[string]int64{}, sources: map[subject.Source]sourceRow{}, step: tiers[0].step,
	}
}

// rows measures the batch's memory. A few means take as much as another row.
func (b *batch) rows() int {
	n := len(b.events) + len(b.watches) + len(b.statuses) + len(b.subjects) + len(b.peers) + len(b.departures) + len(b.sources)
	for _, all := range b.series {
		n += 1 + len(all)/4
	}
	return n
}

// addReadings counts readings for the time that they lasted, in each step that it touches.
func (b *batch) addReadings(readings []reading, lasted stretch) {
	step := b.step
	for at := stepStart(lasted.start, step); at <= lasted.start || at < lasted.end; at += step.Milliseconds() {
		ms := lasted.overlap(stretch{at, at + step.Milliseconds()})
		for _, r := range readings {
			b.series.add(seriesKey{r.shard, at, step}, r.figure, mean{ms, r.value, r.peak})
		}
	}
	ms := lasted.end - lasted.start
	for _, r := range readings {
		if r.exact && ms > 0 && step == tiers[0].step {
			b.series.add(seriesKey{exactShard, lasted.start, duration(ms)}, r.figure, mean{ms, r.value, r.peak})
		}
	}
}

func (b *batch) depart(peerID string, lastSeen int64) {
	if _, gone := b.departures[peerID]; !gone {
		b.departures[peerID] = lastSeen
	}
}

// write needs the swarm's row to be locked. The events get the IDs after lastEvent.
func (b *batch) write(ctx context.Context, tx session, swarm string, lastEvent int64) error {
	if err := b.writeStatuses(ctx, tx, swarm); err != nil {
		return err
	}
	if err := b.writePeers(ctx, tx, swarm); err != nil {
		return err
	}
	events, err := b.tally(ctx, tx, swarm)
	if err != nil {
		return err
	}
	if err := writeEvents(ctx, tx, swarm, lastEvent, events); err != nil {
		return err
	}
	if err := b.series.write(ctx, tx, swarm); err != nil {
		return err
	}
	return tx.exec(ctx, `UPDATE swarms SET last_write = ?, last_event = ? WHERE swarm = ?`, b.token, lastEvent+int64(len(b.events)), swarm)
}

func (b *batch) writeStatuses(ctx context.Context, tx session, swarm string) error {
	var sources, watches, statuses, subjects [][]any
	for source, row := range b.sources {
		sources = append(sources, []any{swarm, string(source), row.seenAt})
	}
	for key, end := range b.watches {
		watches = append(watches, []any{swarm, string(key.source), key.start, end})
	}
	for key, c := range b.statuses {
		statuses = append(statuses, c.values(swarm, key.subject))
	}
	for key, s := range b.subjects {
		subjects = append(subjects, []any{swarm, string(s.Kind), key, storable(s.ID, longestKey), storable(s.name, longestKey)})
	}
	for _, table := range []struct {
		into       string
		rows       [][]any
		onConflict string
	}{
		{"sources (swarm, source, seen_at)", sources, "ON CONFLICT (swarm, source) DO UPDATE SET seen_at = excluded.seen_at"},
		{"watches (swarm, watched, start_at, end_at)", watches, "ON CONFLICT (swarm, watched, start_at) DO UPDATE SET end_at = excluded.end_at"},
		{"subjects (swarm, kind, subject, id, name)", subjects, "ON CONFLICT (swarm, kind, subject) DO UPDATE SET name = excluded.name"},
	} {
		if err := tx.insert(ctx, table.into, table.rows, table.onConflict); err != nil {
			return err
		}
	}
	return writeChanges(ctx, tx, statuses)
}

func (b *batch) writePeers(ctx context.Context, tx session, swarm string) error {
	const into = "peers (swarm, id, name, folded_name, first_seen, details)"
	const replace = "ON CONFLICT (swarm, id) DO UPDATE SET name = excluded.name, folded_name = excluded.folded_name, details = excluded.details"
	rows := map[bool][][]any{}
	for id, p := range b.peers {
		rows[p.present] = append(rows[p.present], []any{swarm, id, storable(p.name, longestKey), fold(p.name), p.firstSeen, p.details})
	}
	if err := tx.insert(ctx, into, rows[true], replace+", last_seen = NULL"); err != nil {
		return err
	}
	if err := tx.insert(ctx, into, rows[false], replace); err != nil {
		return err
	}
	for id, lastSeen := range b.departures {
		// A server can be first seen when it has already announced that it is offline.
		err := tx.exec(ctx, `UPDATE peers SET last_seen = CASE WHEN first_seen > ? THEN first_seen ELSE ? END
			WHERE swarm = ? AND id = ? AND last_seen IS NULL`, lastSeen, lastSeen, swarm, id)
		if err != nil {
			return err
		}
	}
	return nil
}

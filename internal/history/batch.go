package history

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/event"
)

// batch is the rows of one transaction.
type batch struct {
	events []event.Event
	// watches has the end of each stretch.
	watches   map[watchKey]int64
	statuses  map[statusKey]status
	summaries map[summaryKey]sums
	peers     map[string]peerRow
	// departures has when each peer that is gone was last seen.
	departures map[string]int64

	// The rest is set by sealing.
	token    string
	seenAt   time.Time
	baseline []byte
}

type watchKey struct {
	watched string
	start   int64
}

type statusKey struct{ subject, at int64 }

type summaryKey struct{ step, at, subject int64 }

// sums is the values of a row of the table summaries.
type sums struct {
	readings, servers, blocks int64
	throughput, speed         float64
	probes, roundTrip         int64
}

type peerRow struct {
	name, details string
	firstSeen     int64
}

func newBatch() *batch {
	return &batch{
		watches: map[watchKey]int64{}, statuses: map[statusKey]status{}, summaries: map[summaryKey]sums{},
		peers: map[string]peerRow{}, departures: map[string]int64{},
	}
}

func (b *batch) rows() int {
	return len(b.events) + len(b.watches) + len(b.statuses) + len(b.summaries) + len(b.peers) + len(b.departures)
}

// add puts a reading into every tier, so that coarsening is only the removal of the finer ones.
func (b *batch) add(subject int64, at time.Time, r sums) {
	for _, tier := range tiers {
		key := summaryKey{tier.step.Milliseconds(), stepStart(at, tier.step), subject}
		s := b.summaries[key]
		b.summaries[key] = sums{
			s.readings + r.readings, s.servers + r.servers, s.blocks + r.blocks,
			s.throughput + r.throughput, s.speed + r.speed, s.probes + r.probes, s.roundTrip + r.roundTrip,
		}
	}
}

// write needs the swarm's row to be locked. The events get the IDs after lastEvent.
func (b *batch) write(ctx context.Context, tx session, swarm string, lastEvent int64) error {
	var events, watches, statuses, summaries, peers [][]any
	for _, e := range b.events {
		lastEvent++
		events = append(events, []any{
			swarm, lastEvent, millis(e.Time), string(e.Kind),
			storable(e.Model, longestKey), storable(e.PeerID, longestKey), storable(e.Summary, longestSummary),
		})
	}
	for key, end := range b.watches {
		watches = append(watches, []any{swarm, key.watched, key.start, end})
	}
	for key, s := range b.statuses {
		statuses = append(statuses, []any{swarm, key.subject, key.at, int64(s)})
	}
	for _, key := range slices.SortedFunc(maps.Keys(b.summaries), func(a, b summaryKey) int {
		return cmp.Or(cmp.Compare(a.step, b.step), cmp.Compare(a.at, b.at), cmp.Compare(a.subject, b.subject))
	}) {
		s := b.summaries[key]
		summaries = append(summaries, []any{swarm, key.step, key.at, key.subject, s.readings, s.servers, s.blocks, s.throughput, s.speed, s.probes, s.roundTrip})
	}
	for id, p := range b.peers {
		peers = append(peers, []any{swarm, id, storable(p.name, longestKey), fold(p.name), p.firstSeen, p.details})
	}

	for _, table := range []struct {
		into       string
		rows       [][]any
		onConflict string
	}{
		{"events (swarm, id, at, kind, model, peer_id, summary)", events, ""},
		{"watches (swarm, watched, start_at, end_at)", watches, "ON CONFLICT (swarm, watched, start_at) DO UPDATE SET end_at = excluded.end_at"},
		{"statuses (swarm, subject, at, status)", statuses, "ON CONFLICT (swarm, subject, at) DO UPDATE SET status = excluded.status"},
		{"summaries (swarm, step, at, subject, readings, servers, blocks, throughput, speed, probes, round_trip)", summaries, `
			ON CONFLICT (swarm, step, at, subject) DO UPDATE SET
			readings = summaries.readings + excluded.readings, servers = summaries.servers + excluded.servers,
			blocks = summaries.blocks + excluded.blocks, throughput = summaries.throughput + excluded.throughput,
			speed = summaries.speed + excluded.speed, probes = summaries.probes + excluded.probes,
			round_trip = summaries.round_trip + excluded.round_trip`},
		{"peers (swarm, id, name, folded_name, first_seen, details)", peers, `
			ON CONFLICT (swarm, id) DO UPDATE SET
			name = excluded.name, folded_name = excluded.folded_name, details = excluded.details, last_seen = NULL`},
	} {
		if err := tx.insert(ctx, table.into, table.rows, table.onConflict); err != nil {
			return err
		}
	}
	for id, lastSeen := range b.departures {
		if err := tx.exec(ctx, `UPDATE peers SET last_seen = ? WHERE swarm = ? AND id = ?`, lastSeen, swarm, id); err != nil {
			return err
		}
	}
	return tx.exec(ctx, `UPDATE swarms SET last_write = ?, last_event = ?, seen_at = ? WHERE swarm = ?`, b.token, lastEvent, millis(b.seenAt), swarm)
}

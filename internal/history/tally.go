package history

import (
	"context"
	"maps"
	"slices"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// tally is the sums of a subject's record, in milliseconds but for the number of outages.
// With one on each status that is up, any period costs a few rows a subject, however long the history is.
type tally struct{ up, down, planned, blocks, alone, outages int64 }

// add counts a status for the milliseconds in which it was watched.
func (t *tally) add(s status, watched int64) {
	switch s.State {
	case subject.Up:
		t.up += watched
		t.blocks += watched * s.Blocks
		if s.Alone != "" {
			t.alone += watched
		}
	case subject.Down:
		t.down += watched
		if s.Planned {
			t.planned += watched
		}
	case subject.Unknown:
	}
}

// plus adds another tally so many times.
func (t tally) plus(times int64, other tally) tally {
	return tally{
		t.up + times*other.up, t.down + times*other.down, t.planned + times*other.planned,
		t.blocks + times*other.blocks, t.alone + times*other.alone, t.outages + times*other.outages,
	}
}

// retallied returns the changes that are up and lack the tally which follows from the first change's.
func (t timeline) retallied() (stale []change) {
	sum, down := t.changes[0].tally, false
	for c, watched := range t.during(always) {
		if c.State == subject.Down && !down {
			sum.outages++
		}
		if c.State != subject.Unknown {
			down = c.State == subject.Down
		}
		if c.State == subject.Up && (!c.tallied || c.tally != sum) {
			c.tallied, c.tally = true, sum
			stale = append(stale, c)
		}
		sum.add(c.status, watched)
	}
	return stale
}

// tallyFrom brings some subjects' tallies and outages in line with their statuses, which have changed since a time.
// It returns the outages that it has written, by subject and end.
func tallyFrom(ctx context.Context, timelines *timelineReader, keys []int64, since int64) (map[statusKey]outageRow, error) {
	ended := map[statusKey]outageRow{}
	for some := range slices.Chunk(keys, 100) {
		var read []timeline
		if err := timelines.ofKeys(ctx, some, stretch{since - 1, always.end}, func(t timeline) { read = append(read, t) }); err != nil {
			return nil, err
		}
		var statuses, outages [][]any
		for _, t := range read {
			key, found := keyOf(t.subject), t.outages()
			for _, c := range t.retallied() {
				statuses = append(statuses, c.values(timelines.swarm, key))
			}
			for _, o := range found {
				outages = append(outages, append([]any{timelines.swarm, string(t.subject.Kind), key}, o.values()...))
				ended[statusKey{key, o.end}] = o
			}
			if len(found) == 0 {
				continue
			}
			if err := timelines.exec(ctx, `DELETE FROM outages WHERE swarm = ? AND subject = ? AND start_at >= ?`, timelines.swarm, key, t.wholeFrom()); err != nil {
				return nil, err
			}
		}
		if err := writeChanges(ctx, timelines.session, statuses); err != nil {
			return nil, err
		}
		if err := timelines.insert(ctx, "outages (swarm, kind, subject, "+outageColumns+")", outages, ""); err != nil {
			return nil, err
		}
	}
	return ended, nil
}

// wholeFrom returns the time from which the timeline has every outage.
func (t timeline) wholeFrom() int64 {
	if t.changes[0].tallied {
		return t.changes[0].at
	}
	return 0
}

// tally follows the writing of the batch's statuses. It returns the batch's events, each with the length of the outage that it ends.
func (b *batch) tally(ctx context.Context, tx session, swarm string) ([]subject.Event, error) {
	changed, since := map[int64]bool{}, always.end
	for key := range b.statuses {
		changed[key.subject] = true
		since = min(since, key.at)
	}
	for key, named := range b.subjects {
		if named.Kind != subject.PeerKind { // schema 1 left some without a name, and so without a tally
			changed[key] = true
		}
	}
	ended, err := tallyFrom(ctx, readTimelines(tx, swarm), slices.Sorted(maps.Keys(changed)), since)
	events := slices.Clone(b.events)
	for i, e := range events {
		if o := ended[statusKey{keyOf(e.Subject), millis(e.Time)}]; o.ending == Recovered {
			events[i].Duration, events[i].Unobserved = duration(o.down), duration(o.end-o.start-o.down)
		}
	}
	return events, err
}

func upgradeToSchema3(ctx context.Context, tx session, swarm string) error {
	keys, err := column[int64](ctx, tx, `SELECT subject FROM subjects WHERE swarm = ?`, swarm)
	timelines := readTimelines(tx, swarm)
	for some := range slices.Chunk(keys, 10) { // each one's whole past is in memory
		if err == nil {
			_, err = tallyFrom(ctx, timelines, some, 0)
		}
	}
	return err
}

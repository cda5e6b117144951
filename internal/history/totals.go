package history

import (
	"context"
	"encoding/json"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// Total is one subject's record over a period.
type Total struct {
	Subject subject.Subject
	// Name is what the subject was last called, if anything. It is untrusted text.
	Name string
	Bucket
	// Outages counts those that overlap the period, and Longest is the most downtime that one of them had within it.
	Outages int
	Longest time.Duration
	// BlockHours is the blocks that a peer served times the hours for which it was seen to.
	BlockHours float64
	// Alone is the time for which a peer was the only holder of some block, and AloneWith what it last held so.
	Alone     time.Duration
	AloneWith []subject.Span
	// Means has a model's figures that were asked for and observed, and Known the time that each covers.
	Means Means
	Known map[subject.Figure]time.Duration
}

// Totals returns the record of each subject of these kinds that was present in a period, kind by kind.
func (h *History) Totals(ctx context.Context, p Period, kinds []subject.Kind, modelFigures ...subject.Figure) ([]Total, error) {
	var all []Total
	span := p.stretch()
	err := h.scan(ctx, func(ctx context.Context) error {
		timelines := readTimelines(h.db.session, h.opts.Swarm)
		for _, kind := range kinds {
			found, err := timelines.totals(ctx, kind, span)
			if err != nil {
				return err
			}
			all = append(all, found...)
		}
		for i := range all {
			if err := h.addDetails(ctx, timelines, &all[i], span, modelFigures); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

func (h *History) addDetails(ctx context.Context, timelines *timelineReader, t *Total, span stretch, modelFigures []subject.Figure) error {
	switch {
	case t.Subject.Kind == subject.ModelKind:
		means, err := h.meansOver(ctx, t.Subject, span, timelines.watches[subject.Swarm], modelFigures)
		t.Means, t.Known = valuesOf(means), map[subject.Figure]time.Duration{}
		for figure, m := range means {
			t.Known[figure] = duration(m.ms)
		}
		return err
	case t.Alone > 0:
		var spans []byte
		return h.db.each(ctx, `SELECT alone FROM statuses WHERE swarm = ? AND subject = ? AND at < ? AND alone <> '' ORDER BY at DESC LIMIT 1`,
			[]any{h.opts.Swarm, keyOf(t.Subject), span.end}, []any{&spans}, func() error { return json.Unmarshal(spans, &t.AloneWith) })
	default:
		return nil
	}
}

// totals reads only the changes around the two ends of a stretch. The tallies have what lies between.
func (r *timelineReader) totals(ctx context.Context, kind subject.Kind, span stretch) (all []Total, err error) {
	watched, err := r.watched(ctx, kind.Source())
	if err != nil {
		return nil, err
	}
	start := span.start
	if len(watched) > 0 { // a tally also counts watches that have been removed since
		start = min(max(start, watched[0].start), span.end)
	}
	longest, err := r.longestOutages(ctx, kind, span)
	if err != nil {
		return nil, err
	}
	ends := map[subject.Subject]timeline{}
	if err := r.ofKind(ctx, kind, stretch{span.end, span.end}, func(t timeline) { ends[t.subject] = t }); err != nil {
		return nil, err
	}
	err = r.ofKind(ctx, kind, stretch{start, start}, func(t timeline) {
		if t.present(span) {
			total := totalBetween(t, ends[t.subject], span, start)
			total.Longest = max(total.Longest, duration(longest[keyOf(t.subject)]))
			all = append(all, total)
		}
	})
	return all, err
}

// totalBetween takes the timelines around a time near the start of a stretch, and around its end.
func totalBetween(head, tail timeline, span stretch, start int64) Total {
	sum, longest := head.sumWithOutages(span)
	first := head.changes[len(head.changes)-1]
	if first.tallied && first.at >= start && first.at < span.end && len(tail.changes) > 0 {
		last := tail.changes[0]
		before, longestBefore := head.sumWithOutages(stretch{span.start, first.at})
		after, longestAfter := tail.sumWithOutages(stretch{last.at, span.end})
		sum = before.plus(1, last.tally).plus(-1, first.tally).plus(1, after)
		longest = max(longestBefore, longestAfter)
	}
	return Total{
		Subject: head.subject, Name: head.name, Bucket: sum.bucket(span), Outages: int(sum.outages), Longest: duration(longest),
		BlockHours: float64(sum.blocks) / float64(time.Hour.Milliseconds()), Alone: duration(sum.alone),
	}
}

// sumWithOutages also counts the outages that overlap a stretch, and returns the most downtime that one had within it.
func (t timeline) sumWithOutages(span stretch) (sum tally, longest int64) {
	sum = t.sum(span)
	for _, o := range t.outages() {
		if o.start < span.end && o.end > span.start {
			sum.outages++
			longest = max(longest, t.sum(stretch{max(o.start, span.start), min(o.end, span.end)}).down)
		}
	}
	return sum, longest
}

// longestOutages returns, by subject, the most downtime of an outage that lies wholly within a stretch.
func (r *timelineReader) longestOutages(ctx context.Context, kind subject.Kind, span stretch) (map[int64]int64, error) {
	longest := map[int64]int64{}
	var key, down int64
	return longest, r.each(ctx, `
		SELECT s.subject, coalesce((
			SELECT down_ms FROM outages o `+r.indexedBy("outages_by_length")+`
			WHERE o.swarm = s.swarm AND o.subject = s.subject AND o.start_at >= ? AND o.end_at <= ? ORDER BY down_ms DESC LIMIT 1), 0)
		FROM subjects s WHERE s.swarm = ? AND s.kind = ?`,
		[]any{span.start, span.end, r.swarm, string(kind)}, []any{&key, &down}, func() error {
			longest[key] = down
			return nil
		})
}

// MostBlocks returns, by peer ID, the most blocks that each server served at one time in a period. It reads every status in it.
func (h *History) MostBlocks(ctx context.Context, p Period) (map[string]int, error) {
	most := map[string]int{}
	span := p.stretch()
	var id string
	var blocks int
	return most, h.scan(ctx, func(ctx context.Context) error {
		return h.db.each(ctx, `
			SELECT s.id, coalesce((
				SELECT max(blocks) FROM statuses c WHERE c.swarm = s.swarm AND c.subject = s.subject AND c.at < ? AND c.at >= coalesce((
					SELECT max(at) FROM statuses u WHERE u.swarm = s.swarm AND u.subject = s.subject AND u.at <= ?), 0)), 0)
			FROM subjects s WHERE s.swarm = ? AND s.kind = ?`,
			[]any{span.end, span.start, h.opts.Swarm, string(subject.PeerKind)}, []any{&id, &blocks}, func() error {
				most[id] = blocks
				return nil
			})
	})
}

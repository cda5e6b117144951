package history

import (
	"context"
	"fmt"
	"time"
)

// Series is a model's or a peer's figures over a window.
type Series struct {
	Start, End time.Time
	// Step is 5 minutes for a Day, an hour for a Week and 4 hours for a Month, or more if the window is long past.
	Step time.Duration
	// Points are the oldest first. A step in which the subject was not observed has none: draw a gap.
	Points []Point
}

// Point has the means over one step.
type Point struct {
	// Time is the start of the step. For the first point it can be before the series' Start.
	Time time.Time
	// Servers is the number of a model's online servers, or of a peer's online spans.
	Servers float64
	// Blocks is the number of a model's blocks that have an online server, or that a peer serves.
	Blocks float64
	// Throughput is that of a model's weakest block, or what a peer announces, in tokens a second.
	// Speed is that of a model's fastest route. Both count as zero while the subject is down.
	Throughput, Speed float64
	// RoundTrip is that of the monitor's checks of a peer, and zero if none succeeded.
	RoundTrip time.Duration
}

// Series returns the window that ends at end. Only models and peers have points.
func (h *History) Series(ctx context.Context, s Subject, w Window, end time.Time) (Series, error) {
	shape, ok := shapes[w]
	if !ok {
		return Series{}, fmt.Errorf("there is no window %q", w)
	}
	series := Series{Start: end.Add(-shape.length).UTC(), End: end.UTC()}
	for _, tier := range tiers[shape.tier:] {
		if series.Step = tier.step; time.Since(series.Start) < tier.kept {
			break
		}
	}
	step := series.Step.Milliseconds()
	err := h.read(ctx, func(ctx context.Context) error {
		var at int64
		var sum sums
		// Naming each step makes this one look-up by key for each, and not a scan of every subject's rows.
		return h.db.each(ctx, `
			WITH RECURSIVE steps (at) AS (SELECT CAST(? AS BIGINT) UNION ALL SELECT at + ? FROM steps WHERE at < ?)
			SELECT s.at, readings, servers, blocks, throughput, speed, probes, round_trip FROM steps CROSS JOIN summaries s
			WHERE s.swarm = ? AND s.step = ? AND s.at = steps.at AND s.subject = ? ORDER BY s.at`,
			[]any{stepStart(series.Start, series.Step), step, stepStart(end, series.Step), h.opts.Swarm, step, s.key()},
			[]any{&at, &sum.readings, &sum.servers, &sum.blocks, &sum.throughput, &sum.speed, &sum.probes, &sum.roundTrip}, func() error {
				n := float64(sum.readings)
				series.Points = append(series.Points, Point{
					Time: fromMillis(at), Servers: float64(sum.servers) / n, Blocks: float64(sum.blocks) / n,
					Throughput: sum.throughput / n, Speed: sum.speed / n,
					RoundTrip: time.Duration(sum.roundTrip/max(sum.probes, 1)) * time.Microsecond,
				})
				return nil
			})
	})
	if err != nil {
		return Series{}, err
	}
	return series, nil
}

package history

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// Series is a subject's figures over a period.
type Series struct {
	Start, End time.Time
	// Step is 5 minutes for a Day, an hour for a Week, 4 hours for a Month and 12 for a Quarter, or more if the period is long past.
	Step time.Duration
	// Points are the oldest first. A step in which the subject was not observed has none: draw a gap.
	Points []Point
}

// Point is one step.
type Point struct {
	// Time is the start of the step. For the first point it can be before the series' Start.
	Time time.Time
	// Means has the figures that were known in the step. Each value counts for as long as it lasted.
	Means Means
}

// Means has the mean of each figure that is known.
type Means map[subject.Figure]float64

// Of returns nil for a figure that is not known.
func (m Means) Of(figure subject.Figure) *float64 {
	if mean, known := m[figure]; known {
		return &mean
	}
	return nil
}

// stepFor returns the finest step that divides a length into no more points than a day has at the finest tier.
func stepFor(length time.Duration) time.Duration {
	const most = 288
	for _, step := range []time.Duration{tiers[0].step, tiers[1].step, tiers[2].step, 12 * time.Hour} {
		if length <= most*step {
			return step
		}
	}
	return (length/(most*day) + 1) * day
}

// Series returns some of a subject's figures.
func (h *History) Series(ctx context.Context, s subject.Subject, p Period, figures ...subject.Figure) (Series, error) {
	series := Series{Start: p.Since.UTC(), End: p.Until.UTC(), Step: stepFor(p.Until.Sub(p.Since))}
	span := p.stretch()
	// The steps at both ends are read whole, however coarse they turn out to be.
	wide := span.inWholeSteps(max(series.Step, tiers[len(tiers)-1].step))
	var stored []storedMean
	var t timeline
	err := h.read(ctx, func(ctx context.Context) (err error) {
		if stored, err = h.storedMeans(ctx, s, wide, figures); err == nil {
			t, err = readTimelines(h.db.session, h.opts.Swarm).of(ctx, s, wide)
		}
		return err
	})
	if err != nil {
		return Series{}, err
	}
	for _, m := range stored {
		if m.overlap(span) > 0 {
			series.Step = max(series.Step, duration(m.end-m.start))
		}
	}

	steps := map[int64]map[subject.Figure]mean{}
	add := func(at int64, figure subject.Figure, m mean) {
		if steps[at] == nil {
			steps[at] = map[subject.Figure]mean{}
		}
		steps[at][figure] = steps[at][figure].with(m)
	}
	span = span.inWholeSteps(series.Step)
	for _, m := range stored {
		if m.overlap(span) > 0 {
			add(stepStart(m.start, series.Step), m.figure, m.mean)
		}
	}
	// Nothing is stored of a subject that has left, yet that time counts.
	for at, width := span.start, series.Step.Milliseconds(); at < span.end; at += width {
		for c, watched := range t.during(stretch{at, at + width}) {
			for _, figure := range figures {
				if c.Gone && watched > 0 && figure.ZeroWhenGone {
					add(at, figure, mean{ms: watched})
				}
			}
		}
	}
	for _, at := range slices.Sorted(maps.Keys(steps)) {
		series.Points = append(series.Points, Point{time.UnixMilli(at).UTC(), valuesOf(steps[at])})
	}
	return series, nil
}

// inWholeSteps widens a stretch to the steps that hold its two ends.
func (s stretch) inWholeSteps(step time.Duration) stretch {
	return stretch{stepStart(s.start, step), stepStart(s.end, step) + step.Milliseconds()}
}

// meansOver returns a model's means over a stretch. A stored step that was also watched outside the stretch does not count.
// The single readings take its place, for as long as they are kept.
func (h *History) meansOver(ctx context.Context, s subject.Subject, span stretch, watched watches, figures []subject.Figure) (map[subject.Figure]mean, error) {
	stored, err := h.storedMeans(ctx, s, span, figures)
	if err != nil {
		return nil, err
	}
	all := map[subject.Figure]mean{}
	var cut []stretch
	for _, m := range stored {
		switch inside := (stretch{max(m.start, span.start), min(m.end, span.end)}); {
		case watched.within(inside) == watched.within(m.stretch):
			all[m.figure] = all[m.figure].with(m.mean)
		case !slices.Contains(cut, inside):
			cut = append(cut, inside)
		}
	}
	for _, inside := range cut {
		exact, err := h.exactMeans(ctx, s, inside, figures)
		if err != nil {
			return nil, err
		}
		for _, m := range exact {
			m.ms = m.overlap(inside)
			all[m.figure] = all[m.figure].with(m.mean)
		}
	}
	return all, nil
}

func valuesOf(all map[subject.Figure]mean) Means {
	values := make(Means, len(all))
	for figure, m := range all {
		values[figure] = m.value
	}
	return values
}

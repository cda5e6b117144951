package history

import (
	"context"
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
	// BlockHours is the blocks that a peer served times the hours for which it was seen to, and MostBlocks the most at one time.
	BlockHours float64
	MostBlocks int
	// Means has a model's figures that were asked for and observed.
	Means Means
}

// Totals returns the record of each subject of these kinds that was present in a period, kind by kind.
func (h *History) Totals(ctx context.Context, p Period, kinds []subject.Kind, modelFigures ...subject.Figure) ([]Total, error) {
	var all []Total
	span := p.stretch()
	err := h.scan(ctx, func(ctx context.Context) error {
		err := h.eachTimeline(ctx, OutageFilter{Period: p, Kinds: kinds}, func(t timeline) { all = append(all, t.total(span)) })
		for i := 0; i < len(all) && err == nil; i++ {
			if all[i].Subject.Kind == subject.ModelKind {
				all[i].Means, err = h.meansOver(ctx, all[i].Subject, span, modelFigures)
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

func (t timeline) total(span stretch) Total {
	total := Total{Subject: t.subject, Name: t.name, Bucket: t.bucket(span), Outages: len(t.outages(span))}
	var down time.Duration // in the present outage
	for c, watched := range t.during(span) {
		switch c.State {
		case subject.Up:
			down = 0
			total.BlockHours += float64(c.Blocks) * duration(watched).Hours()
			total.MostBlocks = max(total.MostBlocks, int(c.Blocks))
		case subject.Down:
			down += duration(watched)
			total.Longest = max(total.Longest, down)
		case subject.Unknown:
		}
	}
	return total
}

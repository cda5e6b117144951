package trial

import (
	"context"
	"slices"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// replaceRoutes tries another route for each model whose measured one the round's comparisons have put in doubt.
func (t *Trier) replaceRoutes(ctx context.Context, o *seen.Observation) {
	o = t.withResults(o)
	for _, m := range judge.Assess(o).Models {
		last := o.Reading.Trials.Model(m.Prefix).Route
		if last != nil && m.Inference.Outcome == judge.NotChecked && !m.HasRoute(last.Hops, judge.Unproven) {
			t.tryRoute(ctx, o, m.Prefix, func(seen.ServerTrial) bool { return false })
		}
	}
}

// tryRoute tries the route that a client would take. If a server of it turns out to fail, it goes on to the next route.
func (t *Trier) tryRoute(ctx context.Context, o *seen.Observation, prefix string, serverDue func(seen.ServerTrial) bool) {
	const maxAttempts = 4
	var (
		failedAt string
		refused  []judge.Hop // the last route, if a server of it did not pass
	)
	o = o.Only(func(m *seen.ModelReading) bool { return m.Prefix == prefix })
	for range maxAttempts {
		m := judge.Assess(t.withResults(o, prefix)).Model(prefix)
		if m.FastestRoute == nil || slices.Equal(m.FastestRoute.Hops, refused) || ctx.Err() != nil {
			return
		}
		var targets []Target
		for _, hop := range m.FastestRoute.Hops {
			if m.Server(hop.PeerID).WrongOutput() {
				return
			}
			targets = append(targets, TargetOf(m.Server(hop.PeerID)))
		}
		if !t.allPass(ctx, targets, serverDue) {
			refused = m.FastestRoute.Hops
			continue
		}
		// A second failure is the route's own, since the server at which the first one was has passed in between.
		confirmed := slices.ContainsFunc(targets, func(target Target) bool { return target.PeerID == failedAt })
		suspect := t.runner.tryRoute(ctx, targets, confirmed)
		if suspect == nil {
			return
		}
		failedAt = suspect.PeerID
		t.runner.tryServer(ctx, *suspect, always)
	}
}

// allPass tries those of the targets that are due, and reports whether each has passed.
func (t *Trier) allPass(ctx context.Context, targets []Target, due func(seen.ServerTrial) bool) bool {
	for _, target := range targets {
		t.runner.tryServer(ctx, target, due)
		if !t.runner.last(target).Answered() {
			return false
		}
	}
	return true
}

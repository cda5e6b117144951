package health

import (
	"context"
	"slices"

	"github.com/swarmvitals/swarmvitals/health/trial"
)

// routeDue reports whether the model's route is to be tried: at each period, and as soon as the last result no longer holds.
func (t *trials) routeDue(m *Model, targets map[string]trial.Target) bool {
	last := t.LastRoute(m.Prefix)
	switch {
	case m.FastestRoute == nil:
		return false
	case last == nil || last.Failure != nil || t.elapsed(last.Time) || !m.isSoundRoute(last.Hops):
		return true
	}
	return slices.ContainsFunc(m.FastestRoute.Hops, func(hop Hop) bool { return t.Last(targets[hop.PeerID]).Since.After(last.Time) })
}

// replaceRoutes tries another route for each model whose measured one the round's comparisons have put in doubt.
func (t *trials) replaceRoutes(ctx context.Context, o *Observation) {
	for _, m := range Assess(t.withResults(o)).Models {
		if last := t.LastRoute(m.Prefix); last != nil && m.Inference.Outcome == NotChecked && !m.isSoundRoute(last.Hops) {
			t.tryRoute(ctx, o, m.Prefix, func(trial.Server) bool { return false })
		}
	}
}

// tryRoute tries the route that a client would take. If a server of it turns out to fail, it goes on to the next route.
func (t *trials) tryRoute(ctx context.Context, o *Observation, prefix string, serverDue func(trial.Server) bool) {
	const maxAttempts = 4
	var (
		failedAt string
		refused  []Hop // the last route, if a server of it did not pass
	)
	for range maxAttempts {
		m := t.assessOne(o, prefix)
		if m.FastestRoute == nil || slices.Equal(m.FastestRoute.Hops, refused) || ctx.Err() != nil {
			return
		}
		var targets []trial.Target
		for _, hop := range m.FastestRoute.Hops {
			if s := m.Server(hop.PeerID); s.Capped || s.WrongOutput() {
				return
			}
			targets = append(targets, m.Server(hop.PeerID).TrialTarget(m.NumBlocks))
		}
		if !t.allPass(ctx, targets, serverDue) {
			refused = m.FastestRoute.Hops
			continue
		}
		// A second failure is the route's own, since the server at which the first one was has passed in between.
		confirmed := slices.ContainsFunc(targets, func(target trial.Target) bool { return target.PeerID == failedAt })
		failure := t.TryRoute(ctx, targets, confirmed)
		if failure == nil {
			return
		}
		failedAt = failure.Target.PeerID
		t.TryServer(ctx, failure.Target, func(trial.Server) bool { return true })
	}
}

// allPass tries those of the targets that are due, and reports whether each has passed.
func (t *trials) allPass(ctx context.Context, targets []trial.Target, due func(trial.Server) bool) bool {
	for _, target := range targets {
		if t.TryServer(ctx, target, due); t.Last(target).Result != trial.Passed {
			return false
		}
	}
	return true
}

// assessOne judges one model of a crawl by the trials so far.
func (t *trials) assessOne(o *Observation, prefix string) *Model {
	reading := &o.Reading.Models[slices.IndexFunc(o.Reading.Models, func(m ModelReading) bool { return m.Prefix == prefix })]
	m, _ := assessModel(reading, t.Collect(prefix), newPeerSet(o.Reading))
	return &m
}

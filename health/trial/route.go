package trial

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/health/session"
)

// routeSteps is how many steps of a route are timed, after its prompt.
const routeSteps = 3

// tryRoute tries the route that a client would take. If a server of it turns out to fail, it goes on to the next route.
func (r *round) tryRoute(ctx context.Context, s schedule, prefix string, due func(Target, bool) func(seen.ServerTrial) depth) {
	const maxAttempts = 4
	var (
		failedAt string
		refused  []judge.Hop // the last route, if a server of it did not pass
	)
	o := r.observed.Only(func(m *seen.ModelReading) bool { return m.Prefix == prefix })
	for range maxAttempts {
		report := judge.Assess(r.withResults(o, prefix))
		p := s.forModel(report, report.Model(prefix))
		targets := p.routeTargets()
		if targets == nil || slices.Equal(p.model.FastestRoute.Hops, refused) || ctx.Err() != nil {
			return
		}
		if !r.allPass(ctx, targets, due) {
			refused = p.model.FastestRoute.Hops
			continue
		}
		// A second failure is the route's own, since the server at which the first one was has passed in between.
		confirmed := slices.ContainsFunc(targets, func(target Target) bool { return target.PeerID == failedAt })
		suspect := r.runner.tryRoute(ctx, targets, confirmed)
		if suspect == nil {
			return
		}
		failedAt = suspect.PeerID
		r.runner.tryServer(ctx, *suspect, func(seen.ServerTrial) depth { return light })
	}
}

// routeTargets returns the servers of the model's route, or nil if one cannot be tried or its output is in doubt.
func (p modelPlan) routeTargets() []Target {
	if p.model.FastestRoute == nil {
		return nil
	}
	var targets []Target
	for _, hop := range p.model.FastestRoute.Hops {
		i := slices.IndexFunc(p.targets, func(t Target) bool { return t.PeerID == hop.PeerID })
		if i < 0 || p.model.Server(hop.PeerID).WrongOutput() {
			return nil
		}
		targets = append(targets, p.targets[i])
	}
	return targets
}

// allPass tries those of the targets that are due, and reports whether each has passed.
func (r *round) allPass(ctx context.Context, targets []Target, due func(Target, bool) func(seen.ServerTrial) depth) bool {
	for _, target := range targets {
		r.runner.tryServer(ctx, target, due(target, false))
		if !r.runner.last(target).Answered() {
			return false
		}
	}
	return true
}

// tryRoute sends a prompt and a few steps through all blocks, entering each target where the one before ends.
// It records a success, and a failure if that is confirmed. Otherwise it returns the server at which it failed.
func (r *runner) tryRoute(ctx context.Context, targets []Target, confirmed bool) (suspect *Target) {
	// Every route takes its turns in one order, so that no two wait for each other.
	for _, target := range slices.SortedFunc(slices.Values(targets), func(a, b Target) int { return strings.Compare(a.PeerID, b.PeerID) }) {
		done, err := r.takeTurn(ctx, target.PeerID)
		if err != nil {
			return nil
		}
		defer done()
	}
	route, visits := &seen.RouteTrial{Draw: fraction()}, make([]*visit, len(targets))
	for i, target := range targets {
		v, err := r.visit(ctx, target, r.last(target))
		if v != nil {
			defer r.leave(v)
		}
		hop := seen.Hop{PeerID: target.PeerID, Range: blocks.Range{End: target.End}}
		if i > 0 {
			hop.Start = targets[i-1].End
		}
		if err != nil || (hop.Start != target.Start && !v.Abilities().Parts) {
			return nil // the crawl's probe judges the first, and the layout of the spans the second
		}
		route.Hops, visits[i] = append(route.Hops, hop), v
	}
	wait, started := r.peers.Network().Begin(""), time.Now()
	defer wait.End()
	failedAt, err := measure(ctx, route, visits)
	switch {
	case err == nil:
	case errors.Is(err, errInconclusive):
		return nil
	case !confirmed:
		return &targets[failedAt]
	case !errorOf(err).Fault():
		return nil
	case !errors.Is(err, errNotANumber): // made-up tokens can overflow float16 where real ones do not
		route.Error = errorOf(err)
		route.Error.Peer = targets[failedAt].PeerID
	}
	route.Time = seen.Now()
	lost, _ := wait.Lost()
	late := err == nil && lost > time.Since(started)/4
	r.change(targets[0].Prefix, func(m *seen.ModelTrials) {
		if late {
			keepTimes(route, m.Route)
		}
		m.Route = route
	})
	return nil
}

// keepTimes gives a route that our own trouble has slowed the times of the last trial, if that was of the same hops and faster.
func keepTimes(route, last *seen.RouteTrial) {
	same := func(a, b seen.Hop) bool { return a.PeerID == b.PeerID && a.Range == b.Range }
	if last != nil && last.Step > 0 && last.Step < route.Step && slices.EqualFunc(route.Hops, last.Hops, same) {
		route.Hops, route.FirstToken, route.Step = last.Hops, last.FirstToken, last.Step
	}
}

// measure fills in the route's times, or returns the hop that failed.
func measure(ctx context.Context, route *seen.RouteTrial, visits []*visit) (failedAt int, err error) {
	step := visits[0].stepTokens()
	prompt := step + between(0, 1)
	in := visits[0].fresh(prompt + routeSteps*step)
	sessions := make([]*conversation, len(visits))
	for i, v := range visits {
		sessions[i] = v.openShort(route.Hops[i].Range, in.Tokens())
		defer sessions[i].close(ctx)
	}
	var totals []time.Duration
	byHop := make([][]time.Duration, len(visits))
	for first, end := 0, prompt; first < in.Tokens(); first, end = end, end+step {
		states, started := in.Slice(first, end), time.Now()
		for i, c := range sessions {
			if err := visits[i].takes(states); err != nil {
				return i, err
			}
			sent := time.Now()
			if states, err = c.send(ctx, states); err != nil {
				return i, err
			}
			byHop[i] = append(byHop[i], time.Since(sent))
		}
		totals = append(totals, time.Since(started))
	}
	route.FirstToken, route.Step = totals[0], median(totals[1:])
	for i := range route.Hops {
		route.Hops[i].Step = median(byHop[i][1:])
	}
	return 0, nil
}

// takes returns an error unless one server's reply has the shape that the next one needs.
func (v *visit) takes(states session.States) error {
	switch {
	case states.Logits:
		return errors.New("the server before it has ended the model")
	case states.IDs == nil && states.Width != v.info.Hidden:
		return fmt.Errorf("its hidden size is %d, and that of the server before it %d", v.info.Hidden, states.Width)
	}
	return nil
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

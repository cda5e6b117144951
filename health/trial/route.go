package trial

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// tryRoute sends a prompt and a few tokens through all blocks, entering each target where the one before ends.
// It records a success, and a failure that the caller knows to be confirmed. Otherwise it returns the server at which it failed.
func (r *runner) tryRoute(ctx context.Context, targets []Target, confirmed bool) (suspect *Target) {
	// Every route takes its turns in one order, so that no two wait for each other.
	for _, target := range slices.SortedFunc(slices.Values(targets), func(a, b Target) int { return strings.Compare(a.PeerID, b.PeerID) }) {
		done, err := r.takeTurn(ctx, target.PeerID)
		if err != nil {
			return nil
		}
		defer done()
	}
	route := &seen.RouteTrial{}
	var sessions []*session
	for i, target := range targets {
		c, release, err := r.connect(ctx, target, r.last(target))
		if c != nil {
			defer release()
		}
		if err != nil {
			return nil // the crawl's probe judges that
		}
		hop := seen.Hop{PeerID: target.PeerID, Range: blocks.Range{End: target.End}}
		if i > 0 {
			hop.Start = targets[i-1].End
		}
		s := c.newSession(hop.Start, hop.End)
		defer s.close(ctx)
		route.Hops, sessions = append(route.Hops, hop), append(sessions, s)
	}
	wait := r.peers.Network().Begin("")
	defer wait.End()
	failedAt, err := measure(ctx, route, sessions)
	switch {
	case ctx.Err() != nil || (err != nil && wait.Trouble() != ""):
		return nil
	case err == nil:
	case !confirmed:
		return &targets[failedAt]
	case errors.Is(err, errNotANumber): // made-up tokens can overflow float16 where real ones do not
	case !sessions[failedAt].answers(ctx):
		return nil
	default:
		route.Error = &seen.Error{Class: seen.BrokenOff, Peer: targets[failedAt].PeerID, Detail: err.Error()}
	}
	route.Time = seen.Now()
	r.change(targets[0].Prefix, func(m *seen.ModelTrials) { m.Route = route })
	return nil
}

// measure fills in the route's times, or returns the hop that failed.
func measure(ctx context.Context, route *seen.RouteTrial, sessions []*session) (failedAt int, err error) {
	hidden := sessions[0].hidden
	if i := slices.IndexFunc(sessions, func(s *session) bool { return s.hidden != hidden }); i >= 0 {
		return i, fmt.Errorf("its hidden size is %d, and the first server's %d", sessions[i].hidden, hidden)
	}
	tokens := input(seen.LongestTrial, hidden)
	steps := slices.Concat([][]float32{tokens[:promptTokens*hidden]}, slices.Collect(slices.Chunk(tokens[promptTokens*hidden:], hidden)))
	totals, byHop := make([]time.Duration, len(steps)), make([][]time.Duration, len(sessions))
	for step, states := range steps {
		for i, s := range sessions {
			sent := time.Now()
			if states, err = s.step(ctx, states); err != nil {
				return i, err
			}
			took := time.Since(sent)
			totals[step], byHop[i] = totals[step]+took, append(byHop[i], took)
		}
	}
	route.FirstToken, route.Step = totals[0], median(totals[1:])
	for i := range route.Hops {
		route.Hops[i].Step = median(byHop[i][1:])
	}
	return 0, nil
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

package trial

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
)

// HopError is the failure of a route at one of its servers.
type HopError struct {
	Target Target
	Err    error
}

func (e *HopError) Error() string { return fmt.Sprintf("at %s: %v", e.Target.PeerID, e.Err) }

// LastRoute returns the latest trial of a model's route, or nil.
func (r *Runner) LastRoute(prefix string) *Route {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.models[prefix].Route
}

// TryRoute sends a prompt and a few tokens through all blocks, entering each target where the one before ends.
// It records a success. It records a failure too if that is confirmed, which is for the caller to know.
func (r *Runner) TryRoute(ctx context.Context, targets []Target, confirmed bool) *HopError {
	// Every route takes its turns in one order, so that no two wait for each other.
	for _, target := range slices.SortedFunc(slices.Values(targets), func(a, b Target) int { return strings.Compare(a.PeerID, b.PeerID) }) {
		done, err := r.takeTurn(ctx, target.PeerID)
		if err != nil {
			return nil
		}
		defer done()
	}
	route := &Route{}
	var sessions []*session
	for i, target := range targets {
		c, release, err := r.connect(ctx, target, r.Last(target))
		if c != nil {
			defer release()
		}
		if err != nil {
			return nil // the crawl's probe judges that
		}
		hop := Hop{PeerID: target.PeerID, End: target.End}
		if i > 0 {
			hop.Start = targets[i-1].End
		}
		s := c.newSession(hop.Start, hop.End)
		defer s.close(ctx)
		route.Hops, sessions = append(route.Hops, hop), append(sessions, s)
	}
	started := time.Now()
	failedAt, err := route.measure(ctx, sessions)
	switch {
	case ctx.Err() != nil || r.saturated(started):
		return nil
	case err == nil:
	case !confirmed:
		return &HopError{targets[failedAt], err}
	case errors.Is(err, errNotANumber): // made-up tokens can overflow float16 where real ones do not
	case !sessions[failedAt].answers(ctx):
		return nil
	default:
		f := finding.New(finding.RouteFailed, "Each server of the route passes alone, and together they fail at server %s.", finding.ShortID(targets[failedAt].PeerID))
		f.PeerID, f.Detail = targets[failedAt].PeerID, err.Error()
		route.Failure = &f
	}
	route.Time = now()
	r.change(targets[0].Prefix, func(m *Model) { m.Route = route })
	return nil
}

// measure fills in the route's times, or returns the hop that failed.
func (route *Route) measure(ctx context.Context, sessions []*session) (failedAt int, err error) {
	hidden := sessions[0].hidden
	if i := slices.IndexFunc(sessions, func(s *session) bool { return s.hidden != hidden }); i >= 0 {
		return i, fmt.Errorf("its hidden size is %d, and the first server's %d", sessions[i].hidden, hidden)
	}
	tokens := input(LongestSession, hidden)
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

package judge

import (
	"fmt"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// Inference is the outcome of sending tokens through all of a model's blocks.
type Inference struct {
	Check
	// Summary is a plain sentence on what was tried, or why nothing was.
	Summary string
	// TokensPerSecond and FirstToken were measured from the monitor, over Hops. They are zero unless it passed.
	TokensPerSecond float64
	FirstToken      time.Duration
	Hops            []seen.Hop
}

// judgeInference says how far inference through the whole model was tried. It returns the finding of a route that fails, or nil.
func (a *assessment) judgeInference(m *Model) *finding.Finding {
	route := a.reading.Trials.Model(m.Prefix).Route
	switch stopper := m.stopper(); {
	case stopper != nil:
		m.Inference = Inference{Check: Check{Failed, stopper.Computes.At}, Summary: describeStopper(stopper)}
	case route != nil && route.Error != nil && m.HasRoute(route.Hops, Unproven):
		facts := m.about()
		facts.PeerID, facts.Detail = route.Error.Peer, route.Error.Detail
		failure := finding.New(finding.RouteFailed, facts)
		m.Inference = Inference{Check: Check{Failed, route.Time}, Summary: failure.Summary()}
		return &failure
	case route == nil || !m.HasRoute(route.Hops, Proven) || !a.trialStillCounts(route.Time) || a.reading.Trials.Model(m.Prefix).ChangedSince(route):
		m.Inference.Summary = a.whyNotTried(m, route)
	case route.Step > 0:
		m.Inference = Inference{
			Check: Check{Passed, route.Time}, Summary: "Tokens went through all blocks.",
			TokensPerSecond: 1 / route.Step.Seconds(), FirstToken: route.FirstToken, Hops: route.Hops,
		}
	default:
		m.Inference.Summary = "Each server of the route passes alone. The monitor's made-up tokens overflow on their way through all of them."
	}
	return nil
}

// stopper returns a server whose failed trial leaves a client no sound route, or nil.
func (m *Model) stopper() *Server {
	if culprit := m.Culprit(m.Missing); culprit != nil {
		if s := m.Server(culprit.PeerID); culprit.Way == Fails && s.Reached.Outcome != Failed {
			return s
		}
		return nil
	}
	if m.FastestRoute == nil {
		return nil
	}
	for _, hop := range m.FastestRoute.Hops {
		if s := m.Server(hop.PeerID); s.WrongOutput() || (s.Full && !s.Computes.At.IsZero()) {
			return s
		}
	}
	return nil
}

func describeStopper(s *Server) string {
	summary := "No route gives sound output, because of server %s."
	switch {
	case len(s.Outvoted) > 0:
	case s.Works() && s.WrongOutput():
		summary = "No route is known to give sound output, since that of server %s is in doubt."
	case s.Works():
		summary = "No route has room for a session, since the cache of server %s is full."
	}
	return fmt.Sprintf(summary, finding.ShortID(s.PeerID))
}

// HasRoute reports whether these hops still lead through the model, over servers of at least this standing that nothing limits.
func (m *Model) HasRoute(hops []seen.Hop, least Standing) bool {
	next := 0
	for _, hop := range hops {
		s := m.Server(hop.PeerID)
		if s == nil || s.Standing() < least || s.Condition() != Condition(Online) {
			return false
		}
		if hop.Start != next || !s.Has(hop.Start) || hop.End != s.End || !m.InChain(s) {
			return false
		}
		next = hop.End
	}
	return next == m.NumBlocks
}

func (a *assessment) whyNotTried(m *Model, last *seen.RouteTrial) string {
	const since = "Inference was not tried, since "
	switch {
	case !a.TriesInference:
		return since + "trials are off."
	case m.FastestRoute == nil && m.Whole():
		return since + "every route leads through a capped relay."
	case m.FastestRoute == nil:
		return since + "no route is known through all blocks."
	}
	for _, hop := range m.FastestRoute.Hops {
		switch s, name := m.Server(hop.PeerID), "server "+finding.ShortID(hop.PeerID); {
		case s.Reached.Outcome != Passed:
			return since + name + " did not answer its last probe."
		case s.Computes.Outcome == NotChecked && !s.Computes.At.IsZero() && a.peer(s.PeerID).Link.Check.Outcome == Failed:
			return since + "the link to " + name + " is too slow."
		case s.Computes.Outcome == NotChecked && !s.Computes.At.IsZero():
			return since + name + " offers none that the monitor can speak."
		}
	}
	if last != nil && !a.trialStillCounts(last.Time) {
		return "The last trial through all blocks is over three periods old, and no longer counts."
	}
	return "Inference has not been tried on the present servers yet."
}

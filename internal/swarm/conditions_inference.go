package swarm

import (
	"fmt"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

func degradedCondition(m *judge.Model) subject.Condition {
	c, title := modelCondition(ModelDegraded, m)
	switch m.Verdict {
	case judge.Degraded:
		c.Advice, c.PeerID = m.Cause.Advice(), m.Cause.PeerID
		return c.Holds(title+" is degraded", m.Cause.Summary())
	case judge.Healthy:
		return c.Clear(title+" is healthy again", "")
	case judge.Unconfirmed:
		return c.Clear(title+" is no longer degraded", "")
	default: // breaking is no recovery
		return c
	}
}

// slowCondition goes by the measured speed alone. An estimate can be off by a factor of several.
func slowCondition(m *judge.Model, limit float64) subject.Condition {
	c, title := modelCondition(ModelSlow, m)
	c.Below = limit
	speed, measured := m.Speed()
	summary := fmt.Sprintf("The monitor measured %.3g tokens a second, and the rule asks for %g.", speed, limit)
	switch {
	case !measured:
		return c
	case speed >= limit:
		return c.Clear(title+" is fast enough again", summary)
	}
	slowest := m.Inference.Hops[0]
	for _, hop := range m.Inference.Hops {
		if hop.Step > slowest.Step {
			slowest = hop
		}
	}
	blocks := blocks.Describe(slowest.Range)
	c.PeerID = slowest.PeerID
	c.Cause = fmt.Sprintf("The slowest hop is server %s, which takes %.2f s for %s.", serverLabel(slowest.PeerID, m.Server(slowest.PeerID).Info.Name()), slowest.Step.Seconds(), blocks)
	c.Advice = "Look at that server's load and link, or add a faster server for its blocks."
	return c.Holds(title+" is slow", summary)
}

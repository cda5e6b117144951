package swarm

import (
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

func newcomersCondition(r *judge.Report) subject.Condition {
	c := subject.Condition{Kind: NewcomersCannotJoin, Subject: subject.Monitor()}
	switch r.Newcomers.Outcome {
	case judge.Passed:
		return c.Clear("New clients can join the swarm again", "")
	case judge.Failed:
		why := findingOf(r.Findings, finding.NewcomersCannotJoin)
		if c.Advice, c.PeerID = why.Advice(), why.PeerID; len(bootstrapFaults(r)) == len(r.Bootstrap) {
			c.Follows = bootstrapFaults(r)
		}
		return c.Holds("New clients cannot join the swarm", why.Summary())
	default:
		return c
	}
}

// followsNewcomers makes one message of a swarm that newcomers cannot join, and of the models that this breaks.
func followsNewcomers(r *judge.Report, m *judge.Model, c subject.Condition) subject.Condition {
	if len(m.CutOff) > 0 && r.Newcomers.Outcome == judge.Failed {
		// Only the first cause counts, so that a bootstrap peer's silence covers the model too.
		if c.Follows = newcomersCondition(r).Follows; len(c.Follows) == 0 {
			c.Follows = []subject.Fault{{Kind: NewcomersCannotJoin, Names: []string{""}}}
		}
	}
	return c
}

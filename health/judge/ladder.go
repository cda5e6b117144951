package judge

import (
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
)

// Ladder is what is known of one server, from the first thing that a client needs of it to the last.
type Ladder struct {
	// Announced is whether it has live records that say online.
	Announced Rung
	// Found is whether a newcomer finds its records and an address.
	Found Rung
	// Reached is whether we connect to it, and others can.
	Reached Rung
	// Computes is whether a session comes back with numbers.
	Computes Rung
	// Right is whether its output agrees with itself, and with the weights, a trusted server or the others. It fails for NaN too.
	Right Rung
}

// Rung is one step of the Ladder. A pass expires, and a failure ends only with a pass.
type Rung struct {
	Check
	// Cause says why it failed or was not checked. It is nil if there is nothing to say.
	Cause *finding.Finding
	// InDoubt is set on a rung that is not checked, if the server cannot be given the benefit of that.
	InDoubt bool
}

func passed(at time.Time) Rung { return Rung{Check: Check{Passed, at}} }

func failed(at time.Time, cause finding.Finding) Rung {
	return Rung{Check: Check{Failed, at}, Cause: &cause}
}

// proofPeriods is after how many periods of its check a pass is no pass.
const proofPeriods = 3

// Standing says whether a client can use a server for a block. A greater one is better.
type Standing int

// The standings.
const (
	// Out means that a rung has failed.
	Out Standing = iota
	// Doubtful means that the server has not been reached lately, or not been tried since it failed. The API calls it unknown.
	Doubtful
	// Unproven means that nothing is known to stop a client, and no recent trial vouches for the server.
	Unproven
	// Proven means that it was reached and has computed lately, and that nothing speaks against its output.
	Proven
)

// String returns the word that the API uses.
func (s Standing) String() string { return [...]string{"out", "unknown", "unproven", "proven"}[s] }

// Standing is that of the server as a whole. On a block on which it is outvoted it is out all the same.
func (l *Ladder) Standing() Standing {
	switch {
	case l.Announced.Outcome != Passed, l.Fault() != nil:
		return Out
	case l.Doubt() != nil:
		return Doubtful
	case l.Reached.Outcome == Passed && l.Computes.Outcome == Passed && l.Right.Outcome != Failed:
		return Proven
	}
	return Unproven
}

// StandingOn says whether a client can use the server for this block. Every count, route and verdict follows from it.
func (s *Server) StandingOn(block int) Standing {
	if !s.Has(block) || blocks.Contain(s.Outvoted, block) {
		return Out
	}
	return s.Standing()
}

// Works reports whether the server is proven or unproven.
func (l *Ladder) Works() bool { return l.Standing() >= Unproven }

// Serves reports whether the server is proven or unproven on this block.
func (s *Server) Serves(block int) bool { return s.StandingOn(block) >= Unproven }

// Fault returns why a server that announces itself online is out, or nil. A fault of its own comes before the swarm's.
func (l *Ladder) Fault() *finding.Finding {
	if own := l.OwnFault(); own != nil || l.Found.Outcome != Failed {
		return own
	}
	return l.Found.Cause
}

// OwnFault is Fault, unless that is only that newcomers are not led to the server. Its operator cannot mend that.
func (l *Ladder) OwnFault() *finding.Finding {
	for _, rung := range [...]*Rung{&l.Reached, &l.Computes} {
		if rung.Outcome == Failed {
			return rung.Cause
		}
	}
	return nil
}

// Doubt returns the rung that keeps the server from counting although it has not failed, or nil.
func (l *Ladder) Doubt() *Rung {
	for _, rung := range [...]*Rung{&l.Reached, &l.Computes} {
		if rung.InDoubt {
			return rung
		}
	}
	return nil
}

// WrongOutput reports whether a client that is routed through the server may get wrong output without noticing.
func (l *Ladder) WrongOutput() bool { return l.Right.Outcome == Failed }

package judge

import (
	"slices"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/dialect"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// newcomerJudge says whether the initial peers lead a new client to the servers that are known to be alive.
type newcomerJudge struct {
	*assessment
	*seen.NewcomerReading
	// lost has the servers that a newcomer does not get to. With shutOut, it gets to none.
	lost    map[string]bool
	shutOut bool
	// alive counts the live servers, and found those of them that it gets to.
	alive, found int
}

// judgeNewcomers gives the servers the rung Found, and the Report its Newcomers.
func (a *assessment) judgeNewcomers() {
	if a.reading.Newcomer == nil {
		return
	}
	j := &newcomerJudge{assessment: a, NewcomerReading: a.reading.Newcomer, lost: map[string]bool{}}
	for _, id := range slices.Concat(j.Unfound, j.Unlocated) {
		j.lost[id] = true
	}
	mayAdmit := func(g seen.Greeting) bool { return !refuses(g) }
	j.shutOut = slices.ContainsFunc(j.Greetings, j.skewed) || (len(j.Greetings) > 0 && !slices.ContainsFunc(j.Greetings, mayAdmit))
	j.countServers()

	cause := a.ofSwarm(j.cannotJoin())
	cutOff := j.shutOut
	for i := range a.Models {
		m := &a.Models[i]
		j.judgeFound(m, cause)
		cutOff = cutOff || (m.Watched && len(m.CutOff) > 0)
	}
	if cutOff {
		a.Newcomers = Check{Failed, a.UpdatedAt}
		a.noteEntrance(cause)
		return
	}
	j.noteLoners()
	if !j.Searched.IsZero() {
		a.Newcomers = Check{Passed, j.Searched}
		j.noteNarrowEntrances()
	}
}

func refuses(g seen.Greeting) bool { return !g.Answered() && !g.Errors.Telling()[0].Undialled() }

// skewed reports whether an initial peer's clock is the odd one. hivemind's client stops at the first such peer, whatever the others say.
func (j *newcomerJudge) skewed(g seen.Greeting) bool {
	return seen.Skewed(g.ClockOffset, 0) && seen.Skewed(g.ClockOffset, j.ClockOffset)
}

// isAlive reports whether the server would be of use to a client that found it.
func (j *newcomerJudge) isAlive(s *Server) bool {
	return s.State == Online && s.OwnFault() == nil && j.peer(s.PeerID).Reach.Outcome != Failed
}

func (j *newcomerJudge) countServers() {
	for id, spans := range j.spans {
		if !slices.ContainsFunc(spans, j.isAlive) {
			continue
		}
		j.alive++
		if !j.shutOut && !j.lost[id] {
			j.found++
		}
	}
}

// judgeFound gives a model's servers their rung, and the model its CutOff.
func (j *newcomerJudge) judgeFound(m *Model, cause finding.Finding) {
	cause.Model = m.Prefix
	hidden := make([]bool, m.NumBlocks)
	for i := range m.Servers {
		s := &m.Servers[i]
		switch {
		case s.State != Online:
		case j.shutOut || j.lost[s.PeerID]:
			s.Found = failed(j.UpdatedAt, cause)
			for block := s.Start; block < s.End && j.isAlive(s); block++ {
				hidden[block] = true
			}
		case !j.Searched.IsZero() && (len(j.Sample) == 0 || slices.Contains(j.Sample, s.PeerID)):
			s.Found = passed(j.Searched)
		}
	}
	best := m.bestStandings(anyServer)
	m.CutOff = blocks.Where(m.NumBlocks, func(block int) bool { return hidden[block] && best[block] == Out })
}

// cannotJoin names each initial peer's fault, with its fix.
func (j *newcomerJudge) cannotJoin() finding.Finding {
	greetings := j.Greetings
	if i := slices.IndexFunc(greetings, j.skewed); i >= 0 {
		greetings = greetings[i : i+1]
	}
	facts := finding.Facts{Count: j.found, Total: j.alive}
	for _, g := range greetings {
		facts.Causes = append(facts.Causes, j.explain(g))
	}
	if len(greetings) == 1 {
		facts.PeerID = greetings[0].PeerID
	}
	if j.alive == 0 {
		return finding.New(finding.NobodyCanJoin, facts)
	}
	return finding.New(finding.NewcomersCannotJoin, facts)
}

func (j *newcomerJudge) explain(g seen.Greeting) finding.Finding {
	if !g.Answered() {
		fault := explainBootstrap(g.PeerID, g.Errors)[0]
		if fault.Code == finding.BootstrapDown {
			return finding.New(finding.EntranceDown, because(fault))
		}
		return fault
	}
	kind, facts := finding.EntranceElsewhere, finding.Facts{PeerID: g.PeerID}
	switch {
	case j.skewed(g):
		kind, facts.Duration = finding.EntranceSkewed, seconds(*g.ClockOffset-j.ClockOffset)
	case g.Named == 0:
		kind = finding.EntranceEmpty
	case !g.Routes:
		kind = finding.EntranceUnrouted
	case g.Living == 0:
		kind = finding.EntranceStale
	case len(j.Unfound) == 0:
		kind = finding.EntranceWithoutAddresses
	}
	return finding.New(kind, facts)
}

// noteLoners is about single initial peers that fail a newcomer, where the swarm as a whole is not known to.
func (j *newcomerJudge) noteLoners() {
	knowsNobody := !j.KnewOthers && !slices.ContainsFunc(j.Greetings, func(g seen.Greeting) bool { return g.Named > 0 })
	for i, g := range j.Greetings {
		facts := finding.Facts{PeerID: g.PeerID}
		switch {
		case refuses(g) && i < len(j.Bootstrap) && j.Bootstrap[i].Online:
			j.noteOfReading(finding.New(finding.EntranceOnlyForUs, because(explainBootstrap(g.PeerID, g.Errors)[0])))
		case !g.Answered() || g.Named > 0 || dialect.Of(j.dialectOf(g.PeerID)).Traits().BootstrapOnly:
		case knowsNobody:
			j.maybeLost = true
			j.noteEntrance(finding.New(finding.BootstrapAlone, facts))
		case j.Beyond:
			j.noteOfReading(finding.New(finding.OneBootstrapAlone, facts))
		}
	}
}

// noteNarrowEntrances is about the networks and servers that newcomers' success here does not extend to.
func (j *newcomerJudge) noteNarrowEntrances() {
	for _, v := range j.Vantages {
		if v.ShutOut {
			j.noteOfReading(finding.New(finding.VantageShutOut, finding.Facts{Name: v.Label}))
		}
	}
	if j.found < j.alive {
		j.noteOfReading(finding.New(finding.SomeServersUnfound, finding.Facts{Count: j.found, Total: j.alive}))
	}
}

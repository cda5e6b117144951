package judge

import (
	"slices"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// Verdict says whether clients can use a model.
type Verdict string

// The verdicts on a model.
const (
	// Broken means that some block has only servers that are out.
	Broken Verdict = "broken"
	// Unknown means that some block could not be read or rests on servers that are not known to work, or that the model's length is disputed.
	Unknown Verdict = "unknown"
	// Degraded means that the model is whole, and that some use which a client can expect fails or is in doubt.
	Degraded Verdict = "degraded"
	// Unconfirmed means that the model is whole and reachable, and that no trial has gone through all blocks on the present servers.
	Unconfirmed Verdict = "unconfirmed"
	// Healthy means that one has.
	Healthy Verdict = "healthy"
)

// Verdicts returns every verdict, from the worst.
func Verdicts() []Verdict { return []Verdict{Broken, Unknown, Degraded, Unconfirmed, Healthy} }

// Compare is negative if v is the worse of two verdicts.
func (v Verdict) Compare(other Verdict) int {
	return slices.Index(Verdicts(), v) - slices.Index(Verdicts(), other)
}

// Up reports whether every block has a server that works.
func (v Verdict) Up() bool { return v.Compare(Degraded) >= 0 }

// Sound reports whether the model is up, and nothing speaks against it.
func (v Verdict) Sound() bool { return v.Compare(Unconfirmed) >= 0 }

// grounds is all that a verdict rests on. Each list has the weightiest finding first.
type grounds struct {
	// gaps are about blocks that are out, doubts about what is not known, and flaws about uses that fail on a whole model.
	gaps, doubts, flaws []finding.Finding
	// proven is whether tokens have lately gone through all blocks, over servers that are proven now.
	proven bool
}

// verdict is the one place in which a verdict is given.
func (g grounds) verdict() (Verdict, *finding.Finding) {
	switch {
	case len(g.gaps) > 0:
		return Broken, &g.gaps[0]
	case len(g.doubts) > 0:
		return Unknown, &g.doubts[0]
	case len(g.flaws) > 0:
		return Degraded, &g.flaws[0]
	case !g.proven:
		return Unconfirmed, nil
	}
	return Healthy, nil
}

// judgeModel needs the ladders of the model's servers.
func (a *assessment) judgeModel(m *Model, reading *seen.ModelReading) {
	mismatch := a.findMismatch(m, reading)
	m.Disputed = mismatch.ofPrefix != nil || mismatch.ofLength != nil
	m.judgeCoverage(reading.Unanswered, mismatch.agreed)
	m.judgeAdapters()
	a.listLosses(m, reading)
	routeFailure := a.judgeInference(m)
	lostUses := m.coverTasks()

	g := grounds{gaps: a.gaps(m, mismatch), doubts: m.doubts(mismatch), proven: m.Inference.Outcome == Passed}
	if m.Whole() {
		g.flaws = append(m.flaws(routeFailure), lostUses...)
	}
	a.listWholeModelNodes(m)
	g = m.allowForWholeModels(g)
	m.Verdict, m.Cause = g.verdict()

	m.Findings = slices.Concat(g.gaps, g.doubts, g.flaws, mismatch.remarks, m.adapterGaps(), m.imbalance(), m.remarks(reading.Unanswered))
	m.Findings = slices.DeleteFunc(m.Findings, func(f finding.Finding) bool { return f.Code == finding.NewcomersCannotJoin }) // the swarm has it
	finding.Sort(m.Findings)
}

// about returns the facts that every finding about this model has.
func (m *Model) about(ranges ...blocks.Range) finding.Facts {
	return finding.Facts{Model: m.Prefix, Name: m.ShortName, Dialect: m.Dialect, Blocks: ranges}
}

// firstServer returns the first server of some kind, or nil.
func (m *Model) firstServer(kind func(*Server) bool) *Server {
	for i := range m.Servers {
		if kind(&m.Servers[i]) {
			return &m.Servers[i]
		}
	}
	return nil
}

// doubts has a finding for each reason why the model is not known to be whole.
func (m *Model) doubts(mismatch mismatch) []finding.Finding {
	var doubts []finding.Finding
	if mismatch.ofLength != nil {
		doubts = append(doubts, *mismatch.ofLength)
	}
	if len(m.Unanswered) > 0 {
		doubts = append(doubts, finding.New(finding.BlocksUnanswered, m.about(m.Unanswered...)))
	}
	// Where spans must tile, a server can decide which blocks a client gets to without holding them.
	matters := func(s *Server) bool { return s.Overlaps(m.Unverified) || m.Untiled().Overlaps(m.Unverified) }
	if s := m.firstServer(func(s *Server) bool { return s.Standing() == Doubtful && matters(s) }); s != nil {
		kind, facts := finding.BlocksUnchecked, m.about(m.Unverified...)
		facts.PeerID = s.PeerID
		if cause := s.Doubt().Cause; cause != nil {
			kind, facts.Causes = finding.Case(finding.BlocksUnverified), []finding.Finding{*cause}
		}
		doubts = append(doubts, finding.New(kind, facts))
	}
	return doubts
}

// flaws has a finding for each use of a whole model that fails or is in doubt.
func (m *Model) flaws(routeFailure *finding.Finding) []finding.Finding {
	var flaws []finding.Finding
	if wrong := m.wrongOutput(); wrong != nil {
		flaws = append(flaws, *wrong)
	}
	if limited := m.BlocksWithout(func(s *Server) bool { return !s.limitsSessions() }); len(limited) > 0 {
		flaws = append(flaws, m.limitedSessions(limited))
	} else if m.FastestRoute != nil && m.Capacity != nil && m.Capacity.Sessions == 0 {
		flaws = append(flaws, finding.New(finding.NoRoom, m.about(m.Capacity.Limit...)))
	}
	if capped := m.BlocksWithout(func(s *Server) bool { return !s.Capped }); len(capped) > 0 {
		flaws = append(flaws, finding.New(finding.BlocksOnlyCapped, m.about(capped...)))
	}
	if private := m.BlocksWithout(func(s *Server) bool { return !s.Private }); len(private) > 0 {
		flaws = append(flaws, finding.New(finding.BlocksOnlyPrivate, m.about(private...)))
	}
	if routeFailure != nil {
		flaws = append(flaws, *routeFailure)
	}
	return flaws
}

// limitedSessions names the longest session that gets through blocks whose servers all refuse a usual one.
func (m *Model) limitedSessions(limited []blocks.Range) finding.Finding {
	facts := m.about(limited...)
	facts.Count = SessionTokens
	for block := range blocks.Each(limited) {
		longest, peerID := 0, ""
		for i := range m.Servers {
			if s := &m.Servers[i]; s.Serves(block) && s.LongestSession > longest {
				longest, peerID = s.LongestSession, s.PeerID
			}
		}
		if longest < facts.Count {
			facts.Count, facts.PeerID = longest, peerID
		}
	}
	return finding.New(finding.OnlyShortSessions, facts)
}

func (m *Model) wrongOutput() *finding.Finding {
	first, facts := m.firstServer((*Server).WrongOutput), m.about()
	if first == nil {
		return nil
	}
	for i := range m.Servers {
		if m.Servers[i].WrongOutput() {
			facts.Count++
		}
	}
	if facts.Count > 1 {
		facts.Peers = []string{first.PeerID}
		return new(finding.New(finding.WrongOutputs, facts))
	}
	facts.PeerID = first.PeerID
	return new(finding.New(finding.WrongOutput, facts))
}

// remarks has the findings that do not bear on the verdict.
func (m *Model) remarks(unanswered []blocks.Range) []finding.Finding {
	var remarks []finding.Finding
	if m.PartlyRead && len(m.Unanswered) == 0 {
		remarks = append(remarks, finding.New(finding.BlocksUnanswered, m.about(unanswered...)))
	}
	if !m.Whole() {
		return remarks
	}
	index := map[string]int{}
	for _, hop := range m.SingleServer {
		if i, listed := index[hop.PeerID]; listed {
			remarks[i].Blocks = append(remarks[i].Blocks, hop.Range)
			continue
		}
		facts := m.about(hop.Range)
		facts.PeerID, index[hop.PeerID] = hop.PeerID, len(remarks)
		remarks = append(remarks, finding.New(finding.BlocksSingleServer, facts))
	}
	return remarks
}

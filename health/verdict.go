package health

import (
	"fmt"
	"slices"

	"github.com/swarmvitals/swarmvitals/health/finding"
)

// judgeVerdict gives the verdict that follows from the model's coverage, and the findings behind it.
func (m *Model) judgeVerdict() {
	m.Verdict = Healthy
	switch {
	case len(m.Missing) > 0:
		m.Verdict, m.Cause = Broken, new(m.note(m.missingFinding()))
		return
	case !m.Whole():
		m.Verdict = Unknown
		return
	}
	if wrong := slices.IndexFunc(m.Servers, func(s Server) bool { return s.WrongOutput() }); wrong >= 0 {
		m.degrade(m.wrongOutputFinding(&m.Servers[wrong]))
	}
	if m.Capacity != nil && m.Capacity.Sessions == 0 {
		f := finding.New(finding.CacheFull, "%s has no room for a session of 2,048 tokens on %s.", m.ShortName, DescribeBlocks(m.Capacity.Limit))
		f.Advice = "Wait for sessions to end, add a server for these blocks, or restart theirs with a larger --attn_cache_tokens."
		m.degrade(f)
	}
	if capped := m.blocksWithout(func(s *Server) bool { return !s.Capped }); len(capped) > 0 {
		m.degrade(finding.New(finding.RelayLimited, "%s has %s only behind relays that are capped too tightly for inference.",
			m.ShortName, DescribeBlocks(capped)))
	}
	m.judgePrivate()
}

// degrade notes a fault that leaves the model whole. The first becomes its Cause.
func (m *Model) degrade(f finding.Finding) {
	if f = m.note(f); m.Verdict == Healthy {
		m.Verdict, m.Cause = Degraded, &f
	}
}

func (m *Model) note(f finding.Finding) finding.Finding {
	f.Model = m.Prefix
	m.Findings = append(m.Findings, f)
	return f
}

// blocksWithout returns the blocks that no server of some kind serves.
func (m *Model) blocksWithout(kind func(*Server) bool) []Range {
	served := make([]bool, m.NumBlocks)
	for i := range m.Servers {
		s := &m.Servers[i]
		for block := s.Start; block < s.End && kind(s); block++ {
			served[block] = served[block] || s.serves(block)
		}
	}
	return rangesWhere(m.NumBlocks, func(block int) bool { return !served[block] })
}

func (m *Model) wrongOutputFinding(first *Server) finding.Finding {
	suspects := 0
	for i := range m.Servers {
		if m.Servers[i].WrongOutput() {
			suspects++
		}
	}
	const opening = "A client of %s can get wrong output without noticing"
	if suspects > 1 {
		return finding.New(finding.WrongOutput, opening+": the output of %d servers is in doubt, %s among them.", m.ShortName, suspects, finding.ShortID(first.PeerID))
	}
	f := finding.New(finding.WrongOutput, opening+", if it is routed through server %s.", m.ShortName, finding.ShortID(first.PeerID))
	f.PeerID = first.PeerID
	return f
}

func (m *Model) missingFinding() finding.Finding {
	f := finding.New(finding.BlocksMissing, "%s has no online server for %s.", m.ShortName, DescribeBlocks(m.Missing))
	missing := func(block int) bool { return Range{block, block + 1}.overlaps(m.Missing) }
	loading := rangesWhere(m.NumBlocks, func(block int) bool { return missing(block) && m.Blocks[block].Joining > 0 })
	untaken := rangesWhere(m.NumBlocks, func(block int) bool { return missing(block) && m.Blocks[block].Joining == 0 })
	if len(untaken) == 0 {
		f.Advice = "Wait until the joining servers have loaded them."
	} else {
		f.Advice = fmt.Sprintf("Start a server with %s, or with a part of that range.", m.Fork.BlockFlags(untaken[0].Start, untaken[0].End))
	}
	if failing := m.stopper(); failing != nil {
		f.PeerID = failing.PeerID
		f.Summary = fmt.Sprintf("%s has no working server for %s. Server %s is online and fails inference: %s",
			m.ShortName, DescribeBlocks(m.Missing), finding.ShortID(failing.PeerID), failing.Fault.Summary)
		f.Advice = fmt.Sprintf("On server %s: %s Otherwise: %s", finding.ShortID(failing.PeerID), failing.Fault.Advice, f.Advice)
	}
	m.explainMissing(&f)
	if len(loading) > 0 {
		f.Summary += fmt.Sprintf(" Someone is loading %s.", DescribeBlocks(loading))
	}
	return f
}

package judge

import (
	"slices"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/dialect"
	"github.com/swarmvitals/swarmvitals/health/finding"
)

// Offered returns one span for each server that works on all of its blocks.
func (m *Model) Offered() []dialect.Span { return m.spansFrom(Unproven) }

func (m *Model) spansFrom(least Standing) []dialect.Span {
	var spans []dialect.Span
	for i := range m.Servers {
		if s := &m.Servers[i]; s.Standing() >= least && len(s.Outvoted) == 0 {
			spans = append(spans, dialect.Span(s.Range))
		}
	}
	return spans
}

// judgeLayout finds the chain of spans that clients take, where they have no choice. The blocks on which
// that chain runs into the middle of a span have no server that a client can use, however many hold them.
func (m *Model) judgeLayout() {
	m.Layout = m.Speaks().Layout(m.Offered(), m.NumBlocks)
	standing := Out
	if m.Layout.Misfit.Len() > 0 && m.Speaks().Layout(m.spansFrom(Doubtful), m.NumBlocks).Reach == m.NumBlocks {
		standing = Doubtful
	}
	for block := range blocks.Each([]blocks.Range{m.Untiled()}) {
		b := &m.Blocks[block]
		b.Standing, b.Online, b.Throughput, b.Serving = standing, 0, b.Throughput-b.Serving, 0
	}
}

// Untiled returns the blocks that servers hold and that no client gets to, because spans do not tile. It is empty if there are none.
func (m *Model) Untiled() blocks.Range {
	if m.Layout.Misfit.Len() == 0 {
		return blocks.Range{}
	}
	return blocks.Range{Start: m.Layout.Reach, End: m.Layout.Misfit.End}
}

// InChain reports whether the way in which clients put spans together lets them use this server.
func (m *Model) InChain(s *Server) bool {
	return m.Layout.Chain == nil || slices.Contains(m.Layout.Chain, dialect.Span(s.Range))
}

// soleLinks returns the servers of a whole chain without which it would break, whoever else holds their blocks.
func (m *Model) soleLinks() []Hop {
	var hops []Hop
	offered := m.Offered()
	for _, link := range m.Layout.Chain {
		i := slices.Index(offered, link)
		if m.Speaks().Layout(slices.Concat(offered[:i], offered[i+1:]), m.NumBlocks).Reach < m.NumBlocks {
			s := m.firstServer(func(s *Server) bool { return s.Works() && dialect.Span(s.Range) == link })
			hops = append(hops, Hop{s.PeerID, s.Range})
		}
	}
	return hops
}

// withMending adds to the facts about a gap the flags of the first new server that the model needs, and whether it needs more.
func (m *Model) withMending(facts finding.Facts, gap blocks.Range) finding.Facts {
	spans := []dialect.Span{dialect.Span(gap)}
	if m.Layout.Chain != nil {
		if mending := m.Speaks().Mend(m.Offered(), m.NumBlocks, m.NumBlocks); len(mending) > 0 {
			spans = mending
		}
	}
	facts.Text = m.Speaks().BlockFlags(spans[0])
	if len(spans) > 1 {
		facts.Causes = append(facts.Causes, finding.New(finding.MoreServers, finding.Facts{Count: len(spans)}))
	}
	return facts
}

// explainMisfit needs a model with Untiled blocks.
func (m *Model) explainMisfit() finding.Finding {
	misfit, facts := blocks.Range(m.Layout.Misfit), m.about(m.Untiled())
	holder := m.firstServer(func(s *Server) bool { return s.Works() && s.Start == misfit.Start && s.End >= misfit.End })
	overlap := blocks.Range{Start: misfit.Start, End: m.Layout.Reach}
	facts.PeerID = holder.PeerID
	facts.Causes = []finding.Finding{finding.New(finding.SpanOverlaps, finding.Facts{PeerID: holder.PeerID, Blocks: []blocks.Range{overlap}})}
	if culprit := m.Culprit(facts.Blocks); culprit != nil {
		facts.PeerID = culprit.PeerID
	}
	return finding.New(finding.SpansDoNotTile, m.withMending(facts, m.Untiled()))
}

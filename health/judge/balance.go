package judge

import (
	"math"
	"slices"

	"github.com/swarmvitals/swarmvitals/health/balance"
	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/dialect"
	"github.com/swarmvitals/swarmvitals/health/finding"
)

// Dependable reports whether nothing limits the server's use, if it works at all.
func (s *Server) Dependable() bool { return !s.Capped && !s.Private && !s.Full && !s.WrongOutput() }

// Spread returns the spans that work or are loading, and the server of each. A server that is outvoted on some blocks is left out.
func (m *Model) Spread() (balance.Layout, []*Server) {
	layout := balance.Layout{Blocks: m.NumBlocks, Dialect: m.Dialect}
	var servers []*Server
	for i := range m.Servers {
		s := &m.Servers[i]
		loading := s.State == Joining && !s.Stuck
		if !loading && (!s.Works() || len(s.Outvoted) > 0) {
			continue
		}
		span := balance.Span{Start: s.Start, End: s.End, Throughput: s.Claims.Throughput}
		span.Unsure = loading || !s.Dependable()
		for _, a := range m.Adapters {
			if s.Offers(a.Name) {
				span.Adapters = append(span.Adapters, a.Name)
			}
		}
		layout.Spans, servers = append(layout.Spans, span), append(servers, s)
	}
	return layout, slices.Clip(servers)
}

// imbalance has a finding if one move would more than double the weakest block of a whole model.
func (m *Model) imbalance() []finding.Finding {
	if !m.Whole() || m.PartlyRead {
		return nil
	}
	layout, servers := m.Spread()
	move, found := layout.Doubling()
	if !found {
		return nil
	}
	s := servers[move.Span]
	facts := m.about(blocks.Range{Start: move.To, End: move.To + s.Len()})
	facts.Peers = []string{s.PeerID}
	facts.Count, facts.Total = int(math.Round(layout.Weakest())), int(math.Round(move.Weakest))
	facts.Text = m.Speaks().BlockFlags(dialect.Span(facts.Blocks[0]))
	return []finding.Finding{finding.New(finding.BlocksImbalanced, facts)}
}

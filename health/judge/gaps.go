package judge

import (
	"cmp"
	"slices"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
)

// gaps has the findings about the model's missing blocks.
func (a *assessment) gaps(m *Model, mismatch mismatch) []finding.Finding {
	if len(m.Missing) == 0 {
		return nil
	}
	if mismatch.ofPrefix != nil {
		return []finding.Finding{*mismatch.ofPrefix}
	}
	var gaps []finding.Finding
	if s := m.firstServer(func(s *Server) bool { return s.Found.Outcome == Failed && s.Overlaps(m.CutOff) }); s != nil {
		gaps = append(gaps, *s.Found.Cause)
	}
	if m.Untiled().Overlaps(m.Missing) {
		gaps = append(gaps, m.explainMisfit())
	}
	unserved := blocks.Where(m.NumBlocks, func(block int) bool {
		return m.Blocks[block].Standing == Out && !blocks.Contain(m.CutOff, block) && !m.Untiled().Has(block)
	})
	if len(unserved) > 0 {
		gaps = append(gaps, a.explainGap(m, unserved))
	}
	return gaps
}

// explainGap says of blocks without a live server how they lost it, who is loading them, and what is left to do.
func (a *assessment) explainGap(m *Model, gap []blocks.Range) finding.Finding {
	var loading, untaken []blocks.Range
	for block := range blocks.Each(gap) {
		if m.Blocks[block].Joining > 0 {
			loading = blocks.Append(loading, block)
		} else {
			untaken = blocks.Append(untaken, block)
		}
	}
	kind, facts := finding.Case(finding.BlocksMissing), m.about(gap...)

	culprit := cmp.Or(m.Culprit(gap), &Loss{})
	facts.PeerID = culprit.PeerID
	switch {
	case culprit.Way == Fails:
		kind, facts.Causes = finding.BlocksFailing, []finding.Finding{finding.New(finding.ServerFails, because(*culprit.Cause))}
	case culprit.Way == FellSilent:
		kind, facts.Causes = finding.BlocksFailing, []finding.Finding{finding.New(finding.ServerSilent, finding.Facts{PeerID: culprit.PeerID})}
	case len(untaken) == 0:
		kind = finding.BlocksLoading
	case a.maybeLost:
		kind = finding.BlocksMaybeLost
	}
	if s := m.firstServer(func(s *Server) bool { return s.Stuck && s.Overlaps(gap) }); s != nil {
		facts.Causes = append(facts.Causes, finding.New(finding.LoaderStuck, finding.Facts{PeerID: s.PeerID}))
	}
	if len(loading) > 0 {
		facts.Causes = append(facts.Causes, finding.New(finding.SomeoneLoads, finding.Facts{Blocks: loading}))
	}
	return finding.New(kind, m.withMending(facts, slices.Concat(untaken, gap)[0]))
}

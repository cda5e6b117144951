package health

import (
	"fmt"
	"math"
	"slices"

	"github.com/swarmvitals/swarmvitals/health/finding"
)

// judgeCoverage fills in everything that follows from the model's Servers.
func (m *Model) judgeCoverage(unanswered []Range) {
	m.Blocks = make([]Block, m.NumBlocks)
	uncapped := make([]bool, m.NumBlocks)
	holder := make([]string, m.NumBlocks) // one online server of each block
	for _, s := range m.Servers {
		if s.State != Online && s.State != Joining {
			continue
		}
		for i := s.Start; i < s.End; i++ {
			block := &m.Blocks[i]
			block.Throughput = min(block.Throughput+s.Info.Throughput, math.MaxFloat64)
			if s.State == Joining {
				block.Joining++
				continue
			}
			block.Online++
			holder[i], uncapped[i] = s.PeerID, uncapped[i] || !s.Capped
		}
	}
	for _, r := range unanswered {
		for i := r.Start; i < r.End; i++ {
			m.Blocks[i].Unanswered = m.Blocks[i].Online == 0
		}
	}
	m.Missing = rangesWhere(m.NumBlocks, func(i int) bool { return m.Blocks[i].Online == 0 && !m.Blocks[i].Unanswered })
	m.Unanswered = rangesWhere(m.NumBlocks, func(i int) bool { return m.Blocks[i].Unanswered })
	capped := rangesWhere(m.NumBlocks, func(i int) bool { return !uncapped[i] })
	m.SingleServer = m.singleServer(holder)
	m.Bottleneck = m.bottleneck()
	m.FastestRoute = fastestRoute(m.NumBlocks, m.Servers)

	switch {
	case len(m.Missing) > 0:
		m.Verdict = Broken
		m.note(m.missingFinding())
	case !m.Whole():
		m.Verdict = Unknown
	case len(capped) > 0:
		m.Verdict = Degraded
		m.note(finding.New(finding.RelayLimited, "%s has %s only behind relays that are capped too tightly for inference.",
			m.ShortName, DescribeBlocks(capped)))
	default:
		m.Verdict = Healthy
	}
	if len(unanswered) > 0 {
		m.note(finding.New(finding.BlocksUnanswered, "No node answered for %s of %s.", DescribeBlocks(unanswered), m.ShortName))
	}
	if m.Whole() {
		m.noteSingleServers()
	}
}

func (m *Model) note(f finding.Finding) {
	f.Model = m.Prefix
	m.Findings = append(m.Findings, f)
}

func (m *Model) singleServer(holder []string) []Hop {
	var hops []Hop
	for i, block := range m.Blocks {
		if block.Online != 1 {
			continue
		}
		if last := len(hops) - 1; last >= 0 && hops[last].End == i && hops[last].PeerID == holder[i] {
			hops[last].End++
		} else {
			hops = append(hops, Hop{holder[i], Range{i, i + 1}})
		}
	}
	return hops
}

func (m *Model) bottleneck() Range {
	lowest := math.Inf(1)
	for _, block := range m.Blocks {
		lowest = min(lowest, block.Throughput)
	}
	return rangesWhere(m.NumBlocks, func(i int) bool { return m.Blocks[i].Throughput == lowest })[0]
}

func (m *Model) missingFinding() finding.Finding {
	f := finding.New(finding.BlocksMissing, "%s has no online server for %s.", m.ShortName, DescribeBlocks(m.Missing))
	var loading, untaken []Range
	for _, r := range m.Missing {
		shift := func(part Range) Range { return Range{r.Start + part.Start, r.Start + part.End} }
		for _, part := range rangesWhere(r.Len(), func(i int) bool { return m.Blocks[r.Start+i].Joining > 0 }) {
			loading = append(loading, shift(part))
		}
		for _, part := range rangesWhere(r.Len(), func(i int) bool { return m.Blocks[r.Start+i].Joining == 0 }) {
			untaken = append(untaken, shift(part))
		}
	}
	if len(loading) > 0 {
		f.Summary += fmt.Sprintf(" Someone is loading %s.", DescribeBlocks(loading))
	}
	if len(untaken) == 0 {
		f.Advice = "Wait until the joining servers have loaded them."
	} else {
		f.Advice = fmt.Sprintf("Start a server with --block_indices %d:%d, or with a part of that range.", untaken[0].Start, untaken[0].End)
	}
	return f
}

func (m *Model) noteSingleServers() {
	ranges := map[string][]Range{}
	for _, hop := range m.SingleServer {
		ranges[hop.PeerID] = append(ranges[hop.PeerID], hop.Range)
	}
	var alone []*Server
	for i := range m.Servers {
		if ranges[m.Servers[i].PeerID] != nil {
			alone = append(alone, &m.Servers[i])
		}
	}
	slices.SortFunc(alone, func(a, b *Server) int { return ranges[a.PeerID][0].Start - ranges[b.PeerID][0].Start })
	for _, s := range alone {
		// By ID alone: an operator can choose not to show the names of short spans.
		f := finding.New(finding.BlocksSingleServer, "Only server %s holds %s of %s.",
			finding.ShortID(s.PeerID), DescribeBlocks(ranges[s.PeerID]), m.ShortName)
		f.PeerID = s.PeerID
		m.note(f)
	}
}

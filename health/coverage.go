package health

import (
	"math"
	"slices"

	"github.com/swarmvitals/swarmvitals/health/finding"
)

// judgeCoverage fills in everything that follows from the model's Servers.
func (m *Model) judgeCoverage(unanswered []Range) {
	m.Blocks = make([]Block, m.NumBlocks)
	holder := make([]string, m.NumBlocks) // one working server of each block
	listed := make([]bool, m.NumBlocks)
	for i := range m.Servers {
		s := &m.Servers[i]
		for b := s.Start; b < s.End; b++ {
			block := &m.Blocks[b]
			listed[b] = listed[b] || s.Listed == Online
			switch {
			case s.serves(b):
				block.Online++
				holder[b] = s.PeerID
			case s.State == Joining && !s.Stuck:
				block.Joining++
			default:
				continue
			}
			block.Throughput = min(block.Throughput+s.Info.Throughput, math.MaxFloat64)
		}
	}
	m.Listed, m.PartlyRead = !slices.Contains(listed, false), len(unanswered) > 0
	for _, r := range unanswered {
		for i := r.Start; i < r.End; i++ {
			m.Blocks[i].Unanswered = m.Blocks[i].Online == 0
		}
	}
	m.Missing = rangesWhere(m.NumBlocks, func(i int) bool { return m.Blocks[i].Online == 0 && !m.Blocks[i].Unanswered })
	m.Unanswered = rangesWhere(m.NumBlocks, func(i int) bool { return m.Blocks[i].Unanswered })
	m.SingleServer = m.singleServer(holder)
	m.Bottleneck = m.bottleneck()
	arrivals := arrivalsByEnd(m.NumBlocks, m.Servers)
	m.FastestRoute = routeOf(arrivals)
	m.judgeUse(arrivals)
	m.Capacity = m.capacity()

	m.judgeVerdict()
	if len(unanswered) > 0 {
		m.note(finding.New(finding.BlocksUnanswered, "No node answered for %s of %s.", DescribeBlocks(unanswered), m.ShortName))
	}
	if m.Whole() {
		m.noteSingleServers()
	}
}

// serves reports whether the server counts for one of its blocks.
func (s *Server) serves(block int) bool {
	return s.Works() && !(Range{block, block + 1}).overlaps(s.Outvoted)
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

package judge

import (
	"cmp"
	"slices"

	"github.com/swarmvitals/swarmvitals/health/blocks"
)

func anyServer(*Server) bool { return true }

// bestStandings returns for each block the standing of its best server of some kind.
func (m *Model) bestStandings(kind func(*Server) bool) []Standing {
	best := make([]Standing, m.NumBlocks)
	for i := range m.Servers {
		s := &m.Servers[i]
		if !kind(s) {
			continue
		}
		for block := s.Start; block < s.End; block++ {
			best[block] = max(best[block], s.StandingOn(block))
		}
	}
	return best
}

// BlocksWithout returns the blocks that no server of some kind serves.
func (m *Model) BlocksWithout(kind func(*Server) bool) []blocks.Range {
	best := m.bestStandings(kind)
	return blocks.Where(m.NumBlocks, func(block int) bool { return best[block] < Unproven })
}

// judgeCoverage fills in all that follows from the standing of the model's servers.
// The blocks from agreed on may not exist, so their lack of a server proves nothing.
func (m *Model) judgeCoverage(unanswered []blocks.Range, agreed int) {
	holders := m.countServers()
	m.judgeLayout()
	where := func(is func(block int) bool) []blocks.Range { return blocks.Where(m.NumBlocks, is) }
	for block := range blocks.Each(unanswered) {
		m.Blocks[block].Unanswered = m.Blocks[block].Online == 0
	}
	m.Unanswered = where(func(block int) bool { return m.Blocks[block].Unanswered })
	m.Unverified = where(func(block int) bool { return m.Blocks[block].Standing == Doubtful && !m.Blocks[block].Unanswered })
	for block := range m.Blocks {
		if b := &m.Blocks[block]; (b.Unanswered && !blocks.Contain(m.CutOff, block)) || block >= agreed {
			b.Standing = max(b.Standing, Doubtful)
		}
	}
	m.Missing = where(func(block int) bool { return m.Blocks[block].Standing == Out })
	m.SingleServer = m.singleServer(holders)
	if m.Layout.Chain != nil && m.Whole() {
		m.SingleServer = m.soleLinks()
	}
	lowest := slices.MinFunc(m.Blocks, func(a, b Block) int { return cmp.Compare(a.Serving, b.Serving) }).Serving
	m.Bottleneck = where(func(block int) bool { return m.Blocks[block].Serving == lowest })[0]

	var arrivals [][]*arrival
	if m.Whole() {
		arrivals = m.arrivalsByEnd()
		m.FastestRoute = routeOf(arrivals)
	}
	m.judgeUse(arrivals)
	m.Capacity = m.capacity()
}

// countServers fills in Blocks and Listed, and returns one working server of each block.
func (m *Model) countServers() (holders []string) {
	m.Blocks, holders = make([]Block, m.NumBlocks), make([]string, m.NumBlocks)
	listed := make([]bool, m.NumBlocks)
	for i := range m.Servers {
		s := &m.Servers[i]
		for block := s.Start; block < s.End; block++ {
			b, standing := &m.Blocks[block], s.StandingOn(block)
			b.Standing = max(b.Standing, standing)
			listed[block] = listed[block] || s.Listed == Online
			switch {
			case standing >= Unproven:
				b.Online++
				b.Serving = finite(b.Serving + s.Claims.Throughput)
				holders[block] = s.PeerID
			case s.State == Joining && !s.Stuck:
				b.Joining++
			default:
				continue
			}
			b.Throughput = finite(b.Throughput + s.Claims.Throughput)
		}
	}
	m.Listed = !slices.Contains(listed, false)
	return holders
}

func (m *Model) singleServer(holders []string) []Hop {
	var hops []Hop
	for i, block := range m.Blocks {
		if block.Online != 1 {
			continue
		}
		if last := len(hops) - 1; last >= 0 && hops[last].End == i && hops[last].PeerID == holders[i] {
			hops[last].End++
		} else {
			hops = append(hops, Hop{holders[i], blocks.Range{Start: i, End: i + 1}})
		}
	}
	return hops
}

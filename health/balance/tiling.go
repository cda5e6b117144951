package balance

import (
	"slices"

	"github.com/swarmvitals/swarmvitals/health/dialect"
)

// chains says how well spans that may not overlap lead through a model.
// For each boundary between blocks, it has the fewest blocks that such a chain leaves out before it, and after it.
type chains struct {
	before, after []int
	// astray is whether a client takes a span that does not fit, although some chain leaves out nothing.
	astray bool
}

// missing counts a model in which clients go astray as one block short.
func (c chains) missing() int {
	if c.astray {
		return 1
	}
	return c.after[0]
}

// whole reports whether a span is a link of a chain that leaves out nothing.
func (c chains) whole(start, end int) bool { return !c.astray && c.before[start]+c.after[end] == 0 }

func anyPiece(*piece) bool    { return true }
func surePiece(p *piece) bool { return p.sure }

func (s *state) chains(counts func(*piece) bool) chains {
	s.work += 4 * (len(s.pieces) + s.blocks)
	// first and next list the pieces that start at each block, numbered from 1.
	first, next := make([]int, s.blocks), make([]int, 1+len(s.pieces))
	offered := make([]dialect.Span, 0, len(s.pieces))
	for i, start := range s.starts {
		if start != gone && counts(&s.pieces[i]) {
			offered = append(offered, dialect.Span{Start: start, End: start + s.pieces[i].length})
			next[1+i], first[start] = first[start], 1+i
		}
	}
	c := chains{before: make([]int, s.blocks+1), after: make([]int, s.blocks+1)}
	for boundary := range c.before {
		c.before[boundary] = boundary
	}
	for block := range s.blocks {
		c.before[block+1] = min(c.before[block+1], c.before[block]+1)
		for i := first[block]; i > 0; i = next[i] {
			end := block + s.pieces[i-1].length
			c.before[end] = min(c.before[end], c.before[block])
		}
	}
	for block := s.blocks - 1; block >= 0; block-- {
		c.after[block] = c.after[block+1] + 1
		for i := first[block]; i > 0; i = next[i] {
			c.after[block] = min(c.after[block], c.after[block+s.pieces[i-1].length])
		}
	}
	c.astray = c.after[0] == 0 && s.dialect.Layout(offered, s.blocks).Reach < s.blocks
	return c
}

// chainedLoad is each block's throughput over the pieces that are in a whole chain.
func (s *state) chainedLoad(c chains) []float64 {
	load := make([]float64, s.blocks+1)
	for i, start := range s.starts {
		if p := &s.pieces[i]; start != gone && c.whole(start, start+p.length) {
			load[start] += p.units
			load[start+p.length] -= p.units
		}
	}
	for block := 1; block < s.blocks; block++ {
		load[block] += load[block-1]
	}
	return load[:s.blocks]
}

func (s *state) chainsSurviveWithout(piece int) bool {
	without := *s
	without.starts = slices.Clone(s.starts)
	without.starts[piece] = gone
	return without.chains(anyPiece).missing() <= s.chains(anyPiece).missing() &&
		without.chains(surePiece).missing() <= s.chains(surePiece).missing()
}

// tilingStarts returns where a span of some length would meet another span or an end of the model.
// It leaves out those that cut across a link of a whole chain, since a client may then take both and run blocks twice.
func (s *state) tilingStarts(length int) []int {
	c := s.chains(anyPiece)
	meets, cuts := make([]bool, s.blocks+1), make([]bool, s.blocks+1)
	meets[0], meets[s.blocks] = true, true
	for i, start := range s.starts {
		if start == gone {
			continue
		}
		end := start + s.pieces[i].length
		meets[start], meets[end] = true, true
		if !c.whole(start, end) {
			continue
		}
		for at := max(start-length+1, 0); at < min(start, end-length); at++ {
			cuts[at] = true // it ends inside the link, and starts before it
		}
		for at := max(start+1, end-length+1); at < end; at++ {
			cuts[at] = true // it starts inside the link, and ends after it
		}
	}
	var starts []int
	for start := 0; start+length <= s.blocks; start++ {
		fits := (meets[start] || meets[start+length]) && !cuts[start]
		if fits && s.dialect.Takes(dialect.Span{Start: start, End: start + length}, s.blocks) {
			starts = append(starts, start)
		}
	}
	return starts
}

// offerTiled offers each place for one piece in a model whose spans must tile.
func (s *state) offerTiled(piece int, g goal, offer func(to int, cost float64)) {
	trial := s.clone()
	trial.lift(piece)
	for _, to := range trial.tilingStarts(s.pieces[piece].length) {
		trial.put(piece, to)
		c := trial.chains(anyPiece)
		cost := gapCost * float64(c.missing())
		for block, load := range trial.chainedLoad(c) {
			// The second term rewards a chain that is only begun.
			cost += g.shortfall(load) + g.shortfall(trial.load[block])/4
		}
		trial.lift(piece)
		offer(to, cost)
	}
}

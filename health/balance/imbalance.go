package balance

import (
	"math"
	"slices"
)

// Doubling returns the safe move that raises the weakest block most, if it more than doubles it in a whole model.
// It costs little, also for a great many servers.
func (l Layout) Doubling() (Move, bool) {
	b := newBoard(l)
	s := b.root
	if s.missing > 0 || s.weakest == 0 || b.evenShare <= 2*s.weakest {
		return Move{}, false
	}
	best := option{cost: -2 * s.weakest}
	offer := func(piece, to int, weakest float64) {
		if -weakest < best.cost {
			best = option{s, piece, to, -weakest}
		}
	}
	if b.tiles {
		s.offerTiledWeakest(offer)
	} else {
		s.offerWeakest(offer)
	}
	if best.from == nil {
		return Move{}, false
	}
	return b.moves([]step{{piece: best.piece, to: best.to}})[0], true
}

// offerWeakest offers the moves that could double the weakest block, each with the weakest block after it.
func (s *state) offerWeakest(offer func(piece, to int, weakest float64)) {
	// The span has to cover all blocks from first to last.
	weak := func(load float64) bool { return load <= 2*s.weakest }
	first, last := slices.IndexFunc(s.load, weak), s.blocks-1
	for !weak(s.load[last]) {
		last--
	}
	// The lowest loads before and after each boundary.
	before, after := make([]float64, s.blocks+1), make([]float64, s.blocks+1)
	before[0], after[s.blocks] = math.Inf(1), math.Inf(1)
	for piece, start := range s.starts {
		p := &s.pieces[piece]
		if p.length <= last-first || p.units <= s.weakest || !s.canMove(piece) {
			continue
		}
		s.lift(piece)
		for i := range s.blocks {
			before[i+1] = min(before[i], s.load[i])
			after[s.blocks-1-i] = min(after[s.blocks-i], s.load[s.blocks-1-i])
		}
		s.put(piece, start)
		for to := max(last+1-p.length, 0); to <= min(first, s.blocks-p.length); to++ {
			offer(piece, to, min(before[to], after[to+p.length], after[0]+p.units))
		}
	}
}

func (s *state) offerTiledWeakest(offer func(piece, to int, weakest float64)) {
	for _, piece := range s.movers(goal{weakest: 2 * s.weakest}) {
		if s.pieces[piece].units <= s.weakest {
			continue
		}
		without := s.clone()
		without.lift(piece)
		for _, to := range without.tilingStarts(s.pieces[piece].length) {
			offer(piece, to, s.after(piece, to).weakest)
		}
	}
}

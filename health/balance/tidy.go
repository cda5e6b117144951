package balance

import (
	"cmp"
	"slices"
)

// replay returns the state after some steps, or nil if one of them is not safe.
func (b *board) replay(steps []step) *state {
	s := b.root.clone()
	for _, next := range steps {
		if !s.canMove(next.piece) {
			return nil
		}
		s.move(next.piece, next.to)
	}
	return s
}

// shorten drops each step without which the plan is still safe and still arrives.
func (b *board) shorten(steps []step, g goal, missing int) []step {
	for i := len(steps) - 1; i >= 0; i-- {
		fewer := slices.Delete(slices.Clone(steps), i, i+1)
		if s := b.replay(fewer); s != nil && (g.metBy(s) || missing > 0 && s.missing <= missing) {
			steps = fewer
		}
	}
	return steps
}

// spare tries for each moved piece, from the smallest, whether it can stay if the other moved ones go to other places.
func (b *board) spare(steps []step, g goal) []step {
	mass := func(s step) float64 { return b.pieces[s.piece].units * float64(b.pieces[s.piece].length) }
	for _, spared := range slices.SortedFunc(slices.Values(steps), func(x, y step) int { return cmp.Compare(mass(x), mass(y)) }) {
		s := b.root.clone()
		g.only = make([]bool, len(b.pieces))
		for _, other := range steps {
			if other.piece != spared.piece {
				g.only[other.piece] = true
				s.move(other.piece, other.to)
			}
		}
		s = b.search(s, g)
		var direct []step
		for piece, start := range s.starts {
			if start != b.root.starts[piece] {
				direct = append(direct, step{piece: piece, to: start})
			}
		}
		if !g.metBy(s) || len(direct) >= len(steps) {
			continue
		}
		if ordered := b.order(direct); ordered != nil {
			steps = ordered
		}
	}
	return steps
}

// order puts first the steps that gain most, so that an operator who stops early has had the best of the plan.
// It returns nil if that leads to a step that is not safe.
func (b *board) order(steps []step) []step {
	var ordered []step
	s, left := b.root, slices.Clone(steps)
	for len(left) > 0 {
		var best *state
		chosen := 0
		for i, next := range left {
			waits := slices.ContainsFunc(left[:i], func(earlier step) bool { return earlier.piece == next.piece })
			if waits || !s.canMove(next.piece) {
				continue
			}
			if after := s.after(next.piece, next.to); best == nil || (goal{adapters: true}).compare(after, best) < 0 {
				best, chosen = after, i
			}
		}
		if best == nil {
			return nil
		}
		s, ordered = best, append(ordered, left[chosen])
		left = slices.Delete(left, chosen, chosen+1)
	}
	return ordered
}

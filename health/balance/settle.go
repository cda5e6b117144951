package balance

import "slices"

const (
	// balanceQuality is Petals' default: a server moves if the weakest block is under this share of what all could reach.
	balanceQuality = 0.75
	// maxRounds ends a simulation in which servers keep moving.
	maxRounds = 16
)

// settled returns the best weakest block at which Petals' own balancing may come to rest, whichever server looks first.
// A plan aims no lower. Only a small swarm gets within 5% of its best layout that way, so for others it is 0.
func (b *board) settled() float64 {
	best := 0.0
	if b.tiles || len(b.pieces) > fewServers {
		return best
	}
	for first := range b.pieces {
		s := b.root.clone()
		s.inRounds(first, func(piece int) bool { return s.wantsToMove(piece) && s.takeWeakest(piece) })
		best = max(best, s.weakest)
	}
	return best
}

// inRounds gives each piece a turn, from one on, until none moves.
func (s *state) inRounds(first int, moves func(piece int) bool) {
	for range maxRounds {
		moved := false
		for i := range s.pieces {
			moved = moves((first+i)%len(s.pieces)) || moved
		}
		if !moved {
			return
		}
	}
}

// wantsToMove follows Petals' should_choose_other_blocks.
func (s *state) wantsToMove(piece int) bool {
	trial := s.clone()
	if (s.missing == 0 && !s.canLeave(piece)) || !trial.takeWeakest(piece) {
		return false
	}
	trial.inRounds(piece, trial.takeWeakest)
	return s.weakest < balanceQuality*trial.weakest
}

// takeWeakest moves a piece to the weakest window, unless its own is as weak, and reports whether it has moved.
func (s *state) takeWeakest(piece int) bool {
	from, length := s.starts[piece], s.pieces[piece].length
	s.lift(piece)
	to := WeakestWindow(s.load, length)
	window := func(start int) []float64 { return slices.Sorted(slices.Values(s.load[start : start+length])) }
	if to != from && slices.Equal(window(to), window(from)) {
		to = from
	}
	s.put(piece, to)
	s.measure()
	return to != from
}

// WeakestWindow returns where a Petals server with room for so many blocks starts, given each block's throughput.
// It takes the window whose throughputs, sorted ascending, compare lowest, and the earliest of equals.
func WeakestWindow(throughputs []float64, length int) (start int) {
	levels := slices.Clone(throughputs)
	slices.Sort(levels)
	levels = slices.Compact(levels)
	level := func(block int) int {
		i, _ := slices.BinarySearch(levels, throughputs[block])
		return i
	}
	// surplus is how many more blocks of each level the sliding window has than the best one.
	// The window that has more of the lowest level at which they differ compares lower.
	surplus := make([]int, len(levels))
	for next := 1; next+length <= len(throughputs); next++ {
		surplus[level(next-1)]--
		surplus[level(next+length-1)]++
		if i := slices.IndexFunc(surplus, func(n int) bool { return n != 0 }); i >= 0 && surplus[i] > 0 {
			start = next
			clear(surplus)
		}
	}
	return start
}

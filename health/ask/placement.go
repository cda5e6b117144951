// Package ask answers questions on a Report, such as where a new server helps most. It decides no standing or verdict itself.
package ask

import (
	"errors"
	"fmt"
	"slices"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/judge"
)

// Placement returns where a new server with room for this many blocks helps most, by Petals' own rule:
// the window whose throughputs, sorted ascending, compare lowest, and the earliest of equals.
// It refuses while the model has Unanswered blocks, which would look like the weakest, or is Disputed.
func Placement(m *judge.Model, length int) (blocks.Range, error) {
	if len(m.Unanswered) > 0 {
		return blocks.Range{}, fmt.Errorf("no node answered for %s, so the best range is unknown", blocks.Describe(m.Unanswered...))
	}
	if m.Disputed {
		return blocks.Range{}, errors.New("the monitor's settings and the swarm disagree on what this model is, so the best range is unknown")
	}
	if length < 1 || length > m.NumBlocks {
		return blocks.Range{}, fmt.Errorf("the number of blocks must be from 1 to %d, the length of this model", m.NumBlocks)
	}
	levels := make([]float64, len(m.Blocks))
	for i, b := range m.Blocks {
		levels[i] = b.Throughput
	}
	slices.Sort(levels)
	levels = slices.Compact(levels)
	level := func(block int) int {
		i, _ := slices.BinarySearch(levels, m.Blocks[block].Throughput)
		return i
	}
	// surplus is how many more blocks of each level the sliding window has than the best one.
	// The window that has more of the lowest level at which they differ compares lower.
	surplus := make([]int, len(levels))
	best := 0
	for start := 1; start+length <= m.NumBlocks; start++ {
		surplus[level(start-1)]--
		surplus[level(start+length-1)]++
		if i := slices.IndexFunc(surplus, func(n int) bool { return n != 0 }); i >= 0 && surplus[i] > 0 {
			best = start
			clear(surplus)
		}
	}
	return blocks.Range{Start: best, End: best + length}, nil
}

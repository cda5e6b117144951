// Package blocks has ranges of a model's blocks.
package blocks

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// Range is the blocks from Start up to, and not including, End.
type Range struct {
	Start int `json:"start"`
	End   int `json:"end"`
}

// Len returns the number of blocks.
func (r Range) Len() int { return r.End - r.Start }

// Has reports whether the block is in the range.
func (r Range) Has(block int) bool { return r.Start <= block && block < r.End }

// Within reports whether the range has blocks, and only ones that a model of this length has.
func (r Range) Within(numBlocks int) bool {
	return 0 <= r.Start && r.Start < r.End && r.End <= numBlocks
}

// Shared returns the parts of the others that lie in the range.
func (r Range) Shared(others []Range) []Range {
	var shared []Range
	for _, other := range others {
		if both := (Range{max(r.Start, other.Start), min(r.End, other.End)}); both.Len() > 0 {
			shared = append(shared, both)
		}
	}
	return shared
}

// Overlaps reports whether the range shares a block with any of the others.
func (r Range) Overlaps(others []Range) bool { return r.Shared(others) != nil }

// Label names the first and the last block, as people count: "40–47" for Range{40, 48}.
func (r Range) Label() string {
	if r.Len() == 1 {
		return strconv.Itoa(r.Start)
	}
	return fmt.Sprintf("%d–%d", r.Start, r.End-1)
}

// Contain reports whether one of the ranges has the block.
func Contain(ranges []Range, block int) bool {
	return slices.ContainsFunc(ranges, func(r Range) bool { return r.Has(block) })
}

// Each yields the blocks of the ranges.
func Each(ranges []Range) iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, r := range ranges {
			for block := r.Start; block < r.End; block++ {
				if !yield(block) {
					return
				}
			}
		}
	}
}

// Count returns the number of blocks in ranges that do not overlap.
func Count(ranges []Range) int {
	total := 0
	for _, r := range ranges {
		total += r.Len()
	}
	return total
}

// Where returns the longest runs of blocks below n for which is holds.
func Where(n int, is func(block int) bool) []Range {
	var ranges []Range
	for block := range n {
		if is(block) {
			ranges = Append(ranges, block)
		}
	}
	return ranges
}

// Append adds a block that comes after all those in the ranges.
func Append(ranges []Range, block int) []Range {
	if last := len(ranges) - 1; last >= 0 && ranges[last].End == block {
		ranges[last].End++
		return ranges
	}
	return append(ranges, Range{block, block + 1})
}

// Describe puts ranges into a sentence: "block 3", "blocks 3, 7–9 and 40–47". It names six at most.
func Describe(ranges ...Range) string {
	const named = 6
	var labels []string
	for _, r := range ranges[:min(len(ranges), named)] {
		labels = append(labels, r.Label())
	}
	if len(ranges) > named {
		labels[named-1] = fmt.Sprintf("%d more ranges", len(ranges)-named+1)
	}
	switch last := len(labels) - 1; {
	case last < 0:
		return "no blocks"
	case last > 0:
		return "blocks " + strings.Join(labels[:last], ", ") + " and " + labels[last]
	case ranges[0].Len() == 1:
		return "block " + labels[0]
	default:
		return "blocks " + labels[0]
	}
}

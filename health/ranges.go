package health

import (
	"fmt"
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

// Label names the first and the last block, as people count: "40–47" for Range{40, 48}.
func (r Range) Label() string {
	if r.Len() == 1 {
		return strconv.Itoa(r.Start)
	}
	return fmt.Sprintf("%d–%d", r.Start, r.End-1)
}

// DescribeBlocks puts ranges into a sentence: "block 3", "blocks 3, 7–9 and 40–47". It names six at most.
func DescribeBlocks(ranges []Range) string {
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

// rangesWhere returns the longest runs of blocks below n for which is holds.
func rangesWhere(n int, is func(block int) bool) []Range {
	var ranges []Range
	for block := range n {
		if !is(block) {
			continue
		}
		if last := len(ranges) - 1; last >= 0 && ranges[last].End == block {
			ranges[last].End++
		} else {
			ranges = append(ranges, Range{block, block + 1})
		}
	}
	return ranges
}

func (r Range) within(numBlocks int) bool {
	return 0 <= r.Start && r.Start < r.End && r.End <= numBlocks
}

// rangesOf joins blocks, which are in order, into ranges.
func rangesOf(blocks []int) []Range {
	if len(blocks) == 0 {
		return nil
	}
	return rangesWhere(blocks[len(blocks)-1]+1, func(block int) bool {
		_, found := slices.BinarySearch(blocks, block)
		return found
	})
}

func (r Range) overlaps(others []Range) bool {
	return slices.ContainsFunc(others, func(other Range) bool { return other.Start < r.End && r.Start < other.End })
}

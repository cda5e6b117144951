package templates

import (
	"iter"
	"math"
	"strconv"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/judge"
)

// percent returns part of a whole as an SVG length. Drawings use these, since a page may carry no style attribute.
func percent[T int | float64](part, whole T) string {
	if whole <= 0 {
		return "0"
	}
	return strconv.FormatFloat(math.Round(float64(part)/float64(whole)*1e4)/100, 'f', -1, 64) + "%"
}

// runs yields the longest ranges of blocks that look alike, so that a drawing has a shape for each change and not for each block.
func runs[T comparable](m *judge.Model, look func(judge.Block) T) iter.Seq2[blocks.Range, T] {
	return func(yield func(blocks.Range, T) bool) {
		start := 0
		for i := range m.Blocks {
			this := look(m.Blocks[i])
			if i+1 < len(m.Blocks) && look(m.Blocks[i+1]) == this {
				continue
			}
			if !yield(blocks.Range{Start: start, End: i + 1}, this) {
				return
			}
			start = i + 1
		}
	}
}

// cover is how the coverage strip draws a block.
type cover string

const (
	coverSafe    cover = "two or more servers"
	coverSingle  cover = "one server"
	coverLoading cover = "being loaded"
	coverMissing cover = "no server"
	coverUnknown cover = "unknown"
)

func coverRuns(m *judge.Model) iter.Seq2[blocks.Range, cover] {
	return runs(m, func(b judge.Block) cover {
		switch {
		case b.Online > 1:
			return coverSafe
		case b.Online == 1:
			return coverSingle
		case b.Standing == judge.Doubtful:
			return coverUnknown
		case b.Joining > 0:
			return coverLoading
		}
		return coverMissing
	})
}

func serverCounts(b judge.Block) judge.Block {
	return judge.Block{Online: b.Online, Joining: b.Joining}
}

func throughputOf(b judge.Block) judge.Block {
	return judge.Block{Serving: b.Serving, Unanswered: b.Unanswered}
}

// peak returns the top of the scale on which a model's blocks are drawn.
func peak(m *judge.Model) (servers int, throughput float64) {
	for _, b := range m.Blocks {
		servers, throughput = max(servers, b.Online+b.Joining), max(throughput, b.Serving)
	}
	return servers, throughput
}

// scaleTop says how high a plot of a model's blocks goes.
func scaleTop(m *judge.Model, top float64, unit string) string {
	switch {
	case top > 0:
		return "Up to " + number(top) + unit
	case len(m.Unanswered) > 0:
		return "Unknown"
	}
	return "None"
}

// tickStep returns the distance between numbered blocks on an axis: a power of two that gives twelve at most.
func tickStep(numBlocks int) int {
	step := 1
	for numBlocks > 12*step {
		step *= 2
	}
	return step
}

// hopsByPeer returns the part of the fastest route that each server carries.
func hopsByPeer(m *judge.Model) map[string]blocks.Range {
	hops := map[string]blocks.Range{}
	if m.FastestRoute != nil {
		for _, hop := range m.FastestRoute.Hops {
			hops[hop.PeerID] = hop.Range
		}
	}
	return hops
}

// hatch returns the fill for a tone whose shapes must differ from solid ones without colour.
func hatch(tone string) string { return "url(#hatch-" + tone + ")" }

var hatchAngles = map[string]string{"bad": "rotate(45)", "busy": "rotate(-45)", "idle": "rotate(90)", "warn": "rotate(0)"}

func hopRanges(hops []judge.Hop) []blocks.Range {
	var ranges []blocks.Range
	for _, hop := range hops {
		ranges = append(ranges, hop.Range)
	}
	return ranges
}

// length counts the blocks in ranges that do not overlap.
func length(ranges []blocks.Range) int {
	n := 0
	for _, r := range ranges {
		n += r.Len()
	}
	return n
}

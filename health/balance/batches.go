package balance

import (
	"cmp"
	"slices"
)

// maxBalanced is the most batches that are planned together. Beyond that, one is added whenever a server fits in none.
const maxBalanced = 4

// Batches parts some spans, given by index, into few batches that can each restart together while the others run.
// It spreads the loss of throughput over them. Alone has the spans that cannot restart without uncovering a block or an adapter.
func (l Layout) Batches(spans []int) (batches [][]int, alone []int) {
	b := newBoard(l)
	var free []int
	for _, span := range spans {
		if b.root.canLeave(span) {
			free = append(free, span)
		} else {
			alone = append(alone, span)
		}
	}
	if len(free) == 0 {
		return nil, alone
	}
	slices.SortStableFunc(free, func(x, y int) int {
		return cmp.Or(l.Spans[x].Start-l.Spans[y].Start, l.Spans[y].End-l.Spans[x].End)
	})
	for count := 1; count <= maxBalanced; count++ {
		if dealt := b.deal(free, count); batches == nil || len(dealt) < len(batches) {
			batches = dealt
		}
		if len(batches) <= count {
			break
		}
	}
	return batches, alone
}

// deal gives each piece to the batch that leaves its blocks strongest, beginning with count empty batches.
func (b *board) deal(pieces []int, count int) [][]int {
	batches := make([][]int, count)
	var during []*state // the layout while each batch is down
	for range count {
		during = append(during, b.root.clone())
	}
	for _, piece := range pieces {
		start := b.root.starts[piece]
		chosen, strongest := len(batches), -1.0
		for i, s := range during {
			left := slices.Min(s.load[start : start+b.pieces[piece].length])
			if left > strongest && s.canLeave(piece) {
				chosen, strongest = i, left
			}
		}
		if chosen == len(batches) {
			batches, during = append(batches, nil), append(during, b.root.clone())
		}
		batches[chosen] = append(batches[chosen], piece)
		during[chosen].lift(piece)
	}
	return slices.DeleteFunc(batches, func(batch []int) bool { return len(batch) == 0 })
}

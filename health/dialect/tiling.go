package dialect

import (
	"cmp"
	"slices"
)

// kwaaiSizes returns the numbers of blocks that a KwaaiNet server takes.
func kwaaiSizes() []int { return []int{4, 8, 16, 32} }

// widestAt returns, for each block, the span that holds it and ends last. Of equals, it is the one that starts last.
// A block that no span holds has an empty one.
func widestAt(offered []Span, numBlocks int) []Span {
	widest := make([]Span, numBlocks)
	for _, span := range offered {
		span.End = min(span.End, numBlocks)
		if span.Start >= 0 && span.Len() > 0 && span.End > widest[span.Start].End {
			widest[span.Start] = span
		}
	}
	for block := 1; block < numBlocks; block++ {
		if earlier := widest[block-1]; earlier.End > max(block, widest[block].End) {
			widest[block] = earlier
		}
	}
	return widest
}

// Layout follows KwaaiNet's client, which goes on with the span that holds the next block and ends last, and never turns back.
// So a wide span can lead it astray although narrower ones would tile the model.
func (kwaaiNet) Layout(offered []Span, numBlocks int) Layout {
	widest := widestAt(offered, numBlocks)
	layout := Layout{Chain: []Span{}}
	for layout.Reach < numBlocks {
		next := widest[layout.Reach]
		if next.Len() == 0 || next.Start < layout.Reach {
			layout.Misfit = next
			break
		}
		layout.Chain = append(layout.Chain, next)
		layout.Reach = next.End
	}
	return layout
}

// takeable returns the spans from a block on that a server with this room can take, from the shortest.
func takeable(start, room, numBlocks int) []Span {
	var spans []Span
	for _, size := range kwaaiSizes() {
		if span := (Span{start, min(start+size, numBlocks)}); span.Len() <= room {
			spans = append(spans, span)
		}
	}
	return slices.Compact(spans)
}

func (kwaaiNet) Takes(span Span, numBlocks int) bool {
	return span.Start >= 0 && span.Len() > 0 && slices.Contains(takeable(span.Start, span.Len(), numBlocks), span)
}

// mending is the cheapest known way from one block to the model's end.
type mending struct {
	possible bool
	// next is its first span, and isNew whether a server has yet to take that.
	next  Span
	isNew bool
	// servers and blocks count all of its new spans.
	servers, blocks int
}

func (m mending) cheaperThan(other mending) bool {
	cost := cmp.Or(cmp.Compare(m.servers, other.servers), cmp.Compare(m.blocks, other.blocks))
	return m.possible && (!other.possible || cost < 0)
}

// Mend works back from the model's end. A client takes a new span only if no other that holds its first block ends later.
func (kwaaiNet) Mend(offered []Span, room, numBlocks int) []Span {
	widest := widestAt(offered, numBlocks)
	from := make([]mending, numBlocks+1)
	from[numBlocks].possible = true
	for block := numBlocks - 1; block >= 0; block-- {
		if there := widest[block]; there.Len() > 0 && there.Start == block {
			from[block] = from[there.End]
			from[block].next, from[block].isNew = there, false
		}
		for _, span := range takeable(block, room, numBlocks) {
			rest := from[span.End]
			way := mending{possible: rest.possible, next: span, isNew: true, servers: rest.servers + 1, blocks: rest.blocks + span.Len()}
			if span.End >= widest[block].End && way.cheaperThan(from[block]) {
				from[block] = way
			}
		}
	}
	var spans []Span
	for block := 0; block < numBlocks && from[block].possible; block = from[block].next.End {
		if from[block].isNew {
			spans = append(spans, from[block].next)
		}
	}
	return spans
}

// Choices offers what mends the model. If it is whole, they are spans that can stand in for those of the chain
// and lead no client astray, for the span with the fewest servers first.
func (k kwaaiNet) Choices(offered []Span, room, numBlocks int) []Span {
	layout := k.Layout(offered, numBlocks)
	if layout.Reach < numBlocks {
		return k.Mend(offered, room, numBlocks)
	}
	servers := map[Span]int{}
	for _, span := range offered {
		servers[span]++
	}
	slices.SortStableFunc(layout.Chain, func(a, b Span) int { return cmp.Compare(servers[a], servers[b]) })
	var choices []Span
	for _, link := range layout.Chain {
		standIns := []Span{link}
		if link.Len() > room || !k.Takes(link, numBlocks) {
			others := slices.DeleteFunc(slices.Clone(offered), func(span Span) bool { return span == link })
			standIns = k.Mend(others, room, numBlocks)
		}
		for _, span := range standIns {
			harmless := k.Layout(append(slices.Clip(offered), span), numBlocks).Reach == numBlocks
			if harmless && !slices.Contains(choices, span) {
				choices = append(choices, span)
			}
		}
	}
	return choices
}

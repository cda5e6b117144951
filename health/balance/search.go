package balance

import (
	"cmp"
	"math"
	"slices"
)

const (
	// The cost of a block without a server, and without an adapter. A weak block costs 2 at most.
	gapCost        = 1e6
	adapterGapCost = 1e3

	// maxWidth is how many layouts a search carries from one move to the next.
	maxWidth = 200
	// patience is how many moves in a row may bring no progress.
	patience = 4
	// searchWork is about what one search may cost, and planWork what all those of a plan may.
	searchWork = 20e6
	planWork   = 150e6
)

// goal is what a search is to reach, besides filling the model's gaps.
type goal struct {
	// weakest is in units.
	weakest float64
	// adapters is whether their gaps are to be filled too.
	adapters bool
	// only says by piece which may be moved, unless it is nil. Such a search is one of many, and so is narrow.
	only []bool
}

func (g goal) lets(s *state, piece int) bool {
	return (g.only == nil || g.only[piece]) && s.canMove(piece)
}

// shortfall is the cost of a block with some load. It is steeper for the weakest.
func (g goal) shortfall(load float64) float64 {
	if load >= g.weakest || g.weakest == 0 {
		return 0
	}
	lack := 1 - load/g.weakest
	return lack * (1 + lack)
}

func (g goal) metBy(s *state) bool {
	return s.missing == 0 && s.weakest >= g.weakest && (!g.adapters || s.adapterMissing == 0)
}

// compare puts the better of two states first.
func (g goal) compare(a, b *state) int {
	byAdapters := cmp.Compare(a.adapterMissing, b.adapterMissing)
	if g.adapters {
		return cmp.Or(cmp.Compare(a.missing, b.missing), byAdapters, cmp.Compare(b.weakest, a.weakest))
	}
	return cmp.Or(cmp.Compare(a.missing, b.missing), cmp.Compare(b.weakest, a.weakest))
}

// search makes safe moves from a state until it meets the goal or stops gaining, and returns the best state that it saw.
// It is a beam search: after each move it keeps the layouts that fall least short, so the first to arrive has few moves.
func (b *board) search(from *state, g goal) *state {
	best, lowestCost, idle := from, math.Inf(1), 0
	beam, seen := []*state{from}, map[uint64]bool{from.key: true}
	for !g.metBy(best) && idle < patience && b.work < planWork {
		next := shortlist{width: b.width(g), seen: seen, listed: map[uint64]bool{}, limit: math.Inf(1)}
		for _, s := range beam {
			s.offerMoves(g, &next)
		}
		next.trim()
		if len(next.options) == 0 {
			break
		}
		beam = nil
		for _, o := range next.options {
			s := o.from.after(o.piece, o.to)
			beam, seen[s.key] = append(beam, s), true
			if g.compare(s, best) < 0 {
				best = s
			}
		}
		idle++
		if cost := next.options[0].cost; cost < lowestCost-1e-6 {
			lowestCost, idle = cost, 0
		}
	}
	return best
}

// width is what a search can afford, if it takes as many moves as there are servers.
func (b *board) width(g goal) int {
	servers := max(len(b.pieces), 1)
	perMover := b.blocks
	if b.tiles {
		perMover = 32 * (b.blocks + servers)
	}
	perState := min(servers, maxMovers)*perMover + servers
	width := min(searchWork/(perState*servers), maxWidth)
	if g.only != nil {
		width /= 8
	}
	return max(width, 1)
}

// option is a move that a search may make.
type option struct {
	from      *state
	piece, to int
	cost      float64
}

// shortlist keeps the cheapest options that lead to new layouts.
type shortlist struct {
	width        int
	seen, listed map[uint64]bool
	options      []option
	// limit is the cost from which an option has no chance.
	limit float64
}

func (l *shortlist) offer(o option) {
	if o.cost >= l.limit {
		return
	}
	p := &o.from.pieces[o.piece]
	key := o.from.key - p.keyAt(o.from.starts[o.piece]) + p.keyAt(o.to)
	o.from.work += 16
	if l.seen[key] || l.listed[key] {
		return
	}
	l.listed[key] = true
	l.add(o)
}

func (l *shortlist) add(o option) {
	l.options = append(l.options, o)
	if len(l.options) > 2*l.width {
		l.trim()
	}
}

func (l *shortlist) trim() {
	slices.SortFunc(l.options, func(a, b option) int { return cmp.Compare(a.cost, b.cost) })
	if len(l.options) >= l.width {
		l.options = l.options[:l.width]
		l.limit = l.options[l.width-1].cost
	}
}

func (s *state) offerMoves(g goal, list *shortlist) {
	gains := make([]float64, s.blocks+1)
	for _, piece := range s.movers(g) {
		offer := func(to int, cost float64) { list.offer(option{s, piece, to, cost}) }
		if s.tiles {
			s.offerTiled(piece, g, offer)
			continue
		}
		length := s.pieces[piece].length
		without := s.sumGains(piece, g, gains)
		for to := 0; to+length <= s.blocks; to++ {
			offer(to, without-(gains[to+length]-gains[to]))
		}
	}
}

// sumGains returns the layout's cost without a piece, and fills gains with the running sum of what it would save on each block.
func (s *state) sumGains(piece int, g goal, gains []float64) (cost float64) {
	p, start := &s.pieces[piece], s.starts[piece]
	s.lift(piece)
	defer s.put(piece, start)
	s.work += s.blocks
	for block, load := range s.load {
		short := g.shortfall(load)
		gain := short - g.shortfall(load+p.units)
		if s.lacks(0, block) {
			short, gain = short+gapCost, gain+gapCost
		}
		cost += short
		gains[block+1] = gains[block] + gain
	}
	if !g.adapters {
		return cost
	}
	for layer := 1; layer < len(s.coverable); layer++ {
		if !s.coverable[layer] {
			continue
		}
		s.work += s.blocks
		holds, gain := slices.Contains(p.layers, layer), 0.0
		for block := range s.blocks {
			if s.lacks(layer, block) {
				cost += adapterGapCost
				if holds {
					gain += adapterGapCost
				}
			}
			gains[block+1] += gain
		}
	}
	return cost
}

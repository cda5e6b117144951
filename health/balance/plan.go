package balance

const (
	// closeEnough is the share of the best layout's weakest block at which a plan stops moving servers.
	closeEnough = 0.95
	// margin is added to that share of the best layout found, since of more than fewServers a better one may exist.
	margin     = 0.01
	fewServers = 8
	// maxTidied is the length of the longest plan that is shortened and reordered, which takes quadratic time.
	maxTidied = 64
)

// Plan returns moves to make one after another. They fill what gaps they can, and then raise the weakest block
// to within 5% of the best layout that such moves reach. No block or adapter loses its last server while one reloads.
func (l Layout) Plan() []Move { return newBoard(l).plan() }

// PlanWhileDown is Plan for a model with a gap that no safe moves fill. Since no client can use it anyway,
// its servers may leave blocks uncovered until it is whole. The result is nil unless it ends whole.
func (l Layout) PlanWhileDown() []Move {
	b := newBoard(l)
	b.whileDown = true
	moves := b.plan()
	if len(moves) == 0 || moves[len(moves)-1].Missing > 0 {
		return nil
	}
	return moves
}

// Fill returns the fewest safe moves that it finds to fill every gap of the model and of one adapter, if that is named. It is nil if there are none.
func (l Layout) Fill(adapter string) []Move {
	b, g := newBoard(l), goal{adapters: true}
	wanted := adapterLayers(l.Spans)[adapter]
	if !b.coverable[wanted] || (adapter != "" && wanted == 0) {
		return nil
	}
	clear(b.coverable)
	b.coverable[wanted] = true
	b.root.measure()
	if filled := b.search(b.root, g); g.metBy(filled) {
		return b.moves(filled.steps())
	}
	return nil
}

func (b *board) plan() []Move {
	settled := b.settled()
	g := goal{weakest: max(closeEnough*b.evenShare, settled)}
	best := b.search(b.root, g)
	if best.missing == 0 && !g.metBy(best) {
		best = b.climb(best)
		share := closeEnough
		if len(b.pieces) > fewServers {
			share += margin
		}
		g.weakest = min(g.weakest, max(share*best.weakest, min(settled, best.weakest)))
		if direct := b.search(b.root, g); g.metBy(direct) {
			best = direct
		}
	}
	if best.missing == 0 && best.adapterMissing > 0 {
		g.adapters = true
		best = b.fillAdapters(best, g)
	}
	g.weakest, g.adapters = min(g.weakest, best.weakest), best.adapterMissing == 0
	steps := best.steps()
	if len(steps) <= maxTidied {
		steps = b.spare(b.shorten(steps, g, best.missing), g)
		if ordered := b.order(steps); ordered != nil {
			steps = ordered
		}
	}
	return b.moves(steps)
}

// climb looks for the best layout, with no regard for the number of moves.
func (b *board) climb(best *state) *state {
	for _, rise := range []float64{1.2, 1.04, 1.01} {
		for best.weakest < b.evenShare {
			g := goal{weakest: min(rise*best.weakest+1, b.evenShare)}
			best = b.search(best, g)
			if !g.metBy(best) {
				break
			}
		}
	}
	return best
}

// fillAdapters returns a state that is as strong as best and has no adapter with a gap, or else best.
func (b *board) fillAdapters(best *state, g goal) *state {
	g.weakest = min(g.weakest, best.weakest)
	for _, from := range []*state{b.root, best} {
		if found := b.search(from, g); g.metBy(found) {
			return found
		}
	}
	return best
}

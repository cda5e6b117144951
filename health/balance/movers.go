package balance

import "math"

// maxMovers is how many servers are tried for one move.
const maxMovers = 48

// movers returns pieces that can move. Of many, it takes the most promising.
func (s *state) movers(g goal) []int {
	var movers []int
	if len(s.pieces) <= maxMovers {
		for piece := range s.pieces {
			if g.lets(s, piece) {
				movers = append(movers, piece)
			}
		}
		return movers
	}
	s.work += 2 * len(s.pieces)
	promise := s.promise(g)
	likely := shortlist{width: maxMovers, limit: math.Inf(1)}
	for piece := range s.pieces {
		if cost := -promise(piece); cost < likely.limit && g.lets(s, piece) {
			likely.add(option{piece: piece, cost: cost})
		}
	}
	likely.trim()
	for _, o := range likely.options {
		movers = append(movers, o.piece)
	}
	return movers
}

// promise returns a quick estimate of what a piece's best move would save. It scales what a typical piece would.
func (s *state) promise(g goal) func(piece int) float64 {
	// The running sums of what a typical piece saves on each block by coming, and costs by leaving.
	gains, losses := make([]float64, s.blocks+1), make([]float64, s.blocks+1)
	for block, load := range s.load {
		short := g.shortfall(load)
		gains[block+1] = gains[block] + short - g.shortfall(load+s.meanUnits)
		losses[block+1] = losses[block] + g.shortfall(load-s.meanUnits) - short
	}
	bestGains := make([]float64, s.blocks+1) // by length, and worked out when first needed
	bestGain := func(length int) float64 {
		if bestGains[length] == 0 {
			s.work += s.blocks / 4
			bestGains[length] = math.SmallestNonzeroFloat64
			for start := 0; start+length <= s.blocks; start++ {
				bestGains[length] = max(bestGains[length], gains[start+length]-gains[start])
			}
		}
		return bestGains[length]
	}
	return func(piece int) float64 {
		p, start := &s.pieces[piece], s.starts[piece]
		if g.adapters && s.adapterMissing > 0 && len(p.layers) > 1 {
			return math.MaxFloat32 * float64(p.length)
		}
		return p.units * (bestGain(p.length) - (losses[start+p.length] - losses[start]))
	}
}

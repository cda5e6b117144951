package balance

import "slices"

// gone is the start of a piece that has been taken off the board.
const gone = -1

// state is where the pieces are after some moves.
type state struct {
	*board
	starts []int
	// load is each block's throughput, in units.
	load []float64
	// holders counts the sure pieces on each block, layer after layer.
	holders []int32
	// key is equal for states that differ only by swapping pieces of one kind.
	key  uint64
	last *step

	// These are as of the last call of measure.
	weakest                 float64
	missing, adapterMissing int
}

// step is a move in a list that leads back to the first.
type step struct {
	before    *step
	piece, to int
}

func (s *state) clone() *state {
	c := *s
	c.starts, c.load, c.holders = slices.Clone(s.starts), slices.Clone(s.load), slices.Clone(s.holders)
	s.work += len(s.starts)/4 + len(s.holders)
	return &c
}

// after returns the state that one more move leads to.
func (s *state) after(piece, to int) *state {
	next := s.clone()
	next.move(piece, to)
	return next
}

func (s *state) move(piece, to int) {
	s.lift(piece)
	s.put(piece, to)
	s.last = &step{s.last, piece, to}
	s.measure()
}

func (s *state) put(piece, start int) {
	s.starts[piece] = start
	s.key += s.pieces[piece].keyAt(start)
	s.add(piece, 1)
}

func (s *state) lift(piece int) {
	s.add(piece, -1)
	s.key -= s.pieces[piece].keyAt(s.starts[piece])
	s.starts[piece] = gone
}

func (p *piece) keyAt(start int) uint64 { return mix(p.kind + uint64(start)) }

func (s *state) add(piece int, sign int32) {
	p, start := &s.pieces[piece], s.starts[piece]
	for block := start; block < start+p.length; block++ {
		s.load[block] += float64(sign) * p.units
	}
	if !p.sure {
		return
	}
	for _, layer := range p.layers {
		holders := s.layer(layer)
		for block := start; block < start+p.length; block++ {
			holders[block] += sign
		}
	}
}

func (s *state) layer(layer int) []int32 { return s.holders[layer*s.blocks : (layer+1)*s.blocks] }

func (s *state) lacks(layer, block int) bool {
	return s.holders[layer*s.blocks+block] == 0 && !s.promised[layer][block]
}

func (s *state) measure() {
	s.work += len(s.holders)
	s.adapterMissing = 0
	for layer := 1; layer < len(s.coverable); layer++ {
		if s.coverable[layer] {
			s.adapterMissing += s.lacking(layer)
		}
	}
	if s.tiles {
		chains := s.chains(anyPiece)
		s.weakest, s.missing = slices.Min(s.chainedLoad(chains)), chains.missing()
		return
	}
	s.weakest, s.missing = slices.Min(s.load), s.lacking(0)
}

func (s *state) lacking(layer int) int {
	count := 0
	for block := range s.blocks {
		if s.lacks(layer, block) {
			count++
		}
	}
	return count
}

func (s *state) canMove(piece int) bool {
	return s.pieces[piece].movable && (s.whileDown && s.missing > 0 || s.canLeave(piece))
}

// canLeave reports whether the model and each adapter would keep their blocks without a piece.
func (s *state) canLeave(piece int) bool {
	p, start := &s.pieces[piece], s.starts[piece]
	fewestOthers := int32(0)
	if p.sure {
		fewestOthers = -1 // the count includes the piece itself
	}
	for _, layer := range p.layers {
		if layer == 0 && s.tiles {
			continue
		}
		if fewestOthers+slices.Min(s.layer(layer)[start:start+p.length]) < 1 {
			return false
		}
	}
	return p.followed && (!s.tiles || s.chainsSurviveWithout(piece))
}

// steps returns the moves that led here, in order.
func (s *state) steps() []step {
	var steps []step
	for at := s.last; at != nil; at = at.before {
		steps = append(steps, *at)
	}
	slices.Reverse(steps)
	return steps
}

// moves describes some steps, made from the root.
func (b *board) moves(steps []step) []Move {
	var moves []Move
	s := b.root.clone()
	for _, next := range steps {
		from := s.starts[next.piece]
		s.move(next.piece, next.to)
		moves = append(moves, Move{next.piece, from, next.to, s.weakest / unitsPerToken, s.missing})
	}
	return moves
}

// Package balance works out where a model's servers should be: the moves that fill gaps and raise the weakest block,
// and the batches in which servers can restart. It knows only spans, and its answers depend on nothing else.
package balance

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/swarmvitals/swarmvitals/health/dialect"
)

const (
	// unitsPerToken makes whole numbers of throughputs, so that sums are exact and do not depend on their order.
	unitsPerToken = 1000
	// maxThroughput is in tokens a second. A server can announce any figure.
	maxThroughput = 1e8
	// maxAdapters is how many of the commonest adapters are followed block by block. A holder of another stays where it is.
	maxAdapters = 16
)

// Span is one server's blocks, from Start up to and not including End.
type Span struct {
	Start, End int
	// Throughput is in tokens a second.
	Throughput float64
	Adapters   []string
	// Unsure marks a server that is loading or in doubt. It adds its throughput, but it is not moved,
	// and nothing is left to it alone while another server reloads.
	Unsure bool
	// Fixed marks a sound server that must not be moved.
	Fixed bool
}

// Layout is the servers of one model. Each span lies within its Blocks.
type Layout struct {
	Blocks int
	Spans  []Span
	// Dialect is the servers' program. Where it runs whole spans, a span counts only in a chain of spans that meet exactly.
	Dialect dialect.Name
}

// Move takes one span to other blocks, and keeps its length.
type Move struct {
	// Span is an index of the layout's Spans. From and To are its first block.
	Span, From, To int
	// Weakest is the throughput of the weakest block after this move and those before it.
	Weakest float64
	// Missing is how many blocks have no server then.
	Missing int
}

// Weakest returns the throughput of the weakest block, in tokens a second.
func (l Layout) Weakest() float64 { return newBoard(l).root.weakest / unitsPerToken }

// Missing returns how many blocks have no server. If spans must tile, it is how many the best chain of them lacks.
func (l Layout) Missing() int { return newBoard(l).root.missing }

// AdapterMissing returns how many blocks the adapters lack, among those whose spans are long enough to cover the model.
func (l Layout) AdapterMissing() int { return newBoard(l).root.adapterMissing }

// After returns the layout once some moves are made.
func (l Layout) After(moves []Move) Layout {
	l.Spans = slices.Clone(l.Spans)
	for _, move := range moves {
		span := &l.Spans[move.Span]
		span.Start, span.End = move.To, move.To+span.End-span.Start
	}
	return l
}

// piece is a span in the form that searches use.
type piece struct {
	length int
	units  float64
	// layers are those of the board that it covers.
	layers  []int
	sure    bool
	movable bool
	// followed is whether the board has a layer for each of its adapters.
	followed bool
	// kind is equal for pieces that can take each other's place.
	kind uint64
}

// board is what no move changes. Its layer 0 is the model, and each further layer is an adapter.
type board struct {
	blocks  int
	dialect dialect.Dialect
	tiles   bool
	pieces  []piece
	// promised says by layer and block whether an unsure span is there.
	promised [][]bool
	// coverable says by layer whether its spans are long enough, together, to cover the model.
	coverable []bool
	// evenShare is the weakest block's throughput if all of it could be spread evenly. No layout does better.
	evenShare float64
	// meanUnits is the mean throughput of the pieces.
	meanUnits float64
	// whileDown lets any server move as long as the model has a gap.
	whileDown bool
	// work counts the blocks looked at. Searches are bounded by it and not by time, so that their results repeat.
	work int
	root *state
}

func newBoard(l Layout) *board {
	layerOf := adapterLayers(l.Spans)
	layers := 1 + len(layerOf)
	b := &board{blocks: l.Blocks, dialect: dialect.Of(l.Dialect), pieces: make([]piece, len(l.Spans))}
	b.tiles = b.dialect.Traits().WholeSpans
	b.root = &state{board: b, starts: make([]int, len(l.Spans)), load: make([]float64, l.Blocks)}
	b.root.holders = make([]int32, layers*l.Blocks)
	for range layers {
		b.promised = append(b.promised, make([]bool, l.Blocks))
	}
	lengths := make([]int, layers)
	for i, span := range l.Spans {
		p := newPiece(span, layerOf)
		b.pieces[i] = p
		b.evenShare += p.units * float64(p.length) / float64(l.Blocks)
		b.meanUnits += p.units / float64(len(l.Spans))
		for _, layer := range p.layers {
			lengths[layer] += p.length
			for block := span.Start; block < span.End && span.Unsure; block++ {
				b.promised[layer][block] = true
			}
		}
		b.root.put(i, span.Start)
	}
	for _, length := range lengths {
		b.coverable = append(b.coverable, length >= l.Blocks)
	}
	b.root.measure()
	return b
}

var modelLayer = []int{0}

func newPiece(span Span, layerOf map[string]int) piece {
	p := piece{length: span.End - span.Start, layers: modelLayer, sure: !span.Unsure, followed: true}
	if span.Throughput > 0 {
		p.units = math.Round(min(span.Throughput, maxThroughput) * unitsPerToken)
	}
	p.kind = mix(mix(uint64(p.length)) + uint64(p.units))
	for _, name := range span.Adapters {
		switch layer, known := layerOf[name]; {
		case !known:
			p.followed = false
		case !slices.Contains(p.layers, layer):
			p.layers = append(slices.Clip(p.layers), layer)
			p.kind += mix(uint64(layer))
		}
	}
	p.movable = p.sure && p.followed && !span.Fixed
	return p
}

// adapterLayers numbers the commonest adapters from 1.
func adapterLayers(spans []Span) map[string]int {
	holders := map[string]int{}
	for _, span := range spans {
		for _, name := range span.Adapters {
			holders[name]++
		}
	}
	names := slices.SortedFunc(maps.Keys(holders), func(a, b string) int {
		return cmp.Or(holders[b]-holders[a], cmp.Compare(a, b))
	})
	layers := map[string]int{}
	for i, name := range names[:min(len(names), maxAdapters)] {
		layers[name] = 1 + i
	}
	return layers
}

// mix is the finaliser of SplitMix64, which spreads any change of x over all bits.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

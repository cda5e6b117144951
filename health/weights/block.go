package weights

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/gonum"
)

// blas is used through its operations on vectors, which keep to the calling goroutine.
var blas gonum.Implementation

// block has the tensors of one block of the Llama family.
type block struct {
	config                     *configFile
	window                     int
	attentionNorm, feedingNorm tensor
	query, key, value, output  linear
	// A block without experts has one, and no router.
	experts []expert
	router  *linear
}

// expert is a gated feed-forward layer.
type expert struct{ gate, up, down linear }

func (f *Folder) block(index int) (*block, error) {
	c := &f.config
	finder := f.finder(fmt.Sprintf("layers.%d.", index))
	projection := finder.linear
	if c.AttentionBias || c.Architecture == "qwen2" {
		projection = finder.biased
	}
	b := &block{
		config:        c,
		window:        c.window(index),
		attentionNorm: finder.tensor("input_layernorm.weight", c.Hidden),
		feedingNorm:   finder.tensor("post_attention_layernorm.weight", c.Hidden),
		query:         projection("self_attn.q_proj", c.Heads*c.HeadSize, c.Hidden),
		key:           projection("self_attn.k_proj", c.KeyValueHeads*c.HeadSize, c.Hidden),
		value:         projection("self_attn.v_proj", c.KeyValueHeads*c.HeadSize, c.Hidden),
		output:        finder.linear("self_attn.o_proj", c.Hidden, c.Heads*c.HeadSize),
	}
	addExpert := func(prefix, gate, up, down string) {
		b.experts = append(b.experts, expert{
			gate: finder.linear(prefix+gate, c.Intermediate, c.Hidden),
			up:   finder.linear(prefix+up, c.Intermediate, c.Hidden),
			down: finder.linear(prefix+down, c.Hidden, c.Intermediate),
		})
	}
	if c.Experts == 0 {
		addExpert("mlp.", "gate_proj", "up_proj", "down_proj")
		return b, finder.err
	}
	b.router = new(finder.linear("block_sparse_moe.gate", c.Experts, c.Hidden))
	for i := 0; i < c.Experts && finder.err == nil; i++ {
		addExpert(fmt.Sprintf("block_sparse_moe.experts.%d.", i), "w1", "w3", "w2")
	}
	return b, finder.err
}

// run adds the block's change to each token, and returns their margins if it has experts.
func (b *block) run(ctx context.Context, tokens [][]float32) (margins []float64, err error) {
	p := &pass{ctx: ctx, config: b.config}
	for i, change := range b.attend(p, p.normalise(b.attentionNorm, tokens)) {
		addScaled(tokens[i], 1, change)
	}
	normalised := p.normalise(b.feedingNorm, tokens)
	if b.router != nil {
		margins = b.mix(p, normalised, tokens)
		return margins, p.err
	}
	for i, change := range b.experts[0].feed(p, normalised) {
		addScaled(tokens[i], 1, change)
	}
	return nil, p.err
}

// attend lets each token look at itself and those before it.
func (b *block) attend(p *pass, tokens [][]float32) [][]float32 {
	c := b.config
	queries, keys, values := p.apply(b.query, tokens), p.apply(b.key, tokens), p.apply(b.value, tokens)
	c.Rotary.turn(queries, c.HeadSize)
	c.Rotary.turn(keys, c.HeadSize)
	part := func(token []float32, head int) []float32 { return token[head*c.HeadSize:][:c.HeadSize] }
	attended := newRows(len(tokens), c.Heads*c.HeadSize)
	for i := range tokens {
		first := max(i+1-cmp.Or(b.window, i+1), 0)
		shares := make([]float64, i+1-first)
		for head := range c.Heads {
			group := head / (c.Heads / c.KeyValueHeads)
			for j := range shares {
				shares[j] = float64(dot(part(queries[i], head), part(keys[first+j], group))) / math.Sqrt(float64(c.HeadSize))
			}
			softmax(shares)
			for j, share := range shares {
				addScaled(part(attended[i], head), share, part(values[first+j], group))
			}
		}
	}
	return p.apply(b.output, attended)
}

func (e expert) feed(p *pass, tokens [][]float32) [][]float32 {
	gates, inner := p.apply(e.gate, tokens), p.apply(e.up, tokens)
	for i := range tokens {
		for j, gate := range gates[i] {
			inner[i][j] *= gate / float32(1+math.Exp(-float64(gate)))
		}
	}
	return p.apply(e.down, inner)
}

// mix adds to sums what each token's experts make of it, and returns the tokens' margins. It reads no expert twice.
func (b *block) mix(p *pass, tokens, sums [][]float32) []float64 {
	margins := make([]float64, len(tokens))
	shares := make([]map[int]float64, len(tokens))
	for i, scores := range p.apply(*b.router, tokens) {
		shares[i], margins[i] = choose(scores, b.config.ExpertsPerToken)
	}
	for index, e := range b.experts {
		var takers []int
		var inputs [][]float32
		for i, token := range tokens {
			if _, taken := shares[i][index]; taken {
				takers = append(takers, i)
				inputs = append(inputs, token)
			}
		}
		for j, change := range e.feed(p, inputs) {
			addScaled(sums[takers[j]], shares[takers[j]][index], change)
		}
	}
	return margins
}

// choose returns the shares of the n experts with the best scores, and the margin of that choice, which is at most 1.
func choose(scores []float32, n int) (shares map[int]float64, margin float64) {
	ranked := make([]int, len(scores))
	for i := range ranked {
		ranked[i] = i
	}
	slices.SortStableFunc(ranked, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	best := make([]float64, n)
	for i := range best {
		best[i] = float64(scores[ranked[i]])
	}
	softmax(best)
	shares = map[int]float64{}
	for i, share := range best {
		shares[ranked[i]] = share
	}
	if n == len(scores) {
		return shares, 1
	}
	lead := float64(scores[ranked[n-1]] - scores[ranked[n]])
	return shares, min(lead/max(rootMeanSquare(scores, 0), 1e-30), 1)
}

// pass reads tensors for one computation. After its first error it reads no more, and its results are of no use.
type pass struct {
	ctx    context.Context
	config *configFile
	err    error
}

func (p *pass) eachRow(t tensor, rows int, use func(index int, row []float32)) {
	if p.err == nil {
		p.err = t.eachRow(p.ctx, 0, rows, use)
	}
}

// apply multiplies each token by the matrix, which it reads once.
func (p *pass) apply(l linear, tokens [][]float32) [][]float32 {
	if len(tokens) == 0 {
		return nil
	}
	outputs := l.weight.Shape[0]
	products := newRows(len(tokens), outputs)
	p.eachRow(l.weight, outputs, func(index int, row []float32) {
		for i, token := range tokens {
			products[i][index] = dot(row, token)
		}
	})
	if l.bias != nil {
		p.eachRow(*l.bias, 1, func(_ int, bias []float32) {
			for _, product := range products {
				addScaled(product, 1, bias)
			}
		})
	}
	return products
}

// normalise divides each token by its root mean square, and multiplies it by the gains.
func (p *pass) normalise(gains tensor, tokens [][]float32) [][]float32 {
	normalised := newRows(len(tokens), p.config.Hidden)
	p.eachRow(gains, 1, func(_ int, gains []float32) {
		for i, token := range tokens {
			size := float32(rootMeanSquare(token, p.config.NormEpsilon))
			for j, value := range token {
				normalised[i][j] = gains[j] * value / size
			}
		}
	})
	return normalised
}

func rootMeanSquare(values []float32, epsilon float64) float64 {
	return math.Sqrt(blas.Dsdot(len(values), values, 1, values, 1)/float64(len(values)) + epsilon)
}

func softmax(scores []float64) {
	top, sum := slices.Max(scores), 0.0
	for i := range scores {
		scores[i] = math.Exp(scores[i] - top)
		sum += scores[i]
	}
	blas.Dscal(len(scores), 1/sum, scores, 1)
}

func dot(a, b []float32) float32 { return blas.Sdot(len(a), a, 1, b, 1) }

func addScaled(sum []float32, factor float64, values []float32) {
	blas.Saxpy(len(sum), float32(factor), values, 1, sum, 1)
}

func newRows(rows, width int) [][]float32 {
	return slices.Collect(slices.Chunk(make([]float32, rows*width), width))
}

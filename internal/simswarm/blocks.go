package simswarm

import (
	"hash/fnv"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// block is one block of a simulated model. Like a real one it is a causal function: it adds to each value of a token
// a change that depends on that value, and one that depends on its mean over the tokens so far.
type block struct {
	uid, server string
	compute     Compute
	own, past   []float64
}

// memory is the cache of one block for one sequence.
type memory struct {
	tokens int
	sums   []float64
	// inputs is for Compute.Model.
	inputs []float32
}

func named(words ...string) *rand.Rand {
	hash := fnv.New64a()
	hash.Write([]byte(strings.Join(words, " ")))
	return seeded(hash.Sum64())
}

func (c Compute) affects(uid string) bool { return c.Blocks == nil || slices.Contains(c.Blocks, uid) }

func (c Compute) block(uid, server, adapter string) block {
	const fineTuning = 0.22 // how far a real fine-tune's blocks are from their model's
	weights := make([]float64, 2*c.hidden())
	add := func(size float64, source string) {
		random := named(uid, source)
		for i := range weights {
			weights[i] += size * random.NormFloat64()
		}
	}
	add(1, "")
	if c.Noise > 0 {
		add(c.Noise, "server "+server)
	}
	if c.Weights != "" && c.affects(uid) {
		add(fineTuning, "weights "+c.Weights)
	}
	if adapter != "" {
		add(fineTuning, "adapter "+adapter)
	}
	return block{uid: uid, server: server, compute: c, own: weights[:c.hidden()], past: weights[c.hidden():]}
}

// run changes the next tokens of a sequence in place.
func (b block) run(m *memory, states []float32) {
	if model := b.compute.Model; model != nil {
		index, _ := strconv.Atoi(b.uid[strings.LastIndex(b.uid, ".")+1:]) // a hosted block has a number
		m.inputs = append(m.inputs, states...)
		copy(states, model(index, m.inputs)[len(m.inputs)-len(states):])
		return
	}
	for token := range slices.Chunk(states, len(b.own)) {
		means, expert := m.add(token), b.expert(token)
		for i, value := range token {
			token[i] += float32(expert*b.own[i]*math.Tanh(float64(value)) + b.past[i]*math.Tanh(means[i]))
		}
	}
}

// expert returns 1, or -1 for a token that is misrouted.
func (b block) expert(token []float32) float64 {
	if b.compute.Misrouted > 0 && named(b.uid, b.server, strconv.Itoa(int(math.Float32bits(token[0])))).Float64() < b.compute.Misrouted {
		return -1
	}
	return 1
}

// add takes in a token, and returns the means so far.
func (m *memory) add(token []float32) []float64 {
	if m.sums == nil {
		m.sums = make([]float64, len(token))
	}
	m.tokens++
	means := make([]float64, len(token))
	for i, value := range token {
		m.sums[i] += float64(value)
		means[i] = m.sums[i] / float64(m.tokens)
	}
	return means
}

// backward turns the gradient of a sequence's outputs into that of its inputs, in place.
func (b block) backward(inputs, gradient []float32) {
	slope := func(x float64) float64 { return 1 - math.Pow(math.Tanh(x), 2) }
	var (
		m     memory
		means [][]float64
	)
	tokens := slices.Collect(slices.Chunk(inputs, len(b.own)))
	for _, token := range tokens {
		means = append(means, m.add(token))
	}
	throughMeans := make([]float64, len(b.own))
	for t, token := range slices.Backward(tokens) {
		row, expert := gradient[t*len(token):], b.expert(token)
		for i, value := range token {
			g := float64(row[i])
			throughMeans[i] += g * b.past[i] * slope(means[t][i]) / float64(t+1)
			row[i] = float32(g*(1+expert*b.own[i]*slope(float64(value))) + throughMeans[i])
		}
	}
}

package trial

import (
	cryptorand "crypto/rand"
	"crypto/sha256"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/x448/float16"

	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/health/session"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// commonTokens is how many token IDs any vocabulary has.
const commonTokens = 100

func newSeed() []byte { return []byte(cryptorand.Text()) }

// generator returns numbers that nobody can foresee without the seed. Each purpose has its own.
func generator(seed []byte, purpose string) *rand.Rand {
	return rand.New(rand.NewChaCha8(sha256.Sum256(slices.Concat(seed, []byte(purpose))))) //nolint:gosec // ChaCha8 is a secure generator
}

// between draws a number from least to most.
func between(least, most int) int { return least + generator(newSeed(), "").IntN(most-least+1) }

// form is what some blocks take: token IDs, or hidden states of a width.
type form struct {
	ids    bool
	hidden int
}

// input makes tokens from a seed. Like real embeddings, their values are exact in every dtype.
func (f form) input(seed []byte, tokens int) session.States {
	random := generator(seed, "input")
	if f.ids {
		ids := make([]uint32, tokens)
		for i := range ids {
			ids[i] = 1 + random.Uint32N(commonTokens-1)
		}
		return session.States{IDs: ids}
	}
	size, values := 0.5+0.7*random.Float64(), make([]float32, tokens*f.hidden)
	for i := range values {
		bfloat := wire.BFloat16(uint16(math.Float32bits(float32(size*random.NormFloat64())) >> 16))
		values[i] = float16.Fromfloat32(bfloat).Float32()
	}
	return session.States{Values: values, Width: f.hidden}
}

// row is one token's output, with its input if the blocks add their change to that.
type row struct{ in, out []float32 }

// rowsOf pairs an output with its input.
func rowsOf(in, out session.States) []row {
	rows := make([]row, out.Tokens())
	for i := range rows {
		rows[i].out = out.Slice(i, i+1).Values
		if in.IDs == nil && !out.Logits {
			rows[i].in = in.Slice(i, i+1).Values
		}
	}
	return rows
}

func (r row) change(i int) float64 {
	if r.in == nil {
		return float64(r.out[i])
	}
	return float64(r.out[i]) - float64(r.in[i])
}

// lengthOf returns the length of a vector of n values. That of finite float32s can overflow.
func lengthOf(n int, value func(i int) float64) float32 {
	var squares float64
	for i := range n {
		v := value(i)
		squares += v * v
	}
	return float32(min(math.Sqrt(squares), math.MaxFloat32))
}

func length(values []float32) float32 {
	return lengthOf(len(values), func(i int) float64 { return float64(values[i]) })
}

func (r row) gapTo(other row) seen.Gap {
	gap := seen.Gap{
		Distance: math.MaxFloat32,
		Change:   max(lengthOf(len(r.out), r.change), lengthOf(len(other.out), other.change)),
		Length:   max(length(r.out), length(other.out)),
	}
	if len(r.out) == len(other.out) {
		gap.Distance = lengthOf(len(r.out), func(i int) float64 { return float64(r.out[i]) - float64(other.out[i]) })
	}
	return gap
}

// gapsBetween compares two outputs for the same tokens, as far back from the last as both go.
func gapsBetween(a, b []row) seen.Attempt {
	const kept = 4
	var attempt seen.Attempt
	for back := min(len(a), len(b)); back > 0; back-- {
		gap := a[len(a)-back].gapTo(b[len(b)-back])
		if gap.Relative() >= attempt.Widest.Relative() {
			attempt.Widest = gap
		}
		if back <= kept {
			attempt.Gaps = append(attempt.Gaps, gap)
		}
	}
	return attempt
}

// answerOf sketches the output for a question's input. The sketch is as secret as that.
func answerOf(seed []byte, precision seen.Precision, in, out session.States) seen.Answer {
	answer := seen.Answer{Precision: precision, Width: out.Width}
	random := generator(seed, "sketch")
	for _, r := range rowsOf(in, out) {
		var buckets [seen.SketchLength]float64
		for i := range r.out {
			draw := random.Uint64()
			sign := float64(draw>>63)*2 - 1
			buckets[draw%seen.SketchLength] += sign * r.change(i)
		}
		token := seen.Print{Change: lengthOf(len(r.out), r.change), Length: length(r.out)}
		for _, sum := range buckets {
			const largest = 1e38
			token.Sketch = wire.AppendBFloat16(token.Sketch, float32(min(max(sum, -largest), largest)))
		}
		answer.Tokens = append(answer.Tokens, token)
	}
	return answer
}

func finite(values []float32) bool {
	return !slices.ContainsFunc(values, func(v float32) bool { return math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) })
}

// coarse reports whether values have been through 16 bits, which leaves their last ones zero.
func coarse(values []float32) bool {
	return !slices.ContainsFunc(values, func(v float32) bool { return math.Float32bits(v)&0x1fff != 0 })
}

// fraction draws a number from 0 up to 1.
func fraction() float64 { return generator(newSeed(), "").Float64() }

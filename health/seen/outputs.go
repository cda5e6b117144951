package seen

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// Precision is a server's announced torch_dtype and quant_type. Each is empty if it was not announced.
type Precision struct {
	Dtype string `json:"dtype,omitempty"`
	Quant string `json:"quant,omitempty"`
}

// FullPrecision is that of the monitor's own arithmetic.
var FullPrecision = Precision{Dtype: "float32", Quant: "none"}

func (p Precision) dtype() string { return strings.TrimPrefix(strings.ToLower(p.Dtype), "torch.") }

// Full reports whether the server computes in float32, on weights that are not quantised.
func (p Precision) Full() bool {
	return Precision{Dtype: p.dtype(), Quant: strings.ToLower(p.Quant)} == FullPrecision
}

// errorBound returns how far from the exact result an honest server of this precision can be, for one block:
// so much of the block's change to its input, plus so much of the whole output, which is rounded to the dtype.
// What is not announced or not known is taken for the coarsest.
//
// The bounds come from the 30 single blocks of SmolLM2-135M against float32, on a CPU, with quantisation emulated by rounding.
// The relative errors were 0.003 to 0.009 for bfloat16, 0.010 to 0.027 for int8 and 0.11 to 0.26 for nf4.
// Its -Instruct fine-tune was 0.06 to 0.60 away, and a block with one scrambled matrix 0.55 to 1.40.
func (p Precision) errorBound() (ofChange, ofOutput float64) {
	switch p.dtype() {
	case "float32", "float64", "float16": // a float32 server can compress its replies to float16
		ofChange, ofOutput = 0.015, 1.0/(1<<10)
	default:
		ofChange, ofOutput = 0.05, 1.0/(1<<7)
	}
	switch strings.ToLower(p.Quant) {
	case "none":
	case "int8":
		ofChange = 0.12
	default:
		ofChange = 0.5
	}
	return ofChange, ofOutput
}

// Gap is how far apart two outputs for one token are.
type Gap struct {
	Distance float32 `json:"distance"`
	// Change is the length of output less input, and Length that of the output, each the larger of the two.
	// The input itself passes through a block, and would hide any difference.
	Change float32 `json:"change"`
	Length float32 `json:"length"`
}

// Relative returns the distance as a share of the change.
func (g Gap) Relative() float64 { return float64(g.Distance) / max(float64(g.Change), 1e-30) }

// exceeds reports whether the gap is more than honest servers of two precisions leave after so many blocks.
// The errors of the servers and of the blocks are independent, so they add as squares.
func (g Gap) exceeds(a, b Precision, numBlocks int) bool {
	const unrelated = 0.8 // outputs that have nothing in common are about 1.4 apart
	growth := math.Sqrt(float64(numBlocks))
	aChange, aOutput := a.errorBound()
	bChange, bOutput := b.errorBound()
	ofChange := min(growth*math.Hypot(aChange, bChange), unrelated)
	ofOutput := growth * math.Hypot(aOutput, bOutput)
	return float64(g.Distance) > ofChange*float64(g.Change)+ofOutput*float64(g.Length)
}

// SketchLength gives a token's distance to within about 12%, as one standard deviation.
const SketchLength = 32

// Print stands for what blocks made of one token, in a size that does not depend on the model's.
type Print struct {
	// Change and Length are as in a Gap.
	Change float32 `json:"change"`
	Length float32 `json:"length"`
	// Sketch is a count sketch of output less input, in bfloat16. It keeps the distances between outputs.
	Sketch []byte `json:"sketch"`
	// Margin says how clearly the token's experts were chosen, from 0 to 1. Only the weights tell, and without experts it is 1.
	Margin float32 `json:"margin,omitempty"`
}

func (p Print) sum(i int) float64 {
	return float64(wire.BFloat16(binary.LittleEndian.Uint16(p.Sketch[2*i:])))
}

func (p Print) gapTo(other Print) Gap {
	gap := Gap{Distance: math.MaxFloat32, Change: max(p.Change, other.Change), Length: max(p.Length, other.Length)}
	if len(p.Sketch) != len(other.Sketch) {
		return gap
	}
	var squares float64
	for i := range len(p.Sketch) / 2 {
		apart := p.sum(i) - other.sum(i)
		squares += apart * apart
	}
	gap.Distance = float32(min(math.Sqrt(squares), math.MaxFloat32))
	return gap
}

// Limits on what is kept for one run of blocks. Honest servers give about one answer for each precision.
const (
	MaxQuestions = 8
	MaxAnswers   = 64
)

// WeightsTag stands for the model's own weights among the givers of an answer.
const WeightsTag = 0

// Question is one input that the servers of some blocks are all given.
type Question struct {
	// Range is one block, or a whole span where servers run no less.
	blocks.Range
	// Seed is the secret from which the input is made. Drawn is when that was chosen, and Put when it was last put to use.
	Seed    []byte    `json:"seed,omitempty"`
	Drawn   time.Time `json:"drawn"`
	Put     time.Time `json:"put"`
	Answers []Answer  `json:"answers,omitempty"`
}

// AnswerOf returns the index of the answer that a server gave, or -1.
func (q Question) AnswerOf(tag int) int {
	return slices.IndexFunc(q.Answers, func(a Answer) bool { return slices.Contains(a.Tags, tag) })
}

// Answer is what one or more servers of one precision gave for a Question.
type Answer struct {
	// Tags are those of the servers' trials. WeightsTag stands alone.
	Tags      []int     `json:"tags"`
	Precision Precision `json:"precision"`
	// Width is the number of values for a token.
	Width  int     `json:"width"`
	Tokens []Print `json:"tokens"`
}

func (a Answer) comparable(other Answer) bool {
	return a.Width == other.Width && len(a.Tokens) == len(other.Tokens)
}

// Apart returns the median relative distance of two answers' tokens. It is infinite for different shapes.
func (a Answer) Apart(other Answer) float64 {
	if !a.comparable(other) {
		return math.Inf(1)
	}
	distances := make([]float64, len(a.Tokens))
	for i, token := range a.Tokens {
		distances[i] = token.gapTo(other.Tokens[i]).Relative()
	}
	slices.Sort(distances)
	return distances[len(distances)/2]
}

// Agrees reports whether two honest servers could have given both answers, for so many blocks.
// In a mixture of experts, rounding can send a token to another expert. So one token that differs counts only
// if that is ruled out. Otherwise all must, except that the first, which attends to no other, can hide a fault.
func (a Answer) Agrees(other Answer, numBlocks int) bool {
	if !a.comparable(other) {
		return false
	}
	const clearMargin = 4 // times the error that a precision allows
	ownError, _ := a.Precision.errorBound()
	otherError, _ := other.Precision.errorBound()
	someAgree := false
	for i, token := range a.Tokens {
		margin := float64(max(token.Margin, other.Tokens[i].Margin))
		sameExperts := margin > clearMargin*max(ownError, otherError) || (a.Precision.Full() && other.Precision.Full())
		switch differs := token.gapTo(other.Tokens[i]).exceeds(a.Precision, other.Precision, numBlocks); {
		case differs && sameExperts:
			return false
		case !differs && (i > 0 || len(a.Tokens) == 1):
			someAgree = true
		}
	}
	return someAgree
}

// Same reports whether two answers are close enough for one to stand for both.
func (a Answer) Same(other Answer) bool {
	if a.Precision != other.Precision || !a.comparable(other) {
		return false
	}
	unquantised := Precision{Dtype: a.Precision.Dtype, Quant: "none"}
	for i, token := range a.Tokens {
		gap := token.gapTo(other.Tokens[i])
		gap.Distance *= 2
		if gap.exceeds(unquantised, unquantised, 1) {
			return false
		}
	}
	return true
}

package trial

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// Precision is a server's announced torch_dtype and quant_type. Each is empty if it was not announced.
type Precision struct {
	Dtype string `json:"dtype,omitempty"`
	Quant string `json:"quant,omitempty"`
}

// errorBound returns how far from the exact result an honest server of this precision can be, for one block:
// so much of the block's change to its input, plus so much of the whole output, which is rounded to the dtype.
// What is not announced or not known is taken for the coarsest. docs/inference.md has the calibration.
func (p Precision) errorBound() (ofChange, ofOutput float64) {
	switch strings.TrimPrefix(strings.ToLower(p.Dtype), "torch.") {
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

// sketchLength gives a distance to within about 6%, as one standard deviation.
const sketchLength = 128

// Fingerprint stands for what one block made of the fixed input, in a size that does not depend on the model's.
type Fingerprint struct {
	// Hidden is the model's hidden size.
	Hidden int `json:"hidden"`
	// Change is the length of output less input. The input itself passes through a block, and would hide any difference.
	Change float64 `json:"change"`
	// Length is that of the output.
	Length float64 `json:"length"`
	// Sketch is a count sketch of output less input, in bfloat16. It keeps the distances between outputs.
	Sketch []byte `json:"sketch"`
}

// input returns the hidden states that every trial sends. Stored fingerprints depend on these very numbers.
// They are multiples of 1/64 from -2 to 2, which every dtype holds exactly.
func input(tokens, hidden int) []float32 {
	random := rand.NewPCG(1, uint64(hidden))
	values := make([]float32, tokens*hidden)
	for i := range values {
		values[i] = float32(int(random.Uint64()%257)-128) / 64
	}
	return values
}

func fingerprint(hidden int, in, out []float32) Fingerprint {
	f := Fingerprint{Hidden: hidden}
	var buckets [sketchLength]float64
	random := rand.NewPCG(2, uint64(hidden))
	for i := range in {
		change, draw := float64(out[i])-float64(in[i]), random.Uint64()
		f.Change += change * change
		f.Length += float64(out[i]) * float64(out[i])
		sign := float64(draw>>63)*2 - 1
		buckets[draw%sketchLength] += sign * change
	}
	f.Change, f.Length = math.Sqrt(f.Change), math.Sqrt(f.Length)
	const largest = 1e38 // a sum of finite float32s can overflow
	for _, sum := range buckets {
		f.Sketch = wire.AppendBFloat16(f.Sketch, float32(min(max(sum, -largest), largest)))
	}
	return f
}

// distance estimates the length of the difference between two outputs. It is infinite for different shapes.
func (f Fingerprint) distance(other Fingerprint) float64 {
	if f.Hidden != other.Hidden || len(f.Sketch) != len(other.Sketch) {
		return math.Inf(1)
	}
	var squares float64
	for i := 0; i+2 <= len(f.Sketch); i += 2 {
		a, b := wire.BFloat16(binary.LittleEndian.Uint16(f.Sketch[i:])), wire.BFloat16(binary.LittleEndian.Uint16(other.Sketch[i:]))
		squares += math.Pow(float64(a)-float64(b), 2)
	}
	return math.Sqrt(squares)
}

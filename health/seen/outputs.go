package seen

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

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

// SketchLength gives a distance to within about 6%, as one standard deviation.
const SketchLength = 128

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

// Distance estimates the length of the difference between two outputs. It is infinite for different shapes.
func (f Fingerprint) Distance(other Fingerprint) float64 {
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

// MaxOutputs is how many distinct outputs of one block are kept. Honest servers need about one for each precision.
const MaxOutputs = 16

// Output is what one or more servers of one precision give for a block.
type Output struct {
	// ID is unique within the block, and above 0.
	ID        int       `json:"id"`
	Precision Precision `json:"precision"`
	Fingerprint
	// PeerID is the server that gave it first, and Seen is when one last did.
	PeerID string    `json:"peer_id"`
	Seen   time.Time `json:"seen"`
}

// tolerance is the distance that two honest servers stay within. Their errors are independent, so they add as squares.
func (o Output) tolerance(other Output) float64 {
	change, length := max(o.Change, other.Change), max(o.Length, other.Length)
	bound := func(p Precision) float64 {
		ofChange, ofOutput := p.errorBound()
		return ofChange*change + ofOutput*length
	}
	return math.Hypot(bound(o.Precision), bound(other.Precision))
}

// Agrees reports whether two honest servers could have given both outputs.
func (o Output) Agrees(other Output) bool { return o.Distance(other.Fingerprint) <= o.tolerance(other) }

// Same reports whether two outputs are close enough for one to stand for both.
func (o Output) Same(other Output) bool {
	exact := func(o Output) Output {
		o.Precision.Quant = "none"
		return o
	}
	return o.Precision == other.Precision && o.Distance(other.Fingerprint) <= exact(o).tolerance(exact(other))/2
}

// Givers returns, by block and then by output ID, the sorted peer IDs of the chosen servers that give it.
func (m ModelTrials) Givers(chosen func(peerID string, s ServerTrial) bool) map[int]map[int][]string {
	givers := map[int]map[int][]string{}
	for _, id := range slices.Sorted(maps.Keys(m.Servers)) {
		s := m.Servers[id]
		if !chosen(id, s) {
			continue
		}
		for i, output := range s.Outputs {
			if output == 0 {
				continue
			}
			if givers[s.Start+i] == nil {
				givers[s.Start+i] = map[int][]string{}
			}
			givers[s.Start+i][output] = append(givers[s.Start+i][output], id)
		}
	}
	return givers
}

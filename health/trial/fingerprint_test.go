package trial

import (
	"crypto/sha256"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// A stored fingerprint is compared with new ones, so a change of the input or the sketch would blame every sole server.
func TestFingerprintsStayTheSameBetweenReleases(t *testing.T) {
	in := input(compareTokens, 64)
	out := make([]float32, len(in))
	for i, value := range in {
		out[i] = 3 * value
	}
	const want = "14b408452c0f7da4"
	if got := fmt.Sprintf("%.8x", sha256.Sum256(fingerprint(64, in, out).Sketch)); got != want {
		t.Errorf("the sketch's digest is %s, want %s", got, want)
	}
}

// In a large model a block can add very little to its input, and rounding the sum to bfloat16 then outweighs every other error.
func TestRoundingAloneIsNeverBlamedAndAFineTuneIs(t *testing.T) {
	const hidden = 2048
	in := input(compareTokens, hidden)
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		scale := math.Pow(10, 4*random.Float64()-3)
		exact, rounded, tuned := make([]float32, len(in)), make([]float32, len(in)), make([]float32, len(in))
		for i := range in {
			exact[i] = in[i] + float32(scale*random.NormFloat64())
			rounded[i] = wire.BFloat16(uint16((math.Float32bits(exact[i]) + 1<<15) >> 16))
			tuned[i] = exact[i] + float32(0.2*scale*random.NormFloat64())
		}
		output := func(dtype string, out []float32) seen.Output {
			return seen.Output{Precision: seen.Precision{Dtype: dtype, Quant: "none"}, Fingerprint: fingerprint(hidden, in, out)}
		}
		if !output("float32", exact).Agrees(output("bfloat16", rounded)) {
			t.Errorf("a change of %.3g: rounding is blamed", scale)
		}
		if scale > 0.02 && output("float32", exact).Agrees(output("float32", tuned)) {
			t.Errorf("a change of %.3g: the fine-tune passes", scale)
		}
	}
}

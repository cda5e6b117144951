package trial

import (
	"math"
	"math/rand/v2"

	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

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

func fingerprint(hidden int, in, out []float32) seen.Fingerprint {
	f := seen.Fingerprint{Hidden: hidden}
	var buckets [seen.SketchLength]float64
	random := rand.NewPCG(2, uint64(hidden))
	for i := range in {
		change, draw := float64(out[i])-float64(in[i]), random.Uint64()
		f.Change += change * change
		f.Length += float64(out[i]) * float64(out[i])
		sign := float64(draw>>63)*2 - 1
		buckets[draw%seen.SketchLength] += sign * change
	}
	f.Change, f.Length = math.Sqrt(f.Change), math.Sqrt(f.Length)
	const largest = 1e38 // a sum of finite float32s can overflow
	for _, sum := range buckets {
		f.Sketch = wire.AppendBFloat16(f.Sketch, float32(min(max(sum, -largest), largest)))
	}
	return f
}

package weights

import (
	"cmp"
	"math"
	"slices"
)

// rotaryConfig says how queries and keys are turned by their position.
type rotaryConfig struct {
	Kind    string  `json:"rope_type"`
	OldKind string  `json:"type"`
	Theta   float64 `json:"rope_theta"`
	Factor  float64 `json:"factor"`
	// Positions is the length on which the model was trained before it was scaled.
	Positions float64 `json:"original_max_position_embeddings"`

	// These are llama3's.
	LowFactor  float64 `json:"low_freq_factor"`
	HighFactor float64 `json:"high_freq_factor"`

	// These are yarn's.
	BetaFast        float64 `json:"beta_fast"`
	BetaSlow        float64 `json:"beta_slow"`
	AttentionFactor float64 `json:"attention_factor"`
}

// known includes dynamic scaling, which changes nothing within the length on which the model was trained.
func (r *rotaryConfig) known() bool {
	return slices.Contains([]string{"default", "dynamic", "linear", "llama3", "yarn"}, r.Kind)
}

// frequency returns the angle for each position by which a head's pair of values is turned.
func (r *rotaryConfig) frequency(pair, headSize int) float64 {
	plain := math.Pow(r.Theta, -2*float64(pair)/float64(headSize))
	var scaled float64 // the share that is slowed by Factor
	switch r.Kind {
	case "linear":
		scaled = 1
	case "llama3":
		turns := r.Positions * plain / (2 * math.Pi)
		scaled = 1 - ramp(turns, r.LowFactor, r.HighFactor)
	case "yarn":
		pairWith := func(turns float64) float64 {
			return float64(headSize) * math.Log(r.Positions/(2*math.Pi*turns)) / (2 * math.Log(r.Theta))
		}
		first := max(math.Floor(pairWith(cmp.Or(r.BetaFast, 32))), 0)
		last := min(math.Ceil(pairWith(cmp.Or(r.BetaSlow, 1))), float64(headSize-1))
		scaled = ramp(float64(pair), first, last)
	}
	return plain * (1 - scaled + scaled/r.Factor)
}

// ramp rises from 0 at low to 1 at high.
func ramp(x, low, high float64) float64 {
	return min(max((x-low)/max(high-low, 0.001), 0), 1)
}

// turn rotates each head of each token in place. The first token has the position 0.
func (r *rotaryConfig) turn(tokens [][]float32, headSize int) {
	gain := 1.0
	if r.Kind == "yarn" {
		gain = cmp.Or(r.AttentionFactor, 0.1*math.Log(r.Factor)+1)
	}
	half := headSize / 2
	for pair := range half {
		frequency := r.frequency(pair, headSize)
		for position, token := range tokens {
			sin, cos := math.Sincos(frequency * float64(position))
			for head := range slices.Chunk(token, headSize) {
				a, b := gain*float64(head[pair]), gain*float64(head[pair+half])
				head[pair] = float32(a*cos - b*sin)
				head[pair+half] = float32(b*cos + a*sin)
			}
		}
	}
}

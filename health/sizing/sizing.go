// Package sizing works out how many of a model's blocks fit on a GPU, by the rule of Petals' server, and what they download.
package sizing

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/swarmvitals/swarmvitals/health/weights"
)

// GiB is the unit in which people give a GPU's memory.
const GiB = 1 << 30

// Quantisation is how a server stores weights on its GPU, under Petals' names.
type Quantisation string

// The quantisations. NF4 is Petals' default on a CUDA device.
const (
	NF4         Quantisation = "nf4"
	Int8        Quantisation = "int8"
	Unquantised Quantisation = "none"
)

// ErrQuantisation marks any other.
var ErrQuantisation = errors.New("the quantisation must be nf4, int8 or none")

// Known reports whether it is one of the quantisations.
func (q Quantisation) Known() bool { return q.bytes() > 0 }

// bytes returns the size of one parameter.
func (q Quantisation) bytes() float64 {
	return map[Quantisation]float64{NF4: 4.25 / 8, Int8: 1, Unquantised: halfBytes}[q]
}

const (
	// Petals keeps 2 GiB free for backward passes at BLOOM's hidden size, and in proportion at others.
	reservePerHidden = 2.0 * GiB / 14336
	// overhead is for quantisation tables and the like.
	overhead = 1.01
	// halfBytes is the size of a 16-bit number, in which Petals computes by default and models are published.
	halfBytes = 2
)

// ErrUnknownArchitecture marks a model whose blocks' parameters cannot be counted.
var ErrUnknownArchitecture = errors.New("the size of a block is not known")

// Server is how a server is set up. Each zero field but Memory is Petals' default.
type Server struct {
	// Memory is the GPU's, in GiB.
	Memory       float64
	Quantisation Quantisation
	// CacheTokens is the attention cache for each block.
	CacheTokens int
}

// Blocks returns how many blocks the server would choose to hold, which is 0 if not one fits.
// Adapters are left out, since only their own files tell their size.
func Blocks(model weights.Config, s Server) (int, error) {
	parameters, err := parameters(model)
	if err != nil {
		return 0, err
	}
	bytesEach := cmp.Or(s.Quantisation, NF4).bytes()
	if bytesEach == 0 {
		return 0, ErrQuantisation
	}
	perBlock := math.Round(parameters*bytesEach*overhead) + cacheBytes(model, s.CacheTokens)
	room := s.Memory*GiB - reservePerHidden*float64(model.Hidden)
	return int(min(max(room/perBlock, 0), float64(model.Blocks))), nil
}

// Download returns the least that a server downloads for some blocks, in bytes. Files are not quantised, and come whole.
func Download(model weights.Config, blocks int) (int64, error) {
	parameters, err := parameters(model)
	return int64(min(parameters*halfBytes*float64(blocks), math.MaxInt64/2)), err
}

func cacheBytes(model weights.Config, tokens int) float64 {
	groups := model.Heads / model.KeyValueHeads
	if model.Architecture == "mixtral" { // Petals sizes its cache as if its attention were not grouped
		groups = 1
	}
	if groups > 1 {
		tokens = cmp.Or(tokens, 16384)
	}
	tokens = cmp.Or(tokens, 4096)
	return math.Floor(2*float64(model.Hidden)*float64(tokens)/float64(groups)) * halfBytes
}

// parameters counts those of one block.
func parameters(model weights.Config) (float64, error) {
	hidden, inner := float64(model.Hidden), float64(model.Intermediate)
	queries := float64(model.Heads) * float64(model.HeadSize)
	projected := queries + 2*float64(model.KeyValueHeads)*float64(model.HeadSize)
	attention := hidden*projected + queries*hidden
	switch model.Architecture {
	case "llama", "mistral":
		if model.AttentionBias {
			attention += projected + hidden
		}
		return attention + 3*hidden*inner + 2*hidden, nil
	case "qwen2":
		return attention + projected + 3*hidden*inner + 2*hidden, nil
	case "mixtral":
		expert := 3*hidden*inner + hidden // with its row of the router
		return attention + float64(model.Experts)*expert + 2*hidden, nil
	case "bloom", "falcon":
		const perNorm = 2 // a weight and a bias
		count := attention + 2*hidden*inner + perNorm*hidden
		if model.Architecture == "bloom" || model.NewDecoder || !model.ParallelAttention {
			count += perNorm * hidden
		}
		if model.Architecture == "bloom" || model.Bias {
			count += projected + inner + 2*hidden
		}
		return count, nil
	default:
		return 0, fmt.Errorf("%w for the architecture %.40q", ErrUnknownArchitecture, model.Architecture)
	}
}

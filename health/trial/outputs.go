package trial

import (
	"math"
	"slices"
	"time"
)

const (
	// memory is how long an output is remembered once no server gives it.
	memory = 7 * 24 * time.Hour
	// maxOutputs is how many distinct outputs of one block are kept. Honest servers need about one for each precision.
	maxOutputs = 16
)

// Output is what one or more servers of one precision give for a block.
type Output struct {
	// ID is unique within the block, and above 0.
	ID        int       `json:"id"`
	Precision Precision `json:"precision"`
	Fingerprint
	// PeerID is the server that gave it first, and Seen is when one last did.
	PeerID string    `json:"peer_id"`
	Seen   time.Time `json:"seen"`
	// Trusted means that nothing spoke against it when it was first seen, or that it has won a vote since.
	// Only a trusted output counts once its servers have left.
	Trusted bool `json:"trusted,omitempty"`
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

func (o Output) agrees(other Output) bool { return o.distance(other.Fingerprint) <= o.tolerance(other) }

// same reports whether two outputs are close enough for one to stand for both.
func (o Output) same(other Output) bool {
	exact := func(o Output) Output {
		o.Precision.Quant = "none"
		return o
	}
	return o.Precision == other.Precision && o.distance(other.Fingerprint) <= exact(o).tolerance(exact(other))/2
}

// output returns the block's Output with this ID, or nil.
func (m Model) output(block, id int) *Output {
	if i := slices.IndexFunc(m.Outputs[block], func(o Output) bool { return o.ID == id }); i >= 0 {
		return &m.Outputs[block][i]
	}
	return nil
}

// remember notes that a server gave this output for a block, and returns the ID that stands for it.
// That is 0 if the block has too many distinct outputs already. The Model's maps must be the caller's own.
func (m Model) remember(block int, output Output) int {
	outputs := slices.Clone(m.Outputs[block])
	if i := slices.IndexFunc(outputs, output.same); i >= 0 {
		outputs[i].Seen = output.Seen
		m.Outputs[block] = outputs
		return outputs[i].ID
	}
	if len(outputs) >= maxOutputs {
		return 0
	}
	output.ID, output.Trusted = 1, true
	for _, known := range outputs {
		output.ID = max(output.ID, known.ID+1)
		output.Trusted = output.Trusted && (!known.Trusted || known.agrees(output))
	}
	m.Outputs[block] = append(outputs, output)
	return output.ID
}

// settle brings the trust in each output into line with the present votes, and forgets the outputs that no server gives
// and that are untrusted or old. The Model's maps must be the caller's own.
func (m Model) settle(now time.Time) {
	given := m.givers(func(string, Server) bool { return true })
	voting := m.givers(func(_ string, s Server) bool { return s.votes() })
	for block, outputs := range m.Outputs {
		var kept []Output
		for _, o := range outputs {
			switch worst := (ballot{outputs, voting[block]}).strongestRival(o); {
			case worst.rival != nil && worst.margin() < 0 && !worst.remembered:
				o.Trusted = false
			case len(voting[block][o.ID]) > 0 && (worst.rival == nil || worst.margin() > 0):
				o.Trusted = true
			}
			if len(given[block][o.ID]) > 0 || (o.Trusted && now.Sub(o.Seen) < memory && len(outputs) < maxOutputs) {
				kept = append(kept, o)
			}
		}
		if m.Outputs[block] = kept; len(kept) == 0 {
			delete(m.Outputs, block)
		}
	}
}

package trial

import (
	"slices"

	"github.com/swarmvitals/swarmvitals/health/seen"
)

// outputOf returns the block's Output with this ID, or nil.
func outputOf(m *seen.ModelTrials, block, id int) *seen.Output {
	if i := slices.IndexFunc(m.Outputs[block], func(o seen.Output) bool { return o.ID == id }); i >= 0 {
		return &m.Outputs[block][i]
	}
	return nil
}

// remember notes that a server gave this output for a block, and returns the ID that stands for it.
// That is 0 if the block has too many distinct outputs already. The maps must be the caller's own.
func remember(m *seen.ModelTrials, block int, output seen.Output) int {
	outputs := slices.Clone(m.Outputs[block])
	if i := slices.IndexFunc(outputs, output.Same); i >= 0 {
		outputs[i].Seen = output.Seen
		m.Outputs[block] = outputs
		return outputs[i].ID
	}
	if len(outputs) >= seen.MaxOutputs {
		return 0
	}
	output.ID = 1
	for _, known := range outputs {
		output.ID = max(output.ID, known.ID+1)
	}
	m.Outputs[block] = append(outputs, output)
	return output.ID
}

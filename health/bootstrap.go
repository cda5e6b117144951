package health

import (
	"slices"

	"github.com/swarmvitals/swarmvitals/health/finding"
)

// Outcome says whether the peer answered. It is NotChecked if the monitor dialled none of its addresses,
// or if its own trouble may be why no answer came.
func (b *Bootstrap) Outcome() Outcome {
	switch {
	case b.Online:
		return Passed
	case slices.ContainsFunc(b.Findings, func(f finding.Finding) bool { return f.Code == finding.NotChecked }):
		return NotChecked
	default:
		return Failed
	}
}

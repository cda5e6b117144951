package trial

import (
	"slices"
	"testing"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

func TestABlockWithoutAnOutputDoesNotStopTheRotation(t *testing.T) {
	s := seen.ServerTrial{Range: blocks.Range{Start: 10, End: 15}, Outputs: []int{1, 1, 0, 1, 1}}
	var asked []int
	for range rounds {
		asked = append(asked, nextBlocks(&s)...)
	}
	if got := slices.Compact(slices.Sorted(slices.Values(asked))); !slices.Equal(got, []int{10, 11, 12, 13, 14}) {
		t.Errorf("in %d rounds it asked for %v", rounds, asked)
	}
}

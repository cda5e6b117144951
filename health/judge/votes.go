package judge

import (
	"maps"
	"slices"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// difference says on which blocks one server's output is not that of the others.
type difference struct {
	// outvoted are those of the blocks on which more servers agree with each other than with it.
	blocks, outvoted []blocks.Range
	// others are a few of the servers that it differs from, sorted.
	others []string
	// largest is the largest distance, as a share of the block's change to its input. It is infinite for another hidden size.
	largest float64
}

// comparison is what the outputs of a model's servers say of each other. Its maps are by peer ID.
type comparison struct {
	// agree has the servers of which some block was compared with another server's, and did not differ.
	agree  map[string]bool
	differ map[string]*difference
}

// namedOthers is how many servers a difference names.
const namedOthers = 3

// compareOutputs holds a vote on each block among some servers. Nobody is blamed on the word of any other.
// A server differs if as many servers contradict it as support it, so of two that disagree, both do.
func compareOutputs(trials seen.ModelTrials, votes func(peerID string) bool) comparison {
	c := comparison{agree: map[string]bool{}, differ: map[string]*difference{}}
	voting := trials.Givers(func(id string, _ seen.ServerTrial) bool { return votes(id) })
	for _, block := range slices.Sorted(maps.Keys(voting)) {
		b := ballot{trials.Outputs[block], voting[block]}
		for _, o := range b.outputs {
			worst := b.strongestRival(o)
			for _, id := range b.givers[o.ID] {
				if worst.rival != nil && worst.margin() <= 0 {
					c.noteDifference(id, block, o, worst)
				} else if len(b.givers) > 1 || len(b.givers[o.ID]) > 1 {
					c.agree[id] = true
				}
			}
		}
	}
	return c
}

func (c comparison) noteDifference(id string, block int, o seen.Output, lost vote) {
	if c.differ[id] == nil {
		c.differ[id] = &difference{}
	}
	d := c.differ[id]
	d.blocks = blocks.Append(d.blocks, block)
	d.largest = max(d.largest, o.Distance(lost.rival.Fingerprint)/max(o.Change, lost.rival.Change, 1e-30))
	if lost.margin() < 0 {
		d.outvoted = blocks.Append(d.outvoted, block)
	}
	others := slices.Compact(slices.Sorted(slices.Values(slices.Concat(d.others, lost.opponents))))
	d.others = others[:min(len(others), namedOthers)]
}

// ballot has the outputs of one block, and by output ID the servers that give each.
type ballot struct {
	outputs []seen.Output
	givers  map[int][]string
}

// vote is one output against a rival that it disagrees with.
type vote struct {
	rival        *seen.Output
	pro, against int
	// opponents are a few of the servers that vote against.
	opponents []string
}

func (v vote) margin() int { return v.pro - v.against }

// strongestRival returns the vote that goes worst for an output. Its rival is nil if nothing contradicts it.
func (b ballot) strongestRival(o seen.Output) vote {
	var worst vote
	for i := range b.outputs {
		rival := &b.outputs[i]
		if o.Agrees(*rival) || len(b.givers[rival.ID]) == 0 {
			continue
		}
		if v := b.count(o, rival); worst.rival == nil || v.margin() < worst.margin() {
			worst = v
		}
	}
	return worst
}

// count gives each server a vote if it can tell the two outputs apart. A coarse one that agrees with both cannot.
func (b ballot) count(o seen.Output, rival *seen.Output) vote {
	v := vote{rival: rival}
	for _, voter := range b.outputs {
		ids := b.givers[voter.ID]
		switch pro, against := voter.Agrees(o), voter.Agrees(*rival); {
		case pro && !against:
			v.pro += len(ids)
		case against && !pro:
			v.against += len(ids)
			v.opponents = append(v.opponents, ids[:min(len(ids), namedOthers)]...)
		}
	}
	return v
}

package ask

import (
	"slices"

	"github.com/swarmvitals/swarmvitals/health/judge"
)

// maxBatchChecks is how many batches are put to the judge, each of which costs as much as the question itself.
const maxBatchChecks = 24

// RollOut is a way to restart some servers without an outage.
type RollOut struct {
	Batches  [][]string `json:"batches" doc:"Peer IDs of the servers to stop, in groups that can each restart together once the one before is back."`
	HeldBack []string   `json:"held_back" doc:"Those in no batch. They are not safe to restart even alone, or were too many to work out."`
}

// PlanRollOut parts the servers that a change stops into batches, none of which WhatIf calls unsafe.
func PlanRollOut(r *judge.Report, c Change) RollOut {
	rollOut := RollOut{Batches: [][]string{}, HeldBack: []string{}}
	waiting, alone := proposeBatches(r, c)
	rollOut.HeldBack = append(rollOut.HeldBack, alone...)
	// The proposal knows only blocks and adapters. A batch that the judge refuses for another reason is halved.
	for checks := 0; len(waiting) > 0; checks++ {
		batch := waiting[0]
		waiting = waiting[1:]
		switch {
		case checks < maxBatchChecks && WhatIf(r, Change{Stop: batch, Added: c.Added, Only: c.Only}).Safety != Unsafe:
			rollOut.Batches = append(rollOut.Batches, batch)
		case checks < maxBatchChecks && len(batch) > 1:
			waiting = append(waiting, batch[:len(batch)/2], batch[len(batch)/2:])
		default:
			rollOut.HeldBack = append(rollOut.HeldBack, batch...)
		}
	}
	return rollOut
}

// proposeBatches joins the batches of all models by their number. A peer that counts for no block goes into the first.
func proposeBatches(r *judge.Report, c Change) (batches [][]string, alone []string) {
	const heldBack = -1
	stops, numbers := setOf(c.Stop), map[string]int{}
	for i := range r.Models {
		m := &r.Models[i]
		if c.Only != "" && m.Prefix != c.Only {
			continue
		}
		layout, servers := layoutWith(m, c)
		var spans []int
		for span, s := range servers {
			if stops[s.PeerID] {
				spans = append(spans, span)
			}
		}
		groups, sole := layout.Batches(spans)
		for number, group := range groups {
			for _, span := range group {
				if id := servers[span].PeerID; numbers[id] != heldBack {
					numbers[id] = number
				}
			}
		}
		for _, span := range sole {
			// What rests on servers in doubt is for the judge to weigh.
			numbers[servers[span].PeerID] = len(groups)
			if servers[span].Overlaps(singleRanges(m)) && len(c.Added) == 0 {
				numbers[servers[span].PeerID] = heldBack
			}
		}
	}
	for _, id := range c.Stop {
		number := numbers[id]
		if number == heldBack {
			alone = append(alone, id)
			continue
		}
		for len(batches) <= number {
			batches = append(batches, nil)
		}
		batches[number] = append(batches[number], id)
	}
	return slices.DeleteFunc(batches, func(batch []string) bool { return len(batch) == 0 }), alone
}

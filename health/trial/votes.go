package trial

import (
	"maps"
	"slices"
	"time"
)

// Difference says on which blocks one server's output is not that of the others.
type Difference struct {
	// Blocks are in order. Outvoted are those of them on which more servers agree with each other than with it.
	Blocks, Outvoted []int
	// Others are a few of the servers that it differs from, sorted.
	Others []string
	// Remembered is when an output that it differs from was last given, if no server gives one now.
	Remembered time.Time
	// Largest is the largest distance, as a share of the block's change to its input. It is infinite for another hidden size.
	Largest float64
}

// Comparison is what the outputs of a model's servers say of each other. Its maps are by peer ID.
type Comparison struct {
	// Agree has the servers of which some block was compared with another server's, present or past, and none differs.
	Agree  map[string]bool
	Differ map[string]*Difference
}

// namedOthers is how many servers a Difference names.
const namedOthers = 3

// Compare holds a vote on each block among the servers that passed and are online.
// A server differs if as many servers contradict it as support it, so of two that disagree, both do.
func (m Model) Compare(online func(peerID string) bool) Comparison {
	c := Comparison{Agree: map[string]bool{}, Differ: map[string]*Difference{}}
	voting := m.givers(func(id string, s Server) bool { return s.votes() && online(id) })
	for _, block := range slices.Sorted(maps.Keys(voting)) {
		b := ballot{m.Outputs[block], voting[block]}
		for _, o := range b.outputs {
			worst := b.strongestRival(o)
			for _, id := range b.givers[o.ID] {
				if worst.rival != nil && worst.margin() <= 0 {
					c.noteDifference(id, block, o, worst)
				} else if len(b.outputs) > 1 || len(b.givers[o.ID]) > 1 || o.PeerID != id {
					c.Agree[id] = true
				}
			}
		}
	}
	maps.DeleteFunc(c.Agree, func(id string, _ bool) bool { return c.Differ[id] != nil })
	return c
}

func (c Comparison) noteDifference(id string, block int, o Output, lost vote) {
	if c.Differ[id] == nil {
		c.Differ[id] = &Difference{}
	}
	d := c.Differ[id]
	d.Blocks = append(d.Blocks, block)
	d.Largest = max(d.Largest, o.distance(lost.rival.Fingerprint)/max(o.Change, lost.rival.Change, 1e-30))
	if lost.remembered {
		d.Remembered = lost.rival.Seen
		return
	}
	if lost.margin() < 0 {
		d.Outvoted = append(d.Outvoted, block)
	}
	others := slices.Compact(slices.Sorted(slices.Values(slices.Concat(d.Others, lost.opponents))))
	d.Others = others[:min(len(others), namedOthers)]
}

// givers returns, by block and then by output ID, the sorted peer IDs of the chosen servers that give it.
func (m Model) givers(chosen func(peerID string, s Server) bool) map[int]map[int][]string {
	givers := map[int]map[int][]string{}
	for _, id := range slices.Sorted(maps.Keys(m.Servers)) {
		s := m.Servers[id]
		if !chosen(id, s) {
			continue
		}
		for i, output := range s.Outputs {
			if output == 0 {
				continue
			}
			if givers[s.Start+i] == nil {
				givers[s.Start+i] = map[int][]string{}
			}
			givers[s.Start+i][output] = append(givers[s.Start+i][output], id)
		}
	}
	return givers
}

// ballot has the outputs of one block, and by output ID the servers that give each.
type ballot struct {
	outputs []Output
	givers  map[int][]string
}

// vote is one output against a rival that it disagrees with.
type vote struct {
	rival        *Output
	pro, against int
	// opponents are a few of the servers that vote against.
	opponents []string
	// remembered means that the one vote against is the memory of servers that have left.
	remembered bool
}

func (v vote) margin() int { return v.pro - v.against }

// strongestRival returns the vote that goes worst for an output. Its rival is nil if nothing contradicts it.
func (b ballot) strongestRival(o Output) vote {
	var worst vote
	for i := range b.outputs {
		rival := &b.outputs[i]
		if o.agrees(*rival) {
			continue
		}
		v := b.count(o, rival)
		if v.against > 0 && (worst.rival == nil || v.margin() < worst.margin() || (v.margin() == worst.margin() && worst.remembered)) {
			worst = v
		}
	}
	return worst
}

// count gives each server a vote if it can tell the two outputs apart. A coarse one that agrees with both cannot.
// A trusted output that no server gives any more has one vote.
func (b ballot) count(o Output, rival *Output) vote {
	v := vote{rival: rival}
	for _, voter := range b.outputs {
		ids := b.givers[voter.ID]
		switch pro, against := voter.agrees(o), voter.agrees(*rival); {
		case pro && !against:
			v.pro += len(ids)
		case against && !pro:
			v.against += len(ids)
			v.opponents = append(v.opponents, ids[:min(len(ids), namedOthers)]...)
		}
	}
	if v.pro == 0 && o.Trusted {
		v.pro = 1
	}
	if v.against == 0 && rival.Trusted {
		v.against, v.remembered = 1, true
	}
	return v
}

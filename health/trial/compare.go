package trial

import (
	"context"
	"errors"
	"slices"

	"github.com/swarmvitals/swarmvitals/health/seen"
)

const (
	// compareTokens is the length of the fixed input. With one token, attention would not depend on two of its matrices.
	compareTokens = 4
	// rounds is in how many comparisons every block of a span has its turn.
	rounds = 5
	// newAtOnce is how many blocks one comparison takes while some have never been asked. mostAtOnce bounds any comparison.
	newAtOnce, mostAtOnce = 16, 32
)

// compare asks a server that has passed its trial for the output of some of its blocks, one block a session.
// With due, it takes those whose turn it is. doubted is a block to ask for in any case, or -1.
func (r *runner) compare(ctx context.Context, target Target, due func(last seen.ServerTrial) bool, doubted int) {
	done, err := r.takeTurn(ctx, target.PeerID)
	if err != nil {
		return
	}
	defer done()
	s := r.last(target)
	s.Outputs = slices.Clone(s.Outputs)
	if len(s.Outputs) != s.End-s.Start {
		s.Outputs = make([]int, s.End-s.Start)
	}
	var blocks []int
	if due(s) {
		blocks, s.Compared = nextBlocks(&s), seen.Now()
	}
	if doubted >= 0 && !slices.Contains(blocks, doubted) {
		blocks = append(blocks, doubted)
	}
	if !s.Answered() || len(blocks) == 0 {
		return
	}
	c, release, err := r.connect(ctx, target, s)
	if c == nil {
		return
	}
	defer release()
	if err != nil {
		return
	}
	if changed := r.record(target, &s, r.outputs(ctx, c, target, blocks)); changed {
		r.record(target, &s, r.outputs(ctx, c, target, unasked(&s)))
	}
}

// nextBlocks returns the blocks that have no output yet. Unless those fill a comparison, it adds the next in rotation,
// so that a block that never gives an output does not keep the others from their turn.
func nextBlocks(s *seen.ServerTrial) []int {
	blocks := unasked(s)
	if len(blocks) >= newAtOnce {
		return blocks
	}
	for range min(share(s), mostAtOnce) {
		if s.Next = max(s.Next, 0) % len(s.Outputs); s.Outputs[s.Next] != 0 {
			blocks = append(blocks, s.Start+s.Next)
		}
		s.Next++
	}
	return blocks
}

// share is the number of blocks that gets through the span in so many rounds.
func share(s *seen.ServerTrial) int { return (len(s.Outputs) + rounds - 1) / rounds }

func unasked(s *seen.ServerTrial) []int {
	var blocks []int
	for i, output := range s.Outputs {
		if output == 0 && len(blocks) < min(max(newAtOnce, share(s)), mostAtOnce) {
			blocks = append(blocks, s.Start+i)
		}
	}
	return blocks
}

// outputs returns what the server gives for these blocks. It leaves out those that fail: that is for its trial to judge.
func (r *runner) outputs(ctx context.Context, c *contact, target Target, blocks []int) map[int]seen.Output {
	outputs := map[int]seen.Output{}
	for _, block := range blocks {
		output, err := c.output(ctx, target, block)
		if err == nil && !r.knows(target.Prefix, block, output) { // a new output could be a passing fault
			output, err = c.output(ctx, target, block)
		}
		if err == nil {
			outputs[block] = output
		} else if !errors.Is(err, errNotANumber) {
			break
		}
	}
	return outputs
}

func (c *contact) output(ctx context.Context, target Target, block int) (seen.Output, error) {
	s := c.newSession(block, block+1)
	defer s.close(ctx)
	in := input(compareTokens, c.hidden)
	out, err := s.step(ctx, in)
	if err != nil {
		return seen.Output{}, err
	}
	return seen.Output{Precision: target.Precision, Fingerprint: fingerprint(c.hidden, in, out), PeerID: target.PeerID, Seen: seen.Now()}, nil
}

func (r *runner) knows(prefix string, block int, output seen.Output) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.models[prefix].Outputs[block], output.Same)
}

// record stores the server with these outputs. If one is not what it gave before, its weights have changed,
// and what it gave for its other blocks no longer counts.
func (r *runner) record(target Target, s *seen.ServerTrial, outputs map[int]seen.Output) (changed bool) {
	r.change(target.Prefix, func(m *seen.ModelTrials) {
		ids := make([]int, len(s.Outputs))
		for block, output := range outputs {
			before := outputOf(m, block, s.Outputs[block-s.Start])
			changed = changed || (before != nil && !before.Agrees(output))
			ids[block-s.Start] = remember(m, block, output)
		}
		for i, id := range s.Outputs {
			if _, asked := outputs[s.Start+i]; !asked && !changed && outputOf(m, s.Start+i, id) != nil {
				ids[i] = id
			}
		}
		s.Outputs = ids
		m.Servers[target.PeerID] = *s
	})
	return changed
}

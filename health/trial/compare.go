package trial

import (
	"context"
	"errors"
	"slices"
)

const (
	// compareTokens is the length of the fixed input. With one token, attention would not depend on two of its matrices.
	compareTokens = 4
	// rounds is in how many comparisons every block of a span has its turn.
	rounds = 5
	// newAtOnce is how many blocks one comparison takes while some have never been asked. mostAtOnce bounds any comparison.
	newAtOnce, mostAtOnce = 16, 32
)

// Compare asks a server that has passed its trial for the output of some of its blocks, one block a session.
// With due, it takes those whose turn it is. doubted is a block to ask for in any case, or -1.
func (r *Runner) Compare(ctx context.Context, target Target, due func(last Server) bool, doubted int) {
	done, err := r.takeTurn(ctx, target.PeerID)
	if err != nil {
		return
	}
	defer done()
	s := r.Last(target)
	s.Outputs = slices.Clone(s.Outputs)
	if len(s.Outputs) != s.End-s.Start {
		s.Outputs = make([]int, s.End-s.Start)
	}
	var blocks []int
	if due(s) {
		blocks, s.Compared = s.nextBlocks(), now()
	}
	if doubted >= 0 && !slices.Contains(blocks, doubted) {
		blocks = append(blocks, doubted)
	}
	if s.Result != Passed || len(blocks) == 0 {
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
		r.record(target, &s, r.outputs(ctx, c, target, s.unasked()))
	}
}

// nextBlocks returns the blocks that have no output yet. Unless those fill a comparison, it adds the next in rotation,
// so that a block that never gives an output does not keep the others from their turn.
func (s *Server) nextBlocks() []int {
	blocks := s.unasked()
	if len(blocks) >= newAtOnce {
		return blocks
	}
	for range min(s.share(), mostAtOnce) {
		if s.Next = max(s.Next, 0) % len(s.Outputs); s.Outputs[s.Next] != 0 {
			blocks = append(blocks, s.Start+s.Next)
		}
		s.Next++
	}
	return blocks
}

// share is the number of blocks that gets through the span in so many rounds.
func (s *Server) share() int { return (len(s.Outputs) + rounds - 1) / rounds }

func (s *Server) unasked() []int {
	var blocks []int
	for i, output := range s.Outputs {
		if output == 0 && len(blocks) < min(max(newAtOnce, s.share()), mostAtOnce) {
			blocks = append(blocks, s.Start+i)
		}
	}
	return blocks
}

// outputs returns what the server gives for these blocks. It leaves out those that fail: that is for its trial to judge.
func (r *Runner) outputs(ctx context.Context, c *contact, target Target, blocks []int) map[int]Output {
	outputs := map[int]Output{}
	for _, block := range blocks {
		r.yield(ctx)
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

func (c *contact) output(ctx context.Context, target Target, block int) (Output, error) {
	s := c.newSession(block, block+1)
	defer s.close(ctx)
	in := input(compareTokens, c.hidden)
	out, err := s.step(ctx, in)
	if err != nil {
		return Output{}, err
	}
	return Output{Precision: target.Precision, Fingerprint: fingerprint(c.hidden, in, out), PeerID: target.PeerID, Seen: now()}, nil
}

func (r *Runner) knows(prefix string, block int, output Output) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.models[prefix].Outputs[block], output.same)
}

// record stores the server with these outputs. If one is not what it gave before, its weights have changed,
// and what it gave for its other blocks no longer counts.
func (r *Runner) record(target Target, s *Server, outputs map[int]Output) (changed bool) {
	r.change(target.Prefix, func(m *Model) {
		ids := make([]int, len(s.Outputs))
		for block, output := range outputs {
			before := m.output(block, s.Outputs[block-s.Start])
			changed = changed || (before != nil && !before.agrees(output))
			ids[block-s.Start] = m.remember(block, output)
		}
		for i, id := range s.Outputs {
			if _, asked := outputs[s.Start+i]; !asked && !changed && m.output(s.Start+i, id) != nil {
				ids[i] = id
			}
		}
		s.Outputs = ids
		m.Servers[target.PeerID] = *s
	})
	return changed
}

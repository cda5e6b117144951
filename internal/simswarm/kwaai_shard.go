package simswarm

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"slices"

	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

const kwaaiHidden = 64

// kwaaiCache is one session: for each block, what it remembers of the tokens so far.
type kwaaiCache [KwaaiBlocks][kwaaiHidden]float32

func (k *KwaaiNode) answerStep(payload []byte) []byte {
	k.guard.Lock() // a real shard runs one step at a time
	defer k.guard.Unlock()
	reply, err := k.step(payload)
	if err != nil {
		reply = wire.KwaaiReply{Output: wire.KwaaiTensor{Kind: wire.KwaaiHidden}, Error: new(err.Error())}
	}
	if k.settings.Tamper != nil {
		k.settings.Tamper(&reply)
	}
	return reply.Marshal()
}

func (k *KwaaiNode) step(payload []byte) (wire.KwaaiReply, error) {
	s := k.settings
	step, err := wire.ParseKwaaiStep(payload)
	switch {
	case s.Shard == ShardLoading:
		return wire.KwaaiReply{}, errors.New("node warming up — model loading in background")
	case s.Shard == ShardPanicked:
		return wire.KwaaiReply{}, errors.New("forward pass panicked: task 53 panicked with message " +
			"\"called `Result::unwrap()` on an `Err` value: PoisonError { .. }\"")
	case err != nil:
		return wire.KwaaiReply{}, errors.New("deserialise InferenceRequest")
	}
	if err := step.Input.Check(); err != nil {
		k.misfits++
		return wire.KwaaiReply{}, err
	}
	states, err := s.statesOf(step.Input)
	if err != nil {
		return wire.KwaaiReply{}, err
	}
	if k.caches[step.Session] == nil || s.Forgets {
		k.caches[step.Session] = &kwaaiCache{}
	}
	for block := s.Start; block < s.End; block++ {
		s.runBlock(block, &k.caches[step.Session][block], states)
	}
	output := wire.NewKwaaiFloats(wire.KwaaiHidden, kwaaiHidden, states)
	if s.End == KwaaiBlocks {
		output = wire.NewKwaaiFloats(wire.KwaaiLogits, s.vocabulary(), s.logits(states[len(states)-kwaaiHidden:]))
	}
	return wire.KwaaiReply{Session: step.Session, Output: output}, nil
}

func (k Kwaai) vocabulary() int { return cmp.Or(k.Vocabulary, 512) }

// statesOf returns the hidden states that go into the span. Its errors are in KwaaiNet's words.
func (k Kwaai) statesOf(input wire.KwaaiTensor) ([]float32, error) {
	const failed = "Tensor operation failed: "
	switch {
	case input.Kind != wire.KwaaiTokens && input.Shape[2] != kwaaiHidden:
		return nil, fmt.Errorf("%sshape mismatch in rms-norm [1, %d, %d] [%d]", failed, input.Shape[1], input.Shape[2], kwaaiHidden)
	case input.Kind != wire.KwaaiTokens:
		return input.Floats(), nil
	case k.Start > 0:
		return nil, fmt.Errorf("Received TokenIds payload but this shard starts at block %d (not 0)", k.Start) //nolint:staticcheck // KwaaiNet's own words
	}
	var states []float32
	for packed := range slices.Chunk(input.Data, 4) {
		id := int(binary.LittleEndian.Uint32(packed))
		if id >= k.vocabulary() {
			return nil, fmt.Errorf("%sindex-select invalid index %d with dim size %d", failed, id, k.vocabulary())
		}
		states = append(states, drawn(kwaaiHidden, "token", id)...)
	}
	return states, nil
}

// runBlock adds to each value a change that depends on that value, on the tokens before it, the block and the weights.
func (k Kwaai) runBlock(block int, memory *[kwaaiHidden]float32, states []float32) {
	weights := drawn(kwaaiHidden, "block", block, k.Weights)
	for i, value := range states {
		at := i % kwaaiHidden
		states[i] += 0.4 * weights[at] * float32(math.Tanh(float64(value+memory[at])))
		memory[at] = (memory[at] + value) / 2
	}
}

func (k Kwaai) logits(last []float32) []float32 {
	logits := drawn(k.vocabulary(), "head")
	for i := range logits {
		logits[i] *= last[i%kwaaiHidden]
	}
	return logits
}

// drawn returns n normal values, the same ones for the same name.
func drawn(n int, name ...any) []float32 {
	hash := fnv.New64a()
	_, _ = fmt.Fprintln(hash, name...) // a hash takes any bytes
	random := seeded(hash.Sum64())
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(random.NormFloat64())
	}
	return values
}

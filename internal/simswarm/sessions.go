package simswarm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"google.golang.org/protobuf/proto"

	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// maxFrame is room for a long prompt of the widest model.
const maxFrame = 64 << 20

// refusal is an error in Petals' own words.
type refusal string

func (r refusal) Error() string { return string(r) }

const deviceError = refusal("CUDA error: an illegal memory access was encountered")

// work is one request, decoded.
type work struct {
	Compute
	blocks            []block
	states            []float32
	sequences, tokens int
}

// session is what a server keeps between steps.
type session struct {
	wire.Metadata
	held, tokens int
	// memories is by block and sequence.
	memories map[[2]int]*memory
}

func (p *process) serveSession(stream network.Stream) {
	defer stream.Close()
	var s session
	p.node.noteSessions(func(counts *Sessions) {
		counts.Open++
		counts.Total++
		counts.LastCaller = stream.Conn().RemotePeer()
	})
	defer p.node.noteSessions(func(counts *Sessions) {
		counts.Open--
		counts.Held -= s.held
	})
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	requests := make(chan *wire.StepRequest)
	go func() { // whatever ends the caller's half of the stream cancels the step under way
		defer cancel()
		for {
			var request wire.StepRequest
			if end, err := wire.ReadFrame(stream, maxFrame, &request); end != nil || err != nil {
				return
			}
			select {
			case requests <- &request:
			case <-ctx.Done():
				return
			}
		}
	}()
	for {
		select {
		case request := <-requests:
			if len(request.GetTensors()) == 0 {
				return
			}
			reply, err := p.step(ctx, &s, request)
			if err != nil {
				reply = &wire.StreamError{Text: []byte(err.Error())}
			}
			if wire.WriteFrame(stream, reply) != nil || err != nil {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}

// takeCache reserves a session's cache at its first step.
func (p *process) takeCache(s *session, request *wire.StepRequest) error {
	s.Metadata, s.memories = wire.ParseMetadata(request.GetMetadata()), map[[2]int]*memory{}
	if longest := cmp.Or(p.node.Compute().LongestSession, 8192); s.MaxLength > longest {
		return refusal(fmt.Sprintf("Cannot allocate KV cache for %d tokens, max = %d", s.MaxLength, longest))
	}
	needed := s.MaxLength * len(strings.Fields(request.GetBlockUids()))
	if size := request.GetTensors()[0].GetSize(); len(size) > 0 {
		needed *= int(size[0])
	}
	if needed > p.node.freeCache() {
		return refusal(fmt.Sprintf("Could not allocate %d bytes immediately: out of memory", needed))
	}
	s.held = needed
	p.node.noteSessions(func(counts *Sessions) { counts.Held += needed })
	return nil
}

func (p *process) step(ctx context.Context, s *session, request *wire.StepRequest) (proto.Message, error) {
	if s.memories == nil {
		if err := p.takeCache(s, request); err != nil {
			return nil, err
		}
	}
	w, err := p.accept(ctx, request, s.Adapter)
	if err != nil {
		return nil, err
	}
	p.node.noteSessions(func(counts *Sessions) {
		counts.LongestStep = max(counts.LongestStep, w.tokens)
		if w.tokens == 1 {
			counts.SingleTokens++
		}
	})
	if w.Fault == Forgets || (w.Fault == ForgetsLate && s.tokens >= 100) {
		clear(s.memories)
	}
	if s.tokens += w.tokens; s.tokens > s.MaxLength {
		return nil, refusal("Maximum length exceeded")
	}
	switch {
	case w.Fault == Cheats && s.MaxLength > 16:
		w.blocks = nil
	case w.Fault == Skips:
		w.blocks = slices.DeleteFunc(w.blocks, func(b block) bool { return w.affects(b.uid) })
	case w.Fault == SkipsInSpans && len(w.blocks) > 1:
		w.blocks = w.blocks[:len(w.blocks)-1]
	}
	w.run(s.memories)
	return p.reply(w, w.states), nil
}

// accept waits as long as the request takes, and meets the faults that all kinds of request share.
func (p *process) accept(ctx context.Context, request *wire.StepRequest, adapter string) (*work, error) {
	p.node.noteSessions(func(counts *Sessions) { counts.BytesIn += proto.Size(request) })
	w, uids := &work{Compute: p.node.nextStep()}, strings.Fields(request.GetBlockUids())
	for w.Hangs && (w.Steps > 0 || p.node.Compute().Hangs) {
		if !p.pause(ctx, 10*time.Millisecond) {
			return nil, ctx.Err()
		}
	}
	if !p.pause(ctx, time.Duration(len(uids))*w.BlockTime) {
		return nil, ctx.Err()
	}
	if w.Error != "" {
		return nil, refusal(w.Error)
	}
	if len(request.GetTensors()) < 2 {
		return nil, refusal("not enough values to unpack")
	}
	input := request.GetTensors()[0]
	states, err := input.Floats(len(input.GetBuffer()) / 4)
	size := input.GetSize()
	if err != nil || len(size) != 3 || int(size[2]) != w.hidden() || len(states) == 0 || len(states) != int(size[0]*size[1]*size[2]) {
		return nil, refusal("mat1 and mat2 shapes cannot be multiplied")
	}
	w.states, w.sequences, w.tokens = states, int(size[0]), int(size[1])
	switch {
	case w.Fault == LongPrompts && w.tokens >= 64:
		return nil, refusal("CUDA out of memory. Tried to allocate 224.00 MiB")
	case w.Fault == Batches && w.sequences > 1, adapter != "" && adapter == w.BrokenAdapter:
		return nil, deviceError
	}
	for _, uid := range uids {
		if !p.node.options.AnyBlock && !p.node.hosts(uid) {
			return nil, refusal("Remote peer does not serve " + uid)
		}
		w.blocks = append(w.blocks, w.block(uid, p.node.name, adapter))
	}
	return w, nil
}

// run takes the states through the blocks, in place.
func (w *work) run(memories map[[2]int]*memory) {
	for i, b := range w.blocks {
		for j, sequence := range slices.Collect(slices.Chunk(w.states, w.tokens*w.hidden())) {
			key := [2]int{i, j}
			memories[key] = cmp.Or(memories[key], &memory{})
			b.run(memories[key], sequence)
		}
	}
}

func (p *process) reply(w *work, values []float32) *wire.StepReply {
	if w.NaN {
		values[0] = float32(math.NaN())
	}
	output := wire.NewBatch(w.sequences, w.hidden(), values)
	if w.Short {
		output.Size[2]--
	}
	if w.Encode != nil {
		w.Encode(output)
	}
	reply := &wire.StepReply{Tensors: []*wire.Tensor{output}}
	p.node.noteSessions(func(counts *Sessions) { counts.BytesOut += proto.Size(reply) })
	return reply
}

func (p *process) forward(ctx context.Context, _ peer.ID, request *wire.StepRequest) (proto.Message, error) {
	return p.runForward(ctx, request)
}

func (p *process) runForward(ctx context.Context, request *wire.StepRequest) (*wire.StepReply, error) {
	adapter := wire.ParseMetadata(request.GetMetadata()).Adapter
	if p.node.Compute().Fault == WrongForward {
		adapter = "other weights"
	}
	w, err := p.accept(ctx, request, adapter)
	if err != nil {
		return nil, err
	}
	w.run(map[[2]int]*memory{})
	return p.reply(w, w.states), nil
}

// serveForwardStream takes a request that comes in one message, and replies in chunks.
func (p *process) serveForwardStream(stream network.Stream) {
	defer stream.Close()
	var request wire.StepRequest
	if end, err := wire.ReadFrame(stream, maxFrame, &request); end != nil || err != nil {
		return
	}
	if end, _ := wire.ReadFrame(stream, 0, &wire.StepRequest{}); end == nil {
		return
	}
	reply, err := p.runForward(p.ctx, &request)
	if err != nil {
		_ = wire.WriteFrame(stream, &wire.StreamError{Text: []byte(err.Error())}) // the caller may have gone
		return
	}
	part := reply.GetTensors()[0]
	chunks := slices.Collect(slices.Chunk(part.GetBuffer(), wire.MaxEnvelope))
	part.Chunks = int32(len(chunks))
	for _, chunk := range chunks {
		part.Buffer = chunk
		if wire.WriteFrame(stream, &wire.StepReply{Tensors: []*wire.Tensor{part}}) != nil {
			return
		}
		part = &wire.Tensor{}
	}
}

func (p *process) backward(ctx context.Context, _ peer.ID, request *wire.StepRequest) (proto.Message, error) {
	w, err := p.accept(ctx, request, wire.ParseMetadata(request.GetMetadata()).Adapter)
	if err != nil {
		return nil, err
	}
	gradient, err := request.GetTensors()[1].Floats(len(w.states))
	if w.Fault == Backward || w.sequences > 1 || err != nil {
		return nil, errors.Join(deviceError, err)
	}
	inputs := make([][]float32, len(w.blocks))
	for i, b := range w.blocks {
		inputs[i] = slices.Clone(w.states)
		b.run(&memory{}, w.states)
	}
	for i, b := range slices.Backward(w.blocks) {
		b.backward(inputs[i], gradient)
	}
	if w.Fault == WrongGradient {
		for i := range gradient {
			gradient[i] /= 2
		}
	}
	return p.reply(w, gradient), nil
}

package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// replySlack is what a reply may have besides its hidden states.
const replySlack = 64 << 10

// Petals speaks the calls of Petals and BloomBee.
type Petals struct {
	conn   *p2p.Conn
	prefix string
	// ExtraTensors is whether a step's reply has had more than the hidden states, as those of BloomBee's newer source do.
	ExtraTensors bool
}

func newPetals(conn *p2p.Conn, prefix string) Server { return &Petals{conn: conn, prefix: prefix} }

// Abilities rule out a step of one token. A GPU server captures CUDA graphs at its first, and then fails larger batches.
func (*Petals) Abilities() Abilities {
	return Abilities{Parts: true, Reserves: true, Training: true, Adapters: true, Batches: true, ShortestStep: 2}
}

// Info calls rpc_info.
func (p *Petals) Info(ctx context.Context, block int) (Info, error) {
	payload, err := p.conn.Call(ctx, wire.ProtocolInfo, wire.InfoPayload(announce.BlockKey(p.prefix, block)))
	if refusal, refused := errors.AsType[p2p.RemoteError](err); refused && strings.HasPrefix(string(refusal), "KeyError") {
		return Info{}, fmt.Errorf("%w: %w", ErrNotHosted, err)
	}
	if err != nil {
		return Info{}, err
	}
	said := wire.ParseBlockInfo(payload)
	if said.Hidden < 1 || said.Hidden > MaxHidden {
		return Info{CacheTokens: said.CacheTokens}, ErrNoShape
	}
	return Info{Hidden: int(said.Hidden), CacheTokens: said.CacheTokens}, nil
}

func (p *Petals) blockUIDs(r Request) string {
	uids := make([]string, 0, r.End-r.Start)
	for block := r.Start; block < r.End; block++ {
		uids = append(uids, announce.BlockKey(p.prefix, block))
	}
	return strings.Join(uids, " ")
}

// Open prepares a call of rpc_inference.
func (p *Petals) Open(r Request) Session {
	metadata := wire.Metadata{Session: uuid.NewString(), MaxLength: r.Length, Adapter: r.Adapter}
	return &petalsSession{server: p, blockUIDs: p.blockUIDs(r), metadata: metadata}
}

// Forward calls rpc_forward, or its stream where a client would.
func (p *Petals) Forward(ctx context.Context, r Request, in States) (States, error) {
	request := wire.NewForward(p.blockUIDs(r), r.Adapter, tensorOf(in))
	if 4*len(in.Values) <= wire.MaxUnaryTensors {
		return p.callUnary(ctx, wire.ProtocolForward, request, in)
	}
	call, err := p.conn.OpenCall(ctx, wire.ProtocolForwardStream)
	if err != nil {
		return States{}, err
	}
	defer call.Abandon()
	var reply wire.StepReply
	if err := call.Exchange(ctx, &reply, replyLimit(in), request, &wire.StreamError{}); err != nil {
		return States{}, err
	}
	if len(reply.GetTensors()) > 0 {
		if err := readChunks(ctx, call, reply.GetTensors()[0], replyLimit(in)); err != nil {
			return States{}, err
		}
	}
	return statesOf(&reply, in)
}

// readChunks completes a tensor that comes in several messages, up to limit bytes in all.
func readChunks(ctx context.Context, call *p2p.StreamCall, tensor *wire.Tensor, limit int) error {
	for range tensor.GetChunks() - 1 {
		var chunk wire.StepReply
		if err := call.Exchange(ctx, &chunk, max(limit-len(tensor.GetBuffer()), 0)); err != nil {
			return err
		}
		if len(chunk.GetTensors()) != 1 || len(chunk.GetTensors()[0].GetBuffer()) == 0 {
			return fmt.Errorf("%w: a chunk of the reply is empty", wire.ErrMalformed)
		}
		tensor.Buffer = append(tensor.Buffer, chunk.GetTensors()[0].GetBuffer()...)
	}
	return nil
}

// Backward calls rpc_backward, which takes a few tokens of any model.
func (p *Petals) Backward(ctx context.Context, r Request, in, gradient States) (States, error) {
	request := wire.NewBackward(p.blockUIDs(r), r.Adapter, tensorOf(in), tensorOf(gradient))
	return p.callUnary(ctx, wire.ProtocolBackward, request, in)
}

func (p *Petals) callUnary(ctx context.Context, protocol string, request *wire.StepRequest, in States) (States, error) {
	payload, err := proto.Marshal(request)
	if err != nil {
		return States{}, err
	}
	if payload, err = p.conn.Call(ctx, protocol, payload); err != nil {
		return States{}, err
	}
	var reply wire.StepReply
	if err := proto.Unmarshal(payload, &reply); err != nil {
		return States{}, fmt.Errorf("%w: %w", wire.ErrMalformed, err)
	}
	return statesOf(&reply, in)
}

type petalsSession struct {
	server    *Petals
	blockUIDs string
	metadata  wire.Metadata
	call      *p2p.StreamCall
}

func (s *petalsSession) Step(ctx context.Context, in States) (States, error) {
	if s.call == nil {
		call, err := s.server.conn.OpenCall(ctx, wire.ProtocolInference)
		if err != nil {
			return States{}, err
		}
		s.call = call
	}
	request := wire.NewSessionStep(s.blockUIDs, s.metadata, tensorOf(in))
	s.metadata = wire.Metadata{Session: s.metadata.Session}
	var reply wire.StepReply
	if err := s.call.Ask(ctx, request, &reply, replyLimit(in)); err != nil {
		return States{}, markRefusal(err)
	}
	s.server.ExtraTensors = len(reply.GetTensors()) > 1
	return statesOf(&reply, in)
}

func (s *petalsSession) Close(ctx context.Context) {
	if s.call != nil {
		s.call.Close(ctx, &wire.StepRequest{})
	}
}

// markRefusal tells the two refusals of a sound server from its failures. Python's exceptions arrive as text only.
func markRefusal(err error) error {
	refusal, _ := errors.AsType[p2p.RemoteError](err)
	var asked, longest int
	if _, scanErr := fmt.Sscanf(string(refusal), "Cannot allocate KV cache for %d tokens, max = %d", &asked, &longest); scanErr == nil && longest < asked {
		return fmt.Errorf("%w: %w", &TooLongError{Longest: max(longest, 0)}, err)
	}
	if strings.HasPrefix(string(refusal), "Could not allocate") {
		return fmt.Errorf("%w: %w", ErrCacheFull, err)
	}
	return err
}

func tensorOf(s States) *wire.Tensor { return wire.NewBatch(max(s.Sequences, 1), s.Width, s.Values) }

func replyLimit(in States) int { return 4*len(in.Values) + replySlack }

// statesOf returns the first tensor of a reply, which must have the shape of the input.
func statesOf(reply *wire.StepReply, in States) (States, error) {
	if len(reply.GetTensors()) == 0 {
		return States{}, fmt.Errorf("%w: the reply has no tensor", wire.ErrMalformed)
	}
	tensor, sequences := reply.GetTensors()[0], max(in.Sequences, 1)
	want := []uint32{uint32(sequences), uint32(in.Tokens() / sequences), uint32(in.Width)}
	if got := tensor.GetSize(); !slices.Equal(got, want) {
		return States{}, fmt.Errorf("%w: the output has the shape %v, not %v", wire.ErrMalformed, got[:min(len(got), 8)], want)
	}
	values, err := tensor.Floats(len(in.Values))
	return States{Values: values, Width: in.Width, Sequences: in.Sequences}, err
}

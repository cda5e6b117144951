package session

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// nodeGaveUp is the node's answer in place of a shard that gives none.
const nodeGaveUp = p2p.RemoteError("handler timed out")

// kwaai speaks KwaaiNet's one call, which runs a server's whole span and names neither the model nor its blocks.
type kwaai struct{ conn *p2p.Conn }

func newKwaai(conn *p2p.Conn, _ string) Server { return kwaai{conn} }

func (kwaai) Abilities() Abilities { return Abilities{TokenIDs: true, ShortestStep: 1} }

// Info asks the node, which answers while its shard is busy, whether it still has one.
func (k kwaai) Info(ctx context.Context, _ int) (Info, error) {
	identity, err := k.conn.Identify(ctx)
	if err == nil && !slices.Contains(identity.Protocols, wire.ProtocolKwaaiBlocks) {
		err = p2p.ErrUnsupported
	}
	return Info{}, err
}

// Open draws a new ID, since one that was used before would go on with the old cache.
func (k kwaai) Open(Request) Session {
	var id [8]byte
	rand.Read(id[:])
	return &kwaaiSession{conn: k.conn, id: binary.BigEndian.Uint64(id[:])}
}

func (kwaai) Forward(context.Context, Request, States) (States, error) {
	return States{}, p2p.ErrUnsupported
}

func (kwaai) Backward(context.Context, Request, States, States) (States, error) {
	return States{}, p2p.ErrUnsupported
}

type kwaaiSession struct {
	conn     *p2p.Conn
	id       uint64
	position uint32
}

func (s *kwaaiSession) Step(ctx context.Context, in States) (States, error) {
	step := wire.KwaaiStep{Session: s.id, Position: s.position, Input: wire.NewKwaaiTokens(in.IDs...)}
	if in.IDs == nil && in.Width > 0 {
		step.Input = wire.NewKwaaiFloats(wire.KwaaiHidden, in.Width, in.Values)
	}
	payload, err := step.Marshal()
	if err != nil {
		return States{}, err
	}
	s.position += uint32(in.Tokens())
	payload, err = s.conn.Call(ctx, wire.ProtocolKwaaiBlocks, payload)
	if errors.Is(err, nodeGaveUp) {
		return States{}, fmt.Errorf("%w: its node waited 30 s for the shard", context.DeadlineExceeded)
	}
	if err != nil {
		return States{}, err
	}
	reply, err := wire.ParseKwaaiReply(payload)
	switch {
	case err != nil:
		return States{}, err
	case reply.Error != nil:
		return States{}, kwaaiRefusal(*reply.Error)
	default:
		return kwaaiStates(reply.Output, in)
	}
}

// Close can do nothing. The server drops a session after 10 idle minutes.
func (*kwaaiSession) Close(context.Context) {}

func kwaaiRefusal(text string) error {
	const longest = 500
	refusal := p2p.RemoteError(strings.ToValidUTF8(text[:min(len(text), longest)], "\uFFFD"))
	switch {
	case strings.HasPrefix(text, "node warming up"):
		return fmt.Errorf("%w: %w", ErrLoading, refusal)
	case strings.HasPrefix(text, "Received TokenIds payload but this shard starts at"):
		return fmt.Errorf("%w: %w", ErrNotHosted, refusal)
	default:
		return refusal
	}
}

// kwaaiStates returns an output that answers the input: the last token's logits, or hidden states for every token.
func kwaaiStates(output wire.KwaaiTensor, in States) (States, error) {
	logits, tokens, width := output.Kind == wire.KwaaiLogits, int(output.Shape[1]), int(output.Shape[2])
	fits := tokens == 1
	if !logits {
		fits = tokens == in.Tokens() && width <= MaxHidden && (in.IDs != nil || width == in.Width)
	}
	if !fits {
		return States{}, fmt.Errorf("%w: %d tokens gave %s of the shape %v", wire.ErrMalformed, in.Tokens(), output.Kind, output.Shape)
	}
	return States{Values: output.Floats(), Width: width, Logits: logits}, nil
}

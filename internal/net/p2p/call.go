package p2p

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// maxErrorText is how many bytes of a peer's error text are kept.
const maxErrorText = 500

// RemoteError is the text with which a peer's handler failed a call.
type RemoteError string

func (e RemoteError) Error() string { return "the peer answered with an error: " + string(e) }

// isAnswer reports whether a call failed by what the peer said, and not for want of a reply.
func isAnswer(err error) bool {
	_, refused := errors.AsType[RemoteError](err)
	return refused || errors.Is(err, ErrUnsupported) || errors.Is(err, wire.ErrMalformed) || errors.Is(err, wire.ErrTooLarge)
}

// Broke reports whether a call failed because its stream or connection did.
func Broke(err error) bool {
	return err != nil && !isAnswer(err) && !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded)
}

// Call makes one of hivemind's unary calls. Its error wraps ctx's, ErrUnsupported, wire.ErrMalformed or
// wire.ErrTooLarge, or is a RemoteError. Any other means that the stream or the connection broke.
func (c *Conn) Call(ctx context.Context, protocol string, payload []byte) ([]byte, error) {
	request := wire.NewRequest([]byte(c.Peer), protocol, payload)
	var reply *wire.Envelope
	err := c.converse(ctx, protocol, func(s *stream) (err error) {
		// The stream stays open both ways: a node takes a half-close for a cancellation.
		if err = wire.WriteEnvelope(s, request); err == nil {
			c.traffic.sent.Add(int64(proto.Size(request)))
			reply, err = wire.ReadEnvelope(s)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	c.traffic.received.Add(int64(proto.Size(reply)))
	switch result := reply.GetResult(); {
	case result == nil || !bytes.Equal(reply.GetCallId(), request.GetCallId()):
		return nil, fmt.Errorf("%w: the reply is not a result of this call", wire.ErrMalformed)
	case result.Error != nil:
		return nil, RemoteError(strings.ToValidUTF8(string(result.Error[:min(len(result.Error), maxErrorText)]), "\uFFFD"))
	default:
		return result.GetPayload(), nil
	}
}

// Pong is the answer to a DHT ping.
type Pong struct {
	RoundTrip time.Duration
	// ClockOffset is the peer's clock less ours, in seconds, and nil if it gave no time.
	// It is the smallest offset that the round trip allows, so a slow reply never looks like a wrong clock.
	ClockOffset *float64
}

// Ping calls DHTProtocol.rpc_ping.
func (c *Conn) Ping(ctx context.Context) (Pong, error) {
	sent := time.Now()
	reply, err := c.callForPing(ctx, wire.ProtocolPing, wire.PingPayload())
	if err != nil {
		return Pong{}, err
	}
	pong := Pong{RoundTrip: time.Since(sent)}
	if clock := reply.GetClock(); clock > 0 && clock < math.MaxInt64 {
		ahead := clock - float64(sent.UnixMicro())/1e6
		pong.ClockOffset = new(ahead - min(max(ahead, 0), pong.RoundTrip.Seconds()))
	}
	return pong, nil
}

// Check asks the peer whether it can reach another one directly.
func (c *Conn) Check(ctx context.Context, target []byte) (bool, error) {
	reply, err := c.callForPing(ctx, wire.ProtocolCheck, wire.CheckPayload(target))
	return reply.GetAvailable(), err
}

func (c *Conn) callForPing(ctx context.Context, protocol string, request []byte) (*wire.PingReply, error) {
	payload, err := c.Call(ctx, protocol, request)
	if err != nil {
		return nil, err
	}
	var reply wire.PingReply
	if err := proto.Unmarshal(payload, &reply); err != nil {
		return nil, fmt.Errorf("%w: %w", wire.ErrMalformed, err)
	}
	return &reply, nil
}

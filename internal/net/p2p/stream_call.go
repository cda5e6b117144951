package p2p

import (
	"context"
	"io"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// Hold keeps the connection open, through Release and Prune, until release is called.
func (c *Conn) Hold() (release func()) {
	c.streams.Add(1)
	return sync.OnceFunc(func() {
		c.streams.Add(-1)
		c.Release()
	})
}

// StreamCall is one of hivemind's calls in which each of several requests gets a reply.
type StreamCall struct {
	conn     *Conn
	stream   *stream
	protocol string
	failed   bool
}

// OpenCall starts a StreamCall, which the caller closes.
func (c *Conn) OpenCall(ctx context.Context, protocol string) (*StreamCall, error) {
	s, err := c.openStream(ctx, protocol)
	if err != nil {
		return nil, err
	}
	c.traffic.calls.Add(1)
	return &StreamCall{conn: c, stream: s, protocol: protocol}, nil
}

// Ask sends a request and reads a reply of up to limit bytes. Its errors are those of Call, and each ends the StreamCall.
func (call *StreamCall) Ask(ctx context.Context, request, reply proto.Message, limit int) error {
	return call.Exchange(ctx, reply, limit, request)
}

// Exchange is Ask with any number of messages to send first.
func (call *StreamCall) Exchange(ctx context.Context, reply proto.Message, limit int, requests ...proto.Message) error {
	var refusal *wire.StreamError
	err := call.stream.during(ctx, func() (err error) {
		for _, request := range requests {
			if err := wire.WriteFrame(call.stream, request); err != nil {
				return err
			}
			call.conn.traffic.sent.Add(int64(proto.Size(request)))
		}
		refusal, err = wire.ReadFrame(call.stream, limit, reply)
		return err
	})
	call.failed = err != nil || refusal != nil
	switch text := refusal.GetText(); {
	case err != nil:
		call.conn.agreed.Delete(call.protocol)
		return markUnsupported(err)
	case len(text) > 0:
		return RemoteError(strings.ToValidUTF8(string(text[:min(len(text), maxErrorText)]), "\uFFFD"))
	case refusal != nil: // the peer has ended the call in place of a reply
		return io.EOF
	}
	call.conn.traffic.received.Add(int64(proto.Size(reply)))
	return nil
}

// Abandon ends a call without another word.
func (call *StreamCall) Abandon() { call.stream.abandon() }

// Close sends a last request and the mark of the end, and waits until the peer has closed its side or ctx ends.
// A call that has failed is reset, which cancels the peer's work on it.
func (call *StreamCall) Close(ctx context.Context, last proto.Message) {
	defer call.stream.abandon()
	if call.failed {
		return
	}
	// Whatever happens now, such as a reset, the call is over.
	_ = call.stream.during(ctx, func() error {
		for _, m := range []proto.Message{last, &wire.StreamError{}} {
			if err := wire.WriteFrame(call.stream, m); err != nil {
				return err
			}
		}
		_, err := io.CopyN(io.Discard, call.stream, maxErrorText)
		return err
	})
}

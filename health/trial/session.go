package trial

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

const (
	// maxHidden bounds the hidden size that a server can announce, and so the bytes of a step. Llama 405B has 16,384.
	maxHidden = 32768
	// replySlack is what a reply may have besides its hidden states.
	replySlack = 64 << 10
	// closingTime is how long a server gets to confirm that it has freed a session's cache.
	closingTime = 2 * time.Second
)

var (
	errNotANumber = errors.New("the output has NaN or infinity in it")
	errNoSchema   = errors.New("its rpc_info gives no hidden size from 1 to 32,768")
)

// contact is a connection to a server, with what its rpc_info says of a model.
type contact struct {
	conn   *p2p.Conn
	prefix string
	hidden int
	// cacheTokens is nil if it does not say. roundTrip is the time of the rpc_info call.
	cacheTokens *int64
	roundTrip   time.Duration
	// patience is how long a step may take.
	patience time.Duration
}

// ask fills in what the server says of one of its blocks.
func (c *contact) ask(ctx context.Context, block int) error {
	sent := time.Now()
	payload, err := c.conn.Call(ctx, wire.ProtocolInfo, wire.InfoPayload(announce.BlockKey(c.prefix, block)))
	if err != nil {
		return err
	}
	info := wire.ParseBlockInfo(payload)
	if info.Hidden < 1 || info.Hidden > maxHidden {
		return errNoSchema
	}
	c.hidden, c.cacheTokens, c.roundTrip = int(info.Hidden), info.CacheTokens, time.Since(sent)
	return nil
}

// session is one inference session through a run of a server's blocks. It holds cache there until it is closed.
type session struct {
	*contact
	blockUIDs string
	call      *p2p.StreamCall
	// extraTensors is whether a reply has had more than the hidden states.
	extraTensors bool
}

// newSession sends nothing yet.
func (c *contact) newSession(start, end int) *session {
	uids := make([]string, 0, end-start)
	for block := start; block < end; block++ {
		uids = append(uids, announce.BlockKey(c.prefix, block))
	}
	return &session{contact: c, blockUIDs: strings.Join(uids, " ")}
}

// step sends the hidden states of one or more tokens, and returns what the blocks make of them.
func (s *session) step(ctx context.Context, states []float32) (out []float32, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.patience)
	defer cancel()
	if s.call == nil {
		if s.call, err = s.conn.OpenCall(ctx, wire.ProtocolInference); err != nil {
			return nil, err
		}
	}
	request := wire.NewStep(s.blockUIDs, seen.LongestTrial, s.hidden, states)
	var reply wire.StepReply
	if err := s.call.Ask(ctx, request, &reply, 4*len(states)+replySlack); err != nil {
		return nil, err
	}
	if len(reply.GetTensors()) == 0 {
		return nil, fmt.Errorf("%w: the reply has no tensor", wire.ErrMalformed)
	}
	s.extraTensors = len(reply.GetTensors()) > 1
	tensor := reply.GetTensors()[0]
	if got, want := tensor.GetSize(), request.GetTensors()[0].GetSize(); !slices.Equal(got, want) {
		return nil, fmt.Errorf("%w: the output has the shape %v, not %v", wire.ErrMalformed, got[:min(len(got), 8)], want)
	}
	if out, err = tensor.Floats(len(states)); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(out, func(v float32) bool { return math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) }) {
		return nil, errNotANumber
	}
	return out, nil
}

func (s *session) close(ctx context.Context) {
	if s.call != nil {
		ctx, cancel := context.WithTimeout(ctx, closingTime)
		defer cancel()
		s.call.Close(ctx, &wire.StepRequest{})
	}
}

package trial

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// serverSteps is the length of a server's trial. Its first step is slower than later ones, and is not timed.
const serverSteps = 3

// Target is one server's span, as announced.
type Target struct {
	PeerID, Prefix string
	blocks.Range
	Precision seen.Precision
	// Step is how long it says that one token takes through the span, or 0 if it does not say.
	Step time.Duration
}

// TargetOf describes a server of a Report.
func TargetOf(s *judge.Server) Target {
	return Target{PeerID: s.PeerID, Prefix: s.Model, Range: s.Range, Precision: seen.PrecisionOf(s.Info), Step: s.AnnouncedStep}
}

// lastIn returns the target's latest trial. Its Time is zero if there is none.
func (t Target) lastIn(trials seen.ModelTrials) seen.ServerTrial {
	if last, ok := trials.Servers[t.PeerID]; ok && last.IsOf(t.Range, t.Precision) {
		return last
	}
	return seen.ServerTrial{Range: t.Range, Precision: t.Precision}
}

// errInconclusive ends an attempt that says nothing about the server's inference, such as one on a broken connection.
var errInconclusive = errors.New("the trial was inconclusive")

// try runs one session through the whole span, and returns the last trial brought up to date. askErr is that of ask.
func (c *contact) try(ctx context.Context, target Target, last seen.ServerTrial, askErr error) (seen.ServerTrial, error) {
	result := last
	result.Error, result.CacheTokens, result.Time = nil, c.cacheTokens, seen.Now()
	if askErr != nil {
		return c.withoutSession(ctx, result, askErr)
	}
	s := c.newSession(target.Start, target.End)
	defer s.close(ctx)
	tokens := input(serverSteps, c.hidden)
	var fastest time.Duration
	for i := range serverSteps {
		sent := time.Now()
		if _, err := s.step(ctx, tokens[i*c.hidden:(i+1)*c.hidden]); err != nil {
			return c.afterError(ctx, result, err)
		}
		if took := time.Since(sent); i == 1 || took < fastest {
			fastest = took
		}
	}
	result.Step, result.RoundTrip, result.Understood = fastest, c.roundTrip, true
	result.Protocol, result.ExtraTensors = wire.ProtocolInference, s.extraTensors
	return result, nil
}

// afterError records the error of a step.
func (c *contact) afterError(ctx context.Context, result seen.ServerTrial, err error) (seen.ServerTrial, error) {
	if errors.Is(err, p2p.ErrUnsupported) {
		return c.withoutSession(ctx, result, err)
	}
	result.Protocol = wire.ProtocolInference
	refusal, refused := errors.AsType[p2p.RemoteError](err)
	switch {
	case ctx.Err() != nil:
		return result, errInconclusive
	case errors.Is(err, errNotANumber):
		return with(result, seen.NotANumber, nil), nil
	case errors.Is(err, wire.ErrUnknownEncoding):
		return with(result, seen.UnknownEncoding, err), nil
	case errors.Is(err, wire.ErrMalformed):
		return with(result, seen.Malformed, err), nil
	case refused && strings.HasPrefix(string(refusal), "Could not allocate"):
		return with(result, seen.CacheFull, err), nil
	case refused:
		return with(result, seen.Raised, err), nil
	case !c.answers(ctx): // then its reachability is the fault, or our own network
		return result, errInconclusive
	case errors.Is(err, context.DeadlineExceeded):
		return with(result, seen.TimedOut, fmt.Errorf("no reply in %v", c.patience.Round(time.Second))), nil
	}
	return with(result, seen.BrokenOff, err), nil
}

// answers reports whether the server still answers rpc_info, on the same connection and well within the time of a step.
func (c *contact) answers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, c.patience/4)
	defer cancel()
	_, err := c.conn.Call(ctx, wire.ProtocolInfo, wire.InfoPayload(""))
	return err == nil
}

// withoutSession records why no session could be opened. Only the server's own list of protocols shows that it offers none.
func (c *contact) withoutSession(ctx context.Context, result seen.ServerTrial, err error) (seen.ServerTrial, error) {
	refusal, refused := errors.AsType[p2p.RemoteError](err)
	if refused && strings.HasPrefix(string(refusal), "KeyError") { // Python's exception arrives as text only
		result.Protocol = wire.ProtocolInference
		return with(result, seen.BlockNotHosted, err), nil
	}
	if !refused && !errors.Is(err, errNoSchema) && !errors.Is(err, p2p.ErrUnsupported) {
		return result, errInconclusive
	}
	ctx, cancel := context.WithTimeout(ctx, c.patience/4)
	defer cancel()
	identity, identifyErr := c.conn.Identify(ctx)
	if identifyErr != nil && !errors.Is(identifyErr, p2p.ErrUnsupported) {
		return result, errInconclusive
	}
	protocol := inferenceProtocol(identity.Protocols)
	result.Protocol = ""
	if isKnownProtocol(protocol) {
		result.Protocol = protocol
	}
	switch {
	case protocol == "" && len(identity.Protocols) > 0:
		return with(result, seen.NoProtocol, nil), nil
	case protocol == "" || protocol == wire.ProtocolInference:
		return with(result, seen.NoSchema, err), nil
	}
	return with(result, seen.OtherProtocol, errors.New(protocol)), nil
}

func with(t seen.ServerTrial, class seen.Class, detail error) seen.ServerTrial {
	t.Error = &seen.Error{Class: class}
	if refusal, ok := errors.AsType[p2p.RemoteError](detail); ok {
		t.Error.Detail = string(refusal)
	} else if detail != nil {
		t.Error.Detail = detail.Error()
	}
	return t
}

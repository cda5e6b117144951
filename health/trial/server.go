package trial

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

const (
	// serverSteps is the length of a server's trial. Its first step is slower than later ones, and is not timed.
	serverSteps = 3
	// A step is slow if it takes slowFactor times what the server announces, and slowMargin more, besides the round trip.
	slowFactor = 5
	slowMargin = 250 * time.Millisecond
)

// Target is one server's span, as announced.
type Target struct {
	PeerID, Prefix string
	Start, End     int
	Precision      Precision
	// Step is how long it says that one token takes through the span, or 0 if it does not say.
	Step time.Duration
}

// errInconclusive ends an attempt that says nothing about the server's inference, such as one on a broken connection.
var errInconclusive = errors.New("the trial was inconclusive")

// Once tries a server one time over a connection that the caller has, and waits so long for each step.
// A failure is not confirmed. ok is false if the attempt says nothing.
func Once(ctx context.Context, conn *p2p.Conn, target Target, patience time.Duration) (result Server, ok bool) {
	c := &contact{conn: conn, prefix: target.Prefix, patience: patience}
	result, err := c.try(ctx, target, Server{}, c.ask(ctx, target.Start))
	return result, err == nil
}

// try runs one session through the whole span, and returns the last trial brought up to date. askErr is that of ask.
func (c *contact) try(ctx context.Context, target Target, last Server, askErr error) (Server, error) {
	result := last
	result.Finding, result.CacheTokens = nil, c.cacheTokens
	if askErr != nil {
		return c.judgeNoSession(ctx, result, askErr)
	}
	s := c.newSession(target.Start, target.End)
	defer s.close(ctx)
	tokens := input(serverSteps, c.hidden)
	var fastest time.Duration
	for i := range serverSteps {
		sent := time.Now()
		if _, err := s.step(ctx, tokens[i*c.hidden:(i+1)*c.hidden]); err != nil {
			return c.judgeError(ctx, result, err)
		}
		if took := time.Since(sent); i == 1 || took < fastest {
			fastest = took
		}
	}
	result.Result, result.Step, result.Understood = Passed, fastest, true
	result.Protocol, result.ExtraTensors = wire.ProtocolInference, s.extraTensors
	if target.Step > 0 && fastest-c.roundTrip > slowFactor*target.Step+slowMargin {
		result.Finding = new(finding.New(finding.InferenceSlow, "A token takes %.2f s through its blocks, where it announces %.3f s.",
			fastest.Seconds(), target.Step.Seconds()))
	}
	return result, nil
}

// misunderstanding matches the Python errors of a server that takes a request apart differently than Petals does.
var misunderstanding = regexp.MustCompile(`(?i)unpack|layout|metadata|max_length|argument|out of (range|bounds)|NoneType|attribute|shape|dimension|dtype|must be|unsupported|not supported|^'[^']*'$`)

// deviceError matches the errors of a GPU, which are the server's own whatever words they have.
var deviceError = regexp.MustCompile(`(CUDA|HIP|cuDNN|cuBLAS) error`)

// judgeError says what the error of a step shows.
func (c *contact) judgeError(ctx context.Context, result Server, err error) (Server, error) {
	if errors.Is(err, p2p.ErrUnsupported) {
		return c.judgeNoSession(ctx, result, err)
	}
	result.Protocol = wire.ProtocolInference
	refusal, refused := errors.AsType[p2p.RemoteError](err)
	switch {
	case ctx.Err() != nil:
		return result, errInconclusive
	case errors.Is(err, errNotANumber):
		return result.with(NotANumber, finding.InferenceInvalid, "A step of inference returns NaN or infinity.", nil), nil
	case errors.Is(err, wire.ErrUnknownEncoding):
		return result.with(NotChecked, finding.InferenceUntried, "It answers a step of inference in an encoding that the monitor does not read.", err), nil
	case errors.Is(err, wire.ErrMalformed):
		return result.with(Failed, finding.InferenceInvalid, "A step of inference returns something other than its hidden states.", err), nil
	case refused && strings.HasPrefix(string(refusal), "Could not allocate"):
		return result.with(CacheFull, finding.CacheFull, "It has no room in its cache for even a short session.", err), nil
	case refused && !result.Understood && misunderstanding.MatchString(string(refusal)) && !deviceError.MatchString(string(refusal)):
		return result.with(NotChecked, finding.InferenceUntried, "It does not understand a step of inference as Petals sends it.", err), nil
	case refused:
		return result.with(Failed, finding.InferenceError, "A step of inference returns an error.", err), nil
	case !c.answers(ctx): // then its reachability is the fault, or our own network
		return result, errInconclusive
	case errors.Is(err, context.DeadlineExceeded):
		return result.with(Failed, finding.InferenceTimeout, "It answers rpc_info, and a step of inference does not come back.",
			fmt.Errorf("no reply in %v", c.patience.Round(time.Second))), nil
	case result.Understood:
		return result.with(Failed, finding.InferenceError, "It ends a session of inference without an answer.", err), nil
	default:
		return result.with(NotChecked, finding.InferenceUntried, "It ends a session of inference as Petals opens it, without an answer.", err), nil
	}
}

// answers reports whether the server still answers rpc_info, on the same connection and well within the time of a step.
func (c *contact) answers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, c.patience/4)
	defer cancel()
	_, err := c.conn.Call(ctx, wire.ProtocolInfo, wire.InfoPayload(""))
	return err == nil
}

// judgeNoSession says why no session could be opened. Only the server's own list of protocols shows that it offers none.
func (c *contact) judgeNoSession(ctx context.Context, result Server, err error) (Server, error) {
	refusal, refused := errors.AsType[p2p.RemoteError](err)
	if refused && strings.HasPrefix(string(refusal), "KeyError") { // Python's exception arrives as text only
		result.Protocol = wire.ProtocolInference
		return result.with(Failed, finding.BlocksNotServed, "It says that it does not host a block that it announces.", err), nil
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
	switch result.Protocol = inferenceProtocol(identity.Protocols); {
	case result.Protocol == "" && len(identity.Protocols) > 0:
		return result.with(NoProtocol, finding.InferenceMissing, "It announces itself online, and offers no protocol for inference.", nil), nil
	case result.Protocol == "" || result.Protocol == wire.ProtocolInference:
		return result.with(NotChecked, finding.InferenceUntried, "It does not say enough of itself for a session of inference.", err), nil
	default:
		return result.with(NotChecked, finding.InferenceUntried, "It offers inference over a protocol that the monitor does not speak.", errors.New(result.Protocol)), nil
	}
}

func (s Server) with(result Result, code finding.Code, summary string, detail error) Server {
	f := finding.New(code, "%s", summary)
	if refusal, ok := errors.AsType[p2p.RemoteError](detail); ok {
		f.Detail = string(refusal)
	} else if detail != nil {
		f.Detail = detail.Error()
	}
	s.Result, s.Finding = result, &f
	return s
}

// code returns that of the trial's finding, or "".
func (s Server) code() finding.Code {
	if s.Finding == nil {
		return ""
	}
	return s.Finding.Code
}

// Failing reports whether the trial found a fault, of which the end should show soon.
func (s Server) Failing() bool { return s.Result != NotChecked && s.Finding != nil }

// votes reports whether the server's outputs count in a comparison.
func (s Server) votes() bool { return s.Result == Passed || s.Result == CacheFull }

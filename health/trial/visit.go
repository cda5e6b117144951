package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/health/session"
	"github.com/swarmvitals/swarmvitals/internal/net/blame"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

const (
	// clientPatience is how long a Petals client waits for a step.
	clientPatience = 3 * time.Minute
	// closingTime is how long a server gets to confirm that it has freed a session's cache.
	closingTime = 2 * time.Second
	// stepTokens is the length of a step in a dialect that does not ask for more.
	stepTokens = 2
)

var (
	// errInconclusive ends an attempt that says nothing about the server's inference, such as one on a broken connection.
	errInconclusive = errors.New("the trial was inconclusive")
	errNotANumber   = errors.New("the output has NaN or infinity in it")
	errUnchanged    = errors.New("the output is the input")
)

// visit is one connection to a server under an identity of its own, with what the server has said of itself.
type visit struct {
	session.Server
	conn   *p2p.Stranger
	target Target
	// offered is empty if the peer does not list its protocols. protocol is the one among them that is spoken, if any is.
	offered  []string
	protocol string
	info     session.Info
	// roundTrip is the time of a bare call, and patience how long a short step may take.
	roundTrip, patience time.Duration
	// room is the longest session through the whole span that its free cache holds, or -1 if that is unknown.
	// longest is the longest that it allows, or 0, and held the longest that this visit has had.
	room, longest, held int
}

// visit returns nil if the server cannot be reached. Otherwise the error is that of asking it for its shape, and the caller calls leave.
func (r *runner) visit(ctx context.Context, target Target, last seen.ServerTrial) (*visit, error) {
	conn, err := r.connect(ctx, target.PeerID)
	if err != nil {
		return nil, errInconclusive
	}
	v := &visit{conn: conn, target: target, patience: r.patience(target, last), longest: last.LongestSession, room: -1}
	ctx, cancel := context.WithTimeout(ctx, r.peers.Timeout())
	defer cancel()
	identity, err := conn.Identify(ctx)
	if err != nil && !errors.Is(err, p2p.ErrUnsupported) {
		conn.Close()
		return nil, errInconclusive
	}
	v.offered = identity.Protocols
	if v.Server, v.protocol = session.For(conn.Conn, target.Prefix, v.offered); v.Server == nil {
		v.Server, _ = session.For(conn.Conn, target.Prefix, []string{wire.ProtocolInference})
	}
	sent := time.Now()
	v.info, err = v.Info(ctx, target.Start)
	v.roundTrip = time.Since(sent)
	if free := v.info.CacheTokens; free != nil {
		v.room = int(min(last.Room(*free), maxSession))
	}
	if v.info.Hidden = cmp.Or(v.info.Hidden, last.Hidden, target.Hidden); err == nil && v.form(target.Range) == (form{}) {
		err = session.ErrNoShape
	}
	return v, err
}

// connect follows the crawler's own connection, which also waits for room on the monitor's link.
func (r *runner) connect(ctx context.Context, peerID string) (*p2p.Stranger, error) {
	id, err := peer.Decode(peerID)
	if err != nil {
		return nil, err
	}
	var known *p2p.Conn
	err = r.peers.Use(ctx, id, func(_ context.Context, conn *p2p.Conn) error {
		known = conn
		return nil
	})
	if err != nil {
		return nil, err
	}
	if known.Capped() {
		return nil, errors.New("a session would use up the relay's allowance")
	}
	return r.peers.Network().AsStranger(ctx, known)
}

// patience allows for other users' work and for a slow server. One that has hung gets as long as a client would give it.
func (r *runner) patience(target Target, last seen.ServerTrial) time.Duration {
	if last.Class() == seen.TimedOut {
		return clientPatience
	}
	return min(3*r.peers.Timeout()+4*max(target.Step, last.Step), clientPatience)
}

// leave ends the visit, and notes how much cache it has held.
func (r *runner) leave(v *visit) {
	v.conn.Close()
	r.noteHeld(v.target, v.held)
}

func (v *visit) form(span blocks.Range) form {
	if span.Start == 0 && v.Abilities().TokenIDs {
		return form{ids: true}
	}
	return form{hidden: v.info.Hidden}
}

// fresh returns tokens that no server has seen.
func (v *visit) fresh(tokens int) session.States {
	return v.form(v.target.Range).input(newSeed(), tokens)
}

func (v *visit) stepTokens() int { return max(stepTokens, v.Abilities().ShortestStep) }

// call gives one request its time, and keeps our own trouble from counting against the server.
func (v *visit) call(ctx context.Context, tokens int, request func(context.Context) (session.States, error)) (session.States, error) {
	const shortStep = 32
	patience := min(v.patience*time.Duration(1+tokens/shortStep), clientPatience)
	wait := v.conn.Begin()
	defer wait.End()
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	out, err := request(limited)
	switch {
	case err == nil && !finite(out.Values):
		return out, errNotANumber
	case err == nil || isAnswer(err):
		return out, err
	case ctx.Err() != nil || errors.Is(wait.Excuse(ctx, err), blame.ErrOurs) || !v.answers(ctx):
		return out, errInconclusive
	case limited.Err() != nil:
		return out, fmt.Errorf("no reply in %v: %w", patience.Round(time.Second), context.DeadlineExceeded)
	}
	return out, err
}

// answers reports whether the server still answers a bare call. If not, its reachability is the fault.
func (v *visit) answers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, v.patience/4)
	defer cancel()
	_, err := v.Info(ctx, v.target.Start)
	return err == nil
}

func isAnswer(err error) bool {
	return !slices.Contains([]seen.Class{seen.TimedOut, seen.BrokenOff}, errorOf(err).Class)
}

// errorOf classifies the error of a call. Whatever a server's own error says, it is believed.
func errorOf(err error) *seen.Error {
	e := &seen.Error{Class: seen.BrokenOff, Detail: err.Error()}
	if refusal, refused := errors.AsType[p2p.RemoteError](err); refused {
		e.Class, e.Detail = seen.Raised, string(refusal)
	}
	for _, known := range []struct {
		err   error
		class seen.Class
	}{
		{errNotANumber, seen.NotANumber},
		{errUnchanged, seen.Unchanged},
		{session.ErrCacheFull, seen.CacheFull},
		{session.ErrNotHosted, seen.BlockNotHosted},
		{session.ErrLoading, seen.NotLoaded},
		{session.ErrNoShape, seen.NoSchema},
		{wire.ErrUnknownEncoding, seen.UnknownEncoding},
		{wire.ErrMalformed, seen.Malformed},
		{wire.ErrTooLarge, seen.Malformed},
		{p2p.ErrUnsupported, seen.Unsupported},
		{context.DeadlineExceeded, seen.TimedOut},
	} {
		if errors.Is(err, known.err) {
			e.Class = known.class
			break
		}
	}
	return e
}

// withoutSession says why no session could be opened. Only the server's own list of protocols shows that it offers none.
func (v *visit) withoutSession(err error) *seen.Error {
	const wholeModels = "/kwaai/inference-mux/" // of no use to a route
	if v.protocol != "" || len(v.offered) == 0 {
		return &seen.Error{Class: seen.NoSchema, Detail: errorOf(err).Detail}
	}
	for _, id := range v.offered { // any that is named so gets the benefit of the doubt
		if strings.Contains(strings.ToLower(id), "inference") && !strings.HasPrefix(id, wholeModels) {
			return &seen.Error{Class: seen.OtherProtocol, Detail: strings.ToValidUTF8(fmt.Sprintf("%.100s", id), "\uFFFD")}
		}
	}
	return &seen.Error{Class: seen.NoProtocol}
}

// conversation is a session that asks for as long a cache as a client might, and makes do with what it needs.
type conversation struct {
	visit   *visit
	request session.Request
	needed  int
	session session.Session
}

// open sends nothing yet. The session will have so many tokens. It leaves some of the server's free cache to others.
func (v *visit) open(span blocks.Range, needed, wanted int) *conversation {
	if v.room >= 0 {
		wanted = min(wanted, v.room-v.room/8)
	}
	wanted = min(wanted, cmp.Or(v.longest, wanted))
	return &conversation{visit: v, needed: needed, request: session.Request{Start: span.Start, End: span.End, Length: max(wanted, needed)}}
}

// openShort is open with the length of a client's short request.
func (v *visit) openShort(span blocks.Range, needed int) *conversation {
	return v.open(span, needed, between(20, 256))
}

// send makes one step, whatever comes back.
func (c *conversation) send(ctx context.Context, in session.States) (session.States, error) {
	first, v := c.session == nil, c.visit
	if first {
		c.session = v.Open(c.request)
	}
	out, err := v.call(ctx, in.Tokens(), func(ctx context.Context) (session.States, error) { return c.session.Step(ctx, in) })
	shorter := c.request.Length
	if tooLong, refused := errors.AsType[*session.TooLongError](err); refused {
		v.longest, shorter = tooLong.Longest, tooLong.Longest
	} else if errors.Is(err, session.ErrCacheFull) {
		shorter = c.needed
	} else if v.Abilities().Reserves {
		v.held = max(v.held, c.request.Length*max(in.Sequences, 1))
	}
	if !first || shorter >= c.request.Length || shorter < c.needed {
		return out, err
	}
	c.close(ctx)
	c.session, c.request.Length = nil, shorter
	return c.send(ctx, in)
}

// step is send for blocks that must change their input.
func (c *conversation) step(ctx context.Context, in session.States) (session.States, error) {
	out, err := c.send(ctx, in)
	if err == nil && in.IDs == nil && slices.Equal(in.Values, out.Values) {
		return out, errUnchanged
	}
	return out, err
}

// generate sends the first tokens as a prompt and the rest in steps, and closes the session.
func (c *conversation) generate(ctx context.Context, in session.States, prompt int) (rows []row, err error) {
	defer c.close(ctx)
	for first, end := 0, prompt; first < in.Tokens(); first, end = end, end+c.visit.stepTokens() {
		tokens := in.Slice(first, end)
		out, err := c.step(ctx, tokens)
		if err != nil {
			return nil, err
		}
		rows = append(rows, rowsOf(tokens, out)...)
	}
	return rows, nil
}

func (c *conversation) close(ctx context.Context) {
	if c.session != nil {
		ctx, cancel := context.WithTimeout(ctx, closingTime)
		defer cancel()
		c.session.Close(ctx)
	}
}

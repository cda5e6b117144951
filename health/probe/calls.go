package probe

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

const (
	// maxSpansChecked is how many of a peer's spans have their first and last block asked for.
	maxSpansChecked = 4
)

// call runs the stages that need a connection.
func (e *examination) call(ctx context.Context, conn *p2p.Conn) {
	var (
		pingErr, infoErr error
		calls            sync.WaitGroup
	)
	calls.Go(func() { pingErr = e.ping(ctx, conn) })
	calls.Go(func() {
		if identity, err := conn.Identify(ctx); err == nil {
			e.noteAdvertised(ctx, conn, identity.Addrs)
		}
	})
	started := time.Now()
	_, infoErr = conn.Call(ctx, wire.ProtocolInfo, wire.InfoPayload(""))
	took := time.Since(started)
	calls.Wait()
	if e.delayedByLink(infoErr) {
		e.record(newStep(StageInfo, Skipped, took, "No answer came in time, which its slow link explains."))
		e.result.Reachable = true
		e.readAnnouncements(ctx, nil)
		return
	}
	e.record(callStep(StageInfo, "rpc_info", took, infoErr))

	serves, lacksInfo := infoErr == nil, errors.Is(infoErr, p2p.ErrUnsupported)
	isInitial := slices.Contains(e.peers.Initial(), e.id)
	e.result.Reachable = serves || lacksInfo
	switch {
	case ourFault(infoErr):
		e.result.Checked = false
	case pingErr == nil || !e.result.Reachable || e.delayedByLink(pingErr):
	case lacksInfo && isInitial:
		e.result.Reachable = false
		e.note(explainSilentBootstrap(e.result.PeerID, pingErr))
		return
	case !errors.Is(pingErr, p2p.ErrUnsupported): // a server behind a relay runs in client mode
		f := explainCall("a DHT ping", pingErr)
		f.Severity = finding.Warning
		e.note(f)
	}
	if !serves {
		e.note(explainCall("rpc_info", infoErr))
		conn = nil
	}
	e.readAnnouncements(ctx, conn)
}

func callStep(name Stage, call string, took time.Duration, err error) Step {
	switch {
	case err == nil:
		return newStep(name, OK, took, "It answers %s.", call)
	case errors.Is(err, p2p.ErrUnsupported):
		return newStep(name, Skipped, took, "It does not offer %s.", call)
	default:
		return failedStep(name, took, explainCall(call, err))
	}
}

// ping runs the DHT ping and the clock stage.
func (e *examination) ping(ctx context.Context, conn *p2p.Conn) error {
	started := time.Now()
	pong, err := conn.Ping(ctx)
	if took := time.Since(started); e.delayedByLink(err) {
		e.record(newStep(StagePing, Skipped, took, "No answer came in time, which its slow link explains."))
	} else {
		e.record(callStep(StagePing, "a DHT ping", took, err))
	}
	if pong.ClockOffset == nil {
		e.record(newStep(StageClock, Skipped, 0, "It gave no time."))
		return err
	}
	skew, reference := *pong.ClockOffset, "the checking machine's"
	swarm := e.swarm(ctx)
	compared := swarm != nil && swarm.Nodes > 1
	if compared {
		skew, reference = skew-swarm.ClockOffset, "the swarm's"
		if math.Abs(swarm.ClockOffset) > wire.MaxClockSkew {
			e.note(finding.New(finding.MonitorClockSkew, "The checking machine's clock is %s the swarm's.", finding.DescribeSkew(-swarm.ClockOffset)))
		}
	}
	if math.Abs(skew) <= wire.MaxClockSkew {
		e.record(newStep(StageClock, OK, 0, "Its clock is within %.1f s of %s.", math.Ceil(10*math.Abs(skew)+0.01)/10, reference))
		return nil
	}
	f := finding.New(finding.ClockSkew, "Its clock is %s %s.", finding.DescribeSkew(skew), reference)
	if !compared {
		f = ExplainTwoClocks(skew)
	}
	e.note(f)
	e.record(failedStep(StageClock, 0, f))
	return nil
}

// readAnnouncements compares the peer's records with what it hosts. conn is nil unless it answers rpc_info.
func (e *examination) readAnnouncements(ctx context.Context, conn *p2p.Conn) {
	started, swarm := time.Now(), e.swarm(ctx)
	if swarm == nil {
		e.record(newStep(StageAnnouncements, Skipped, time.Since(started), "The swarm's records could not be read."))
		return
	}
	e.note(swarm.Findings...)
	if len(swarm.Spans) == 0 {
		result := Skipped
		if conn != nil || len(swarm.Findings) > 0 {
			result = Failed
		}
		e.record(newStep(StageAnnouncements, result, time.Since(started), "It has no valid record for any listed model."))
		// A bootstrap peer is not meant to announce, and a bad record is the cause of a missing one.
		if isBootstrap := conn == nil && slices.Contains(e.peers.Initial(), e.id); e.result.Reachable && !isBootstrap && len(swarm.Findings) == 0 {
			f := finding.New(finding.NotAnnouncing, "It answers, and announces no block of any listed model.")
			if conn == nil {
				f.Severity = finding.Info
			}
			e.note(f)
		}
		return
	}
	var described []string
	for _, span := range swarm.Spans[:min(len(swarm.Spans), maxSpansChecked)] {
		if key := unhostedBlock(ctx, conn, span); key != "" {
			f := finding.New(finding.BlocksNotServed, "It announces %s, and says that it does not host that block.", key)
			f.Model = span.Model
			e.note(f)
			e.record(failedStep(StageAnnouncements, time.Since(started), f))
			return
		}
		described = append(described, fmt.Sprintf("blocks %d–%d of %s as %s", span.Start, span.End-1, span.Model, span.State))
	}
	e.record(newStep(StageAnnouncements, OK, time.Since(started), "It announces %s.", strings.Join(described, ", and ")))
}

// unhostedBlock returns the key of an online span's first or last block if the server disowns it, or else "".
func unhostedBlock(ctx context.Context, conn *p2p.Conn, span Span) string {
	if conn == nil || span.State != announce.Online.String() {
		return ""
	}
	for _, block := range slices.Compact([]int{span.Start, span.End - 1}) {
		key := announce.BlockKey(span.Model, block)
		_, err := conn.Call(ctx, wire.ProtocolInfo, wire.InfoPayload(key))
		// Python's exception arrives as text only.
		if refusal, ok := errors.AsType[p2p.RemoteError](err); ok && strings.HasPrefix(string(refusal), "KeyError") {
			return key
		}
	}
	return ""
}

// askOthers gets a second opinion on a peer that we cannot reach. Each call writes a line in the helper's log.
func (e *examination) askOthers(ctx context.Context) {
	started, swarm := time.Now(), e.swarm(ctx)
	if swarm != nil && swarm.UsesRelay {
		e.record(newStep(StageSecondOpinion, Skipped, 0, "Other servers can check only direct connections, and it uses a relay."))
		return
	}
	asker := e.asker(ctx)
	got := asker.ask(ctx, e.id, asker.queue(e.id), opinions, Opinions{})
	reached, asked := len(got.Reached), len(got.Reached)+len(got.Failed)
	switch took := time.Since(started); {
	case asked == 0:
		e.record(newStep(StageSecondOpinion, Skipped, took, "No other server gave an opinion."))
	case reached == 0:
		e.record(newStep(StageSecondOpinion, Failed, took, "0 of %d other servers reach it.", asked))
	default:
		e.record(newStep(StageSecondOpinion, OK, took, "%d of %d other servers reach it.", reached, asked))
		e.note(finding.New(finding.ReachableByOthers,
			"%d of %d other servers reach it, so it is running: the fault is in the address tried, or on the path from here.", reached, asked))
	}
}

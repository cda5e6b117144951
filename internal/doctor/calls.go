package doctor

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/probe"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// maxSpans is how many of a peer's spans a diagnosis looks into.
const maxSpans = 4

// examineReached runs the stages for a peer that accepts a connection. failures are the dials of its other addresses.
func (e *examination) examineReached(ctx context.Context, conn *p2p.Conn, failures []p2p.Attempt) {
	e.saw.connected = true
	var stages sync.WaitGroup
	if !peeraddr.IsRelayed(conn.Addr) {
		stages.Go(func() {
			e.askOthers(ctx, func(ctx context.Context, asker probe.Asker) seen.Opinions {
				return asker.Confirm(ctx, conn, probe.MostOpinions)
			})
		})
	}
	if !conn.Capped() {
		stages.Go(func() { e.measureLink(ctx, conn, conn.Addr) })
	}
	wait := e.network.Begin(e.id)
	defer wait.End()
	callCtx, cancel := e.stage(ctx, callEighths)
	defer cancel()
	stages.Go(func() { e.callNode(callCtx, conn, wait) })
	stages.Go(func() {
		identity, _ := conn.Identify(callCtx) // a peer that does not say advertises nothing that we know of
		for _, addr := range identity.Addrs {
			e.saw.advertises = append(e.saw.advertises, addr.String())
		}
	})
	started := time.Now()
	_, err := conn.Call(callCtx, wire.ProtocolInfo, wire.InfoPayload(""))
	e.saw.infoTook = time.Since(started)
	answer := probe.Record(conn, e.saw.infoTook, wait.Excuse(ctx, err))
	answer.Unadvertised = e.saw.probe.Unadvertised
	if answer.Answered && len(failures) > 0 {
		answer.Errors = append(answer.Errors, probe.Classify(&p2p.DialError{Attempts: failures}).Telling()...)
	}
	e.saw.probe = answer
	if err == nil {
		e.saw.disowns = e.disownedBlock(ctx, conn)
	}
	stages.Wait()
}

// examineUnreached runs the stages for a peer that accepts none.
func (e *examination) examineUnreached(ctx context.Context, failures []p2p.Attempt) {
	e.saw.probe.Errors = probe.Classify(&p2p.DialError{Attempts: failures})
	if !e.saw.probe.Failed() {
		return
	}
	var stages sync.WaitGroup
	defer stages.Wait()
	stalled := slices.IndexFunc(failures, func(a p2p.Attempt) bool {
		return a.Stage == p2p.Handshaking && probe.ClassifyAttempt(a).Class == seen.TimedOut && !peeraddr.IsRelayed(a.Addr)
	})
	if stalled >= 0 {
		stages.Go(func() { e.measureLink(ctx, nil, failures[stalled].Addr) })
	}
	if !usesRelay(e.known(ctx)) { // others can check only direct connections
		e.askOthers(ctx, func(ctx context.Context, asker probe.Asker) seen.Opinions { return asker.About(ctx, e.id) })
	}
}

// callNode pings the peer's DHT node, and has it look up a key: an overloaded node answers the first and not the second.
func (e *examination) callNode(ctx context.Context, conn *p2p.Conn, wait p2p.Wait) {
	started := time.Now()
	pong, err := conn.Ping(ctx)
	if err == nil {
		_, err = conn.Call(ctx, wire.ProtocolFind, wire.FindPayload([]wire.ID{wire.KeyID(announce.BlockKey(e.id.String(), 0))}))
	}
	e.saw.called, e.saw.pingTook = true, time.Since(started)
	e.saw.clockOffset, e.saw.nodeErrors = pong.ClockOffset, probe.Classify(wait.Excuse(ctx, err))
}

// disownedBlock returns an online span's first or last block if the server says that it does not host it, or else nil.
func (e *examination) disownedBlock(ctx context.Context, conn *p2p.Conn) *seen.Holding {
	spans := e.known(ctx).Servers
	ctx, cancel := e.stage(ctx, callEighths/2)
	defer cancel()
	for _, span := range spans[:min(len(spans), maxSpans)] {
		if span.Announced.Outcome != judge.Passed {
			continue
		}
		for _, block := range slices.Compact([]int{span.Start, span.End - 1}) {
			_, err := conn.Call(ctx, wire.ProtocolInfo, wire.InfoPayload(announce.BlockKey(span.Model, block)))
			// Python's exception arrives as text only.
			if refusal, ok := errors.AsType[p2p.RemoteError](err); ok && strings.HasPrefix(string(refusal), "KeyError") {
				return &seen.Holding{Model: span.Model, Range: blocks.Range{Start: block, End: block + 1}}
			}
		}
	}
	return nil
}

// askOthers gets second opinions. Each writes a line in the helper's log.
func (e *examination) askOthers(ctx context.Context, ask func(context.Context, probe.Asker) seen.Opinions) {
	asker := probe.Asker{Connect: e.connectOther, Helpers: slices.DeleteFunc(helpers(e.swarm(ctx)), func(id peer.ID) bool { return id == e.id })}
	ctx, cancel := e.stage(ctx, callEighths+relayEighths) // a direct connection has spent no time on other relays
	defer cancel()
	started := time.Now()
	e.saw.opinions = &seen.OpinionReading{Opinions: ask(ctx, asker), Time: seen.Now(), Helpers: len(asker.Helpers)}
	e.saw.opinionsTook = time.Since(started)
}

func (e *examination) measureLink(ctx context.Context, conn *p2p.Conn, addr ma.Multiaddr) {
	meter := probe.LinkMeter{Network: e.network, Reference: func(ctx context.Context, except peer.ID) *p2p.Conn {
		others := slices.Concat(e.peers.Initial(), helpers(e.swarm(ctx)))
		if i := slices.IndexFunc(others, func(id peer.ID) bool { return id != except }); i >= 0 {
			other, _ := e.connectOther(ctx, others[i]) // without it, the finding names both links
			return other
		}
		return nil
	}}
	started := time.Now()
	e.saw.link = &seen.LinkReading{Link: meter.Measure(ctx, e.id, conn, addr, e.eighths(linkEighths)), Time: seen.Now()}
	e.saw.linkTook = time.Since(started)
}

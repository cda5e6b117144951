package probe

import (
	"context"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
)

// The stages that ask how the peer is for the swarm's users, and not only for the checking machine.

// linkEighths is what measuring a link may take, before it is compared with another.
const linkEighths = 4

// measured is the outcome of a stage that runs beside others, and how long it took.
type measured[T any] struct {
	value T
	took  time.Duration
}

// beside runs a stage in the background. The function that it returns waits for it, and must be called.
func beside[T any](stage func() T) func() measured[T] {
	var result measured[T]
	done, started := make(chan struct{}), time.Now()
	go func() {
		defer close(done)
		result.value = stage()
		result.took = time.Since(started)
	}()
	return func() measured[T] {
		<-done
		return result
	}
}

// examineReached runs the stages for a peer that accepts a connection.
func (e *examination) examineReached(ctx context.Context, conn *p2p.Conn) {
	opinionCtx, cancel := e.stage(ctx, callEighths+relayEighths) // a direct connection has spent no time on other relays
	defer cancel()
	opinions := beside(func() Opinions {
		if peeraddr.IsRelayed(conn.Addr) {
			return Opinions{}
		}
		return e.asker(opinionCtx).confirm(opinionCtx, conn, opinions)
	})
	ctx, cancel = e.stage(ctx, callEighths)
	defer cancel()
	e.link = beside(func() Link {
		if conn.Capped() {
			return Link{}
		}
		return e.measureLink(ctx, conn, conn.Addr)
	})
	e.call(ctx, conn)
	e.noteLink()
	e.noteOpinions(opinions())
	if swarm := e.swarm(ctx); swarm != nil && swarm.UsesRelay && !peeraddr.IsRelayed(conn.Addr) && peeraddr.Classify(conn.Addr) == peeraddr.Public {
		e.note(ExplainUnneededRelay())
	}
}

// examineUnreached runs the stages for a peer that accepts none.
func (e *examination) examineUnreached(ctx context.Context, failures []p2p.Attempt) {
	ctx, cancel := e.stage(ctx, callEighths)
	defer cancel()
	if e.noteUnreached(ctx, failures); !e.result.Checked {
		return
	}
	stalled := slices.IndexFunc(failures, func(a p2p.Attempt) bool {
		return a.Stage == p2p.Handshaking && timedOut(a.Err) && !peeraddr.IsRelayed(a.Addr)
	})
	if stalled >= 0 {
		e.link = beside(func() Link { return e.measureLink(ctx, nil, failures[stalled].Addr) })
	}
	e.askOthers(ctx)
	e.readAnnouncements(ctx, nil)
	if stalled >= 0 && e.link().value.Slow() {
		e.noteLink()
		e.drop(func(f finding.Finding) bool { return f.Code == finding.DialTimeout })
	}
}

func (e *examination) measureLink(ctx context.Context, conn *p2p.Conn, addr ma.Multiaddr) Link {
	meter := LinkMeter{Network: e.network, Reference: func(ctx context.Context, except peer.ID) *p2p.Conn {
		helpers := slices.Concat(e.peers.Initial(), e.asker(ctx).Helpers)
		if i := slices.IndexFunc(helpers, func(id peer.ID) bool { return id != except }); i >= 0 {
			other, _ := e.connectOther(ctx, helpers[i]) // without it, the finding names both links
			return other
		}
		return nil
	}}
	return meter.Measure(ctx, e.id, conn, addr, e.eighths(linkEighths))
}

func (e *examination) noteLink() {
	switch link := e.link(); {
	case link.value.Slow():
		e.note(link.value.Finding())
		e.record(failedStep(StageLink, link.took, link.value.Finding()))
	case link.value.RoundTrip > 0:
		e.record(newStep(StageLink, OK, link.took, "Its link is sound: %s.", link.value.Describe()))
	default:
		e.record(newStep(StageLink, Skipped, link.took, "Its link could not be measured from here."))
	}
}

// delayedByLink reports whether a call timed out on a link that is slow enough to explain that.
func (e *examination) delayedByLink(err error) bool {
	return timedOut(err) && e.link().value.Explains(e.eighths(callEighths))
}

func (e *examination) asker(ctx context.Context) Asker {
	asker := Asker{Connect: e.connectOther}
	if swarm := e.swarm(ctx); swarm != nil {
		asker.Helpers = swarm.Helpers
	}
	return asker
}

// noteOpinions records what others say of a peer that we reach.
func (e *examination) noteOpinions(got measured[Opinions]) {
	reached, asked := len(got.value.Reached), len(got.value.Reached)+len(got.value.Failed)
	switch {
	case asked == 0:
	case reached > 0:
		e.record(newStep(StageSecondOpinion, OK, got.took, "%d of %d other peers reach it too.", reached, asked))
	case e.link().value.Slow() || (e.known != nil && e.known.Newcomers == Failed):
		e.record(newStep(StageSecondOpinion, Skipped, got.took, "0 of %d other peers reach it, which another fault explains.", asked))
	default:
		f := finding.New(finding.UnreachableByOthers, "It is reached from here, and 0 of %d other peers reach it.", asked)
		if asked == 1 { // that can be the helper's own fault
			f.Severity = finding.Warning
		}
		e.note(f)
		e.record(failedStep(StageSecondOpinion, got.took, f))
	}
}

// conclude adds what a crawl knows of the peer's use, and fits the findings to each other and to the peer's program.
func (e *examination) conclude() {
	if swarm := e.known; swarm != nil && e.result.Checked {
		e.noteSwarm(swarm)
	}
	program := e.program()
	for i, f := range e.result.Findings {
		e.result.Findings[i] = f.For(program)
	}
	finding.Sort(e.result.Findings)
}

func (e *examination) noteSwarm(swarm *Swarm) {
	switch {
	case swarm.Newcomers == Failed:
		e.record(newStep(StageNewcomers, Failed, 0, "%s", swarm.NewcomersSummary))
	case swarm.Newcomers == OK && slices.Contains(e.peers.Initial(), e.id):
		e.record(newStep(StageNewcomers, OK, 0, "%s", swarm.NewcomersSummary))
	}
	for _, f := range swarm.Context {
		if !e.has(f.Code) {
			e.result.Findings = append(e.result.Findings, f)
		}
	}
	loading := slices.ContainsFunc(swarm.Spans, func(s Span) bool { return s.State == announce.Joining.String() })
	if loading && !e.result.Reachable && !e.has(finding.JoiningStuck) && !e.has(finding.WaitingForRelay) && !e.has(finding.LinkSlow) {
		f := finding.New(finding.JoiningStuck, "It announces that it is loading its blocks, and has exited or cannot be reached.")
		f.Advice = AdviceIfExited
		e.note(f)
	}
	for _, span := range swarm.Spans[:min(len(swarm.Spans), maxSpansChecked)] {
		if span.Use != "" && e.result.Reachable {
			e.record(newStep(StageRoute, span.Route, 0, "%.64s: %s", span.Model, span.Use))
		}
	}
}

func (e *examination) has(code finding.Code) bool {
	return slices.ContainsFunc(e.result.Findings, func(f finding.Finding) bool { return f.Code == code })
}

func (e *examination) drop(unwanted func(finding.Finding) bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.result.Findings = slices.DeleteFunc(e.result.Findings, unwanted)
}

// program says whose flags the advice must name.
func (e *examination) program() finding.Program {
	info := slices.IndexFunc(e.result.Steps, func(s Step) bool { return s.Name == StageInfo })
	isInitial := slices.Contains(e.peers.Initial(), e.id)
	switch {
	case e.known != nil && len(e.known.Spans) > 0:
		return e.known.Program
	case info >= 0 && e.result.Steps[info].Result != Skipped:
		return finding.Server
	case isInitial && (info >= 0 || !e.EntersByTarget):
		return finding.BootstrapPeer
	case len(e.given) > 0:
		return finding.ServerOrBootstrap
	default:
		return finding.Server
	}
}

package crawl

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/probe"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// probesAtOnce is high because a probe of a silent server spends its whole time-out waiting.
const probesAtOnce = 512

// probes runs one crawl's reachability checks.
type probes struct {
	ctx     context.Context
	client  *dht.Client
	crashes *crashes
	slots   chan struct{}
	running sync.WaitGroup
	overrun atomic.Bool
	// results are by peer ID. Each is filled in by its own goroutine, and can be read after wait.
	results map[string]*seen.Probe

	// mu guards what can be read while probes run.
	mu sync.Mutex
	// checking has the peers that are being checked.
	checking map[peer.ID]struct{}
	// prompt has the round trips of those that have answered directly, and not late.
	prompt map[peer.ID]time.Duration
}

func newProbes(ctx context.Context, c *Crawler) *probes {
	return &probes{
		ctx: ctx, client: c.client, crashes: &c.crashes, slots: make(chan struct{}, probesAtOnce),
		results: map[string]*seen.Probe{}, checking: map[peer.ID]struct{}{}, prompt: map[peer.ID]time.Duration{},
	}
}

// start checks a peer in the background, unless this crawl already has.
// Anyone can announce invented peers, so only those that are not known to be real queue for a slot, and only for so long.
func (p *probes) start(id peer.ID, isReal bool) {
	if p.results[id.String()] != nil {
		return
	}
	result := &seen.Probe{}
	p.results[id.String()] = result
	p.running.Go(func() {
		if !isReal {
			select {
			case p.slots <- struct{}{}:
				defer func() { <-p.slots }()
			case <-time.After(2 * p.client.Peers().Timeout()):
				result.Errors = seen.Errors{{Class: seen.NoTurn}}
				p.overrun.Store(true)
				return
			}
		}
		*result = p.check(id)
	})
}

// startUnless is start for a real peer, whose last probe stands if stillAnswers says so. That may wait.
func (p *probes) startUnless(id peer.ID, last seen.Probe, stillAnswers func() bool) {
	p.results[id.String()] = &last
	p.running.Go(func() {
		if !stillAnswers() {
			last = p.check(id)
		}
	})
}

func (p *probes) check(id peer.ID) seen.Probe {
	p.mu.Lock()
	p.checking[id] = struct{}{}
	p.mu.Unlock()
	result := probe.Check(p.ctx, p.client, id)
	if result.Answered {
		p.crashes.noteReached(id.String())
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.checking, id)
	if result.Answered && !result.Relayed && result.RoundTrip < lateAnswer {
		p.prompt[id] = result.RoundTrip
	}
	return result
}

// underWay returns the peers that are being checked.
func (p *probes) underWay() []peer.ID {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.checking))
}

// promptest returns the peers that have answered directly and not late, from the quickest.
func (p *probes) promptest() []peer.ID {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.SortedFunc(maps.Keys(p.prompt), func(a, b peer.ID) int { return cmp.Compare(p.prompt[a], p.prompt[b]) })
}

func (p *probes) wait() { p.running.Wait() }

// isReal reports whether a peer has been reached, now or before.
func (cr *crawl) isReal(id string, peerID peer.ID) bool {
	return (cr.earlier[id] != nil && !cr.earlier[id].LastAnswer.IsZero()) || cr.client.Peers().Network().LastConn(peerID) != nil
}

// suspects returns the nodes that something was wrong with, or that have stopped announcing.
// A crawl that reads a sample does not call every node, and their findings must not come and go with that.
func (cr *crawl) suspects() []peer.ID {
	var ids []peer.ID
	for _, p := range cr.previous.Peers {
		if len(p.NodeErrors) > 0 || cr.servers[p.ID] == nil || seen.Skewed(p.ClockOffset, cr.previous.ClockOffset) {
			id, _ := seen.ParsePeerID(p.ID) // an invalid one is no node
			ids = append(ids, id)
		}
	}
	return ids
}

// peerReadings lists the servers, the initial peers, and the other nodes that something is wrong with.
func (cr *crawl) peerReadings(summary dht.Summary, held bool) []seen.PeerReading {
	readings := make(map[string]*seen.PeerReading, len(cr.servers))
	for id, spans := range cr.servers {
		p := seen.PeerReading{ID: id, Holds: seen.Holdings(spans), Link: cr.links[id], Loading: cr.loading[id], Opinions: cr.opinions[id]}
		if anyOnline(spans) {
			p.Probe = cr.probes.results[id]
		}
		readings[id] = new(carryServer(p, cmp.Or(cr.earlier[id], &seen.PeerReading{}), cr.previous, cr.reading))
	}
	for _, id := range mayBeSilent(cr.previous, cr.reading, cr.servers) {
		old, result := cr.earlier[id], cr.probes.results[id]
		if result.Reached() || (old.Silenced && !result.Failed()) {
			readings[id] = &seen.PeerReading{ID: id, Holds: old.Holds, Silenced: true}
		}
	}
	for _, n := range summary.Nodes {
		id := n.ID.String()
		p := cmp.Or(readings[id], &seen.PeerReading{ID: id})
		p.ClockOffset = n.ClockOffset
		if n.Answered || !n.Initial { // a silent initial peer is in the Observation's Bootstrap
			p.NodeErrors = misconduct(n, !held || (cr.earlier[id] != nil && cr.earlier[id].NodeErrors != nil))
		}
		if n.Initial || seen.Skewed(n.ClockOffset, cr.reading.ClockOffset) || len(p.NodeErrors) > 0 {
			readings[id] = p
		}
	}
	list := make([]seen.PeerReading, 0, len(readings))
	for _, id := range slices.Sorted(maps.Keys(readings)) {
		p := readings[id]
		peerID, _ := seen.ParsePeerID(id) // each came from a valid one
		for _, addr := range cr.client.Peers().Addrs(peerID) {
			p.Addrs = append(p.Addrs, validText(addr.String()))
		}
		if conn := cr.client.Peers().Network().LastConn(peerID); conn != nil {
			p.Connected = []string{validText(conn.Addr.String())}
		} else if p.Probe.Reached() { // a relayed connection is closed after its probe
			p.Connected = []string{validText(p.Probe.Addr)}
		}
		list = append(list, *p)
	}
	return list
}

// misconduct returns the error of a node that broke the protocol or left calls unanswered. One that is gone has none.
// A long reply can be late on a full link while the controls' short ones are not, so the caller says whether a silence counts.
func misconduct(n dht.Node, silenceCounts bool) seen.Errors {
	if _, gone := errors.AsType[*p2p.DialError](n.Err); n.Err == nil || (gone && !errors.Is(n.Err, wire.ErrMalformed)) {
		return nil
	}
	if e := probe.ClassifyCall(n.Err); e.Class == seen.Malformed || (e.Class == seen.TimedOut && silenceCounts) {
		return seen.Errors{e}
	}
	return nil
}

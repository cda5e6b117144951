package health

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/probe"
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
	// congested counts the checks that the monitor's own link spoiled.
	congested atomic.Int64
	// results are by peer ID. Each is filled in by its own goroutine, and can be read after wait.
	results map[string]*Probe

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
		results: map[string]*Probe{}, checking: map[peer.ID]struct{}{}, prompt: map[peer.ID]time.Duration{},
	}
}

// start checks a peer in the background, unless this crawl already has.
// Anyone can announce invented peers, so only those that are not known to be real queue for a slot, and only for so long.
func (p *probes) start(id peer.ID, isReal bool) {
	if p.results[id.String()] != nil {
		return
	}
	result := &Probe{}
	p.results[id.String()] = result
	p.running.Go(func() {
		if !isReal {
			select {
			case p.slots <- struct{}{}:
				defer func() { <-p.slots }()
			case <-time.After(2 * p.client.Peers().Timeout()):
				result.Findings = append(result.Findings, finding.New(finding.NotChecked, "So many servers were announced that its turn did not come."))
				p.overrun.Store(true)
				return
			}
		}
		if *result = p.check(id); result.Reachable {
			p.crashes.noteReached(id.String())
		} else if result.Congested {
			p.congested.Add(1)
		}
	})
}

func (p *probes) check(id peer.ID) Probe {
	p.mu.Lock()
	p.checking[id] = struct{}{}
	p.mu.Unlock()
	result := probe.Check(p.ctx, p.client, id)
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.checking, id)
	if result.Reachable && !result.Relayed && result.RoundTrip < lateAnswer {
		p.prompt[id] = result.RoundTrip
	}
	return Probe(result)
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
	return (cr.earlier[id] != nil && cr.earlier[id].Reached) || cr.client.Peers().Network().LastConn(peerID) != nil
}

// suspects returns the nodes that something was wrong with, or that have stopped announcing.
// A crawl that skims does not call every node, and their findings must not come and go with that.
func (cr *crawl) suspects() []peer.ID {
	var ids []peer.ID
	for _, p := range cr.previous.Peers {
		if len(p.Faults) > 0 || cr.servers[p.ID] == nil || isSkewed(p.ClockOffset, cr.previous.ClockOffset) {
			id, _ := parsePeerID(p.ID) // an invalid one is no node
			ids = append(ids, id)
		}
	}
	return ids
}

func isSkewed(offset *float64, swarmOffset float64) bool {
	return offset != nil && math.Abs(*offset-swarmOffset) > wire.MaxClockSkew
}

// peerReadings lists the servers, the initial peers, and the other nodes that something is wrong with.
func (cr *crawl) peerReadings(summary dht.Summary) []PeerReading {
	readings := make(map[string]*PeerReading, len(cr.servers))
	for id := range cr.servers {
		readings[id] = cr.serverReading(id, cmp.Or(cr.earlier[id], &PeerReading{}))
	}
	for _, n := range summary.Nodes {
		id := n.ID.String()
		p := cmp.Or(readings[id], &PeerReading{ID: id})
		p.ClockOffset = n.ClockOffset
		if n.Answered || !n.Initial { // a silent initial peer is in the Observation's Bootstrap
			p.Faults = probe.ExplainNode(n)
		}
		if old := cr.earlier[id]; readings[id] == nil && old != nil && n.Answered {
			p.Silenced = old.Silenced || !old.FirstSeen.IsZero()
		}
		if n.Initial || isSkewed(n.ClockOffset, cr.reading.ClockOffset) || p.Silenced || len(p.Faults) > 0 {
			readings[id] = p
		}
	}
	list := make([]PeerReading, 0, len(readings))
	for _, id := range slices.Sorted(maps.Keys(readings)) {
		p := readings[id]
		peerID, _ := parsePeerID(id) // each came from a valid one
		for _, addr := range cr.client.Peers().Addrs(peerID) {
			p.Addrs = append(p.Addrs, validText(addr.String()))
		}
		if conn := cr.client.Peers().Network().LastConn(peerID); conn != nil {
			p.Connected = []string{validText(conn.Addr.String())}
		} else if p.Probe != nil && p.Probe.Reachable { // a relayed connection is closed after its probe
			p.Connected = []string{validText(p.Probe.Addr)}
		}
		list = append(list, *p)
	}
	return list
}

// serverReading carries a server's record of failures forward by this crawl's probe.
func (cr *crawl) serverReading(id string, old *PeerReading) *PeerReading {
	p := &PeerReading{ID: id, FirstSeen: old.FirstSeen, Newcomer: old.Newcomer, LastFailure: old.LastFailure}
	if anyOnline(cr.servers[id]) {
		p.Probe = cr.probes.results[id]
	}
	if p.FirstSeen.IsZero() {
		p.FirstSeen, p.Newcomer = cr.reading.Time, cr.reading.Time.Sub(cr.previous.Time) < relayWait
	}
	switch {
	case p.Probe == nil: // a server that moves to other blocks is joining meanwhile
		p.Reached = old.Reached && old.Failures < 2
	case !p.Probe.Checked:
		p.Failures, p.Reached = old.Failures, old.Reached
	case p.Probe.Reachable:
		p.Reached = true
	default:
		p.Failures, p.Reached = old.Failures+1, old.Reached
		p.LastFailure = &Failure{cr.reading.Time, p.Probe.Findings[0]}
	}
	if p.Probe != nil && !p.Probe.Reachable {
		p.Crashed = old.Crashed
	}
	p.WasCapped = old.capped() && (p.Probe == nil || !p.Probe.Reachable)
	return p
}

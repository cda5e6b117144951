package health

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/probe"
	"github.com/swarmvitals/swarmvitals/internal/p2p"
)

// probesAtOnce is high because a probe of a silent server spends its whole time-out waiting.
const probesAtOnce = 512

// probes runs one crawl's reachability checks.
type probes struct {
	ctx     context.Context
	client  *dht.Client
	slots   chan struct{}
	running sync.WaitGroup
	// results are by peer ID. Each is filled in by its own goroutine, and can be read after wait.
	results map[string]*Probe
}

func newProbes(ctx context.Context, client *dht.Client) *probes {
	return &probes{ctx: ctx, client: client, slots: make(chan struct{}, probesAtOnce), results: map[string]*Probe{}}
}

// start checks a peer in the background, unless this crawl already has.
func (p *probes) start(id peer.ID) {
	if p.results[id.String()] != nil {
		return
	}
	result := &Probe{}
	p.results[id.String()] = result
	p.running.Go(func() {
		p.slots <- struct{}{}
		defer func() { <-p.slots }()
		*result = Probe(probe.Check(p.ctx, p.client, id))
	})
}

func (p *probes) wait() { p.running.Wait() }

// peerReadings lists the servers, the initial peers, and the other nodes that something is wrong with.
func (cr *crawl) peerReadings(summary dht.Summary) []PeerReading {
	earlier := make(map[string]*PeerReading, len(cr.previous.Peers))
	for i := range cr.previous.Peers {
		earlier[cr.previous.Peers[i].ID] = &cr.previous.Peers[i]
	}
	readings := make(map[string]*PeerReading, len(cr.servers))
	for id := range cr.servers {
		readings[id] = cr.serverReading(id, cmp.Or(earlier[id], &PeerReading{}))
	}
	for _, n := range summary.Nodes {
		id := n.ID.String()
		p := cmp.Or(readings[id], &PeerReading{ID: id})
		p.ClockOffset = n.ClockOffset
		if n.Answered || !n.Initial { // a silent initial peer is in the Observation's Bootstrap
			p.Faults = probe.ExplainNode(n)
		}
		if old := earlier[id]; readings[id] == nil && old != nil && n.Answered {
			p.Silenced = old.Silenced || !old.FirstSeen.IsZero()
		}
		skewed := n.ClockOffset != nil && math.Abs(*n.ClockOffset-cr.reading.ClockOffset) > p2p.MaxClockSkew
		if n.Initial || skewed || p.Silenced || len(p.Faults) > 0 {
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
		}
		list = append(list, *p)
	}
	return list
}

// serverReading carries a server's record of failures forward by this crawl's probe.
func (cr *crawl) serverReading(id string, old *PeerReading) *PeerReading {
	p := &PeerReading{ID: id, FirstSeen: old.FirstSeen, Newcomer: old.Newcomer, LastFailure: old.LastFailure, Probe: cr.probes.results[id]}
	if p.FirstSeen.IsZero() {
		p.FirstSeen, p.Newcomer = cr.reading.Time, cr.reading.Time.Sub(cr.previous.Time) < relayWait
	}
	switch {
	case p.Probe == nil:
	case !p.Probe.Checked:
		p.Failures, p.Reached = old.Failures, old.Reached
	case p.Probe.Reachable:
		p.Reached = true
	default:
		p.Failures, p.Reached = old.Failures+1, old.Reached
		p.LastFailure = &Failure{cr.reading.Time, p.Probe.Findings[0]}
	}
	return p
}

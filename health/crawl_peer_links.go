package health

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/probe"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

const (
	// maxMeasured is how many links one crawl measures. They take turns, so that none is slowed by another's measurement.
	maxMeasured = 3
	// lateAnswer is the time of an rpc_info call from which the link is suspected.
	lateAnswer = 200 * time.Millisecond
)

// measureLinks times the links of a few servers, and carries the other measurements forward.
// A probe that timed out on a slow link says nothing about the process, and is corrected.
func (cr *crawl) measureLinks(ctx context.Context, routine bool) map[string]*LinkReading {
	links := map[string]*LinkReading{}
	var due []turn
	for id, result := range cr.probes.results {
		old := cmp.Or(cr.earlier[id], &PeerReading{})
		addr, err := ma.NewMultiaddr(cr.linkAddr(id, result, old))
		if err != nil || result.Capped {
			continue
		}
		age, slow := never, false
		if old.Link != nil {
			links[id] = &LinkReading{old.Link.Link, old.Link.Time, old.Link.Age + 1}
			age, slow = links[id].Age, old.Link.Slow()
		}
		switch {
		case result.timedOut() && (slow || old.Failures < 2 || age >= suspectEvery):
			due = append(due, turn{id, urgent, age})
		case !result.Reachable:
		case slow && age >= faultyEvery, result.RoundTrip >= lateAnswer && age >= suspectEvery:
			due = append(due, turn{id, suspect, age})
		case routine && age >= routineEvery && p2p.Classify(addr) != p2p.Loopback:
			due = append(due, turn{id, ordinary, age})
		}
	}
	deadline := time.Now().Add(cr.client.Peers().Timeout())
	for _, id := range firstTurns(due, maxMeasured) {
		if time.Now().Before(deadline) {
			links[id] = cr.measureLink(ctx, id)
		}
	}
	for id, link := range links {
		if result := cr.probes.results[id]; result.timedOut() && link.Explains(cr.client.Peers().Timeout()) {
			*result = Probe{Addr: cr.linkAddr(id, result, cmp.Or(cr.earlier[id], &PeerReading{}))}
			result.Findings = []finding.Finding{link.Finding()}
		}
	}
	return links
}

// timedOut reports whether the probe failed in a way that a slow link could explain.
func (p *Probe) timedOut() bool {
	return p.Checked && !p.Reachable && slices.Contains([]finding.Code{finding.RPCTimeout, finding.DialTimeout}, p.Findings[0].Code)
}

// linkAddr returns the address at which a peer is or was reached, or else the one whose dial timed out, or "".
func (cr *crawl) linkAddr(id string, result *Probe, old *PeerReading) string {
	peerID, _ := parsePeerID(id) // probes have valid ones
	switch conn := cr.client.Peers().Network().LastConn(peerID); {
	case result.Reachable:
		return result.Addr
	case !result.timedOut():
		return ""
	case conn != nil:
		return conn.Addr.String()
	case old.Probe != nil && old.Probe.Addr != "":
		return old.Probe.Addr
	case result.Findings[0].Code == finding.DialTimeout && result.Findings[0].Advice == probe.AdviceIfFrozen:
		return result.Findings[0].Address // something is there, since it accepted the connection
	}
	return ""
}

func (cr *crawl) measureLink(ctx context.Context, id string) *LinkReading {
	peers, result := cr.client.Peers(), cr.probes.results[id]
	peerID, _ := parsePeerID(id) // probes have valid ones
	addr, err := ma.NewMultiaddr(cr.linkAddr(id, result, cmp.Or(cr.earlier[id], &PeerReading{})))
	if err != nil { // its connection has closed meanwhile
		return &LinkReading{Time: now()}
	}
	conn := peers.Network().LastConn(peerID)
	var (
		calling  sync.WaitGroup
		answered time.Duration
	)
	callCtx, cancel := context.WithCancel(ctx)
	if conn != nil && !result.Reachable {
		calling.Go(func() {
			started := time.Now()
			if _, err := conn.Call(callCtx, wire.ProtocolInfo, wire.InfoPayload("")); err == nil || errors.Is(err, p2p.ErrUnsupported) {
				answered = time.Since(started)
			}
		})
	}
	patience := peers.Timeout()
	if conn != nil && !result.Reachable { // one time-out has not been enough for a round trip
		patience += patience / 2
	}
	link := probe.LinkMeter{Network: peers.Network(), Reference: cr.referenceConn}.Measure(ctx, peerID, conn, addr, patience)
	cancel()
	if calling.Wait(); answered > 0 && link.Slow() {
		*result = Probe{Checked: true, Reachable: true, Relayed: p2p.IsRelayed(conn.Addr), Addr: conn.Addr.String(), RoundTrip: answered}
	}
	return &LinkReading{Link: link, Time: now()}
}

// referenceConn returns a direct connection to the promptest other server, or to an initial peer, or nil.
func (cr *crawl) referenceConn(_ context.Context, except peer.ID) *p2p.Conn {
	network := cr.client.Peers().Network()
	var (
		best     *p2p.Conn
		bestTime = lateAnswer
	)
	for id, result := range cr.probes.results {
		peerID, _ := parsePeerID(id) // probes have valid ones
		if conn := network.Conn(peerID); conn != nil && peerID != except && result.Reachable && !result.Relayed && result.RoundTrip < bestTime {
			best, bestTime = conn, result.RoundTrip
		}
	}
	for _, id := range cr.client.Peers().Initial() {
		if id != except {
			best = cmp.Or(best, network.Conn(id))
		}
	}
	return best
}

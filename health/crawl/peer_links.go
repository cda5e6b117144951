package crawl

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/swarmvitals/swarmvitals/health/probe"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

const (
	// maxSilentMeasured is how many links of servers that do not answer one crawl measures.
	// They are measured at once, since that is mostly waiting.
	maxSilentMeasured = 8
	// maxMeasured is how many other links it measures. Those take turns, so that none is slowed by another's measurement.
	maxMeasured = 3
	// lateAnswer is the time of an rpc_info call from which the link is suspected.
	lateAnswer = 200 * time.Millisecond
)

// linkMeasurement is the outcome of measuring one server's link.
type linkMeasurement struct {
	link seen.Link
	// answered is how long rpc_info took over addr, if the server was silent before and did answer meanwhile.
	answered time.Duration
	addr     ma.Multiaddr
}

// silentLinks are the measurements of servers that do not answer. They can be read once running has ended.
type silentLinks struct {
	running sync.WaitGroup
	byID    map[string]*linkMeasurement
}

// watchForLateProbes starts on the links of servers whose probe is overdue, unless stop is called first.
// Measuring one can take longer than a time-out, which would otherwise come on top of the probe's own.
func (cr *crawl) watchForLateProbes(ctx context.Context) (stop func()) {
	chosen := make(chan struct{})
	timer := time.AfterFunc(cr.client.Peers().Timeout()/4, func() {
		defer close(chosen)
		cr.measureLate(ctx)
	})
	return sync.OnceFunc(func() {
		if !timer.Stop() {
			<-chosen
		}
	})
}

func (cr *crawl) measureLate(ctx context.Context) {
	network := cr.client.Peers().Network()
	if network.Link().Busy() { // the probes may only be waiting for their turn
		return
	}
	var due []turn
	addrs := map[string]ma.Multiaddr{}
	for _, peerID := range cr.probes.underWay() {
		id := peerID.String()
		old, conn := cr.earlier[id], network.Conn(peerID)
		if old == nil || old.Probe == nil || conn == nil || conn.Capped() {
			continue
		}
		// A server that is always late needs no measurement in every crawl.
		if age := linkAge(old); old.Probe.Answered && (old.Probe.RoundTrip < lateAnswer || age >= suspectEvery) {
			due, addrs[id] = append(due, turn{id, urgent, age}), conn.Addr
		}
	}
	for _, id := range firstTurns(due, maxSilentMeasured) {
		cr.measureSilent(ctx, id, addrs[id])
	}
}

func (cr *crawl) measureSilent(ctx context.Context, id string, addr ma.Multiaddr) {
	measurement := &linkMeasurement{}
	cr.silent.byID[id] = measurement
	cr.silent.running.Go(func() { *measurement = cr.measureLink(ctx, id, addr, true) })
}

// linkAge is how many crawls before the next one the peer's link was measured.
func linkAge(p *seen.PeerReading) int {
	if p.Link == nil {
		return never
	}
	return p.Link.Age + 1
}

// measureLinks times the links of a few servers, and carries the other measurements forward.
// A probe that timed out is corrected if the server answered during the measurement.
func (cr *crawl) measureLinks(ctx context.Context, routine bool) map[string]*seen.LinkReading {
	cr.stopLateWatch()
	links, addrs := map[string]*seen.LinkReading{}, map[string]ma.Multiaddr{}
	var silent, answering []turn
	for id, result := range cr.probes.results {
		old := cmp.Or(cr.earlier[id], &seen.PeerReading{})
		addr, err := ma.NewMultiaddr(cr.linkAddr(id, result, old))
		if err != nil || result.Cap != nil || cr.servers[id] == nil {
			continue
		}
		age, slow := linkAge(old), old.Link != nil && old.Link.Slow()
		if addrs[id] = addr; old.Link != nil {
			links[id] = &seen.LinkReading{Link: old.Link.Link, Time: old.Link.Time, Age: age}
		}
		switch {
		case cr.silent.byID[id] != nil:
		case result.TimedOut() && (slow || old.Failures < 2 || age >= suspectEvery):
			silent = append(silent, turn{id, urgent, age})
		case !result.Answered:
		case slow && age >= faultyEvery, result.RoundTrip >= lateAnswer && age >= suspectEvery:
			answering = append(answering, turn{id, suspect, age})
		case routine && age >= routineEvery && peeraddr.Classify(addr) != peeraddr.Loopback:
			answering = append(answering, turn{id, ordinary, age})
		}
	}
	deadline := time.Now().Add(cr.client.Peers().Timeout() / 2)
	for _, id := range firstTurns(silent, maxSilentMeasured-len(cr.silent.byID)) {
		cr.measureSilent(ctx, id, addrs[id])
	}
	for _, id := range firstTurns(answering, maxMeasured) {
		if time.Now().Before(deadline) {
			links[id] = &seen.LinkReading{Link: cr.measureLink(ctx, id, addrs[id], false).link, Time: seen.Now()}
		}
	}
	cr.silent.running.Wait()
	for id, m := range cr.silent.byID {
		if addrs[id] == nil { // its probe has failed in another way
			continue
		}
		links[id] = &seen.LinkReading{Link: m.link, Time: seen.Now()}
		if result := cr.probes.results[id]; !result.Answered && m.answered > 0 && m.link.Slow() {
			*result = seen.Probe{Answered: true, Relayed: peeraddr.IsRelayed(m.addr), Addr: m.addr.String(), RoundTrip: m.answered}
		}
	}
	return links
}

// linkAddr returns the address at which a peer is or was reached, or else the one whose dial timed out, or "".
func (cr *crawl) linkAddr(id string, result *seen.Probe, old *seen.PeerReading) string {
	peerID, _ := seen.ParsePeerID(id) // probes have valid ones
	switch conn := cr.client.Peers().Network().LastConn(peerID); {
	case result.Answered:
		return result.Addr
	case !result.TimedOut():
		return ""
	case conn != nil:
		return conn.Addr.String()
	case old.Probe != nil && old.Probe.Addr != "":
		return old.Probe.Addr
	case old.Link != nil && len(old.Connected) > 0:
		return old.Connected[0]
	case result.Errors.Telling()[0].Stage == seen.Handshaking:
		return result.Errors.Telling()[0].Address // something is there, since it accepted the connection
	}
	return ""
}

// measureLink also calls rpc_info on a silent server that is still connected, and gives it longer than its probe did.
func (cr *crawl) measureLink(ctx context.Context, id string, addr ma.Multiaddr, silent bool) linkMeasurement {
	peers := cr.client.Peers()
	peerID, _ := seen.ParsePeerID(id) // probes have valid ones
	conn, patience := peers.Network().LastConn(peerID), peers.Timeout()
	var (
		calling     sync.WaitGroup
		measurement linkMeasurement
	)
	callCtx, cancel := context.WithCancel(ctx)
	if conn != nil && silent {
		patience += patience / 2
		calling.Go(func() {
			started := time.Now()
			if _, err := conn.Call(callCtx, wire.ProtocolInfo, wire.InfoPayload("")); err == nil || errors.Is(err, p2p.ErrUnsupported) {
				measurement.answered, measurement.addr = time.Since(started), conn.Addr
			}
		})
	}
	measurement.link = probe.LinkMeter{Network: peers.Network(), Reference: cr.referenceConn}.Measure(ctx, peerID, conn, addr, patience)
	cancel()
	calling.Wait()
	return measurement
}

// referenceConn returns a direct connection to the promptest other server, or to an initial peer, or nil.
func (cr *crawl) referenceConn(_ context.Context, except peer.ID) *p2p.Conn {
	for _, id := range append(cr.probes.promptest(), cr.client.Peers().Initial()...) {
		if conn := cr.client.Peers().Network().Conn(id); conn != nil && id != except {
			return conn
		}
	}
	return nil
}

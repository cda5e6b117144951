package doctor

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/probe"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
)

// maxOtherRelays is how many relays are tried besides the advertised ones.
const maxOtherRelays = 6

func (e *examination) findAddresses(ctx context.Context) ([]p2p.Address, error) {
	const stage = StageAddresses
	if len(e.given) > 0 {
		e.record(newStep(stage, Skipped, 0, "Only what was given is tried."))
		addrs := make([]p2p.Address, len(e.given))
		for i, addr := range e.given {
			addrs[i] = p2p.Address{Multiaddr: addr, Trusted: true}
		}
		return addrs, nil
	}
	started := time.Now()
	addrs, err := e.lookUp(ctx)
	if len(addrs) == 0 && e.swarm(ctx).HasData() { // a crawl brings the signed addresses in its announcements
		if addrs = e.peers.Addrs(e.id); len(addrs) > 0 {
			err = nil
		}
	}
	switch took := time.Since(started); {
	case err != nil:
		e.record(newStep(stage, Skipped, took, "Too few nodes of the swarm answered."))
	case len(addrs) == 0 && e.known(ctx).AwaitsAddress:
		e.record(newStep(stage, Skipped, took, "It has no address until it finds a relay."))
	case len(addrs) == 0:
		e.record(failedStep(stage, took, finding.New(finding.NoAddress, finding.Facts{})))
	case len(addrs) == 1:
		e.record(newStep(stage, OK, took, "1 address is known."))
	default:
		e.record(newStep(stage, OK, took, "%d addresses are known.", len(addrs)))
	}
	return addrs, err
}

func (e *examination) lookUp(ctx context.Context) ([]p2p.Address, error) {
	if slices.Contains(e.peers.Initial(), e.id) {
		return e.peers.Addrs(e.id), nil
	}
	ctx, cancel := e.stage(ctx, addressEighths)
	defer cancel()
	return e.peers.FindAddrs(ctx, e.id)
}

// dialEach tries every address, and returns the best connection, or nil, and the failures.
func (e *examination) dialEach(ctx context.Context, addrs []p2p.Address) (best *p2p.Conn, failures []p2p.Attempt) {
	attempts := make([][]p2p.Attempt, len(addrs))
	var dials sync.WaitGroup
	for i, addr := range addrs {
		dials.Go(func() {
			attempts[i] = e.network.Dial(ctx, e.id, addr)
			for _, a := range attempts[i] {
				e.record(attemptSteps(a)...)
			}
		})
	}
	dials.Wait()
	for _, a := range slices.Concat(attempts...) { // direct ones come first
		if a.Err != nil {
			failures = append(failures, a)
		} else if best == nil || (best.Capped() && !a.Conn.Capped()) {
			best = a.Conn
		}
	}
	return best, failures
}

// attemptSteps tells the dial of one address as its stages, up to the one that failed.
func attemptSteps(a p2p.Attempt) []Step {
	path, connected := Direct, "Connected."
	if peeraddr.IsRelayed(a.Addr) {
		path, connected = Relayed, "The relay opened a circuit."
	}
	steps := []Step{
		newStep(StageResolve, OK, a.Resolve, "The name resolves."),
		newStep(StageConnect, OK, a.Connect, "%s", connected),
		newStep(StageHandshake, OK, a.Handshake, "It speaks libp2p."),
		newStep(StageIdentity, OK, 0, "It is the expected peer."),
	}
	if a.Err != nil {
		cause := probe.ClassifyAttempt(a)
		if cause.Class != seen.WrongPeer {
			steps = steps[:a.Stage+1]
		}
		last := &steps[len(steps)-1]
		last.Result, last.Summary, last.Detail = Failed, judge.Explain(cause).Public().Summary(), cause.Detail
		if cause.Class == seen.NotAllowed {
			last.Summary, last.Detail = "Not dialled: the swarm cannot use this class of address.", ""
		}
		if cause.Undialled() {
			last.Result = Skipped
		}
	}
	if a.Resolve == 0 && a.Stage != p2p.Resolving {
		steps[0].Result, steps[0].Summary = Skipped, "The address has no name to resolve."
	} else if a.Stage != p2p.Resolving {
		steps[0].Detail = a.Source.String()
	}
	for i := range steps {
		steps[i].Address, steps[i].Path = a.Addr.String(), path
	}
	return steps
}

// tryOtherRelays looks for a relayed peer on the relays that the swarm is known to use,
// since a server can hold its reservation on another than the one that it advertises.
func (e *examination) tryOtherRelays(ctx context.Context, tried []p2p.Address) *p2p.Conn {
	const stage = StageOtherRelays
	var advertised []peer.ID
	for _, addr := range tried {
		if peeraddr.IsRelayed(addr.Multiaddr) {
			_, relay := peeraddr.SplitRelay(addr.Multiaddr)
			advertised = append(advertised, relay)
		}
	}
	swarm := e.swarm(ctx)
	if !swarm.HasData() || (len(advertised) == 0 && !usesRelay(e.known(ctx))) {
		return nil
	}
	relays := slices.DeleteFunc(likelyRelays(swarm), func(id peer.ID) bool { return id == e.id || slices.Contains(advertised, id) })
	relays = relays[:min(len(relays), maxOtherRelays)]
	if len(relays) == 0 {
		e.record(newStep(stage, Skipped, 0, "No other relay is known."))
		return nil
	}
	started := time.Now()
	conns := e.dialThrough(ctx, relays)
	i := slices.IndexFunc(conns, func(conn *p2p.Conn) bool { return conn != nil })
	if i < 0 {
		e.record(newStep(stage, Failed, time.Since(started), "0 of %d other nodes that could relay for it hold it.", len(relays)))
		return nil
	}
	step := newStep(stage, OK, time.Since(started), "Relay %s holds it.", finding.ShortID(relays[i].String()))
	step.Address, step.Path = conns[i].Addr.String(), Relayed
	e.record(step)
	e.saw.probe.Unadvertised = true
	return conns[i]
}

// dialThrough returns the connection through each relay, or nil for one that gives none.
func (e *examination) dialThrough(ctx context.Context, relays []peer.ID) []*p2p.Conn {
	ctx, cancel := e.stage(ctx, relayEighths)
	defer cancel()
	conns := make([]*p2p.Conn, len(relays))
	var dials sync.WaitGroup
	for i, id := range relays {
		dials.Go(func() {
			if relay, err := e.connectOther(ctx, id); err == nil {
				conns[i] = e.network.Dial(ctx, e.id, p2p.Address{Multiaddr: relay.Through()})[0].Conn
			}
		})
	}
	dials.Wait()
	return conns
}

// connectOther dials a peer that is to help with the diagnosis.
func (e *examination) connectOther(ctx context.Context, id peer.ID) (*p2p.Conn, error) {
	addrs := e.peers.Addrs(id)
	if len(addrs) == 0 {
		var err error
		if addrs, err = e.peers.FindAddrs(ctx, id); err != nil {
			return nil, err
		}
	}
	return e.network.Connect(ctx, id, addrs)
}

// helpers returns the peers that can be asked for a second opinion. That costs the helper, so their order is drawn afresh.
func helpers(swarm *judge.Report) []peer.ID {
	var ids []peer.ID
	for i := range swarm.Peers {
		p := &swarm.Peers[i]
		if id, ok := seen.ParsePeerID(p.ID); ok && p.Reach.Outcome == judge.Passed && !p.Relayed && !p.Bootstrap {
			ids = append(ids, id)
		}
	}
	rand.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	for _, b := range swarm.Bootstrap {
		if id, ok := seen.ParsePeerID(b.PeerID); ok && b.Online {
			ids = slices.Insert(ids, min(len(ids), probe.MostOpinions), id)
		}
	}
	return ids
}

// likelyRelays begins with the peers that were seen relaying. Any directly reachable node can be a relay.
func likelyRelays(swarm *judge.Report) []peer.ID {
	var relays []peer.ID
	add := func(id peer.ID) {
		if len(relays) < 2*maxOtherRelays && !slices.Contains(relays, id) {
			relays = append(relays, id)
		}
	}
	for i := range swarm.Peers {
		for _, relay := range swarm.Peers[i].Relays {
			if id, ok := seen.ParsePeerID(relay); ok {
				add(id)
			}
		}
	}
	for _, id := range helpers(swarm) {
		add(id)
	}
	return relays
}

package probe

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
)

// maxOtherRelays is how many relays are tried besides the advertised ones.
const maxOtherRelays = 6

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
	var cause finding.Finding
	if a.Err != nil {
		cause = explainAttempt(a)
	}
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
		last := int(a.Stage)
		if cause.Code == finding.WrongPeerID {
			last = len(steps) - 1
		}
		steps = steps[:last+1]
		steps[last].Result, steps[last].Summary, steps[last].Detail = Failed, cause.Summary, cause.Detail
		if errors.Is(a.Err, p2p.ErrNotAllowed) {
			steps[last].Summary, steps[last].Detail = "Not dialled: the swarm cannot use this class of address.", ""
		}
		if untried(cause) {
			steps[last].Result = Skipped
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
	var advertised []peer.ID
	for _, addr := range tried {
		if peeraddr.IsRelayed(addr.Multiaddr) {
			_, relay := peeraddr.SplitRelay(addr.Multiaddr)
			advertised = append(advertised, relay)
		}
	}
	ctx, cancel := e.stage(ctx, relayEighths)
	defer cancel()
	started, swarm := time.Now(), e.swarm(ctx)
	if swarm == nil || (len(advertised) == 0 && !swarm.UsesRelay) {
		return nil
	}
	relays := slices.DeleteFunc(slices.Clone(swarm.Relays), func(id peer.ID) bool { return id == e.id || slices.Contains(advertised, id) })
	relays = relays[:min(len(relays), maxOtherRelays)]
	if len(relays) == 0 {
		e.record(newStep(StageOtherRelays, Skipped, 0, "No other relay is known."))
		return nil
	}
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
	i := slices.IndexFunc(conns, func(conn *p2p.Conn) bool { return conn != nil })
	if i < 0 {
		e.record(newStep(StageOtherRelays, Failed, time.Since(started), "0 of %d other nodes that could relay for it hold it.", len(relays)))
		return nil
	}
	step := newStep(StageOtherRelays, OK, time.Since(started), "Relay %s holds it.", finding.ShortID(relays[i].String()))
	step.Address, step.Path = conns[i].Addr.String(), Relayed
	e.record(step)
	f := finding.New(finding.RelayNoReservation, "It holds a place on relay %s, which it does not advertise, so clients may not find it.",
		finding.ShortID(relays[i].String()))
	f.Severity, f.Address = finding.Warning, step.Address
	f.Advice = "Wait a few minutes for the new address to spread. If it does not, restart the server without any relay in --announce_maddrs."
	e.note(f)
	return conns[i]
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

// noteReached keeps the failed addresses as information, since another works.
func (e *examination) noteReached(conn *p2p.Conn, failures []p2p.Attempt) {
	e.result.Checked = true
	if conn.Capped() {
		e.note(explainCap(conn))
	}
	if len(failures) == 0 {
		return
	}
	for _, f := range explainDial(failures) {
		if !untried(f) {
			f.Severity, f.Summary = finding.Info, "One of its addresses fails. "+f.Summary
			e.note(f)
		}
	}
}

func (e *examination) noteUnreached(ctx context.Context, failures []p2p.Attempt) {
	causes := explainDial(failures)
	if e.result.Checked = causes[0].Code != finding.NotChecked; e.result.Checked {
		noAddress := causes[0].Code == finding.NoAddress
		switch swarm := e.swarm(ctx); {
		case swarm == nil:
		case swarm.WaitsForRelay || (swarm.AwaitsAddress && (noAddress || causes[0].Code == finding.PrivateAddressOnly)):
			causes = []finding.Finding{ExplainRelayWait()}
		case noAddress && len(swarm.Spans) > 0:
			causes[0] = ExplainUnlisted(causes[0], swarm.UsesRelay)
		}
	}
	e.note(causes...)
}

// noteAdvertised warns of a peer that tells the swarm only of private addresses, while its users need a public one.
func (e *examination) noteAdvertised(ctx context.Context, conn *p2p.Conn, advertised []ma.Multiaddr) {
	var f finding.Finding
	switch swarm := e.swarm(ctx); {
	case hidesPublicAddress(conn.Addr, advertised):
		f = finding.New(finding.PrivateAddressOnly, "It answers at a public address, and advertises only loopback or private ones.")
	case swarm != nil && swarm.PublicEntrance && !isRoutable(conn.Addr) && !slices.ContainsFunc(advertised, isRoutable):
		f = ExplainPrivate()
	default:
		return
	}
	f.Severity = finding.Warning
	e.note(f)
}

// isRoutable takes a name for a public address.
func isRoutable(addr ma.Multiaddr) bool {
	return len(addr) > 0 && ((addr[0].Code() != ma.P_IP4 && addr[0].Code() != ma.P_IP6) || peeraddr.Classify(addr) == peeraddr.Public)
}

// hidesPublicAddress reports whether a peer that was reached at a public address tells the swarm only of private ones,
// as one in a container does.
func hidesPublicAddress(reached ma.Multiaddr, advertised []ma.Multiaddr) bool {
	return isRoutable(reached) && !peeraddr.IsRelayed(reached) && len(advertised) > 0 && !slices.ContainsFunc(advertised, isRoutable)
}

package dht

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	kad "github.com/libp2p/go-libp2p-kad-dht/pb"
	"github.com/libp2p/go-libp2p-kad-dht/qpeerset"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
)

const (
	defaultRouting = "/ipfs/kad/1.0.0"
	// kadBucket is how many neighbours of a peer can be expected to know it.
	kadBucket = 20
	// nearestNeighbours is how many of them know it for sure, if it takes part in the DHT.
	nearestNeighbours = 5
	// queriesPerNeighbour bounds one address lookup when nodes invent neighbours, or most are dead.
	queriesPerNeighbour = 4
	// connectedCandidates is how many open connections a lookup can start from.
	connectedCandidates = 64
)

// lookupPlan says how far an address lookup goes.
type lookupPlan struct {
	// neighbours is how many of the peers nearest to the target are asked. Unless it is thorough, the first address ends it.
	neighbours int
	thorough   bool
	// skipSilent leaves out the nodes that are backed off for their silence, besides those that are gone.
	skipSilent bool
}

type kadAnswer struct {
	from   peer.ID
	closer []*kad.Message_Peer
	err    error
}

// addressLookup walks libp2p's DHT towards one peer.
//
// kad-dht's own FindPeer dials what it finds and says "not found" if that fails, which hides the cause.
// So this sends its messages and keeps the neighbours' answers.
type addressLookup struct {
	lookupPlan
	target     peer.ID
	candidates *qpeerset.QueryPeerset
	found      [][][]byte // the target's addresses, by answer
	answers    int
}

// findAddrs puts what the swarm knows of a peer into the address book. The error is ErrNoRouting or ctx's.
func (c *Client) findAddrs(ctx context.Context, id peer.ID, plan lookupPlan) error {
	var queries sync.WaitGroup
	defer queries.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	l := &addressLookup{lookupPlan: plan, target: id, candidates: qpeerset.NewQueryPeerset(string(id))}
	maxQueries := queriesPerNeighbour * plan.neighbours
	answers := make(chan kadAnswer, maxQueries+len(c.initial))
	asked, running, stalled := 0, 0, 0
	ask := func(to peer.ID) {
		l.candidates.SetState(to, qpeerset.PeerWaiting)
		asked, running = asked+1, running+1
		queries.Go(func() {
			closer, err := c.closestPeers(ctx, to, id)
			answers <- kadAnswer{to, closer, err}
		})
	}
	// The initial peers hear from every newcomer, relayed ones included. Other connections save dials, and lead past the dead.
	for _, p := range c.initial {
		if l.add(p.id) {
			ask(p.id)
		}
	}
	for _, conn := range c.network.Conns(connectedCandidates, func(conn *p2p.Conn) bool { return !peeraddr.IsRelayed(conn.Addr) }) {
		l.add(conn.Peer)
	}
	width := 1 // queries at a time; it doubles with each answer or silence that does not end the lookup
	if plan.thorough {
		width = nearestNeighbours
	}
	patience := time.NewTimer(c.patience() / 4)
	defer patience.Stop()
	for done := false; !done; {
		for to := l.next(); to != "" && running-stalled < width && asked < maxQueries; to = l.next() {
			ask(to)
		}
		if running == 0 {
			break
		}
		select {
		case answer := <-answers:
			running, stalled = running-1, min(stalled, running-1)
			l.take(answer, &c.book)
			done = !plan.thorough && len(l.found) > 0
		case <-patience.C:
			done, stalled = len(l.found) > 0 && stalled == running, running
		case <-ctx.Done():
			done = true
		}
		width = min(2*width, kadBucket/2)
		patience.Reset(c.patience() / 4)
	}
	switch {
	case len(l.found) > 0:
		c.book.replace(id, l.found)
	case errors.Is(ctx.Err(), context.Canceled):
		return ctx.Err()
	case l.answers == 0 || running > l.answers: // most of those who might know have not said
		return p2p.ErrNoRouting
	}
	return nil
}

// add reports whether the peer is a new candidate.
func (l *addressLookup) add(id peer.ID) bool { return id != l.target && l.candidates.TryAdd(id, "") }

// next returns the nearest unasked peer among the neighbours that have not failed, if there is one.
func (l *addressLookup) next() peer.ID {
	for _, id := range l.candidates.GetClosestNInStates(l.neighbours, qpeerset.PeerHeard, qpeerset.PeerWaiting) {
		if l.candidates.GetState(id) == qpeerset.PeerHeard {
			return id
		}
	}
	return ""
}

func (l *addressLookup) take(answer kadAnswer, book *addressBook) {
	if answer.err == nil {
		l.answers++
	} else {
		l.candidates.SetState(answer.from, qpeerset.PeerUnreachable)
	}
	for _, p := range answer.closer[:min(len(answer.closer), kadBucket+1)] {
		id, err := peer.IDFromBytes(p.GetId())
		switch {
		case err != nil || len(id) > maxAddrBytes || len(p.GetAddrs()) == 0:
		case id == l.target:
			l.found = append(l.found, p.GetAddrs())
		case book.isDead(id, l.skipSilent):
		case l.add(id):
			book.overhear(id, p.GetAddrs())
		}
	}
}

func (c *Client) closestPeers(ctx context.Context, to, target peer.ID) ([]*kad.Message_Peer, error) {
	conn, err := c.dial(ctx, to)
	if err != nil {
		return nil, err
	}
	defer conn.Release()
	var reply kad.Message
	for _, protocol := range c.routingProtocols(ctx, conn) {
		err = conn.Exchange(ctx, protocol, kad.NewMessage(kad.Message_FIND_NODE, []byte(target), 0), &reply)
		if !errors.Is(err, p2p.ErrUnsupported) {
			break
		}
	}
	return reply.GetCloserPeers(), err
}

// routingProtocols returns the protocol IDs under which this swarm runs libp2p's DHT, at least one.
// If conn leads to an initial peer that has not told its own over it yet, it asks.
func (c *Client) routingProtocols(ctx context.Context, conn *p2p.Conn) []string {
	if c.config.KadProtocol != "" {
		return []string{c.config.KadProtocol}
	}
	if p := c.initialPeer(conn.Peer); p != nil {
		p.identify(ctx, conn)
	}
	var protocols []string
	for _, p := range c.initial {
		if offered := p.routing.Load(); offered != nil {
			protocols = append(protocols, *offered...)
		}
	}
	// A fork that has a protocol of its own keeps the stock one only for its older nodes.
	protocols = slices.DeleteFunc(protocols, func(id string) bool { return id == defaultRouting })
	slices.Sort(protocols)
	return append(slices.Compact(protocols), defaultRouting)
}

func (p *initialPeer) identify(ctx context.Context, conn *p2p.Conn) {
	select {
	case p.identifying <- struct{}{}:
		defer func() { <-p.identifying }()
	case <-ctx.Done():
		return
	}
	if p.identified == conn {
		return
	}
	identity, err := conn.Identify(ctx)
	if ctx.Err() == nil {
		p.identified = conn
	}
	if err == nil {
		const most = 4
		offered := slices.DeleteFunc(identity.Protocols, func(id string) bool { return !strings.HasSuffix(id, "/kad/1.0.0") })
		p.routing.Store(new(offered[:min(len(offered), most)]))
	}
}

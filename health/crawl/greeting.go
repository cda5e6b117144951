package crawl

import (
	"context"
	"encoding/hex"
	"errors"
	"slices"
	"sync"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/probe"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// maxMet is how many nodes a crawl asks that the initial peers did not name. One that lives leads to the rest.
const maxMet = 4

// greeting is an initial peer's answer to the first calls of a new client.
type greeting struct {
	err         error
	clockOffset *float64
	nodeID      string
	named       []peer.ID
	routes      bool
}

func greet(ctx context.Context, peers p2p.Peers, id peer.ID) greeting {
	var g greeting
	g.err = peers.Use(ctx, id, func(ctx context.Context, conn *p2p.Conn) error {
		var routing sync.WaitGroup
		defer routing.Wait()
		routing.Go(func() {
			_, err := peers.KnownTo(ctx, id)
			g.routes = !errors.Is(err, p2p.ErrUnsupported)
		})
		pong, err := conn.Ping(ctx)
		if err != nil {
			return err
		}
		g.clockOffset = pong.ClockOffset
		// Nothing is stored under this key, so the reply has only neighbours.
		reply, err := conn.Call(ctx, wire.ProtocolFind, wire.FindPayload([]wire.ID{wire.KeyID(announce.BlockKey(id.String(), 0))}))
		if err != nil {
			return err
		}
		answer, err := wire.ReadAnswer(reply, 1)
		if err != nil {
			return err
		}
		if answer.Node != nil {
			g.nodeID = hex.EncodeToString(answer.Node[:])
		}
		for _, raw := range answer.Neighbours {
			if named := peer.ID(raw); named != id && !slices.Contains(g.named, named) {
				g.named = append(g.named, named)
			}
		}
		return nil
	})
	return g
}

// collectGreetings waits for the greetings of the initial peers that answered the crawl. The crawl's own dial stands
// for the others. A failed greeting is tried again, now that the crawl no longer competes with it.
func (cr *crawl) collectGreetings(ctx context.Context, summary dht.Summary) []seen.Greeting {
	failed := map[peer.ID]bool{}
	for _, n := range summary.Nodes {
		failed[n.ID] = !n.Answered && n.Err != nil
	}
	states := cr.bootstrapStates(summary)
	greetings := make([]seen.Greeting, len(states))
	var retries sync.WaitGroup
	for i, id := range cr.client.Peers().Initial() {
		result := &greetings[i]
		result.PeerID = id.String()
		if !states[i].Answered {
			result.Errors = states[i].Errors
			if result.Errors == nil { // the crawl ended first
				result.Errors = seen.Errors{{Stage: seen.Calling, Class: seen.Interrupted}}
			}
			continue
		}
		retries.Go(func() {
			g := <-cr.newcomer.greetings[id]
			if g.err != nil {
				g = greet(ctx, cr.newcomer.client.Peers(), id)
			}
			if g.err != nil {
				result.Errors = probe.Classify(g.err)
				return
			}
			result.NodeID, result.ClockOffset, result.Routes, result.Named = g.nodeID, g.clockOffset, g.routes, len(g.named)
			result.Living = len(slices.DeleteFunc(g.named, func(named peer.ID) bool { return failed[named] }))
		})
	}
	retries.Wait()
	return greetings
}

// longestKnown returns the servers that the last crawl reached, from the one that appeared first.
func (cr *crawl) longestKnown() []*seen.PeerReading {
	var known []*seen.PeerReading
	for i := range cr.previous.Peers {
		if p := &cr.previous.Peers[i]; p.Probe.Reached() {
			known = append(known, p)
		}
	}
	slices.SortStableFunc(known, func(a, b *seen.PeerReading) int { return a.FirstSeen.Compare(b.FirstSeen) })
	return known
}

// recall gives a client that has not read the swarm yet what was known before a restart. Without it,
// initial peers that have lost the swarm would make its servers look dead.
func (cr *crawl) recall() {
	if !cr.startedCold {
		return
	}
	known := slices.Clone(cr.config.Known)
	for _, p := range cr.longestKnown() {
		known = append(known, p.Probe.Addr+"/p2p/"+p.ID)
	}
	var nodes []peer.ID
	for _, text := range known {
		id, addr, err := p2p.ParseAddress(text)
		if err != nil || slices.Contains(cr.client.Peers().Initial(), id) {
			continue
		}
		cr.client.Peers().Recall(id, addr)
		if cr.metOthers = true; !peeraddr.IsRelayed(addr) && len(nodes) < maxMet {
			nodes = append(nodes, id)
		}
	}
	cr.search.Meet(nodes)
}

// meetStrangers looks past initial peers that have led to no other node. Servers that have dropped a restarted
// bootstrap peer from hivemind's DHT can still connect to it in libp2p's. It reports whether that has led to records.
func (cr *crawl) meetStrangers(ctx context.Context) bool {
	nodes := cr.search.Summary().Nodes
	if cr.askedForStrangers || slices.ContainsFunc(nodes, func(n dht.Node) bool { return n.Answered && !n.Initial }) {
		return false
	}
	cr.askedForStrangers = true
	ctx, cancel := context.WithTimeout(ctx, cr.client.Peers().Timeout()/4)
	defer cancel()
	var strangers []peer.ID
	for _, n := range nodes {
		if !n.Answered {
			continue
		}
		known, _ := cr.client.Peers().KnownTo(ctx, n.ID) // one that does not say knows nobody that we can use
		for _, id := range known {
			if len(strangers) < maxMet && !slices.ContainsFunc(nodes, func(n dht.Node) bool { return n.ID == id }) {
				strangers = append(strangers, id)
			}
		}
	}
	if len(strangers) == 0 {
		return false
	}
	cr.metOthers = true
	return cr.search.Meet(strangers)
}

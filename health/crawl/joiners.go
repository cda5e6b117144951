package crawl

import (
	"context"
	"slices"
	"sync"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/health/probe"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// maxJoinersDialled is how many joining servers one crawl connects to.
const maxJoinersDialled = 64

// checkJoiners sees whether the joining servers are still there. They offer no call yet, so a connection is enough.
func (cr *crawl) checkJoiners(ctx context.Context) map[string]*seen.Loading {
	loading := map[string]*seen.Loading{}
	var due []turn
	for id, spans := range cr.servers {
		i := slices.IndexFunc(spans, seen.Span.Loading)
		if i < 0 {
			continue
		}
		loading[id] = &seen.Loading{Since: cr.reading.Time, Blocks: spans[i].Range}
		if old := cr.earlier[id]; old != nil && old.Loading != nil && old.Loading.Blocks == spans[i].Range {
			*loading[id] = *old.Loading
		}
		due = append(due, turn{id: id})
	}
	var dials sync.WaitGroup
	for _, id := range firstTurns(due, maxJoinersDialled) {
		dials.Go(func() {
			peerID, _ := seen.ParsePeerID(id) // spans have valid ones
			switch l, errs := loading[id], cr.knock(ctx, peerID); {
			case errs == nil:
				l.Answered, l.Errors = true, nil
			case !errs.Inconclusive():
				l.Errors = errs
			}
		})
	}
	dials.Wait()
	return loading
}

// knock connects to a peer, and leaves no new connection open: /api/v1/state lists a peer's address only
// while there is one, and the Python monitor opens none to a joining server.
func (cr *crawl) knock(ctx context.Context, id peer.ID) seen.Errors {
	network := cr.client.Peers().Network()
	before := network.LastConn(id)
	errs := probe.Connect(ctx, cr.client, id)
	if conn := network.LastConn(id); conn != nil && before == nil {
		conn.Close()
	}
	return errs
}

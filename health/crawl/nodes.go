package crawl

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/dialect"
	"github.com/swarmvitals/swarmvitals/health/probe"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

const (
	// maxNodes is how many nodes without blocks a crawl keeps, and maxNodeRecord the size in bytes of each one's record.
	maxNodes      = 1000
	maxNodeRecord = 16 << 10
	// maxNodesAsked is how many nodes one crawl asks what they are doing.
	maxNodesAsked = 256
	// signsLast is for how many periods a node's answer stands if it cannot be asked again.
	signsLast = 5
)

// nodeListKeys returns the keys under which this swarm may list its nodes: those of its servers' dialects, or all if it has no server.
func (cr *crawl) nodeListKeys() []string {
	spoken := map[dialect.Name]bool{}
	for _, spans := range cr.servers {
		spoken[dialect.OfRecord(spans[0].Info)] = true
	}
	var keys []string
	for _, name := range dialect.Names() {
		if key := dialect.Of(name).Traits().NodesKey; key != "" && (spoken[name] || len(spoken) == 0) {
			keys = append(keys, key)
		}
	}
	return keys
}

func isListed(record *announce.Server) bool { return dialect.OfServer(record).Traits().NodesKey != "" }

// readNodes gives the reading its Nodes: those that have spans, and those that only their dialect's list has.
func (cr *crawl) readNodes() {
	keys := cr.nodeListKeys()
	if len(keys) == 0 {
		return
	}
	cr.search.Get(keys)
	nodes := map[string]seen.Node{}
	for _, key := range keys {
		for _, entry := range cr.search.Result(key).Entries {
			id, isPeer := seen.ParsePeerID(entry.Subkey)
			record, err := announce.ParseServer(entry.Value)
			if !isPeer || err != nil || !isListed(record) || len(entry.Value) > maxNodeRecord || cr.servers[entry.Subkey] != nil {
				continue
			}
			if len(nodes) == maxNodes {
				cr.limit(seen.Limit{Kind: seen.LimitOfRecords})
				break
			}
			nodes[entry.Subkey] = seen.Node{ID: entry.Subkey, Record: entry.Value}
			if record.SignedAddrs != nil {
				_ = cr.client.Peers().AddSignedAddrs(id, record.SignedAddrs) // a bad one is only no source of addresses
			}
		}
	}
	for id, spans := range cr.servers {
		if isListed(spans[0].Info) {
			nodes[id] = seen.Node{ID: id}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(nodes)) {
		cr.reading.Nodes = append(cr.reading.Nodes, nodes[id])
	}
}

// askNodes asks the listed nodes what they are doing, and gives their spans the state that follows.
func (cr *crawl) askNodes(ctx context.Context) {
	var due []turn
	nodes := map[string]*seen.Node{}
	for i := range cr.reading.Nodes {
		n := &cr.reading.Nodes[i]
		old := cr.previous.Node(n.ID)
		age := cr.reading.Time.Sub(old.Answered)
		if age < signsLast*cr.config.Period {
			n.Signs, n.Answered = old.Signs, old.Answered
		}
		spans := cr.servers[n.ID]
		switch {
		case len(spans) > 0 && spans[0].State() == dialect.Departed, cr.probes.results[n.ID].Failed():
			n.Signs, n.Answered = dialect.Signs{}, time.Time{}
		case anyOnline(spans) || len(old.Models) > 0:
			due = append(due, turn{n.ID, urgent, int(age / cr.config.Period)})
		default:
			due = append(due, turn{n.ID, ordinary, int(age / cr.config.Period)})
		}
		nodes[n.ID] = n
	}
	var calls sync.WaitGroup
	for _, id := range firstTurns(due, maxNodesAsked) {
		calls.Go(func() { cr.askNode(ctx, nodes[id]) })
	}
	calls.Wait()
	for id, n := range nodes {
		for i, span := range cr.servers[id] {
			cr.servers[id][i] = span.With(n.Signs)
		}
	}
}

func (cr *crawl) askNode(ctx context.Context, n *seen.Node) {
	id, _ := seen.ParsePeerID(n.ID) // nodes have valid ones
	switch signs, errs := probe.Signs(ctx, cr.client, id); {
	case len(errs) == 0:
		n.Signs, n.Answered = signs, cr.reading.Time
	case !errs.Inconclusive():
		n.Signs, n.Answered = dialect.Signs{}, time.Time{}
	}
}

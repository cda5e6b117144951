package crawl

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/libp2p/go-libp2p/core/peer"
	"golang.org/x/sync/errgroup"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/dialect"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
)

const (
	// searchEvery is how many crawls apart a newcomer's searches are while they find everything and no greeting changes.
	searchEvery = 10
	// sampledServers is how many servers a newcomer looks for. It looks for the rest only if one of those is not found.
	sampledServers = 4
	// maxLocated is how many servers' addresses it then asks for, and locatedAtOnce how many at a time.
	maxLocated    = 128
	locatedAtOnce = 8
)

// newcomer reads the swarm as a new client does: under a new identity, from the initial peers alone.
// It greets them in every crawl, which is cheap, and searches only now and then.
type newcomer struct {
	client *dht.Client
	cancel context.CancelFunc
	// greetings has a channel for each initial peer, which gets one greeting.
	greetings map[peer.ID]chan greeting
	running   sync.WaitGroup
}

// startNewcomer begins the greetings. It returns nil if the machine cannot give it a client.
func startNewcomer(ctx context.Context, swarm *dht.Client) *newcomer {
	client, err := swarm.Newcomer()
	if err != nil {
		return nil
	}
	n := &newcomer{client: client, greetings: map[peer.ID]chan greeting{}}
	ctx, n.cancel = context.WithCancel(ctx)
	for _, id := range client.Peers().Initial() {
		done := make(chan greeting, 1)
		n.greetings[id] = done
		n.running.Go(func() { done <- greet(ctx, client.Peers(), id) })
	}
	return n
}

func (n *newcomer) close() {
	if n != nil {
		n.cancel()
		n.running.Wait()
		n.client.Close()
	}
}

// addCost adds what it has cost the swarm.
func (n *newcomer) addCost(cost *seen.Cost) {
	if n != nil {
		t := n.client.Peers().Network().Traffic()
		cost.Calls, cost.BytesSent, cost.BytesReceived = cost.Calls+t.Calls, cost.BytesSent+t.Sent, cost.BytesReceived+t.Received
		cost.Dials += t.Dials
	}
}

// lookAsNewcomer needs the crawl's records and probes to be complete.
func (cr *crawl) lookAsNewcomer(ctx context.Context, summary dht.Summary) *seen.NewcomerReading {
	if cr.newcomer == nil {
		return nil
	}
	last := cr.previous.Newcomer
	view := &seen.NewcomerReading{Greetings: cr.collectGreetings(ctx, summary), KnewOthers: last != nil && last.KnewOthers}
	view.Beyond = othersIn(summary) > 0
	indexed := slices.ContainsFunc(cr.reading.Models, func(m seen.ModelReading) bool { return m.IndexKey != "" })
	view.KnewOthers = view.KnewOthers || view.Beyond || indexed || len(cr.servers) > 0
	switch {
	case !slices.ContainsFunc(view.Greetings, seen.Greeting.Answered):
	case cr.startedCold && !cr.metOthers:
		view.Searched = cr.reading.Time // the crawl itself was a newcomer's search
		view.Unfound = cr.unfound(cr.search, cr.onlineServers())
	case last != nil && standsFor(last, view):
		view.Searched, view.Age, view.Sample = last.Searched, last.Age+1, last.Sample
	default:
		cr.searchAsNewcomer(ctx, view, summary)
	}
	return view
}

// standsFor reports whether an earlier search found everything, and nothing suggests that a new one would not.
func standsFor(r, next *seen.NewcomerReading) bool {
	same := func(a, b seen.Greeting) bool {
		return a.PeerID == b.PeerID && a.NodeID == b.NodeID && a.Routes == b.Routes && (a.Living > 0) == (b.Living > 0)
	}
	return !r.Searched.IsZero() && r.Age+1 < searchEvery && len(r.Unfound)+len(r.Unlocated) == 0 && slices.EqualFunc(r.Greetings, next.Greetings, same)
}

// onlineServers returns the IDs of the peers that announce themselves online, leaving out those that failed their probe.
func (cr *crawl) onlineServers() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(cr.servers)), func(id string) bool {
		return !anyOnline(cr.servers[id]) || cr.probes.results[id].Failed()
	})
}

func (cr *crawl) searchAsNewcomer(ctx context.Context, view *seen.NewcomerReading, warm dht.Summary) {
	search := cr.newcomer.client.NewSearch(ctx)
	defer search.Close()
	search.LeaveOutGone(cr.search)
	all := cr.onlineServers()
	for _, servers := range [][]string{cr.sample(all), all} {
		var keys []string
		for _, id := range servers {
			for _, s := range cr.servers[id] {
				keys = append(keys, announce.BlockKey(s.Model, s.Start))
			}
		}
		search.Get(keys)
		if view.Unfound = cr.unfound(search, servers); len(view.Unfound) > 0 {
			keys = cr.keysOfServers(view.Unfound)
			search.Get(keys)
			search.Widen(keys)
			search.Wait()
			view.Unfound = cr.unfound(search, servers)
		}
		view.Unlocated = cr.unlocated(ctx, view, servers)
		if len(servers) == len(all) {
			break
		}
		if len(view.Unfound)+len(view.Unlocated) == 0 {
			view.Sample = servers
			break
		}
	}
	if ctx.Err() != nil || (len(view.Unfound) > 0 && spoiled(search.Summary(), warm, view)) {
		last := cmp.Or(cr.previous.Newcomer, &seen.NewcomerReading{}) // what was not found then is not found by a spoiled search
		view.Unfound, view.Unlocated = last.Unfound, last.Unlocated
		return
	}
	view.Searched = cr.reading.Time
}

// sample chooses the longest known server, which a split would most likely leave behind, and others at random.
// It chooses all if the last search missed some.
func (cr *crawl) sample(servers []string) []string {
	last := cr.previous.Newcomer
	if len(servers) <= sampledServers || (last != nil && len(last.Unfound)+len(last.Unlocated) > 0) {
		return servers
	}
	servers = slices.Clone(servers)
	rand.Shuffle(len(servers), func(i, j int) { servers[i], servers[j] = servers[j], servers[i] })
	if known := cr.longestKnown(); len(known) > 0 {
		if i := slices.Index(servers, known[0].ID); i > 0 {
			servers[0], servers[i] = servers[i], servers[0]
		}
	}
	return servers[:sampledServers]
}

// keysOfServers returns the keys of all blocks of some servers, each once.
func (cr *crawl) keysOfServers(servers []string) []string {
	keys := map[string]bool{}
	for _, id := range servers {
		for _, s := range cr.servers[id] {
			for block := s.Start; block < s.End; block++ {
				keys[announce.BlockKey(s.Model, block)] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(keys))
}

// unfound returns those of some servers that a newcomer's search does not lead to. A client takes a server's whole span
// from any one of its records. A server whose records the whole DHT has lost, and that the search met as a node,
// is in the same DHT and will announce itself again.
func (cr *crawl) unfound(search *dht.Search, servers []string) []string {
	found, held := map[string]bool{}, map[string]bool{}
	for _, m := range cr.reading.Models {
		for _, record := range m.Records {
			held[record.Subkey] = held[record.Subkey] || record.Seen.IsZero()
		}
	}
	if search == cr.search {
		maps.Copy(found, held)
	} else {
		for _, key := range cr.keysOfServers(servers) {
			for _, entry := range search.Result(key).Entries {
				found[entry.Subkey] = true
			}
		}
	}
	for _, n := range search.Summary().Nodes {
		id := n.ID.String()
		if spans := cr.servers[id]; spans != nil && n.Answered && !held[id] && !dialect.OfServer(spans[0].Info).Traits().BootstrapOnly {
			found[id] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(servers), func(id string) bool { return found[id] })
}

// unlocated returns those of some servers that we reach, whose records a newcomer finds, and whose addresses it does not.
func (cr *crawl) unlocated(ctx context.Context, view *seen.NewcomerReading, servers []string) []string {
	lacking := make([]string, min(len(servers), maxLocated))
	var lookups errgroup.Group
	lookups.SetLimit(locatedAtOnce)
	for i, id := range servers[:len(lacking)] {
		signed := slices.ContainsFunc(cr.servers[id], func(s seen.Span) bool { return s.Info.SignedAddrs != nil })
		if signed || !cr.probes.results[id].Reached() || slices.Contains(view.Unfound, id) {
			continue
		}
		lookups.Go(func() error {
			peerID, _ := seen.ParsePeerID(id) // spans have valid ones
			if known, err := cr.newcomer.client.Peers().Locate(ctx, peerID); !known && (err == nil || !view.Routes()) {
				lacking[i] = id
			}
			return nil
		})
	}
	_ = lookups.Wait() // none fails
	return slices.DeleteFunc(lacking, func(id string) bool { return id == "" })
}

// spoiled reports whether a newcomer's search was cut short, or heard nothing from a node that the crawl did hear from.
// What it lacks may then be due to our own link.
func spoiled(cold, warm dht.Summary, view *seen.NewcomerReading) bool {
	answered := map[peer.ID]bool{}
	for _, n := range warm.Nodes {
		answered[n.ID] = n.Answered
	}
	return len(cold.Limits) > 0 || slices.ContainsFunc(cold.Nodes, func(n dht.Node) bool {
		if n.Answered || !answered[n.ID] {
			return false
		}
		if dialErr, ok := errors.AsType[*p2p.DialError](n.Err); ok {
			return !dialErr.Gone() && !n.Initial
		}
		return !errors.Is(n.Err, p2p.ErrNoRouting) || view.Routes()
	})
}

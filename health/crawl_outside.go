package health

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/swarmvitals/swarmvitals/health/probe"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
)

// How many crawls apart a check that costs other peers is repeated: of a server that failed it, of one that other
// evidence speaks against, and of any server. The last is done only in the crawls in which the newcomer searches.
const (
	faultyEvery  = 2
	suspectEvery = 10
	routineEvery = 60
	never        = math.MaxInt
)

// maxAskedAbout is how many servers one crawl gets second opinions on.
const maxAskedAbout = 4

// priority orders the servers that wait for a check, from the most pressing.
type priority int

const (
	urgent priority = iota
	suspect
	ordinary
)

// turn is a server that is due for a check, which it last had age crawls ago.
type turn struct {
	id       string
	priority priority
	age      int
}

// firstTurns returns up to limit servers: the most pressing, and of those the longest unchecked.
func firstTurns(due []turn, limit int) []string {
	rand.Shuffle(len(due), func(i, j int) { due[i], due[j] = due[j], due[i] })
	slices.SortStableFunc(due, func(a, b turn) int { return cmp.Or(cmp.Compare(a.priority, b.priority), cmp.Compare(b.age, a.age)) })
	ids := make([]string, min(len(due), limit))
	for i := range ids {
		ids[i] = due[i].id
	}
	return ids
}

// outside is what a crawl learns of the swarm as its users meet it.
type outside struct {
	newcomer *newcomer
	// startedCold means that the client had not read the swarm before, and metOthers that it was then told of nodes
	// besides those that the initial peers lead to.
	startedCold, metOthers, askedForStrangers bool
	vantages                                  func() []Vantage
	silent                                    silentLinks
	stopLateWatch                             func()

	view     *NewcomerReading
	links    map[string]*LinkReading
	loading  map[string]*Loading
	opinions map[string]*OpinionReading
	seenFrom []Vantage
}

// startOutside begins what runs beside the crawl. The function that it returns ends it.
func (cr *crawl) startOutside(ctx context.Context) (end func()) {
	ctx, cancel := context.WithCancel(ctx)
	cr.startedCold = cr.search.Cold()
	cr.recall()
	cr.newcomer = startNewcomer(ctx, cr.client)
	cr.silent.byID = map[string]*linkMeasurement{}
	cr.stopLateWatch = cr.watchForLateProbes(ctx)
	var (
		reading  sync.WaitGroup
		vantages []Vantage
	)
	if cr.config.Vantages != nil {
		reading.Go(func() { vantages = cr.config.Vantages(ctx) })
	}
	cr.vantages = func() []Vantage {
		reading.Wait()
		return vantages
	}
	return func() {
		cancel()
		reading.Wait()
		cr.stopLateWatch()
		cr.silent.running.Wait()
		cr.newcomer.close()
	}
}

// lookFromOutside runs the checks that need the crawl's records and probes.
func (cr *crawl) lookFromOutside(ctx context.Context) {
	summary := cr.search.Summary()
	if ctx.Err() != nil || summary.Joined == 0 {
		return
	}
	cr.noteListings()
	if !cr.config.Quick {
		last := cr.previous.Newcomer
		routine := last == nil || last.Age+1 >= searchEvery
		var joiners sync.WaitGroup
		joiners.Go(func() { cr.loading = cr.checkJoiners(ctx) })
		cr.links = cr.measureLinks(ctx, routine)
		joiners.Wait()
	}
	cr.view = cr.lookAsNewcomer(ctx, summary)
	cr.seenFrom = cr.keepSightings(cr.vantages())
	if !cr.config.Quick {
		cr.opinions = cr.askOthers(ctx)
	}
}

// addOutside puts what lookFromOutside learned into the finished reading.
func (cr *crawl) addOutside(r *Reading) {
	r.Newcomer, r.Vantages = cr.view, cr.seenFrom
	for i := range r.Peers {
		p := &r.Peers[i]
		p.Link, p.Loading, p.Opinions = cr.links[p.ID], cr.loading[p.ID], cr.opinions[p.ID]
		switch old := cr.earlier[p.ID]; {
		case p.Probe == nil || !p.Probe.Reachable:
		case old != nil && old.Probe != nil && old.Probe.Reachable:
			p.ReachedSince = old.ReachedSince
		case !cr.previous.Time.IsZero():
			p.ReachedSince = r.Time
		}
	}
}

// keepSightings leaves out what vantage points say of peers that are no servers here.
func (cr *crawl) keepSightings(vantages []Vantage) []Vantage {
	for i := range vantages {
		v := &vantages[i]
		v.Peers = slices.DeleteFunc(v.Peers, func(s VantagePeer) bool { return cr.servers[s.ID] == nil })
		slices.SortStableFunc(v.Peers, func(a, b VantagePeer) int { return cmp.Compare(a.ID, b.ID) })
	}
	return vantages
}

// askOthers gets second opinions on a few of the servers that we reach directly, and carries the other ones forward.
func (cr *crawl) askOthers(ctx context.Context) map[string]*OpinionReading {
	if cr.view == nil {
		return nil
	}
	// Helpers find addresses as newcomers do. While those fail, a no counts only with other evidence.
	findable := !cr.view.Searched.IsZero() && len(cr.view.Unfound)+len(cr.view.Unlocated) == 0
	opinions, doubted := map[string]*OpinionReading{}, cr.doubted()
	var (
		due     []turn
		helpers []peer.ID
	)
	for id, result := range cr.probes.results {
		if !result.Reachable || result.Relayed || (cr.links[id] != nil && cr.links[id].Slow()) {
			continue
		}
		old, age := cmp.Or(cr.earlier[id], &PeerReading{}), never
		if old.Opinions != nil {
			opinions[id] = new(*old.Opinions)
			opinions[id].Age++
			age = opinions[id].Age
		}
		switch refused := old.Opinions != nil && old.Opinions.refused(); {
		case refused && age >= faultyEvery, doubted[id] && (age >= suspectEvery || !old.Opinions.Doubted):
			due = append(due, turn{id, suspect, age})
		case !findable:
		case cr.view.Age == 0 && age >= routineEvery, age == never && !cr.previous.Time.IsZero() && old.Probe == nil:
			due = append(due, turn{id, ordinary, age})
		}
		if peerID, _ := parsePeerID(id); !doubted[id] && (old.Opinions == nil || !old.Opinions.refused()) {
			helpers = append(helpers, peerID)
		}
	}
	rand.Shuffle(len(helpers), func(i, j int) { helpers[i], helpers[j] = helpers[j], helpers[i] })
	for i, id := range cr.client.Peers().Initial() {
		if cr.view.Greetings[i].Living > 0 && !slices.Contains(helpers, id) {
			helpers = slices.Insert(helpers, min(len(helpers), 2), id)
		}
	}
	var asking sync.WaitGroup
	for _, id := range firstTurns(due, maxAskedAbout) {
		got := &OpinionReading{Time: now(), Doubted: doubted[id]}
		opinions[id] = got
		asking.Go(func() { got.Opinions, got.Helpers = cr.confirm(ctx, id, helpers) })
	}
	asking.Wait()
	return opinions
}

// confirm returns what others say of a server, and how many could have been asked.
func (cr *crawl) confirm(ctx context.Context, id string, helpers []peer.ID) (probe.Opinions, int) {
	const patience = 2 // time-outs: a helper takes 5 s to say no, and two rounds are asked
	network := cr.client.Peers().Network()
	peerID, _ := parsePeerID(id) // probes have valid ones
	conn := network.Conn(peerID)
	if conn == nil {
		return probe.Opinions{}, 0
	}
	helpers = slices.DeleteFunc(slices.Clone(helpers), func(helper peer.ID) bool {
		other := network.Conn(helper)
		return other == nil || helper == peerID || sameMachine(other.Addr, conn.Addr)
	})
	ctx, cancel := context.WithTimeout(ctx, patience*cr.client.Peers().Timeout())
	defer cancel()
	asker := probe.Asker{Helpers: helpers, Connect: func(ctx context.Context, helper peer.ID) (*p2p.Conn, error) {
		return network.Connect(ctx, helper, cr.client.Peers().Addrs(helper))
	}}
	return asker.Confirm(ctx, conn), len(helpers)
}

// sameMachine reports whether two peers are behind one firewall. On loopback there is no other machine to ask.
func sameMachine(a, b ma.Multiaddr) bool {
	return a[:1].Equal(b[:1]) && peeraddr.Classify(a) != peeraddr.Loopback
}

// doubted returns the servers that a vantage point does not reach, or that at least half of those who ping them do not.
func (cr *crawl) doubted() map[string]bool {
	failed, passed := map[string]int{}, map[string]int{}
	for _, spans := range cr.servers {
		for _, s := range spans {
			for target, seconds := range s.Info.NextPings {
				if cr.servers[target] == nil {
					continue
				}
				if math.IsInf(seconds, 1) {
					failed[target]++
				} else {
					passed[target]++
				}
			}
		}
	}
	doubted := map[string]bool{}
	for id, n := range failed {
		doubted[id] = n >= passed[id]
	}
	for _, v := range cr.seenFrom {
		for _, p := range v.Peers {
			doubted[p.ID] = doubted[p.ID] || p.Fault != ""
		}
	}
	return doubted
}

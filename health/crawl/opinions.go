package crawl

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
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
)

// maxAskedAbout is how many servers one crawl gets second opinions on.
const maxAskedAbout = 4

// opinionPlan says whom to ask about which servers.
type opinionPlan struct {
	// carried has the earlier opinions that still stand.
	carried map[string]*seen.OpinionReading
	// about has the servers whose turn it is, and helpers those that can be asked.
	about, helpers []string
	doubted        map[string]bool
}

// planOpinions chooses a few of the servers that we reach directly. It does no I/O.
func (cr *crawl) planOpinions() opinionPlan {
	plan := opinionPlan{carried: map[string]*seen.OpinionReading{}, doubted: cr.doubted()}
	// Helpers find addresses as newcomers do. While those fail, a no counts only with other evidence.
	findable := !cr.view.Searched.IsZero() && len(cr.view.Unfound)+len(cr.view.Unlocated) == 0
	var due []turn
	for id, result := range cr.probes.results {
		old, age := cmp.Or(cr.earlier[id], &seen.PeerReading{}), never
		refused := old.Opinions.Refused()
		canAsk := result.Answered && !result.Relayed && (cr.links[id] == nil || !cr.links[id].Slow())
		if old.Opinions != nil && (canAsk || (refused && !result.Relayed)) { // only a yes, or a relay, ends a refusal
			age = old.Opinions.Age + 1
			plan.carried[id] = new(*old.Opinions)
			plan.carried[id].Age = age
		}
		if !canAsk || cr.servers[id] == nil {
			continue
		}
		switch {
		case refused && age >= faultyEvery, plan.doubted[id] && (age >= suspectEvery || !old.Opinions.Doubted):
			due = append(due, turn{id, suspect, age})
		case !findable:
		case cr.view.Age == 0 && age >= routineEvery, age == never && !cr.previous.Time.IsZero() && old.Probe == nil:
			due = append(due, turn{id, ordinary, age})
		}
		if !plan.doubted[id] && !refused {
			plan.helpers = append(plan.helpers, id)
		}
	}
	rand.Shuffle(len(plan.helpers), func(i, j int) { plan.helpers[i], plan.helpers[j] = plan.helpers[j], plan.helpers[i] })
	for _, g := range cr.view.Greetings {
		if g.Living > 0 && !slices.Contains(plan.helpers, g.PeerID) {
			plan.helpers = slices.Insert(plan.helpers, min(len(plan.helpers), 2), g.PeerID)
		}
	}
	plan.about = firstTurns(due, maxAskedAbout)
	return plan
}

// askOthers gets the second opinions that are due, and carries the other ones forward.
func (cr *crawl) askOthers(ctx context.Context) map[string]*seen.OpinionReading {
	if cr.view == nil {
		return nil
	}
	plan := cr.planOpinions()
	answers := make([]*seen.OpinionReading, len(plan.about))
	var asking sync.WaitGroup
	for i, id := range plan.about {
		got := &seen.OpinionReading{Time: seen.Now(), Doubted: plan.doubted[id]}
		answers[i] = got
		asking.Go(func() { got.Opinions, got.Helpers = cr.confirm(ctx, id, plan.helpers) })
	}
	asking.Wait()
	for i, id := range plan.about {
		plan.carried[id] = plan.carried[id].After(answers[i])
	}
	return plan.carried
}

// confirm returns what others say of a server, and how many could have been asked.
func (cr *crawl) confirm(ctx context.Context, id string, candidates []string) (seen.Opinions, int) {
	const patience = 2 // time-outs: a helper takes 5 s to say no, and two rounds are asked
	network := cr.client.Peers().Network()
	peerID, _ := seen.ParsePeerID(id) // probes have valid ones
	conn := network.Conn(peerID)
	if conn == nil {
		return seen.Opinions{}, 0
	}
	var helpers []peer.ID
	for _, candidate := range candidates {
		helper, _ := seen.ParsePeerID(candidate)
		if other := network.Conn(helper); other != nil && helper != peerID && !sameMachine(other.Addr, conn.Addr) {
			helpers = append(helpers, helper)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, patience*cr.client.Peers().Timeout())
	defer cancel()
	asker := probe.Asker{Helpers: helpers, Connect: func(ctx context.Context, helper peer.ID) (*p2p.Conn, error) {
		return network.Connect(ctx, helper, cr.client.Peers().Addrs(helper))
	}}
	return asker.Confirm(ctx, conn, 1), len(helpers)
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

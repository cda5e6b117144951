package crawl

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/swarmvitals/swarmvitals/health/seen"
)

// How many crawls apart a check that costs other peers is repeated: of a server that failed it, of one that other
// evidence speaks against, and of any server. The last is done only in the crawls in which the newcomer searches.
const (
	faultyEvery  = 2
	suspectEvery = 10
	routineEvery = 60
	never        = math.MaxInt
)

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
	vantages                                  func() []seen.Vantage
	silent                                    silentLinks
	stopLateWatch                             func()

	view     *seen.NewcomerReading
	links    map[string]*seen.LinkReading
	loading  map[string]*seen.Loading
	opinions map[string]*seen.OpinionReading
	seenFrom []seen.Vantage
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
		vantages []seen.Vantage
	)
	if cr.config.Vantages != nil {
		reading.Go(func() { vantages = cr.config.Vantages(ctx) })
	}
	cr.vantages = func() []seen.Vantage {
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
	cr.askNodes(ctx)
	last := cr.previous.Newcomer
	routine := last == nil || last.Age+1 >= searchEvery
	var joiners sync.WaitGroup
	joiners.Go(func() { cr.loading = cr.checkJoiners(ctx) })
	cr.links = cr.measureLinks(ctx, routine)
	joiners.Wait()
	cr.view = cr.lookAsNewcomer(ctx, summary)
	cr.seenFrom = carryVantages(cr.previous.Vantages, cr.vantages(), cr.servers)
	cr.opinions = cr.askOthers(ctx)
}

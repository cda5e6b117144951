package dht_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
)

// observed is a swarm of 30 nodes that notes which of them are asked for each key, and a client that knows them all.
type observed struct {
	*sim.Swarm
	t      *testing.T
	client *dht.Client
	// keys has "key" first, where it has no turn to go wide in the first ten searches. The others have an entry each.
	keys []string

	mu    sync.Mutex
	asked map[wire.ID][]string
}

func startObserved(t *testing.T) *observed {
	t.Helper()
	t.Parallel()
	o := &observed{t: t, keys: []string{"key"}, asked: map[wire.ID][]string{}}
	o.Swarm, o.client = start(t, sim.Options{Seed: 5}, 0)
	for i := range 30 {
		name := fmt.Sprint("node-", i)
		sim.Must(o.Add(name, sim.NodeOptions{Tamper: func(request *wire.FindRequest, _ *wire.FindReply) {
			o.mu.Lock()
			defer o.mu.Unlock()
			for _, key := range request.GetKeys() {
				o.asked[wire.ID(key)] = append(o.asked[wire.ID(key)], name)
			}
		}}))
	}
	for i := range 95 {
		o.keys = append(o.keys, fmt.Sprint("other-", i))
		o.Store(o.keys[i+1], "a", sim.Pack(1), time.Hour)
	}
	lookUp(t, o.client, o.keys[1:]...)
	return o
}

func (o *observed) lookUp() dht.Result {
	o.mu.Lock()
	clear(o.asked)
	o.mu.Unlock()
	return lookUp(o.t, o.client, o.keys...)[0]
}

// width returns how many of the answering nodes nearest to a key were asked for it, up to the first that was not.
func (o *observed) width(key string) int {
	o.mu.Lock()
	defer o.mu.Unlock()
	nodes := o.Nearest(key, 30)
	return slices.IndexFunc(nodes, func(n *sim.Node) bool {
		return n != o.Bootstrap() && !slices.Contains(o.asked[wire.KeyID(key)], n.Name())
	})
}

func (o *observed) expectWidth(when string, want int) {
	o.t.Helper()
	nearest := o.Nearest("key", want+1)
	if nearest[want] == o.Bootstrap() { // which is always asked
		want++
	}
	if got := o.width("key"); got != want {
		o.t.Errorf("%s, the nearest %d were asked, want %d", when, got, want)
	}
}

func TestReplicasThatAgreeKeepASearchNarrow(t *testing.T) {
	o := startObserved(t)
	o.Store("key", "a", sim.Pack(1), time.Hour)
	o.lookUp()
	o.expectWidth("for a new key", 7)
	o.lookUp()
	o.expectWidth("with nothing changed", 5)
	o.Store("key", "b", sim.Pack(1), time.Hour)
	o.lookUp()
	o.expectWidth("after a new entry", 7)
}

func TestReplicasThatDifferWidenASearchOnce(t *testing.T) {
	o := startObserved(t)
	o.Store("key", "a", sim.Pack(1), time.Hour)
	o.StoreOn(o.Nearest("key", 5)[2], "key", "b", sim.Pack(1), time.Hour)
	o.lookUp()
	o.expectWidth("when they first differ", 20)
	o.lookUp()
	o.expectWidth("when they differ as before", 5)
}

func TestAnEmptyKeyWidensASearchOnce(t *testing.T) {
	o := startObserved(t)
	o.lookUp()
	o.expectWidth("when it is first empty", 20)
	o.lookUp()
	o.expectWidth("when it is still empty", 5)
}

func TestWidenFindsAFarEntryAndItsHolderIsAskedFromThenOn(t *testing.T) {
	o := startObserved(t)
	o.Store("key", "a", sim.Pack(1), time.Hour)
	far := slices.DeleteFunc(o.Nearest("key", 20), func(n *sim.Node) bool { return n == o.Bootstrap() })[17]
	o.StoreOn(far, "key", "b", sim.Pack(1), time.Hour)

	search := o.client.NewSearch(t.Context())
	search.Get(o.keys)
	narrow, changed := search.Result("key"), search.Widen([]string{"key"})
	search.Wait()
	wide := search.Result("key")
	search.Close()
	if len(narrow.Entries) != 1 || !changed || len(wide.Entries) != 2 {
		t.Errorf("%d entries before Widen and %d after it; changed is %t", len(narrow.Entries), len(wide.Entries), changed)
	}
	if got := o.lookUp(); len(got.Entries) != 2 {
		t.Errorf("the next search has %d entries", len(got.Entries))
	}
	o.expectWidth("with its holder known", 5)
}

func TestEveryKeyGoesWideInTurn(t *testing.T) {
	o := startObserved(t)
	o.Store("key", "a", sim.Pack(1), time.Hour)
	wentWide := map[string]bool{}
	for range len(o.keys) / 8 {
		o.lookUp()
		for _, key := range o.keys {
			if o.width(key) >= 20 {
				wentWide[key] = true
			}
		}
	}
	if len(wentWide) != len(o.keys) {
		t.Errorf("%d of %d keys went wide", len(wentWide), len(o.keys))
	}
}

func TestFurtherNodesAreAskedInPlaceOfDeadAndSilentOnes(t *testing.T) {
	o := startObserved(t)
	for i, n := range slices.DeleteFunc(o.Nearest("key", 7), func(n *sim.Node) bool { return n == o.Bootstrap() }) {
		if i%2 == 0 {
			n.Stop()
		} else {
			n.SetSilent(true)
		}
	}
	o.Store("key", "a", sim.Pack(1), time.Hour)
	search := o.client.NewSearch(t.Context())
	defer search.Close()
	search.Get(o.keys)
	if got := search.Result("key"); !got.Answered || len(got.Entries) != 1 || o.width("key") < 7 {
		t.Errorf("from the nearest %d that answer, the key has %+v", o.width("key"), got)
	}
}

package dht_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/dht"
	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
)

// startPeeking returns a swarm whose keys have an entry of 4000 bytes each, and a client that has read them.
func startPeeking(t *testing.T) (swarm *sim.Swarm, client *dht.Client, keys []string) {
	t.Helper()
	t.Parallel()
	swarm, client = start(t, sim.Options{Seed: 2}, 30)
	for i := range 40 {
		keys = append(keys, fmt.Sprint("key-", i))
		swarm.Store(keys[i], "first", sim.Pack(strings.Repeat("x", 4000)), time.Hour)
	}
	lookUp(t, client, keys...)
	return swarm, client, keys
}

func TestPeekReadsOneCopyAndGetTheRest(t *testing.T) {
	swarm, client, keys := startPeeking(t)
	for i, key := range keys {
		swarm.Store(key, "second", sim.Pack(1), time.Hour)
		swarm.StoreOn(swarm.Nearest(key, 5)[i%5], key, "lone", sim.Pack(1), time.Hour)
	}
	network := client.Peers().Network()
	before, search := network.Traffic(), client.NewSearch(t.Context())
	defer search.Close()
	search.Peek(keys)
	if bytes, oneCopy := network.Traffic().Received-before.Received, int64(len(keys)*4000); bytes > 3*oneCopy {
		t.Errorf("it read %d bytes, where one copy has %d", bytes, oneCopy)
	}
	for _, key := range keys {
		if got := search.Result(key); !got.Answered || len(got.Entries) < 2 || len(search.Holders(key)) != 5 {
			t.Errorf("a peek at %s gives %d entries on %d holders", key, len(got.Entries), len(search.Holders(key)))
		}
	}
	search.Get(keys)
	search.Wait()
	for _, key := range keys {
		if got := search.Result(key); len(got.Entries) != 3 {
			t.Errorf("a full reading of %s gives %d entries", key, len(got.Entries))
		}
	}
}

func TestPeekGoesOnPastAReplicaThatIsDeadOrSilent(t *testing.T) {
	swarm, client, keys := startPeeking(t)
	swarm.Node("node-1").Stop()
	swarm.Node("node-2").Stop()
	swarm.Node("node-3").SetSilent(true)
	search := client.NewSearch(t.Context())
	defer search.Close()
	search.Peek(keys)
	for _, key := range keys {
		if got := search.Result(key); !got.Answered || len(got.Entries) != 1 {
			t.Errorf("%s: answered %t, with %d entries", key, got.Answered, len(got.Entries))
		}
	}
}

func TestAnEmptyKeyIsUnansweredIfTheInitialPeerLeadsOnlyToTheDead(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		dead, living    int
		watchedThemDie  bool
		stale, answered bool
	}{
		"many dead":                      {dead: 30, stale: true},
		"enough dead to hold the key":    {dead: 5, stale: true},
		"too few dead for that":          {dead: 3, answered: true},
		"one is alive":                   {dead: 8, living: 1, answered: true},
		"the client saw the swarm leave": {dead: 8, watchedThemDie: true, stale: true, answered: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			swarm, client := start(t, sim.Options{}, c.dead+c.living)
			if c.watchedThemDie {
				lookUp(t, client, "key")
			}
			for _, n := range swarm.Nodes()[1+c.living:] {
				n.Stop()
			}
			for i := range 2 { // the second does not call the dead
				search := client.NewSearch(t.Context())
				search.Get([]string{"key"})
				search.Wait()
				answered, stale := search.Result("key").Answered, search.Summary().Nodes[0].Dead > 0
				search.Close()
				if answered != c.answered || stale != c.stale {
					t.Errorf("search %d: answered %t, stale %t", i, answered, stale)
				}
			}
		})
	}
}

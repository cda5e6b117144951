package dht_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
)

// Long enough for a loaded machine, and short enough to wait out.
const timeout = 6 * time.Second

func start(t *testing.T, options sim.Options, nodes int) (*sim.Swarm, *dht.Client) {
	t.Helper()
	swarm := sim.Must(sim.Start(options))
	t.Cleanup(swarm.Close)
	for i := range nodes {
		sim.Must(swarm.Add(fmt.Sprint("node-", i), sim.NodeOptions{}))
	}
	return swarm, newClient(t, swarm)
}

func newClient(t *testing.T, swarm *sim.Swarm) *dht.Client {
	t.Helper()
	client := sim.Must(dht.New(dht.Config{InitialPeers: swarm.InitialPeers(), Timeout: timeout}))
	t.Cleanup(client.Close)
	return client
}

// lookUp reads some keys, and waits even for the slowest node.
func lookUp(t *testing.T, client *dht.Client, keys ...string) []dht.Result {
	t.Helper()
	search := client.NewSearch(t.Context())
	defer search.Close()
	search.Get(keys)
	search.Wait()
	results := make([]dht.Result, len(keys))
	for i, key := range keys {
		results[i] = search.Result(key)
	}
	return results
}

// findsAll compares a lookup with asking every answering node.
func findsAll(t *testing.T, swarm *sim.Swarm, client *dht.Client, keys ...string) {
	t.Helper()
	truth := swarm.Entries(keys...)
	if len(truth) == 0 {
		t.Fatal("the swarm holds nothing")
	}
	for i, result := range lookUp(t, client, keys...) {
		want := truth[keys[i]]
		if !result.Answered || len(result.Entries) != len(want) {
			t.Errorf("%s: answered %t, with %d of %d entries", keys[i], result.Answered, len(result.Entries), len(want))
		}
		for _, e := range result.Entries {
			if !bytes.Equal(e.Value, want[e.Subkey].Value) || e.Expiry != want[e.Subkey].Expiry {
				t.Errorf("%s: %s is not the latest entry", keys[i], e.Subkey)
			}
		}
	}
}

func TestFindsEveryEntryAfterAThirdOfAHundredNodesChange(t *testing.T) {
	t.Parallel()
	swarm, warm := start(t, sim.Options{Seed: 1}, 0)
	scenario := sim.Generate(100, 342, 1)
	if err := swarm.Load(scenario); err != nil {
		t.Fatal(err)
	}
	findsAll(t, swarm, warm, scenario.Keys()...)

	nodes := swarm.Nodes()[1:]
	for i, index := range rand.New(rand.NewPCG(1, 1)).Perm(len(nodes))[:33] {
		switch n := nodes[index]; i % 3 {
		case 0:
			n.SetSilent(true)
		case 1:
			n.Stop()
			sim.Must(swarm.Add(fmt.Sprint("replacement-", i), sim.NodeOptions{}))
		default:
			if err := n.Restart(); err != nil {
				t.Fatal(err)
			}
		}
	}
	for _, key := range scenario.Keys() { // a later writer sees the changed swarm
		swarm.Store(key, "latecomer", sim.Pack(key), time.Hour)
	}
	for name, client := range map[string]*dht.Client{"warm": warm, "cold": newClient(t, swarm)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			findsAll(t, swarm, client, scenario.Keys()...)
		})
	}
}

func TestAWarmSearchCostsFewCallsAndStoresNothing(t *testing.T) {
	t.Parallel()
	swarm, client := start(t, sim.Options{}, 0)
	scenario := sim.Generate(40, 126, 2)
	if err := swarm.Load(scenario); err != nil {
		t.Fatal(err)
	}
	for range 2 { // one search reads only some of the clocks
		lookUp(t, client, scenario.Keys()...)
	}
	before := swarm.Calls()
	findsAll(t, swarm, client, scenario.Keys()...)
	after := swarm.Calls()
	if finds := after[wire.ProtocolFind] - before[wire.ProtocolFind]; finds > len(scenario.Keys()) {
		t.Errorf("%d calls for %d keys", finds, len(scenario.Keys()))
	}
	if pings := after[wire.ProtocolPing] - before[wire.ProtocolPing]; after[wire.ProtocolStore] > 0 || pings > 10 {
		t.Errorf("%d stores and %d pings", after[wire.ProtocolStore], pings)
	}
}

func TestMergesReplicasWhereverTheyAre(t *testing.T) {
	t.Parallel()
	swarm, client := start(t, sim.Options{Seed: 3}, 40)
	nearest := swarm.Nearest("key", 20)
	swarm.Store("key", "a", sim.Pack("old"), time.Hour)
	swarm.StoreOn(nearest[3], "key", "a", sim.Pack("new"), 2*time.Hour)
	swarm.StoreOn(nearest[18], "key", "b", sim.Pack("far"), time.Hour)
	swarm.StoreOn(swarm.Bootstrap(), "key", "c", sim.Pack("as KwaaiNet stores"), time.Hour)
	findsAll(t, swarm, client, "key")

	swarm.StoreOn(nearest[1], "key", "a", sim.Pack("forged"), 100*wire.MaxLifetime)
	if got := lookUp(t, client, "key")[0].Entries[0]; !bytes.Equal(got.Value, sim.Pack("new")) || got.Replicas != 5 {
		t.Errorf("beside a far-future replica, the entry is %q on %d nodes", got.Value, got.Replicas)
	}
}

func TestASlowNodeDoesNotHoldUpGetAndStillCounts(t *testing.T) {
	t.Parallel()
	swarm, client := start(t, sim.Options{}, 8)
	release := make(chan struct{})
	slow := sim.Must(swarm.Add("slow", sim.NodeOptions{Tamper: func(*wire.FindRequest, *wire.FindReply) { <-release }}))
	swarm.StoreOn(slow, "key", "only-here", sim.Pack(1), time.Hour)

	search := client.NewSearch(t.Context())
	defer search.Close()
	search.Get([]string{"key"})
	early := search.Result("key")
	close(release)
	if changed := search.Wait(); !early.Answered || len(early.Entries) != 0 || !changed || len(search.Result("key").Entries) != 1 {
		t.Errorf("before the slow answer: %+v; after: changed %t, %+v", early, changed, search.Result("key"))
	}
}

func TestSplitsABatchWhoseReplyIsTooLarge(t *testing.T) {
	t.Parallel()
	swarm, client := start(t, sim.Options{}, 0)
	var keys []string
	for i := range 24 { // 24 × 4 × 60 kB
		keys = append(keys, fmt.Sprint("key-", i))
		for _, subkey := range []string{"a", "b", "c", "d"} {
			swarm.Store(keys[i], subkey, sim.Pack(strings.Repeat(subkey, 60000)), time.Hour)
		}
	}
	findsAll(t, swarm, client, keys...)
}

func TestTellsNoEntriesFromNoAnswerAndRejoins(t *testing.T) {
	t.Parallel()
	swarm, client := start(t, sim.Options{}, 12)
	if got := lookUp(t, client, "key")[0]; !got.Answered || len(got.Entries) != 0 {
		t.Errorf("an empty key gives %+v", got)
	}
	swarm.Bootstrap().Stop()
	swarm.Store("key", "a", sim.Pack(1), time.Hour)
	findsAll(t, swarm, client, "key") // through the nodes that it remembers

	swarm.Stop()
	if got := lookUp(t, client, "key")[0]; got.Answered {
		t.Errorf("a stopped swarm gives %+v", got)
	}
	for _, n := range swarm.Nodes() {
		if err := n.Restart(); err != nil {
			t.Fatal(err)
		}
	}
	swarm.Store("key", "b", sim.Pack(2), time.Hour)
	findsAll(t, swarm, client, "key")
}

func TestLearnsAForksRoutingProtocol(t *testing.T) {
	t.Parallel()
	swarm, client := start(t, sim.Options{KadProtocol: "/kwaai/kad/1.0.0", NoiseOnly: true}, 6)
	swarm.StoreOn(swarm.Node("node-3"), "key", "a", sim.Pack(1), time.Hour)
	findsAll(t, swarm, client, "key")

	overridden := sim.Must(dht.New(dht.Config{InitialPeers: swarm.InitialPeers(), KadProtocol: "/other/kad/1.0.0", Timeout: timeout}))
	defer overridden.Close()
	if got := lookUp(t, overridden, "key")[0]; len(got.Entries) != 0 {
		t.Errorf("the override was ignored: %+v", got)
	}
}

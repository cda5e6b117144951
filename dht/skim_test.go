package dht_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/dht"
	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
)

// startSkimming returns a swarm whose 60 keys are just large enough to be skimmed, and a function that does so.
func startSkimming(t *testing.T) (swarm *sim.Swarm, keys []string, skim func() (results map[string]dht.Result, bytes int64)) {
	t.Helper()
	t.Parallel()
	swarm, client := start(t, sim.Options{Seed: 2}, 30)
	for i := range 60 {
		keys = append(keys, fmt.Sprint("key-", i))
		swarm.Store(keys[i], "first", sim.Pack(strings.Repeat("x", 4000)), time.Hour)
	}
	return swarm, keys, func() (map[string]dht.Result, int64) {
		before, search := client.Peers().Network().Traffic(), client.NewSearch(t.Context())
		defer search.Close()
		search.Skim(keys)
		search.Wait()
		results := map[string]dht.Result{}
		for _, key := range keys {
			if results[key] = search.Result(key); !results[key].Answered || len(results[key].Entries) == 0 {
				t.Fatalf("%s gives %+v", key, results[key])
			}
		}
		return results, client.Peers().Network().Traffic().Received - before.Received
	}
}

func TestSkimReadsOneCopyAndFindsANewWriterAtOnce(t *testing.T) {
	swarm, keys, skim := startSkimming(t)
	skim()
	results, bytes := skim()
	if oneCopy := int64(len(keys) * 4000); bytes > 2*oneCopy || len(results[keys[0]].Holders) != 5 {
		t.Errorf("it read %d bytes, where one copy has %d, and knows %d holders", bytes, oneCopy, len(results[keys[0]].Holders))
	}
	for _, key := range keys {
		swarm.Store(key, "second", sim.Pack(1), time.Hour)
	}
	results, _ = skim()
	for key, result := range results {
		if len(result.Entries) != 2 {
			t.Errorf("%s has %d entries", key, len(result.Entries))
		}
	}
}

func TestSkimFindsAnEntryOnOneNodeInTimeAndKeepsIt(t *testing.T) {
	swarm, keys, skim := startSkimming(t)
	skim()
	within := map[string]int{}
	for i, key := range keys {
		holders := append(swarm.Nearest(key, 20), swarm.Bootstrap())
		place := i % len(holders)
		swarm.StoreOn(holders[place], key, "lone", sim.Pack(1), time.Hour)
		if within[key] = 32; place < 5 {
			within[key] = 5
		}
	}
	found := map[string]bool{}
	for search := 1; search <= 34; search++ {
		results, _ := skim()
		for key, result := range results {
			has := slices.ContainsFunc(result.Entries, func(e dht.Entry) bool { return e.Subkey == "lone" })
			if !has && (found[key] || search >= within[key]) {
				t.Fatalf("search %d lacks the entry under %s, which is due within %d; found before: %t", search, key, within[key], found[key])
			}
			found[key] = has
		}
	}
}

func TestSkimLosesNothingWhenItsReplicaHasRestartedOrDied(t *testing.T) {
	swarm, _, skim := startSkimming(t)
	skim()
	swarm.Node("node-1").Stop()
	swarm.Node("node-2").Stop()
	for _, name := range []string{"node-3", "node-4"} {
		if err := swarm.Node(name).Restart(); err != nil {
			t.Fatal(err)
		}
	}
	for range 6 {
		skim() // which fails on a key without entries
	}
}

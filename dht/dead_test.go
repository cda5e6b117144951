package dht_test

import (
	"fmt"
	"testing"
	"time"

	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
)

func TestDeadNodesCostOneSearchAndAreTriedAgainWhenTheyRestart(t *testing.T) {
	t.Parallel()
	const live, dead = 15, 200
	swarm, client := start(t, sim.Options{}, live+dead)
	for _, n := range swarm.Nodes()[1+live:] {
		n.Stop()
	}
	var keys []string
	for i := range 40 {
		keys = append(keys, fmt.Sprint("key-", i))
		swarm.Store(keys[i], "a", sim.Pack(1), time.Hour)
	}
	network := client.Peers().Network()
	findsAll(t, swarm, client, keys...)
	if first := network.Traffic(); first.Calls > 6*dead || first.Dials > 3*dead {
		t.Errorf("the first search cost %+v", first)
	}
	for range 5 { // going wide in turn, these meet the last of the dead
		findsAll(t, swarm, client, keys...)
	}
	before := network.Traffic()
	const searches = 8
	for range searches {
		findsAll(t, swarm, client, keys...)
	}
	if after := network.Traffic(); after.Dials-before.Dials > searches || after.Calls-before.Calls > searches*5*live {
		t.Errorf("%d later searches took the cost from %+v to %+v", searches, before, after)
	}

	back := swarm.Nodes()[live+dead]
	if err := back.Restart(); err != nil {
		t.Fatal(err)
	}
	for i := 0; ; i++ {
		if key := fmt.Sprint("new-", i); swarm.Nearest(key, 1)[0] == back {
			swarm.StoreOn(back, key, "a", sim.Pack(1), time.Hour)
			findsAll(t, swarm, client, append(keys, key)...)
			return
		}
	}
}

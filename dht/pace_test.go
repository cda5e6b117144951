package dht_test

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
)

// keepDownloading has the client read a large key from the bootstrap peer, outside any search, until the test ends.
func keepDownloading(t *testing.T, swarm *sim.Swarm, client *dht.Client) {
	t.Helper()
	swarm.StoreOn(swarm.Bootstrap(), "large", "a", sim.Pack(strings.Repeat("a", 20000)), time.Hour)
	lookUp(t, client, "large")
	conn := client.Peers().Network().Conn(swarm.Bootstrap().ID())
	swarm.SetBandwidth(2e6)
	var downloading sync.WaitGroup
	t.Cleanup(downloading.Wait)
	downloading.Go(func() {
		for t.Context().Err() == nil {
			if _, err := conn.Call(t.Context(), wire.ProtocolFind, wire.FindPayload([]wire.ID{wire.KeyID("large")})); err != nil {
				return
			}
		}
	})
}

func TestABatchThatIsLostAfterALongWaitForItsTurnIsNotTheNodesFault(t *testing.T) {
	t.Parallel()
	swarm := sim.Must(sim.Start(sim.Options{}))
	t.Cleanup(swarm.Close)
	ctx := t.Context()
	var lost atomic.Bool
	node := sim.Must(swarm.Add("loses one reply", sim.NodeOptions{InitialPeer: true, Tamper: func(request *wire.FindRequest, reply *wire.FindReply) {
		if len(request.GetKeys()) > 1 && !lost.Swap(true) {
			reply.Found[0].NearestIds = [][]byte{make([]byte, wire.MaxEnvelope)} // so the node drops it
		}
	}}))
	swarm.StoreOn(node, "first", "only-here", sim.Pack(1), time.Hour)
	client := sim.Must(dht.New(dht.Config{InitialPeers: swarm.InitialPeers(), Timeout: 3 * time.Second}))
	t.Cleanup(client.Close)
	keepDownloading(t, swarm, client)
	// This holds every other call back until it lapses, which takes a whole time-out.
	defer sim.Must(client.Peers().Network().Link().Reserve(ctx, 1<<30))()

	search := client.NewSearch(ctx)
	defer search.Close()
	search.Get([]string{"first", "second"})
	search.Wait()
	if entries := search.Result("first").Entries; !lost.Load() || len(entries) != 1 {
		t.Errorf("a reply was lost: %t; entries found: %d", lost.Load(), len(entries))
	}
	for _, n := range search.Summary().Nodes {
		if n.Err != nil {
			t.Errorf("%s is blamed: %v", n.ID, n.Err)
		}
	}
}

package health_test

import (
	"context"
	"fmt"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health"
	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
)

func Example() {
	initialPeers, stop := startSwarm() // in a real program, the multiaddrs of the swarm's bootstrap peers
	defer stop()

	client, err := dht.New(dht.Config{InitialPeers: initialPeers})
	if err != nil {
		panic(err)
	}
	defer client.Close()
	crawler, err := health.NewCrawler(client, health.Config{})
	if err != nil {
		panic(err)
	}
	report := health.Assess(crawler.Crawl(context.Background(), nil))
	for _, m := range report.Models {
		fmt.Println(m.Name, "is", m.Verdict, "and lacks", health.DescribeBlocks(m.Missing))
	}
	// Output: tiny-llama is broken and lacks blocks 8–11
}

func startSwarm() (initialPeers []string, stop func()) {
	swarm := sim.Must(sim.Start(sim.Options{}))
	swarm.Announce(sim.Must(swarm.Add("server", sim.NodeOptions{})), "tiny-llama", 0, 8, sim.Info{})
	swarm.Index(sim.PetalsIndex, "tiny-llama", 12, "")
	return swarm.InitialPeers(), swarm.Close
}

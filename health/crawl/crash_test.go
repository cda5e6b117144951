package crawl

import (
	"fmt"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
)

func TestADroppedConnectionIsACrashOnlyIfTheServerStaysAway(t *testing.T) {
	for name, c := range map[string]struct {
		dropped int
		fate    func(*sim.Node)
		crashed bool
	}{
		"a crash":            {1, (*sim.Node).Stop, true},
		"a blip":             {1, (*sim.Node).DropConnections, false},
		"all crash together": {8, (*sim.Node).Stop, true},
		"all blink together": {8, (*sim.Node).DropConnections, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			swarm := sim.Must(sim.Start(sim.Options{}))
			defer swarm.Close()
			swarm.Index(sim.PetalsIndex, "m", 1, "")
			for i := range 8 {
				swarm.Announce(sim.Must(swarm.Add(fmt.Sprint(i), sim.NodeOptions{Client: true})), "m", 0, 1, sim.Info{})
			}
			client := sim.Must(dht.New(dht.Config{InitialPeers: swarm.InitialPeers(), Timeout: 20 * time.Second}))
			defer client.Close()
			crawler := sim.Must(New(client, Config{Progress: func(string) {}}))
			before, server := crawler.Crawl(t.Context(), nil), swarm.Node("0")
			for _, n := range swarm.Nodes()[1 : 1+c.dropped] {
				if c.fate(n); !crawler.crashes.noteDrop(n.ID().String()) {
					t.Fatalf("server %s is not watched", n.Name())
				}
			}
			confirmed := crawler.confirmCrash(t.Context(), server.ID())
			after := crawler.WithCrashes(before)
			if confirmed != c.crashed || (after != before) != c.crashed {
				t.Fatalf("confirmed is %t, and the observation has changed: %t", confirmed, after != before)
			}
			if !c.crashed {
				return
			}
			expect := func(when string, o *seen.Observation, state, listed judge.State) *seen.Observation {
				p := judge.Assess(o).Peer(server.ID().String())
				if s := p.Servers[0]; s.State != state || s.Listed != listed || (state == judge.Unreachable && p.Findings[0].Code != finding.PortClosed) {
					t.Errorf("%s it is %s and listed %s, with %v", when, s.State, s.Listed, p.Findings)
				}
				return o
			}
			expect("in the crawl before", before, judge.Online, judge.Online)
			expect("at once", after, judge.Unreachable, judge.Online)
			after = expect("after one crawl", crawler.Crawl(t.Context(), after), judge.Unreachable, judge.Online)
			after = expect("after two", crawler.Crawl(t.Context(), after), judge.Unreachable, judge.Unreachable)
			if err := server.Restart(); err != nil {
				t.Fatal(err)
			}
			expect("once it is back", crawler.Crawl(t.Context(), after), judge.Online, judge.Online)
		})
	}
}

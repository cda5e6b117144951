package health_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/simswarm"
)

// The attacks that fill a crawl up to its limits take too long for this test. An integration test has them all.
func TestHostileNodeLeavesAFindingAndTheHonestServers(t *testing.T) {
	const servers, each = 6, 4
	configured, indexed := simswarm.Model{Prefix: "configured", Blocks: servers * each}, "indexed"
	for attack, mark := range map[simswarm.Attack]finding.Code{
		simswarm.BillionBlocks:      finding.LimitReached,
		simswarm.OverflownIndex:     finding.LimitReached,
		simswarm.DeepNesting:        finding.RecordInvalid,
		simswarm.NaNRates:           finding.RecordInvalid,
		simswarm.FarFuture:          finding.ExpiryImplausible,
		simswarm.HugeLength:         finding.ReplyInvalid,
		simswarm.Trickle:            finding.RPCTimeout,
		simswarm.MisalignedResults:  finding.ReplyInvalid,
		simswarm.MisalignedNodes:    finding.ReplyInvalid,
		simswarm.InventedNeighbours: finding.ReplyInvalid,
	} {
		t.Run(string(attack), func(t *testing.T) {
			t.Parallel()
			swarm := simswarm.Must(simswarm.Start(simswarm.Options{}))
			defer swarm.Close()
			for i := range servers {
				simswarm.Must(swarm.Add(fmt.Sprint("honest-", i), simswarm.NodeOptions{}))
			}
			honest := swarm.Nodes()[1:]
			for i, n := range honest {
				swarm.Announce(n, configured.Prefix, i*each, (i+1)*each, simswarm.Info{})
				swarm.Announce(n, indexed, i*each, (i+1)*each, simswarm.Info{})
			}
			swarm.Index(simswarm.PetalsIndex, indexed, servers*each, "")

			client := simswarm.Must(dht.New(dht.Config{InitialPeers: swarm.InitialPeers(), Timeout: 4 * time.Second}))
			defer client.Close()
			models := []seen.ModelSpec{{Prefix: configured.Prefix, NumBlocks: configured.Blocks}}
			crawler := simswarm.Must(health.NewCrawler(client, health.Config{Models: models}))
			var before *seen.Observation
			if attack == simswarm.OverflownIndex { // nobody can read that index, so the model has to be known already
				before = crawler.Crawl(t.Context(), nil)
			}
			simswarm.Must(swarm.AddHostile(attack, configured))
			report := judge.Assess(crawler.Crawl(t.Context(), before))

			findings := slices.Collect(report.AllFindings())
			if !slices.ContainsFunc(findings, func(f finding.Finding) bool { return f.Code == mark }) {
				t.Errorf("no %s among %v", mark, findings)
			}
			if report.Cost.Entries < 2*servers*each {
				t.Errorf("%d entries were found, and the honest servers have %d", report.Cost.Entries, 2*servers*each)
			}
			for _, n := range honest {
				p := report.Peer(n.ID().String())
				if p == nil || len(p.Servers) != 2 || p.Servers[0].State != judge.Online || p.Servers[1].State != judge.Online {
					t.Fatalf("%s is not online in both models: %+v", n.Name(), p)
				}
				for _, f := range p.Findings {
					if f.Severity != finding.Info {
						t.Errorf("%s is blamed: %s", n.Name(), f.Summary())
					}
				}
			}
		})
	}
}

//go:build integration

package integration

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

func TestIntegrationSilenceFromAFollowerOutlivesTheLeader(t *testing.T) {
	swarm, postgres, store, hook := startGrowingSwarm(t), testenv.StartPostgres(t), t.TempDir(), startAlertHook(t)
	config := hook.config(t, "  rules: [{when: model_broken, for: 0s}]\ntoken: sesame")
	var instances []*instance
	for range 2 {
		instances = append(instances, startInstance(t, swarm.peersFlag, "--config", config, "--elect", "--update-period=1s", "--store", store, "--history", postgres.URL))
	}
	leader, followers := awaitLeader(t, instances)
	follower := followers[0]
	follower.token = "sesame"
	add := func(via *instance, subject, reason string) string {
		return silenceID(silenceCommand(t, 0, "active", "add", subject, "--duration", "1h", "--reason", reason, "--via", via.url, "--token", "sesame"))
	}
	lone := simswarm.Must(swarm.Add("lone", simswarm.NodeOptions{}))
	swarm.Announce(lone, "other", 0, 8, simswarm.Info{Throughput: 10})
	swarm.Index(simswarm.PetalsIndex, "other", 8, "")
	follower.awaitText("/api/v1/state", lone.ID().String())

	t.Log("Silences that both instances take at once are all kept")
	var adding sync.WaitGroup
	for n := range 6 {
		adding.Go(func() { add(instances[n%2], "first", fmt.Sprint("spare-", n)) })
	}
	adding.Wait()
	id := add(follower, "other", "a new driver")
	if listed := follower.get("/api/v2/silences"); strings.Count(listed, `"spare-`) != 6 {
		t.Errorf("silences = %s", listed)
	}

	lone.Stop()
	follower.awaitText("/api/v2/alerts", `"state":"firing","silenced":true`)
	leader.Kill()
	awaitLeader(t, followers)
	follower.awaitText("/api/v1/state", swarm.join("after-the-change"))
	follower.awaitText("/api/v2/alerts", `"told":[]`)
	hook.mu.Lock()
	if len(hook.got) > 0 {
		t.Errorf("the silence let through %+v", hook.got)
	}
	hook.mu.Unlock()

	silenceCommand(t, 0, "Ended", "end", id, "--via", follower.url, "--token", "sesame")
	hook.await(t, "model_broken", "firing")
}

//go:build integration

package integration

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// awaitLeader waits until one instance leads and the others follow, all with current data and no fault.
func awaitLeader(t *testing.T, instances []*instance) (leader *instance, followers []*instance) {
	t.Helper()
	testenv.WaitFor(t, "one leader, and the rest following", func() bool {
		leader, followers = nil, nil
		for _, i := range instances {
			switch status := i.status(); {
			case !status.Ready || status.Stale || len(status.Monitor.Findings) > 0:
			case status.Monitor.Role == monitor.Leader:
				leader = i
			case status.Monitor.Role == monitor.Follower:
				followers = append(followers, i)
			}
		}
		return leader != nil && len(followers) == len(instances)-1
	})
	return leader, followers
}

// requestWithoutPause requests pages and APIs from the instances until stop is called, and fails the test on any error.
func requestWithoutPause(t *testing.T, instances []*instance) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	for _, i := range instances {
		clients.Go(func() {
			for pace := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-pace {
				for _, path := range []string{"/", "/api/v1/state", "/api/v2/swarm", "/readyz"} {
					if _, err := i.tryGet(path); err != nil {
						t.Error(err)
						return
					}
				}
			}
		})
	}
	stop = func() { cancel(); clients.Wait() }
	t.Cleanup(stop)
	return stop
}

func TestIntegrationElection(t *testing.T) {
	swarm, redis, postgres := startGrowingSwarm(t), testenv.Redis(t), testenv.StartPostgres(t)
	var instances []*instance
	for range 3 {
		instances = append(instances, startInstance(t, swarm.peersFlag, "--elect", "--update-period=1s", "--store", redis.URL, "--history", postgres.URL))
	}
	var joined []string
	join := func(name string, seenBy []*instance) {
		t.Helper()
		joined = append(joined, swarm.join(name))
		for _, i := range seenBy {
			i.awaitText("/api/v1/state", joined[len(joined)-1])
		}
	}
	joinOnRecord := func(name string, seenBy []*instance) {
		t.Helper()
		join(name, seenBy)
		for _, i := range seenBy {
			i.awaitText("/api/v2/events", joined[len(joined)-1])
		}
	}
	leader, _ := awaitLeader(t, instances)
	leader.awaitRecording()
	joinOnRecord("at-first", instances)

	t.Log("Redis stops: everyone keeps serving, says so, and recovers")
	stopRequests := requestWithoutPause(t, instances)
	redis.Stop()
	for _, i := range instances {
		i.await("store_failing", func(s instanceStatus) bool {
			return s.has(finding.StoreFailing) && s.Monitor.Role != monitor.Follower
		})
		i.keepsSecrets()
	}
	joinOnRecord("without-redis", instances)
	redis.Start()
	awaitLeader(t, instances)

	t.Log("PostgreSQL stops: everyone crawls, and the change is recorded afterwards")
	postgres.Stop()
	for _, i := range instances {
		i.await("lease_failing", func(s instanceStatus) bool {
			return s.has(finding.LeaseFailing) && s.Monitor.Role == monitor.Isolated
		})
		i.keepsSecrets()
	}
	join("without-postgres", instances)
	postgres.Start()
	leader, followers := awaitLeader(t, instances)
	stopRequests()

	t.Log("the leader is paused, and wakes after it has been replaced")
	if err := leader.Cmd.Process.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	awaitLeader(t, followers)
	joinOnRecord("during-pause", followers)
	if err := leader.Cmd.Process.Signal(syscall.SIGCONT); err != nil {
		t.Fatal(err)
	}
	leader.awaitText("/api/v1/state", joined[len(joined)-1])

	t.Log("the leader is killed, under load on the other two")
	leader, followers = awaitLeader(t, instances)
	stopRequests = requestWithoutPause(t, followers)
	leader.Kill()
	joinOnRecord("during-takeover", followers)
	awaitLeader(t, followers)
	joinOnRecord("at-last", followers)
	stopRequests()

	for _, i := range followers {
		var reply struct {
			Events []struct {
				PeerID string `json:"peer_id"`
			}
		}
		body := i.get("/api/v2/events?kind=server_joined,server_left")
		if err := json.Unmarshal([]byte(body), &reply); err != nil {
			t.Fatal(err)
		}
		var recorded []string
		for _, event := range reply.Events {
			recorded = append(recorded, event.PeerID)
		}
		if slices.Sort(recorded); !slices.Equal(recorded, slices.Sorted(slices.Values(joined))) {
			t.Errorf("want one event for each of %s, and got %s", strings.Join(joined, " "), body)
		}
	}
}

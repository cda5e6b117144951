//go:build integration

package fleet

import (
	"net/http"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/swarmvitals/swarmvitals/internal/store"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

func TestIntegrationInstancesShareRedisAndOutliveIt(t *testing.T) {
	server := testenv.Redis(t)
	config := threeEquals(t)
	config.Serving = twoTenants
	instance := func() *running {
		s, err := store.Open(server.URL, "test")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { s.Close() })
		f := start(t, config, Options{Redis: store.RedisClient(s)})
		f.waitForAll()
		testenv.WaitFor(t, "the registry to be read", func() bool { return f.Report().ContainersKnown })
		return f
	}
	one, two := instance(), instance()
	client := one.options.Redis
	wantSharedTurns := func() {
		t.Helper()
		turns := func() int {
			n, _ := client.Get(t.Context(), "swarmvitals:default:fleet:turn:chat").Int() // 0 before the first pick
			return n
		}
		var got []int
		// A stalled machine can push a pick on to its own counter.
		testenv.WaitFor(t, "three picks that all count in Redis", func() bool {
			before := turns()
			got = countPicks(t, 3, one, two)
			return turns() == before+3 && !one.turns.outage.Failing() && !two.turns.outage.Failing()
		})
		if !slices.Equal(got, []int{1, 1, 1}) {
			t.Errorf("three picks on two instances fell %v", got)
		}
	}
	wantSharedTurns()
	one.must("open", "register_container", "a", "")
	two.must("open", "container_status_report", "a", atE)
	testenv.WaitFor(t, "one instance to announce the other's report", func() bool { return len(one.summaries()) == 2 })

	if err := client.FlushAll(t.Context()).Err(); err != nil {
		t.Fatal(err)
	}
	two.must("open", "register_container", "b", "")
	testenv.WaitFor(t, "the emptied registry to be read", func() bool { return len(one.summaries()) >= 3 })

	server.Stop()
	if got := countPicks(t, 300, one); !slices.Equal(got, []int{100, 100, 100}) {
		t.Errorf("without Redis, picks fell %v", got)
	}
	if status := one.call("open", "container_status_report", "a", atE); status != http.StatusInternalServerError {
		t.Errorf("without Redis, a report answered %d, want 500", status)
	}
	testenv.WaitFor(t, "the containers to be marked stale", func() bool { return one.Report().ContainersStale })

	server.Start()
	testenv.WaitFor(t, "the instance to return to Redis", func() bool { return !one.Report().ContainersStale && !one.turns.outage.Failing() })
	if r := one.Report(); len(r.Endpoints) != 1 || !r.Warming {
		t.Errorf("after Redis lost its data: %+v, want the endpoint kept while warming", r)
	}
	wantSharedTurns()
	if diff := cmp.Diff([]string{
		"container_joined: Container a joined endpoint e.", "endpoint_up: Endpoint e is up.", "container_joined: Container b joined endpoint e.",
	}, one.summaries()); diff != "" {
		t.Errorf("events (-want +got):\n%s", diff)
	}
}

//go:build integration

package snapshot

import (
	"testing"

	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

func TestIntegrationServersHoldGroups(t *testing.T) {
	s3 := testenv.S3(t) // first, as it is slow to warm up
	check := func(name string, server *testenv.StoreServer) {
		t.Run(name, func(t *testing.T) {
			holdsGroups(t, server.URL)
			refusesPausedLeader(t, openStore(t, server.URL, "fenced"))
		})
	}
	check("Redis", testenv.Redis(t))
	check("Redis Cluster", testenv.RedisCluster(t))
	check("memcached", testenv.Memcached(t))
	check("S3", s3)
}

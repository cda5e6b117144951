//go:build integration

package snapshot

import (
	"testing"

	"github.com/swarmvitals/swarmvitals/internal/testenv"
)

func TestIntegrationServersHoldGroups(t *testing.T) {
	for name, start := range map[string]func(testing.TB) *testenv.StoreServer{
		"Redis":         testenv.Redis,
		"Redis Cluster": testenv.RedisCluster,
		"memcached":     testenv.Memcached,
		"S3":            testenv.S3,
	} {
		t.Run(name, func(t *testing.T) {
			location := start(t).URL
			holdsGroups(t, location)
			refusesPausedLeader(t, openStore(t, location, "fenced"))
		})
	}
}

//go:build integration

package clearml

import (
	"log/slog"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/store"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

func TestIntegrationRedisRegistry(t *testing.T) {
	for name, start := range map[string]func(testing.TB) *testenv.StoreServer{"single": testenv.Redis, "cluster": testenv.RedisCluster} {
		t.Run(name, func(t *testing.T) {
			s, err := store.Open(start(t).URL, "test")
			if err != nil {
				t.Fatal(err)
			}
			defer s.Close()
			open := func(t *testing.T) *redisRegistry {
				return &redisRegistry{client: store.RedisClient(s), prefix: t.Name(), limit: testLimit, log: slog.New(slog.DiscardHandler)}
			}
			testRegistry(t, func(t *testing.T) registry { return open(t) })

			t.Run("a report restarts Redis's own expiry", func(t *testing.T) {
				r := open(t)
				check := registryCheck{t, r}
				check.wantPut("lab", entry("a", "", time.Hour), replace, true, nil)
				keys := []string{r.index("lab"), r.entry("lab", "a")}
				for _, key := range keys {
					if !r.client.Expire(t.Context(), key, 10*time.Minute).Val() {
						t.Fatalf("there is no key %s", key)
					}
				}
				check.wantPut("lab", entry("a", "", time.Second), keepOrFail, false, nil)
				for _, key := range keys {
					if left := r.client.TTL(t.Context(), key).Val(); left < 50*time.Minute || left > time.Hour {
						t.Errorf("%s expires in %s, want an hour", key, left)
					}
				}
			})
		})
	}
}

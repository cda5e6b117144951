package fleet

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/swarmvitals/swarmvitals/internal/faultlog"
)

const (
	turnTimeout  = time.Second
	turnLifetime = 24 * time.Hour
	redisRecheck = 5 * time.Second
	maxCounters  = 10_000
)

// roundRobin counts the picks for each model: in Redis, for all instances, or else in this process.
type roundRobin struct {
	redis  redis.UniversalClient
	prefix string
	log    *slog.Logger
	// outage keeps picks away from Redis until watch has reached it again.
	outage faultlog.Latch

	mu    sync.Mutex
	local map[string]uint64
}

// take returns how many turns came before this one.
func (t *roundRobin) take(ctx context.Context, model string) uint64 {
	if t.redis != nil && !t.outage.Failing() {
		// A caller that hangs up says nothing about Redis.
		turn, err := t.takeShared(context.WithoutCancel(ctx), model)
		if err == nil {
			return turn
		}
		t.outage.Begin(t.log, "Redis is failing, so this instance rotates backends by itself", "error", err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.local == nil || len(t.local) > maxCounters {
		t.local = map[string]uint64{}
	}
	t.local[model]++
	return t.local[model] - 1
}

func (t *roundRobin) takeShared(ctx context.Context, model string) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, turnTimeout)
	defer cancel()
	key, pipe := t.prefix+"turn:"+model, t.redis.Pipeline()
	count := pipe.Incr(ctx, key)
	pipe.Expire(ctx, key, turnLifetime)
	_, err := pipe.Exec(ctx)
	return uint64(count.Val() - 1), err
}

// watch returns to Redis once it takes writes again. No model has the empty name.
func (t *roundRobin) watch(ctx context.Context) {
	for sleep(ctx, redisRecheck) {
		if !t.outage.Failing() {
			continue
		}
		if _, err := t.takeShared(ctx, ""); err == nil {
			t.outage.End(t.log, "backends rotate through Redis again")
		}
	}
}

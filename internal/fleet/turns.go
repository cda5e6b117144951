package fleet

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	turnTimeout  = time.Second
	turnLifetime = 24 * time.Hour
	redisRecheck = 5 * time.Second
	maxCounters  = 10_000
)

// turns counts the picks for each model: in Redis, for all instances, or else in this process.
type turns struct {
	redis  redis.UniversalClient
	prefix string
	log    *slog.Logger
	// failing keeps picks away from Redis until watch has reached it again.
	failing atomic.Bool

	mu    sync.Mutex
	local map[string]uint64
}

// take returns how many turns came before this one.
func (t *turns) take(ctx context.Context, model string) uint64 {
	if t.redis != nil && !t.failing.Load() {
		// A caller that hangs up says nothing about Redis.
		turn, err := t.takeShared(context.WithoutCancel(ctx), model)
		if err == nil {
			return turn
		}
		if !t.failing.Swap(true) {
			t.log.Warn("Redis is failing, so this instance rotates backends by itself", "error", err)
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.local == nil || len(t.local) > maxCounters {
		t.local = map[string]uint64{}
	}
	t.local[model]++
	return t.local[model] - 1
}

func (t *turns) takeShared(ctx context.Context, model string) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, turnTimeout)
	defer cancel()
	key, pipe := t.prefix+"turn:"+model, t.redis.Pipeline()
	count := pipe.Incr(ctx, key)
	pipe.Expire(ctx, key, turnLifetime)
	_, err := pipe.Exec(ctx)
	return uint64(count.Val() - 1), err
}

// watch returns to Redis once it takes writes again. No model has the empty name.
func (t *turns) watch(ctx context.Context) {
	for sleep(ctx, redisRecheck) {
		if !t.failing.Load() {
			continue
		}
		if _, err := t.takeShared(ctx, ""); err == nil {
			t.failing.Store(false)
			t.log.Info("backends rotate through Redis again")
		}
	}
}

package clearml

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/url"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/swarmvitals/swarmvitals/internal/faultlog"
)

const redisTimeout = 3 * time.Second

// redisRegistry keeps each container in a hash that Redis expires. A sorted set for each tenant lists the IDs
// by expiry, on Redis's clock. A tenant's keys share a hash tag, so one script can change them in a cluster.
type redisRegistry struct {
	client redis.UniversalClient
	prefix string
	limit  int
	log    *slog.Logger
	outage faultlog.Latch
}

var putScript = redis.NewScript(`
local entry, index = KEYS[1], KEYS[2]
local id, mode, limit, registration, lifetime, status, url = unpack(ARGV)
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local old = redis.call('HMGET', entry, 'lifetime_ms', 'url')
if not old[1] then
	if mode == 'keep_or_fail' then return 'not_registered' end
	redis.call('ZREMRANGEBYSCORE', index, '-inf', now)
	redis.call('ZREM', index, id)
	if redis.call('ZCARD', index) >= tonumber(limit) then return 'full' end
end
if old[1] and mode ~= 'replace' then
	lifetime = old[1]
else
	redis.call('HSET', entry, 'registration', registration, 'lifetime_ms', lifetime)
end
redis.call('HSET', entry, 'status', status, 'url', url)
redis.call('PEXPIRE', entry, lifetime)
redis.call('ZADD', index, now + lifetime, id)
if redis.call('PTTL', index) < tonumber(lifetime) then redis.call('PEXPIRE', index, lifetime) end
return old[2] == url and 'kept' or 'moved'
`)

var removeScript = redis.NewScript(`
redis.call('ZREM', KEYS[2], ARGV[1])
return redis.call('DEL', KEYS[1])
`)

var generationScript = redis.NewScript(`
redis.call('SET', KEYS[1], ARGV[1], 'NX')
redis.call('EXPIRE', KEYS[1], 3600)
return redis.call('GET', KEYS[1])
`)

func (r *redisRegistry) index(tenant string) string {
	return r.prefix + "{" + url.QueryEscape(tenant) + "}:containers"
}

func (r *redisRegistry) entry(tenant, id string) string { return r.index(tenant) + ":" + id }

func (r *redisRegistry) put(ctx context.Context, tenant string, c Container, mode writeMode) (bool, error) {
	registration, err := json.Marshal(c.Registration)
	if err != nil {
		return false, err
	}
	status, err := json.Marshal(c.Status)
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	outcome, err := putScript.Run(ctx, r.client, []string{r.entry(tenant, c.ID), r.index(tenant)},
		c.ID, string(mode), r.limit, registration, c.Timeout.Milliseconds(), status, c.URL).Text()
	r.note(err)
	switch outcome {
	case "not_registered":
		return false, errNotRegistered
	case "full":
		return false, errFull
	}
	return outcome == "moved", err
}

func (r *redisRegistry) remove(ctx context.Context, tenant, id string) error {
	ctx, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	removed, err := removeScript.Run(ctx, r.client, []string{r.entry(tenant, id), r.index(tenant)}, id).Int()
	r.note(err)
	if err == nil && removed == 0 {
		return errNotRegistered
	}
	return err
}

func (r *redisRegistry) list(ctx context.Context, tenant string) (containers []Container, err error) {
	defer func() {
		if err != nil { // a Redis that is out of memory or read-only still answers reads
			r.note(err)
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	ids, err := r.client.ZRange(ctx, r.index(tenant), 0, -1).Result()
	if err != nil {
		return nil, err
	}
	pipe, entries := r.client.Pipeline(), make([]*redis.SliceCmd, len(ids))
	for i, id := range ids {
		entries[i] = pipe.HMGet(ctx, r.entry(tenant, id), "registration", "status")
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, err
	}
	containers = make([]Container, 0, len(ids))
	for _, entry := range entries {
		// An entry that has expired has no fields. One that cannot be read is replaced or expires in its turn.
		registration, _ := entry.Val()[0].(string)
		status, _ := entry.Val()[1].(string)
		var c Container
		if json.Unmarshal([]byte(registration), &c.Registration) == nil && json.Unmarshal([]byte(status), &c.Status) == nil {
			containers = append(containers, c)
		}
	}
	return containers, nil
}

func (r *redisRegistry) generation(ctx context.Context, tenant string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	generation, err := generationScript.Run(ctx, r.client, []string{r.index(tenant) + "-generation"}, newID()).Text()
	r.note(err)
	return generation, err
}

// note logs the start and the end of an outage.
func (r *redisRegistry) note(err error) {
	if !errors.Is(err, context.Canceled) {
		r.outage.Note(r.log, err, "the container registry in Redis is failing", "the container registry in Redis works again")
	}
}

package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
)

// The client would print every failed dial, and its callers already report the error once.
func init() { logging.Disable() }

// RedisClient returns the client of a Redis or Redis Cluster store, and nil for any other store.
// Closing the store closes it.
func RedisClient(s Store) redis.UniversalClient {
	if r, ok := s.(*redisStore); ok {
		return r.client
	}
	return nil
}

type redisStore struct {
	client redis.UniversalClient
	prefix string
}

// newRedisStore gives a swarm's keys one hash tag. In a cluster they then share a slot, so a
// replica that takes over has their writes in the order in which they were made.
func newRedisStore(client redis.UniversalClient, scope string) *redisStore {
	return &redisStore{client: client, prefix: "swarmvitals:{" + scope + "}:"}
}

func openRedis(u *url.URL, scope string) (Store, error) {
	options, err := redis.ParseURL(u.String())
	if err != nil {
		return nil, fmt.Errorf("the store's URL must have the form redis://[USER:PASSWORD@]HOST[:PORT][/DB]: %w", err)
	}
	options.ContextTimeoutEnabled = true
	options.DialerRetries = 1
	options.MaxRetries = cmp.Or(options.MaxRetries, attempts-1)
	options.DialTimeout = cmp.Or(options.DialTimeout, networkTimeout)
	options.ReadTimeout = cmp.Or(options.ReadTimeout, networkTimeout)
	return newRedisStore(redis.NewClient(options), scope), nil
}

func openRedisCluster(u *url.URL, scope string) (Store, error) {
	nodes := strings.Split(u.Host, ",")
	query := u.Query()
	query["addr"] = append(query["addr"], nodes[1:]...)
	first := url.URL{Scheme: strings.TrimSuffix(u.Scheme, "+cluster"), User: u.User, Host: nodes[0], RawQuery: query.Encode()}
	options, err := redis.ParseClusterURL(first.String())
	if err != nil {
		return nil, fmt.Errorf("the store's URL must have the form redis+cluster://[USER:PASSWORD@]HOST:PORT[,HOST:PORT...]: %w", err)
	}
	options.ContextTimeoutEnabled = true
	options.DialerRetries = 1
	options.DialTimeout = cmp.Or(options.DialTimeout, networkTimeout)
	options.ReadTimeout = cmp.Or(options.ReadTimeout, networkTimeout)
	// A dead node sends no redirect, so only this reload finds the replica that replaced it.
	options.ClusterStateReloadInterval = 10 * time.Second
	return newRedisStore(redis.NewClusterClient(options), scope), nil
}

func (r *redisStore) Get(ctx context.Context, name string, limit int) ([]byte, error) {
	return getRange(ctx, r.client, r.prefix+name, limit)
}

// getRange reads at most one byte over the limit, where GET would read a value of any size.
func getRange(ctx context.Context, client redis.Cmdable, key string, limit int) ([]byte, error) {
	value, err := client.GetRange(ctx, key, 0, int64(limit)).Bytes()
	if err == nil && len(value) == 0 { // GETRANGE gives the same for an empty value and for none
		value, err = client.Get(ctx, key).Bytes()
	}
	switch {
	case errors.Is(err, redis.Nil):
		return nil, ErrMiss
	case err != nil:
		return nil, err
	case len(value) > limit:
		return nil, ErrTooLarge
	}
	return value, nil
}

func (r *redisStore) Put(ctx context.Context, name string, value []byte) error {
	return r.client.Set(ctx, r.prefix+name, value, 0).Err()
}

func (r *redisStore) Update(ctx context.Context, name string, change func([]byte) ([]byte, error)) error {
	key := r.prefix + name
	err := r.client.Watch(ctx, func(tx *redis.Tx) error {
		old, err := getRange(ctx, tx, key, updateLimit)
		if err != nil && !absent(err) {
			return err
		}
		value, err := change(old)
		if err != nil {
			return err
		}
		_, err = tx.TxPipelined(ctx, func(p redis.Pipeliner) error { return p.Set(ctx, key, value, 0).Err() })
		return err
	}, key)
	if errors.Is(err, redis.TxFailedErr) {
		return ErrConflict
	}
	return err
}

func (r *redisStore) Remove(ctx context.Context, name string) error {
	return r.client.Del(ctx, r.prefix+name).Err()
}

func (r *redisStore) Close() error { return r.client.Close() }

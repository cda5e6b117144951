package clearml

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/redis/go-redis/v9"

	"github.com/swarmvitals/swarmvitals/internal/subject/sample"
)

// Options connects a Service to the rest of the monitor.
type Options struct {
	Log *slog.Logger
	// History is nil if history is off.
	History sample.History
	// Redis holds the registry, under keys that start with KeyPrefix. If it is nil, memory does.
	Redis     redis.UniversalClient
	KeyPrefix string
	// Moved is called when a container comes, goes or changes its URL through this Service. It must not block.
	Moved func(tenant string)
	// Previous is the Service that this one will replace, if any. Containers that it keeps in memory carry over.
	Previous *Service
}

// Service keeps the containers of every tenant.
type Service struct {
	config        Config
	options       Options
	registry      registry
	authenticator *authenticator
}

// New returns a Service for a valid Config.
func New(config Config, options Options) *Service {
	config.ContainerTimeout = cmp.Or(config.ContainerTimeout, defaultTimeout)
	config.MaxContainers = cmp.Or(config.MaxContainers, defaultMaxContainers)
	config.AutoRegister = cmp.Or(config.AutoRegister, new(true))
	config.AutoUnregister = cmp.Or(config.AutoUnregister, new(true))
	s := &Service{config: config, options: options, authenticator: newAuthenticator(config.Credentials)}
	s.options.Previous = nil // or each would keep all earlier ones alive
	if options.Redis != nil {
		s.registry = &redisRegistry{client: options.Redis, prefix: options.KeyPrefix, limit: config.MaxContainers, log: options.Log}
		return s
	}
	memory := newMemoryRegistry(config.MaxContainers)
	if options.Previous != nil {
		if old, inMemory := options.Previous.registry.(*memoryRegistry); inMemory {
			memory.memoryEntries = old.memoryEntries
		}
	}
	s.registry = memory
	return s
}

// Containers returns a tenant's live containers, in no order, and a value that changes when Redis loses them.
func (s *Service) Containers(ctx context.Context, tenant string) (containers []Container, generation string, err error) {
	if containers, err = s.registry.list(ctx, tenant); err != nil {
		return nil, "", err
	}
	generation, err = s.registry.generation(ctx, tenant)
	return containers, generation, err
}

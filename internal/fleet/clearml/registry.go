package clearml

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"
)

var (
	errNotRegistered = errors.New("container is not registered")
	errFull          = errors.New("tenant has too many containers")
)

// writeMode says what becomes of an entry's Registration.
type writeMode string

const (
	replace      writeMode = "replace"
	keepOrCreate writeMode = "keep_or_create"
	keepOrFail   writeMode = "keep_or_fail"
)

// registry holds each tenant's containers until their timeouts pass. Every call is atomic.
type registry interface {
	// put writes an entry and restarts its lifetime. It reports whether the entry is new or has a new URL,
	// and fails with errNotRegistered or errFull without changing anything.
	put(ctx context.Context, tenant string, c Container, mode writeMode) (moved bool, err error)
	// remove fails with errNotRegistered if there is no such entry.
	remove(ctx context.Context, tenant, id string) error
	list(ctx context.Context, tenant string) ([]Container, error)
	// generation returns a value that changes when the registry loses a tenant's entries.
	generation(ctx context.Context, tenant string) (string, error)
}

type memoryRegistry struct {
	limit int
	*memoryEntries
}

// memoryEntries outlasts a reload of the settings.
type memoryEntries struct {
	mu      sync.Mutex
	tenants map[string]map[string]Container
}

func newMemoryRegistry(limit int) *memoryRegistry {
	return &memoryRegistry{limit, &memoryEntries{tenants: map[string]map[string]Container{}}}
}

func (m *memoryRegistry) put(_ context.Context, tenant string, c Container, mode writeMode) (bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	old, live := m.live(tenant, c.ID)
	switch {
	case live && mode != replace:
		c.Registration = old.Registration
	case !live && mode == keepOrFail:
		return false, errNotRegistered
	case !live && len(m.tenants[tenant]) >= m.limit && len(m.sweep(tenant)) >= m.limit:
		return false, errFull
	}
	if m.tenants[tenant] == nil {
		m.tenants[tenant] = map[string]Container{}
	}
	m.tenants[tenant][c.ID] = c
	return !live || old.URL != c.URL, nil
}

func (m *memoryRegistry) remove(_ context.Context, tenant, id string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, live := m.live(tenant, id); !live {
		return errNotRegistered
	}
	delete(m.tenants[tenant], id)
	return nil
}

func (m *memoryRegistry) list(_ context.Context, tenant string) ([]Container, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	entries := m.sweep(tenant)
	containers := make([]Container, 0, len(entries))
	for _, c := range entries {
		containers = append(containers, c)
	}
	return containers, nil
}

func (*memoryRegistry) generation(context.Context, string) (string, error) { return "", nil }

func (m *memoryRegistry) live(tenant, id string) (Container, bool) {
	c, found := m.tenants[tenant][id]
	return c, found && time.Now().Before(c.ExpiresAt())
}

// sweep drops a tenant's expired entries and returns the rest.
func (m *memoryRegistry) sweep(tenant string) map[string]Container {
	now := time.Now()
	maps.DeleteFunc(m.tenants[tenant], func(_ string, c Container) bool { return !now.Before(c.ExpiresAt()) })
	return m.tenants[tenant]
}

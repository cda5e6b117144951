package fleet

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/fleet/clearml"
)

const (
	chartLifetime = 30 * time.Second
	chartTimeout  = 10 * time.Second
	maxCharts     = 64
)

// The causes of a failed chart query, other than the database.
var (
	ErrNoHistory       = clearml.ErrNoHistory
	ErrUnknownEndpoint = errors.New("no live endpoint has this ID")
)

type (
	// Chart is one metric of an endpoint, over all its containers.
	Chart = clearml.Chart
	// Point is a Chart's value for one step.
	Point = clearml.Point
)

type chartKey struct {
	endpoint string
	span     time.Duration
}

type chartEntry struct {
	made time.Time
	get  func() ([]Chart, error)
}

// chartCache lets any number of visitors share one query. Its zero value is ready.
type chartCache struct {
	mu      sync.Mutex
	entries map[chartKey]chartEntry
}

// Charts returns the metrics that an endpoint of the Report has reported in the span up to now.
// The result is shared for up to 30 s, so nobody may change it.
func (f *Fleet) Charts(ctx context.Context, endpointID string, span time.Duration) ([]Chart, error) {
	endpoint, found := f.Report().Endpoint(endpointID)
	if !found {
		return nil, ErrUnknownEndpoint
	}
	return f.charts.share(chartKey{endpointID, span}, func() ([]Chart, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), chartTimeout)
		defer cancel()
		return f.serving.Charts(ctx, endpoint.Tenant, endpointID, span)
	})()
}

func (c *chartCache) share(key chartKey, query func() ([]Chart, error)) func() ([]Chart, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.entries, func(_ chartKey, e chartEntry) bool { return time.Since(e.made) >= chartLifetime })
	if _, found := c.entries[key]; !found {
		if c.entries == nil || len(c.entries) >= maxCharts {
			c.entries = map[chartKey]chartEntry{}
		}
		c.entries[key] = chartEntry{time.Now(), sync.OnceValues(query)}
	}
	return c.entries[key].get
}

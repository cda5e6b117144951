package fleet

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/swarmvitals/swarmvitals/internal/fleet/clearml"
	"github.com/swarmvitals/swarmvitals/internal/subject/sample"
)

const (
	chartLifetime = 30 * time.Second
	chartTimeout  = 10 * time.Second
	maxCharts     = 64
)

// The causes of a failed chart query, other than the database.
var (
	ErrNoHistory       = clearml.ErrNoHistory
	ErrUnknownEndpoint = errors.New("no listed endpoint has this ID")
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

// chartCache lets any number of visitors share one query.
type chartCache struct {
	mu      sync.Mutex
	entries *simplelru.LRU[chartKey, chartEntry]
}

func newChartCache() *chartCache {
	entries, _ := simplelru.NewLRU[chartKey, chartEntry](maxCharts, nil) // it refuses only a size below 1
	return &chartCache{entries: entries}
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
		var live []string
		for _, i := range endpoint.Instances {
			live = append(live, i.ID)
		}
		return f.serving.Charts(ctx, endpoint.Tenant, endpointID, span, live...)
	})()
}

// Now returns the endpoint's present value of a chart, or nil. Finest are its charts of the shortest span.
// What the Report has comes from there, so that a page gives one value for it.
func (e Endpoint) Now(of Chart, finest []Chart) *float64 {
	switch {
	case len(e.Instances) == 0:
		return nil
	case of.Metric == sample.RequestsMin:
		return e.RequestsPerMin
	case of.Metric == sample.Requests:
		return asFloat(e.Requests)
	case of.Metric == sample.LatencyMS:
		return asFloat(e.LatencyMS)
	case of.Metric == sample.CPUCount, of.Metric == sample.GPUCount:
		var count float64
		for _, i := range e.Instances {
			count += float64(map[sample.Metric]int{sample.CPUCount: i.CPUs, sample.GPUCount: i.GPUs}[of.Metric])
		}
		return &count
	}
	for _, c := range finest {
		if last := len(c.Points) - 1; c.Metric == of.Metric && last >= 0 && c.To.Sub(c.Points[last].Time) <= 2*c.Step {
			return &c.Points[last].Value
		}
	}
	return nil
}

func asFloat(n *int64) *float64 {
	if n == nil {
		return nil
	}
	return new(float64(*n))
}

func (c *chartCache) share(key chartKey, query func() ([]Chart, error)) func() ([]Chart, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry, found := c.entries.Get(key)
	if !found || time.Since(entry.made) >= chartLifetime {
		entry = chartEntry{time.Now(), sync.OnceValues(query)}
		c.entries.Add(key, entry)
	}
	return entry.get
}

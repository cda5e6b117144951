package monitor

import (
	"context"
	"sync"
	"time"

	"github.com/swarmvitals/swarmvitals/health"
)

// crashWatcher is a Crawler that also sees servers crash between crawls.
type crashWatcher interface {
	WatchCrashes(ctx context.Context, found func())
	WithCrashes(*health.Observation) *health.Observation
}

var _ crashWatcher = (*health.Crawler)(nil)

// watchCrashes signals crashes until ctx ends. wait returns once it has stopped.
func (m *monitor) watchCrashes(ctx context.Context) (crashed <-chan struct{}, wait func()) {
	var watching sync.WaitGroup
	signal := make(chan struct{}, 1)
	if watcher, ok := m.Crawler.(crashWatcher); ok {
		watching.Go(func() {
			watcher.WatchCrashes(ctx, func() {
				select {
				case signal <- struct{}{}:
				default:
				}
			})
		})
	}
	return signal, watching.Wait
}

// withCrashes returns an own crawl with the crashes that have been seen since, or d itself if there are none.
func (m *monitor) withCrashes(d *data) *data {
	watcher, ok := m.Crawler.(crashWatcher)
	if !ok || d == nil || d.origin != ownCrawl || m.role == Follower {
		return d
	}
	if o := watcher.WithCrashes(d.Observation); o != d.Observation {
		return assess(&Snapshot{Observation: o, UpdatePeriod: d.UpdatePeriod}, ownCrawl, time.Now())
	}
	return d
}

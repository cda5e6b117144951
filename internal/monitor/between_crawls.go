package monitor

import (
	"context"
	"sync"
	"time"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// watcher is a Crawler that also learns things between crawls: it sees servers crash, and tries inference on them.
type watcher interface {
	WatchCrashes(ctx context.Context, found func())
	WithCrashes(*seen.Observation) *seen.Observation
	Try(context.Context, *seen.Observation) *seen.Observation
	WithTrials(*seen.Observation) *seen.Observation
}

var _ watcher = (*health.Crawler)(nil)

// betweenCrawls is the work of the Crawler that goes on beside its crawls.
type betweenCrawls struct {
	// watcher is nil while there is no such work. Cancelling ctx, by stop, ends it.
	watcher watcher
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	// news signals that the watcher may have something to add to the last crawl.
	news chan struct{}
}

// keepWatch has the present Crawler at work between crawls, and no other. A follower has none.
func (m *monitor) keepWatch(ctx context.Context) {
	b := &m.between
	wanted, _ := m.Crawler.(watcher)
	if m.role == Follower {
		wanted = nil
	}
	if wanted == b.watcher {
		return
	}
	if b.watcher != nil {
		b.stop()
	}
	if b.watcher = wanted; wanted != nil {
		ctx, stop := context.WithCancel(ctx)
		b.ctx, b.stop = ctx, stop
		b.running.Go(func() { wanted.WatchCrashes(ctx, b.signal) })
	}
}

func (b *betweenCrawls) signal() {
	select {
	case b.news <- struct{}{}:
	default:
	}
}

// startTrials runs the trials of inference that are due after a crawl, in the background.
func (b *betweenCrawls) startTrials(o *seen.Observation) {
	if ctx, watcher := b.ctx, b.watcher; watcher != nil {
		b.running.Go(func() {
			watcher.Try(ctx, o)
			b.signal()
		})
	}
}

// withNews returns an own crawl with the crashes and trials since, or d itself if there are none.
func (m *monitor) withNews(d *assessedCrawl) *assessedCrawl {
	watcher := m.between.watcher
	if watcher == nil || d == nil || d.origin != ownCrawl || m.role == Follower {
		return d
	}
	if o := watcher.WithTrials(watcher.WithCrashes(d.Observation)); o != d.Observation {
		return assess(&Snapshot{Observation: o, UpdatePeriod: d.UpdatePeriod}, ownCrawl, time.Now())
	}
	return d
}

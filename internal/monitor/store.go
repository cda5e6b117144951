package monitor

import (
	"context"
	"errors"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
)

const (
	// pollPeriod is how often a follower looks for a new snapshot.
	pollPeriod = 500 * time.Millisecond
	// saveRetry is the pause after a failed save.
	saveRetry = 2 * time.Second
	// storeTimeout bounds one fetch or save.
	storeTimeout = 15 * time.Second
	// firstFetchWait is how long a silent store can delay the first crawl.
	firstFetchWait = 2 * time.Second
)

// storeState is what the loop knows of the snapshot store.
type storeState struct {
	started time.Time
	// fetchedOnce is whether any fetch has ended, and lastFetch is when the last good one began.
	fetchedOnce bool
	lastFetch   time.Time
	// fetched is the store's latest crawl, while it is not on show.
	fetched *assessedCrawl
	// publisherOverdue is when to conclude that no other instance is publishing.
	publisherOverdue time.Time
	// unsaved is the latest own crawl, until the store has it.
	unsaved           *assessedCrawl
	fetchErr, saveErr error
}

// restore takes up the local copy, which needs no network and so comes before anything else.
func (m *monitor) restore(ctx context.Context) {
	m.started = time.Now()
	m.publisherOverdue = m.started.Add(longestSnapshotGap(m.UpdatePeriod))
	if m.Snapshots == nil {
		return
	}
	if snapshot := m.Snapshots.Restore(ctx); snapshot != nil {
		m.shown = assess(snapshot, fromLocalCopy, time.Time{})
	}
}

// awaitsFirstFetch holds the first crawl back, so that it can build on the stored one.
func (m *monitor) awaitsFirstFetch() bool {
	return m.Snapshots != nil && !m.fetchedOnce && !reached(m.started.Add(firstFetchWait))
}

// maySave is true of a former leader too, until it learns of a successor: the store's fence makes
// that safe, and it keeps followers supplied while the lease cannot be reached.
func (m *monitor) maySave() bool { return m.role == Standalone || m.fence != 0 }

// saveOrFetch starts the save or fetch that is due.
func (m *monitor) saveOrFetch(ctx context.Context) {
	if m.Snapshots == nil || !m.store.ready() {
		return
	}
	switch {
	case m.unsaved != nil:
		m.save(ctx)
	case !m.fetchedOnce, m.role == Follower, m.role == Isolated && !m.maySave():
		m.fetch(ctx)
	}
}

func (m *monitor) save(ctx context.Context) {
	saving, fence := m.unsaved, m.fence
	m.start(&m.store, func() func() {
		ctx, cancel := context.WithTimeout(ctx, storeTimeout)
		defer cancel()
		err := m.Snapshots.Save(ctx, saving.Snapshot, saving.report, fence)
		return func() {
			if fenced, ok := errors.AsType[FencedError](err); ok {
				m.overtakenBy(fenced.Fence)
			} else if err == nil {
				m.fetchErr, m.saveErr = nil, nil
				if m.unsaved == saving {
					m.unsaved = nil
				}
			} else if m.unsaved != nil {
				m.fetchErr, m.saveErr, m.store.due = nil, err, time.Now().Add(saveRetry)
			}
		}
	})
}

func (m *monitor) fetch(ctx context.Context) {
	began, notBefore := time.Now(), m.lastFetch
	m.store.due = began.Add(pollPeriod)
	m.start(&m.store, func() func() {
		ctx, cancel := context.WithTimeout(ctx, storeTimeout)
		defer cancel()
		snapshot, err := m.Snapshots.Fetch(ctx)
		var fetched *assessedCrawl
		if snapshot != nil {
			// It was published between two fetches, whatever its maker's clock says.
			age := min(max(time.Since(snapshot.Observation.Time), 0), time.Since(notBefore))
			fetched = assess(snapshot, fromStore, time.Now().Add(-age))
		}
		return func() {
			m.fetchedOnce, m.fetchErr = true, err
			if err == nil {
				m.lastFetch = began
			}
			if fetched != nil {
				m.fetched = fetched
				if !reached(fetched.overdue) {
					m.publisherOverdue = fetched.overdue
				}
			}
		}
	})
}

// showFetched shows the store's crawl, unless this instance shows its own or a newer one.
func (m *monitor) showFetched() {
	fetched, shown := m.fetched, m.shown
	switch {
	case fetched == nil:
	case shown == nil:
		m.shown, m.fetched = fetched, nil
	case shown.origin == ownCrawl && m.role != Follower:
	// Clocks can differ, so a current crawl replaces an overdue one even if it is dated earlier.
	case !fetched.Observation.Time.Before(shown.Observation.Time), reached(shown.overdue) && !reached(fetched.overdue):
		m.shown, m.fetched = fetched, nil
	}
}

// snapshotsStopped reports whether other instances' crawls have stopped arriving.
func (m *monitor) snapshotsStopped() bool {
	return m.Snapshots != nil && (m.fetchErr != nil || reached(m.publisherOverdue))
}

func (m *monitor) storeFindings() []finding.Finding {
	switch {
	case m.saveErr != nil:
		return m.serviceFault(finding.Case(finding.StoreFailing), m.saveErr)
	case errors.Is(m.fetchErr, ErrInvalidSnapshot):
		return m.serviceFault(finding.Case(finding.SnapshotInvalid), m.fetchErr)
	case m.fetchErr != nil:
		return m.serviceFault(finding.StoreUnreadable, m.fetchErr)
	case m.snapshotsStopped() && !m.maySave() && m.leaseErr == nil:
		return m.serviceFault(finding.NobodyPublishes, nil)
	}
	return nil
}

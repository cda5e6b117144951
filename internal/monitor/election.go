package monitor

import (
	"cmp"
	"context"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
)

// The lease lasts one update period, within these bounds.
const shortestLease, longestLease = time.Second, 30 * time.Second

// leaseState is what the loop knows of the lease.
type leaseState struct {
	// fence is the number under which this instance last held the lease, and 0 once it knows of a successor.
	fence int64
	// leaseEnds is counted from before the lease was asked for, so it is no later than the database's view of it.
	leaseEnds time.Time
	// highestFence is the highest number that the store has refused a save for.
	highestFence int64
	leaseErr     error
	// aloneFrom is when the lease will have been out of reach for too long to be a hiccup. It is zero while it is in reach.
	aloneFrom time.Time
}

// askForLease asks for the lease four times in its duration, so that a leader outlasts a failed call or two.
func (m *monitor) askForLease(ctx context.Context) {
	if m.Lease == nil || !m.lease.ready() {
		return
	}
	duration := min(max(m.UpdatePeriod, shortestLease), longestLease)
	asked, atLeast := time.Now(), m.highestFence+1
	m.lease.due = asked.Add(duration / 4)
	m.start(&m.lease, func() func() {
		ctx, cancel := context.WithTimeout(ctx, max(duration/2, shortestLease))
		defer cancel()
		fence, err := m.Lease.Hold(ctx, duration, atLeast)
		return func() {
			m.leaseErr, m.aloneFrom = err, cmp.Or(m.aloneFrom, asked.Add(duration/2))
			if err == nil {
				m.aloneFrom = time.Time{}
			}
			switch {
			case err != nil:
			case fence == 0:
				m.stepDown()
			default:
				m.fence, m.leaseEnds = fence, asked.Add(duration)
			}
		}
	})
}

func (m *monitor) stepDown() {
	if m.fence != 0 {
		m.publisherOverdue = time.Now().Add(longestSnapshotGap(m.UpdatePeriod))
	}
	m.fence, m.leaseEnds, m.unsaved, m.saveErr = 0, time.Time{}, nil, nil
}

// overtakenBy acts on a refused save. If the lease is still this instance's after all, as when its
// table has been reset, asking again yields a number above the store's.
func (m *monitor) overtakenBy(fence int64) {
	m.stepDown()
	m.highestFence, m.lease.due = fence, time.Now()
}

func (m *monitor) resign(ctx context.Context) {
	if m.fence == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, shutdownGrace)
	defer cancel()
	_ = m.Lease.Release(ctx) // the lease then runs out by itself
}

func (m *monitor) currentRole() Role {
	switch {
	case m.Follow:
		return Follower
	case m.Lease == nil:
		return Standalone
	case !reached(m.leaseEnds):
		return Leader
	case m.leaseErr != nil, m.snapshotsStopped() && m.fence == 0:
		return Isolated
	default:
		return Follower
	}
}

// chooseRole takes up the role that is due, and the data that goes with it.
func (m *monitor) chooseRole() {
	defer m.showFetched()
	was := m.role
	m.role = m.currentRole()
	before := m.Leadership.Term()
	switch {
	case m.role == Standalone, m.role == Leader:
		m.Leadership.Lead(m.fence)
	case m.role == Isolated && m.leaseErr != nil && reached(m.aloneFrom):
		m.Leadership.LeadAlone(m.fence)
	default:
		m.Leadership.StandBy()
	}
	if was == Leader && m.role != Leader {
		m.Logger.Info("this instance no longer leads")
	}
	if term := m.Leadership.Term(); term != nil && term != before {
		m.crawl.due = time.Now()
		if m.role == Leader {
			m.Logger.Info("this instance now leads", "fence", m.fence)
		} else if term.Alone {
			m.Logger.Info("this instance alerts by itself until it reaches the lease again")
		}
	}
	if m.role == Follower {
		m.cancelCrawl()
	}
}

func (m *monitor) leaseFindings() []finding.Finding {
	if m.leaseErr == nil {
		return nil
	}
	return m.serviceFault(finding.Case(finding.LeaseFailing), m.leaseErr)
}

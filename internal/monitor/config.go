package monitor

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/leader"
)

// Config is what Run works with. Only UpdatePeriod, Publish and Logger are required.
type Config struct {
	// Source defaults to Live.
	Source       Source
	UpdatePeriod time.Duration
	// Publish is called at the start and on every change, and must not block. The Report is nil until there is one.
	Publish func(*judge.Report, Status)
	Logger  *slog.Logger

	// Crawler is nil if there is no swarm to crawl.
	Crawler Crawler
	// Changed, if set, is asked a few times a second for the UpdatePeriod and the Crawler to go on with.
	// Another Crawler interrupts the crawl in progress, and starts one at once.
	Changed func() (time.Duration, Crawler)
	// Snapshots is nil if nothing is stored, or there is no swarm.
	Snapshots Snapshots
	// Follow serves what another instance saves to Snapshots, and never crawls.
	Follow bool
	// Lease is nil unless the instance takes part in an election.
	Lease Lease
	// Leadership is told when this instance starts and stops leading. The duties read it.
	Leadership *leader.State
	Duties     []Duty
}

// Crawler reads the swarm. A failed crawl gives an Observation too.
type Crawler interface {
	Crawl(ctx context.Context, previous *seen.Observation) *seen.Observation
}

// Duty is work that only one instance may do, such as recording or alerting.
// One goroutine calls its methods, and none of them may block.
type Duty interface {
	// Observe gets the Report of each crawl that this instance ends while it leads.
	Observe(*judge.Report)
	// Findings are the duty's present faults.
	Findings() []finding.Finding
}

// Lease chooses one leader among the instances that share it.
type Lease interface {
	// Hold takes or renews the lease for a duration, and returns a fencing number of at least atLeast.
	// The number is 0 if another instance holds the lease. Each new holder gets a higher one.
	Hold(ctx context.Context, duration time.Duration, atLeast int64) (fence int64, err error)
	// Release gives the lease up, if this instance holds it.
	Release(ctx context.Context) error
}

// Snapshot is a crawl as it is stored.
type Snapshot struct {
	Observation *seen.Observation
	// UpdatePeriod is that of the instance that crawled.
	UpdatePeriod time.Duration
}

// Snapshots keeps the latest Snapshot for restarts and other instances. Calls to it never overlap.
type Snapshots interface {
	// Restore returns the copy on local disk of what a remote store last held, or nil.
	Restore(ctx context.Context) *Snapshot
	// Fetch returns the store's Snapshot, or nil if there is none or it has been fetched or saved before.
	Fetch(ctx context.Context) (*Snapshot, error)
	// Save publishes a Snapshot, of which report is the assessment.
	Save(ctx context.Context, snapshot *Snapshot, report *judge.Report, fence int64) error
}

// ErrInvalidSnapshot is wrapped by a Fetch that could read the store, but cannot use what it holds.
var ErrInvalidSnapshot = errors.New("unusable snapshot")

// FencedError is a Save's refusal to write over the work of a later leader.
type FencedError struct {
	// Fence is that leader's fencing number.
	Fence int64
}

func (FencedError) Error() string { return "a later leader has published" }

// Package monitor runs the periodic loop that keeps a swarm's Report current.
package monitor

import (
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
)

// Source says where the data on show comes from.
type Source string

// The sources. Anything but Live is labelled wherever the data is shown.
const (
	Live   Source = "live"
	Demo   Source = "demo"
	Replay Source = "replay"
)

// Role says what this instance does among those that share a store.
type Role string

// The roles.
const (
	// Standalone crawls, and takes no part in an election.
	Standalone Role = "standalone"
	// Leader holds the lease: it crawls, records and alerts.
	Leader Role = "leader"
	// Follower serves what another instance publishes.
	Follower Role = "follower"
	// Isolated crawls for itself, because it cannot reach the store or the lease.
	Isolated Role = "isolated"
)

// Status is the monitor's state, as opposed to the swarm's.
type Status struct {
	Source       Source
	Role         Role
	UpdatePeriod time.Duration
	// Findings are about the monitor's own services, such as a failing database or store.
	Findings []finding.Finding
}

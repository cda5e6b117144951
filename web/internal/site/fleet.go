package site

import (
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/redact"
)

// FleetView is what visitors may see of the fleet at one time. It changes independently of the swarm's view.
type FleetView struct {
	publication
	// Report is already redacted, and is nil without a fleet.
	Report *fleet.Report
	// Unredacted is for the bearer of the token.
	Unredacted *fleet.Report
}

// PublishFleet replaces what is shown of the fleet.
func (s *Site) PublishFleet(report *fleet.Report) {
	f := &FleetView{newPublication(), redact.Apply(s.policy(), report), report}
	if previous := s.currentFleet.Swap(f); previous != nil {
		close(previous.Replaced)
	}
}

// FleetView returns the current view of the fleet.
func (s *Site) FleetView() *FleetView { return s.currentFleet.Load() }

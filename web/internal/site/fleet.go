package site

import (
	"github.com/swarmvitals/swarmvitals/internal/fleet"
)

// FleetView is what one viewer may see of the fleet at one time. It changes independently of the swarm's view.
type FleetView struct {
	publication
	// Report is already redacted, and is nil without a fleet.
	Report *fleet.Report
}

// PublishFleet replaces what is shown of the fleet.
func (s *Site) PublishFleet(report *fleet.Report) {
	for _, viewer := range s.viewers() {
		f := &FleetView{newPublication(), viewer.policy().Fleet(report)}
		if previous := viewer.currentFleet.Swap(f); previous != nil {
			close(previous.Replaced)
		}
	}
}

// FleetView returns the current view of the fleet.
func (s *Site) FleetView() *FleetView { return s.currentFleet.Load() }

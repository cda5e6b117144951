//go:build integration

package integration

import (
	"testing"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/simswarm"
)

// Here the kernel queues and drops real packets, which the simulator's own throttle does not.
func TestIntegrationALinkThatNarrowsCausesNoFalseStatement(t *testing.T) {
	t.Parallel()
	swarm := startRemoteSwarm(t, simswarm.Generate(60, 200, 1))
	swarm.monitor.Throttle(t, tbf("5mbit"))
	w := swarm.watch(t, "--update-period", "1s")
	view := w.nextView(t, swarmView{})
	if w.expectNoFalseStatement(t, swarm.Swarm, view); view.Stale || !view.has(finding.MonitorLinkSlow) {
		t.Errorf("the first crawl should be whole, and name the link: %+v", view)
	}
	swarm.monitor.Throttle(t, tbf("2mbit"))
	for range 2 {
		view = w.nextView(t, view)
		w.expectNoFalseStatement(t, swarm.Swarm, view)
	}
}

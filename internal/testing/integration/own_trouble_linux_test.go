//go:build integration

package integration

import (
	"errors"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/simswarm"
)

// startInTrouble returns a monitor that has read a sound swarm once, and crawls without pause.
func startInTrouble(t *testing.T) (remoteSwarm, watched, swarmView) {
	t.Helper()
	t.Parallel()
	swarm := startRemoteSwarm(t, simswarm.Generate(4, 8, 1))
	for _, n := range swarm.Nodes() {
		n.SetDelay(40 * time.Millisecond) // so that some call is always under way
	}
	w := swarm.watch(t, "--update-period", "100ms", "--probe-timeout", "2s", "--inference", "off")
	return swarm, w, w.nextView(t, swarmView{})
}

func TestIntegrationTheMonitorsOwnNetworkIsNoServersFault(t *testing.T) {
	for name, c := range map[string]struct {
		begin func(*testing.T, remoteSwarm)
		words string
	}{
		"a link that loses all": {func(t *testing.T, s remoteSwarm) { s.monitor.Filter(t, "drop") }, "own link"},
		"a lost interface":      {func(t *testing.T, s remoteSwarm) { s.monitor.Run(t, "ip link set eth0 down") }, "lost its network"},
	} {
		t.Run(name, func(t *testing.T) {
			swarm, w, view := startInTrouble(t)
			c.begin(t, swarm)
			reply, err := w.read("/api/v1/is_reachable/" + swarm.Nodes()[1].ID().String())
			if err == nil || !strings.Contains(err.Error(), "503") {
				t.Errorf("is_reachable gives %s, %v", reply, err)
			}
			for !view.Stale {
				view = w.nextView(t, view)
				w.expectNoFalseStatement(t, swarm.Swarm, view)
			}
			view = w.nextView(t, view)
			w.expectNoFalseStatement(t, swarm.Swarm, view)
			if page := string(w.mustRead(t, "/api/v2/swarm")); !view.has(finding.MonitorLinkSlow) || !strings.Contains(page, c.words) {
				t.Errorf("the cause is not named: %.2000s", page)
			}
		})
	}
}

func TestIntegrationAStalledMonitorSaysNothingAboutTheSwarm(t *testing.T) {
	swarm, w, view := startInTrouble(t)
	for range 3 {
		stopped := w.Process.Process.Signal(syscall.SIGSTOP)
		time.Sleep(3 * time.Second) // the stall itself, which outlasts every time-out
		if err := errors.Join(stopped, w.Process.Process.Signal(syscall.SIGCONT)); err != nil {
			t.Fatal(err)
		}
		for range 2 {
			view = w.nextView(t, view)
			w.expectNoFalseStatement(t, swarm.Swarm, view)
		}
	}
}

//go:build integration

package integration

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// One test has all that needs real hivemind nodes, because they are slow to start.
func TestIntegrationMixedOnRealHivemind(t *testing.T) {
	swarm := testenv.StartRealSwarm(t, testenv.Recorded("mixed/scenario.json"))
	w := watchMixed(t, swarm.InitialPeers, "--update-period", "2s")
	w.crawls(t)()

	t.Run("output is as recorded", func(t *testing.T) {
		compareMixedState(t, w)
		compareMixedMetrics(t, w)
	})

	t.Run("inference is tried", func(t *testing.T) {
		testenv.WaitFor(t, "tokens to go through the model", func() bool {
			return w.metrics(t)[`swarmvitals_model_inference{model="tiny-llama",state="passed"}`] == 1
		})
	})

	t.Run("doctor names each fault", func(t *testing.T) {
		var doctors sync.WaitGroup
		defer doctors.Wait()
		for name, want := range map[string]struct {
			reachable bool
			oneOf     []finding.Code
		}{
			"alpha":     {true, nil},
			"nohandler": {true, []finding.Code{finding.RPCMissing}},
			"dead":      {false, []finding.Code{finding.PortClosed, finding.NoAddress}},
			"hung":      {false, []finding.Code{finding.RPCTimeout}},
			"relayed":   {false, []finding.Code{finding.RelayNoReservation}},
		} {
			cmd := testenv.Command(t, "doctor", "--json", "--initial-peers", strings.Join(swarm.InitialPeers, ","), simswarm.PeerID(name).String())
			doctors.Go(func() {
				printed, exit := cmd.Output()
				var got struct {
					Reachable bool
					Findings  []finding.Finding
				}
				err := json.Unmarshal(printed, &got)
				expected := func(f finding.Finding) bool { return slices.Contains(want.oneOf, f.Code) }
				wrong := func(f finding.Finding) bool { return f.Severity != finding.Info && !expected(f) }
				if err != nil || got.Reachable != want.reachable || cmd.ProcessState.ExitCode() != map[bool]int{false: 1}[want.reachable] ||
					slices.ContainsFunc(got.Findings, wrong) || want.oneOf != nil && !slices.ContainsFunc(got.Findings, expected) {
					t.Errorf("%s: want %+v; got %v and\n%s", name, want, exit, printed)
				}
			})
		}
	})

	t.Run("a stopped server shows", func(t *testing.T) {
		local := simswarm.PeerID("local").String()
		state := func() string { return simswarm.Must(rowStates(w.mustRead(t, "/api/v1/state")))["tiny-llama"][local] }
		if state() != "online" {
			t.Fatalf("before it stops, it is %q", state())
		}
		swarm.Stop(t, "local")
		testenv.WaitFor(t, "the server to be unreachable", func() bool { return state() == "unreachable" })
		if whole, listed := w.metrics(t)[`swarmvitals_model_whole{model="tiny-llama"}`]; whole != 0 || !listed {
			t.Errorf("its model is whole, or no longer listed")
		}
	})
}

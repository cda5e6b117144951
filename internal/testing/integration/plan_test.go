//go:build integration

package integration

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/swarmvitals/swarmvitals/health/ask"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// awaitReply returns a route's reply once it is as wanted.
func awaitReply[Reply any](t *testing.T, w watched, what, path string, wanted func(Reply) bool) (reply Reply) {
	t.Helper()
	testenv.WaitFor(t, what, func() bool {
		body, err := w.read(path)
		reply = *new(Reply)
		return err == nil && json.Unmarshal(body, &reply) == nil && wanted(reply)
	})
	return reply
}

func TestIntegrationAPlanAndASnippetWorkOnPetals(t *testing.T) {
	t.Parallel()
	const planRoute, clientRoute = "/api/v2/plan?model=tiny", "/api/v2/client?model=tiny"
	swarm := testenv.StartRealPetals(t, "petals")
	swarm.Do(t, "start", "whole", "0:8")
	swarm.Do(t, "start", "east", "0:4")
	swarm.Do(t, "start", "west", "0:4")
	w := watchPetals(t, swarm)
	plan := awaitReply(t, w, "a plan", planRoute, func(p ask.Plan) bool { return p.Before == 100 && p.After == 200 })
	unwarned := swarm.StartClient(t, awaitReply(t, w, "a snippet", clientRoute, func(a ask.ClientAdvice) bool { return a.Whole }).Snippet)

	for _, move := range plan.Moves {
		words, err := exec.Command("sh", "-c", `python() { shift; echo "$@"; }; `+move.Command).Output()
		if err != nil {
			t.Fatal(err)
		}
		swarm.Do(t, "stop", move.Name)
		swarm.Do(t, append([]string{"join", move.Name}, strings.Fields(string(words))...)...)
		w.awaitModel(t, "the moved server to work", func(m triedModel) bool {
			for _, s := range m.Servers {
				if s.Works && s.Start == move.To.Start && s.End == move.To.End {
					return true
				}
			}
			return false
		})
	}
	awaitReply(t, w, "nothing left to move", planRoute, func(p ask.Plan) bool { return p.Before == 200 && len(p.Moves) == 0 })
	tally := unwarned.Tally(t)
	if t.Logf("during %d moves the client had %+v", len(plan.Moves), tally); tally.Rounds < 2 || tally.Wrong > 0 || tally.Error != "" {
		t.Error("that is not a client that went on generating")
	}

	wrong := swarm.Do(t, "start", "wrong", "0:8", "weights=scrambled").PeerID
	advice := awaitReply(t, w, "the wrong server to be blocked", clientRoute, func(a ask.ClientAdvice) bool {
		return slices.Equal(a.Blocked, []string{wrong}) && a.Whole
	})
	// The wrong server is now the only route of one hop, which a client prefers.
	swarm.Do(t, "stop", "whole")
	if client := swarm.Do(t, "client"); !client.Works || client.Correct {
		t.Errorf("a client without the list gets %+v", client)
	}
	if tally := swarm.StartClient(t, advice.Snippet).Tally(t); tally.Wrong > 0 || tally.Error != "" {
		t.Errorf("a client with the list gets %+v", tally)
	}
}

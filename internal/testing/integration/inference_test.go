//go:build integration

package integration

import (
	"encoding/json"
	"html"
	"math"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// triedModel is what the tests of inference read of /api/v2/model.
type triedModel struct {
	Verdict   string
	Inference struct {
		State           string
		CheckedAt       time.Time `json:"checked_at"`
		TokensPerSecond float64   `json:"tokens_per_second"`
	}
	Capacity struct{ Sessions int }
	Servers  []struct {
		Start, End int
		Works      bool
	}
}

// watchPetals starts a monitor that tries inference every few seconds.
func watchPetals(t *testing.T, swarm *testenv.RealPetals, args ...string) watched {
	t.Helper()
	return watchSwarm(t, swarm.InitialPeers, append(args, "--update-period", "2s", "--inference-period", "6s", "--join-peers", swarm.InitialPeers[0])...)
}

// awaitModel returns the tiny model once it is as wanted.
func (w watched) awaitModel(t *testing.T, what string, wanted func(triedModel) bool) (m triedModel) {
	t.Helper()
	testenv.WaitFor(t, what, func() bool {
		body, err := w.read("/api/v2/model?model=tiny")
		m = triedModel{}
		return err == nil && json.Unmarshal(body, &m) == nil && wanted(m)
	})
	return m
}

// awaitPassed waits for a healthy model whose route has been tried from now on.
func (w watched) awaitPassed(t *testing.T) triedModel {
	t.Helper()
	now := time.Now()
	return w.awaitModel(t, "inference to pass", func(m triedModel) bool {
		return m.Verdict == "healthy" && m.Inference.State == "passed" && m.Inference.CheckedAt.After(now)
	})
}

// awaitFault waits for a verdict and for a finding on one server. /api/v1/state must show nothing of either.
func (w watched) awaitFault(t *testing.T, verdict, peerID string, code finding.Code) {
	t.Helper()
	w.awaitModel(t, verdict+" with "+string(code), func(m triedModel) bool {
		var p struct{ Findings []finding.Finding }
		body, _ := w.read("/api/v2/peers/" + peerID) // it is 404 until the next crawl
		return json.Unmarshal(body, &p) == nil && m.Verdict == verdict &&
			slices.ContainsFunc(p.Findings, func(f finding.Finding) bool { return f.Code == code })
	})
	state := w.mustRead(t, "/api/v1/state")
	if rows, _ := rowStates(state); rows["tiny"][peerID] != "online" || !strings.Contains(string(state), `"state":"healthy"`) {
		t.Errorf("/api/v1/state has changed: %s", state)
	}
}

// joinCommand returns the words after "python -m" in the command that the model's page offers for so many blocks.
func (w watched) joinCommand(t *testing.T, blocks string) []string {
	t.Helper()
	match := regexp.MustCompile(`(?s)<code id="command">(.*?)</code>`).FindSubmatch(w.mustRead(t, "/models/tiny?blocks="+blocks))
	if match == nil {
		t.Fatal("the page has no command")
	}
	words, err := exec.Command("sh", "-c", `python() { shift; echo "$@"; }; `+html.UnescapeString(string(match[1]))).Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Fields(string(words))
}

// One swarm goes through every fault, because a server takes long to start. Each is in the only server of blocks 4 to 7.
func TestIntegrationVerdictAgreesWithAPetalsClient(t *testing.T) {
	t.Parallel()
	swarm := testenv.StartRealPetals(t, "petals")
	expectClient := func(works, correct bool) testenv.PetalsAnswer {
		t.Helper()
		client := swarm.Do(t, "client")
		if client.Works != works || client.Correct != correct {
			t.Fatalf("the client says %+v, where works %t and correct %t were expected", client, works, correct)
		}
		return client
	}
	swarm.Do(t, "start", "front", "0:4")
	back := swarm.Do(t, "start", "back", "4:8").PeerID
	w := watchPetals(t, swarm, "--weights", "tiny="+swarm.Model)
	if m := w.awaitPassed(t); m.Capacity.Sessions != 1 {
		t.Errorf("there is room for %d sessions, where each server has cache for one", m.Capacity.Sessions)
	}
	expectClient(true, true)

	for fault, code := range map[string]finding.Code{"error": finding.InferenceError, "hang": finding.InferenceTimeout} {
		swarm.Do(t, "fault", "back", fault)
		expectClient(false, false)
		w.awaitFault(t, "broken", back, code)
		swarm.Do(t, "fault", "back", "none")
		w.awaitPassed(t)
	}

	// This takes the whole cache, so it also shows that no trial has left any behind.
	swarm.Do(t, "fill", "back")
	expectClient(false, false)
	w.awaitFault(t, "degraded", back, finding.CacheFull)
	swarm.Do(t, "stop", "back")

	for weights, code := range map[string]finding.Code{"nan": finding.InferenceInvalid, "scrambled": finding.OutputDiffers, "retrained": finding.OutputDiffers} {
		id := swarm.Do(t, "start", weights, "4:8", "weights="+weights).PeerID
		expectClient(true, false)
		w.awaitFault(t, "broken", id, code)
		swarm.Do(t, "stop", weights)
	}

	w.awaitModel(t, "the blocks to be missing", func(m triedModel) bool { return m.Verdict == "broken" })
	swarm.Do(t, append([]string{"join", "volunteer"}, w.joinCommand(t, "4")...)...)
	w.awaitPassed(t)

	swarm.Do(t, "fault", "front", "slow")
	w.awaitModel(t, "the slow step to be measured", func(m triedModel) bool { return m.Inference.State == "passed" && m.Inference.TokensPerSecond <= 1 })
	measured := w.awaitPassed(t).Inference.TokensPerSecond
	w.Kill() // or the client would queue behind its trials
	got := expectClient(true, true).TokensPerSecond
	if t.Logf("the monitor measured %.2f tokens a second, and the client got %.2f", measured, got); math.Abs(measured-got) > got/3 {
		t.Error("that is more than a third apart")
	}
}

// Each fault meets a new monitor, which tries the server thoroughly at once. It has no weights, and no second server to compare with.
func TestIntegrationFaultsOfASolePetalsServerThatShortSessionsHide(t *testing.T) {
	t.Parallel()
	swarm := testenv.StartRealPetals(t, "petals")
	id := swarm.Do(t, "start", "sole", "0:8", "longest=512").PeerID
	for _, c := range []struct {
		fault, use, verdict string
		code                finding.Code
	}{
		{"none", "client 600", "degraded", finding.SessionsLimited},
		{"drift", "client", "broken", finding.InferenceError},
		{"prompts", "client 64", "degraded", finding.UseFailed},
		{"backward", "train", "degraded", finding.UseFailed},
		{"skip", "client", "broken", finding.InferenceInvalid},
		{"cheat", "client", "broken", finding.InferenceInvalid},
		{"noise", "client", "broken", finding.OutputDiffers},
		{"amnesia", "client", "broken", finding.OutputDiffers},
		{"leak", "client", "degraded", finding.UseFailed},
	} {
		t.Run(c.fault, func(t *testing.T) {
			swarm.Do(t, "fault", "sole", c.fault)
			if client := swarm.Do(t, strings.Fields(c.use)...); client.Correct || (c.use == "train" && client.Works) {
				t.Errorf("the client says %+v", client)
			}
			watchPetals(t, swarm).awaitFault(t, c.verdict, id, c.code)
		})
	}
}

func TestIntegrationBloomBeeIsFoundAndTried(t *testing.T) {
	t.Parallel()
	swarm := testenv.StartRealPetals(t, "bloombee")
	id := swarm.Do(t, "start", "whole", "0:8").PeerID
	w := watchPetals(t, swarm)
	w.awaitPassed(t)
	if client := swarm.Do(t, "client"); !client.Correct {
		t.Errorf("the client says %+v", client)
	}
	if command := w.joinCommand(t, "2"); command[0] != "bloombee.cli.run_server" {
		t.Errorf("the join command is %q", command)
	}
	swarm.Do(t, "fault", "whole", "error")
	w.awaitFault(t, "broken", id, finding.InferenceError)
}

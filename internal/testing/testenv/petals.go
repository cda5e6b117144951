package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// RealPetals is a swarm of whole Petals or BloomBee servers on loopback, run by tools/realpetals.py.
type RealPetals struct {
	InitialPeers []string `json:"initial_peers"`
	Prefix       string   `json:"prefix"`
	Blocks       int      `json:"blocks"`
	// Model is the folder of the model's weights.
	Model string `json:"model"`

	*script
}

// PetalsAnswer has the fields of all the tool's answers.
type PetalsAnswer struct {
	// PeerID and Address are those of a started server.
	PeerID  string `json:"peer_id"`
	Address string `json:"address"`
	// Works, Correct, TokensPerSecond and Error are a client's judgement.
	Works           bool    `json:"works"`
	Correct         bool    `json:"correct"`
	TokensPerSecond float64 `json:"tokens_per_second"`
	Error           string  `json:"error"`
}

// StartRealPetals starts a bootstrap peer for a tiny model of 8 blocks. pkg is "petals" or "bloombee".
// The variable PETALS_PYTHON or BLOOMBEE_PYTHON names a Python that has it.
func StartRealPetals(t testing.TB, pkg string, args ...string) *RealPetals {
	t.Helper()
	variable := strings.ToUpper(pkg) + "_PYTHON"
	python := os.Getenv(variable)
	if python == "" {
		t.Fatalf("this test needs %s; .ci/run shows how to install it", variable)
	}
	args = append([]string{filepath.Join(Root(), "tools", "realpetals.py"), "--package", pkg}, args...)
	swarm := &RealPetals{}
	swarm.script = startScript(t, exec.Command(python, args...), swarm, variable+" needs the package "+pkg) //nolint:gosec // the project's own script
	return swarm
}

// Do runs one of the tool's commands, such as "start", "fault" or "client". Starting a server or a client takes about 10 s.
func (s *RealPetals) Do(t testing.TB, words ...string) PetalsAnswer {
	t.Helper()
	var answer struct {
		PetalsAnswer
		Failed string
	}
	if s.ask(t, &answer, words...); answer.Failed != "" {
		t.Fatalf("%v: %s", words, answer.Failed)
	}
	return answer.PetalsAnswer
}

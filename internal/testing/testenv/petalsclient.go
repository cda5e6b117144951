package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// RealClient is a Petals client that generates tokens until the test ends.
type RealClient struct{ *script }

// ClientTally counts a RealClient's rounds of generation, and those with wrong tokens. Error is the last failure of one.
type ClientTally struct {
	Rounds, Wrong int
	Error         string
}

// StartClient opens the swarm's model with a snippet from the monitor, and returns after the first round.
func (s *RealPetals) StartClient(t testing.TB, snippet string) RealClient {
	t.Helper()
	cmd := exec.Command(os.Getenv("PETALS_PYTHON"), filepath.Join(Root(), "tools", "realclient.py"), s.Model, snippet) //nolint:gosec // the project's own script
	return RealClient{startScript(t, cmd, &ClientTally{}, "the snippet must open the model")}
}

// Tally waits for the end of a round.
func (c RealClient) Tally(t testing.TB) (tally ClientTally) {
	t.Helper()
	c.ask(t, &tally, "tally")
	return tally
}

package testenv

import (
	"os/exec"
	"path/filepath"
	"testing"
)

// Recorded returns the path of a file under testdata/recorded.
func Recorded(name string) string { return filepath.Join(Root(), "testdata", "recorded", name) }

// RealSwarm is a swarm of real hivemind nodes on loopback.
type RealSwarm struct {
	InitialPeers []string `json:"initial_peers"`
	// Peers maps each name in the scenario to the peer's full multiaddr.
	Peers map[string]string `json:"peers"`

	*script
}

// Python returns a command that runs a script of the project, given by its path from the top folder.
func Python(t testing.TB, script string, args ...string) *exec.Cmd {
	t.Helper()
	return exec.Command(Program(t, "python3"), append([]string{filepath.Join(Root(), script)}, args...)...) //nolint:gosec // the project's own scripts
}

// StartRealSwarm runs a scenario file with tools/realswarm.py until the test ends. That takes a second or two a peer.
func StartRealSwarm(t testing.TB, scenario string) *RealSwarm {
	t.Helper()
	swarm := &RealSwarm{}
	swarm.script = startScript(t, Python(t, "tools/realswarm.py", scenario), swarm, "python3 needs the package hivemind 1.1.12")
	return swarm
}

// Stop shuts one peer down.
func (s *RealSwarm) Stop(t testing.TB, name string) {
	t.Helper()
	var answer struct{ Stopped, Error string }
	if s.ask(t, &answer, "stop", name); answer.Stopped != name {
		t.Fatalf("stopping %s: %s", name, answer.Error)
	}
}

package testenv

import (
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// Recorded returns the path of a file under testdata/recorded.
func Recorded(name string) string { return filepath.Join(Root(), "testdata", "recorded", name) }

// RealSwarm is a swarm of real hivemind nodes on loopback.
type RealSwarm struct {
	InitialPeers []string `json:"initial_peers"`
	// Peers maps each name in the scenario to the peer's full multiaddr.
	Peers map[string]string `json:"peers"`

	commands io.Writer
	answers  *json.Decoder
}

// Python returns a command that runs a script of the project, given by its path from the top folder.
func Python(t testing.TB, script string, args ...string) *exec.Cmd {
	t.Helper()
	return exec.Command(Program(t, "python3"), append([]string{filepath.Join(Root(), script)}, args...)...) //nolint:gosec // the project's own scripts
}

// StartRealSwarm runs a scenario file with tools/realswarm.py until the test ends. That takes a second or two a peer.
func StartRealSwarm(t testing.TB, scenario string) *RealSwarm {
	t.Helper()
	cmd := Python(t, "tools/realswarm.py", scenario)
	cmd.Env = append(cmd.Environ(), "TMPDIR="+t.TempDir())
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // each node has a daemon, which must end with the script
	commands, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	answers, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	p := Start(t, cmd)
	kill := func() { _ = syscall.Kill(-p.Process.Pid, syscall.SIGKILL) } // they may have exited already
	t.Cleanup(func() {
		// A node that shuts down by itself removes its sockets from /tmp.
		defer time.AfterFunc(patience/4, kill).Stop()
		_ = commands.Close()
		_, _ = io.Copy(io.Discard, answers)
		kill()
	})
	swarm := &RealSwarm{commands: commands, answers: json.NewDecoder(answers)}
	if err := swarm.answers.Decode(swarm); err != nil {
		t.Fatalf("the hivemind nodes did not start; python3 needs the package hivemind 1.1.12: %v", err)
	}
	return swarm
}

// Stop shuts one peer down.
func (s *RealSwarm) Stop(t testing.TB, name string) {
	t.Helper()
	var answer struct{ Stopped, Error string }
	_, err := fmt.Fprintln(s.commands, "stop", name)
	if err == nil {
		err = s.answers.Decode(&answer)
	}
	if err != nil || answer.Stopped != name {
		t.Fatalf("stopping %s: %s %v", name, answer.Error, err)
	}
}

package testenv

import (
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// script is a running tool that answers each line on its standard input with one line of JSON, and ends when that input does.
type script struct {
	commands io.Writer
	answers  *json.Decoder
}

// startScript runs a tool until the test ends, and decodes its first line into greeting. needs says what it takes to start.
func startScript(t testing.TB, cmd *exec.Cmd, greeting any, needs string) *script {
	t.Helper()
	cmd.Env = append(cmd.Environ(), "TMPDIR="+scratchFolder(t, "swarm"))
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
	s := &script{commands, json.NewDecoder(answers)}
	if err := s.answers.Decode(greeting); err != nil {
		t.Fatalf("the swarm did not start; %s: %v", needs, err)
	}
	return s
}

// ask sends one command, and decodes the answer.
func (s *script) ask(t testing.TB, answer any, words ...string) {
	t.Helper()
	_, err := fmt.Fprintln(s.commands, strings.Join(words, " "))
	if err == nil {
		err = s.answers.Decode(answer)
	}
	if err != nil {
		t.Fatalf("%v: %v", words, err)
	}
}

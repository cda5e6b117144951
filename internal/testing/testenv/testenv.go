// Package testenv starts outside programs on loopback for tests. A missing program fails the test.
package testenv

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

// patience only ends a test that has hung. No test measures speed with it.
const patience = 2 * time.Minute

// Program returns the path of a program on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Fatalf("this test needs %s; .ci/run shows how to install it: %v", name, err)
	}
	return path
}

// root is found at the start, while a test still runs in its package's folder.
var root = findRoot()

func findRoot() string {
	folder, _ := os.Getwd() // without it, paths are relative
	for folder != filepath.Dir(folder) {
		if _, err := os.Stat(filepath.Join(folder, "go.mod")); err == nil {
			break
		}
		folder = filepath.Dir(folder)
	}
	return folder
}

// Root returns the repository's top folder.
func Root() string { return root }

// FreeAddr returns a loopback host:port on which nothing listens. The port is below those that the kernel hands out,
// so it stays free while its server starts or is stopped. A UDP socket on it keeps other tests from choosing it.
func FreeAddr(t testing.TB) string {
	t.Helper()
	for range 1000 {
		addr := fmt.Sprint("127.0.0.1:", 12000+rand.IntN(20000)) //nolint:gosec // any port will do
		claim, err := net.ListenPacket("udp", addr)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		if listener, err := net.Listen("tcp", addr); err == nil && listener.Close() == nil {
			return addr
		}
	}
	t.Fatal("no port is free")
	return ""
}

// WaitFor returns once the condition holds, and fails the test if it never does.
func WaitFor(t testing.TB, what string, holds func() bool) {
	t.Helper()
	giveUp := time.After(patience)
	for poll := time.Tick(20 * time.Millisecond); !holds(); {
		select {
		case <-poll:
		case <-giveUp:
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Process is a program that a test has started.
type Process struct {
	*exec.Cmd
	// Wait waits for the program to exit. It can be called more than once.
	Wait func() error
	log  string
}

// Start runs cmd until the test ends, and logs its output if the test has failed.
// Output goes to the process's log unless cmd already directs it elsewhere.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	if cmd.Stderr == nil {
		cmd.Stderr = log
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	p := &Process{Cmd: cmd, Wait: sync.OnceValue(cmd.Wait), log: log.Name()}
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			output := p.Output()
			t.Logf("%s printed:\n%s", filepath.Base(cmd.Path), output[max(0, len(output)-4000):])
		}
	})
	return p
}

// Kill ends the program as kill -9 does, and waits for it.
func (p *Process) Kill() {
	_ = p.Process.Kill() // it may have exited already
	_ = p.Wait()
}

// Output returns what the program has printed so far.
func (p *Process) Output() string {
	output, _ := os.ReadFile(p.log) // Start made the file
	return string(output)
}

// WaitForPort returns once something accepts TCP connections at addr.
func WaitForPort(t testing.TB, addr string) {
	t.Helper()
	WaitFor(t, "a listener at "+addr, func() bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	})
}

// scratchFolder returns a folder for an outside program, which is removed when the test ends.
// Unlike t.TempDir, it can be given to another user, and its path is short enough for a Unix socket.
func scratchFolder(t testing.TB, name string) string {
	t.Helper()
	dir, err := os.MkdirTemp("", name) //nolint:usetesting // see above
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) }) // what is left does no harm
	return dir
}

package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

var build = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("make", "-C", Root(), "build").CombinedOutput() //nolint:gosec // the project's own Makefile
})

// Command returns a command that runs the built swarmvitals with no settings from the environment
// and with an empty state folder.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	if output, err := build(); err != nil {
		t.Fatalf("make build: %v\n%s", err, output)
	}
	cmd := exec.Command(filepath.Join(Root(), "bin", "swarmvitals"), args...) //nolint:gosec // the test's own arguments
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "SWARMVITALS_") {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	cmd.Env = append(cmd.Env, "XDG_STATE_HOME="+t.TempDir())
	return cmd
}

// Serve starts a command that serves HTTP, such as serve or demo, and returns its URL once it listens.
func Serve(t testing.TB, args ...string) (*Process, string) {
	t.Helper()
	addr := FreeAddr(t)
	p := Start(t, Command(t, append(args, "--listen", addr)...))
	WaitForPort(t, addr)
	return p, "http://" + addr
}

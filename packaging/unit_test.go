package packaging_test

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// unitValues returns each value that the systemd unit gives a key.
func unitValues(t *testing.T, key string) (values []string) {
	t.Helper()
	unit, err := os.ReadFile("swarmvitals.service")
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(`(?m)^`+key+`=(.*)$`).FindAllStringSubmatch(string(unit), -1) {
		values = append(values, strings.Fields(match[1])...)
	}
	return values
}

// The test binary stands in for the monitor, since Go's runtime alone decides how a crash ends.
func TestTheUnitRestartsACrashAndNotABadConfig(t *testing.T) {
	if os.Getenv("CRASH_FOR_THE_TEST") != "" {
		if err := syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}); err != nil {
			t.Fatal(err)
		}
		go func() { panic("as the test wants") }()
		select {}
	}
	cmd := exec.Command(os.Args[0], "-test.run", t.Name())
	cmd.Env = append(unitValues(t, "Environment"), "CRASH_FOR_THE_TEST=1")
	output, _ := cmd.CombinedOutput()
	if !strings.Contains(string(output), "panic: as the test wants") {
		t.Fatalf("it did not crash:\n%s", output)
	}
	final := unitValues(t, "RestartPreventExitStatus")
	if slices.Contains(final, strconv.Itoa(cmd.ProcessState.ExitCode())) || !slices.Contains(final, "2") {
		t.Errorf("a crash ends with %v and a bad config with 2, and the unit does not restart after %v", cmd.ProcessState, final)
	}
}

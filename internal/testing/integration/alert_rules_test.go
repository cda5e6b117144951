//go:build integration

package integration

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

func TestIntegrationPrometheusRules(t *testing.T) {
	folder := filepath.Join(testenv.Root(), "packaging", "prometheus")
	for _, args := range [][]string{{"check", "rules", "--lint-fatal", "rules.yml"}, {"test", "rules", "rules_test.yml"}} {
		cmd := exec.Command(testenv.Program(t, "promtool"), args...)
		cmd.Dir = folder
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args[0], err, output)
		}
	}
}

//go:build integration

package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/swarmvitals/swarmvitals/health/finding"
)

// Petals writes its flags with underscores, and the monitor's own have none.
func TestIntegrationAdvisedFlagsAreInTheInstalledPrograms(t *testing.T) {
	flags := regexp.MustCompile(`--(?:port|[a-z]+(?:_[a-z]+)+)\b`)
	for _, pkg := range []string{"petals", "bloombee"} {
		venv := filepath.Dir(filepath.Dir(os.Getenv(strings.ToUpper(pkg) + "_PYTHON")))
		for program, file := range map[finding.Program]string{finding.Server: "run_server.py", finding.BootstrapPeer: "run_dht.py"} {
			paths, _ := filepath.Glob(filepath.Join(venv, "lib", "*", "site-packages", pkg, "cli", file))
			if len(paths) == 0 {
				t.Fatalf("this test needs %s; .ci/run shows how to install it", pkg)
			}
			source, err := os.ReadFile(paths[0])
			if err != nil {
				t.Fatal(err)
			}
			for _, code := range finding.Cases() {
				usual := finding.New(code, finding.Facts{}).Advice()
				fitted := finding.New(code, finding.Facts{Program: program}).Advice()
				if program == finding.BootstrapPeer && fitted == usual && !strings.HasPrefix(string(code), "bootstrap_") {
					continue // it is not about a bootstrap peer
				}
				for _, flag := range flags.FindAllString(fitted, -1) {
					if !regexp.MustCompile(`add_argument\(\s*["']` + flag + `["']`).Match(source) {
						t.Errorf("%s of %s has no %s, which %s advises", file, pkg, flag, code)
					}
				}
			}
		}
	}
}

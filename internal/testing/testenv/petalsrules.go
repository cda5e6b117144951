package testenv

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// AskPetals puts a list of questions to the functions of Petals or BloomBee, through a rule of tools/petalsrules.py.
func AskPetals(t testing.TB, pkg, rule string, questions, answers any) {
	t.Helper()
	variable := strings.ToUpper(pkg) + "_PYTHON"
	if os.Getenv(variable) == "" {
		t.Fatalf("this test needs %s; .ci/run shows how to install it", variable)
	}
	input, err := json.Marshal(questions)
	if err != nil {
		t.Fatal(err)
	}
	var log bytes.Buffer
	cmd := exec.Command(os.Getenv(variable), filepath.Join(Root(), "tools", "petalsrules.py"), pkg, rule) //nolint:gosec // the project's own script
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &log
	output, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(output, answers)
	}
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", pkg, rule, err, &log)
	}
}

package finding_test

import (
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/swarmvitals/swarmvitals/health/finding"
)

func TestTroubleshootingHasAnEntryForEachCodeAndNoOther(t *testing.T) {
	manual, err := os.ReadFile("../../docs/troubleshooting.md")
	if err != nil {
		t.Fatal(err)
	}
	var documented []finding.Code
	for _, entry := range regexp.MustCompile(`(?m)^### (\w+)\n\n\S`).FindAllSubmatch(manual, -1) {
		documented = append(documented, finding.Code(entry[1]))
	}
	if slices.Sort(documented); !slices.Equal(documented, finding.Codes()) {
		t.Errorf("the entries are\n%v, and the codes\n%v", documented, finding.Codes())
	}
}

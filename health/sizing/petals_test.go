//go:build integration

package sizing_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/swarmvitals/swarmvitals/health/sizing"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

func TestIntegrationSizingEqualsPetals(t *testing.T) {
	type question struct {
		Folder       string              `json:"folder"`
		Quantisation sizing.Quantisation `json:"quant_type"`
		Memories     []float64           `json:"memories"`
	}
	memories := []float64{0.5, 1, 2, 4, 7.8, 11.7, 14.6, 23.7, 31.7, 39.4, 47.5, 79.2, 140}
	byPackage := map[string][]question{}
	folders, _ := filepath.Glob("testdata/*") // the pattern is valid
	for _, folder := range folders {
		pkg := "petals"
		if strings.Contains(folder, "mixtral") { // Petals' last release lacks it, and BloomBee has the code of its later source
			pkg = "bloombee"
		}
		for _, quantisation := range []sizing.Quantisation{sizing.NF4, sizing.Int8, sizing.Unquantised} {
			byPackage[pkg] = append(byPackage[pkg], question{folder, quantisation, memories})
		}
	}
	for _, pkg := range []string{"petals", "bloombee"} {
		var answers []struct {
			Blocks     []int
			Parameters int64
		}
		testenv.AskPetals(t, pkg, "size", byPackage[pkg], &answers)
		if len(answers) == 0 || len(answers) != len(byPackage[pkg]) {
			t.Fatalf("%s gave %d answers", pkg, len(answers))
		}
		for i, q := range byPackage[pkg] {
			model := shape(t, filepath.Base(q.Folder))
			if bytes, _ := sizing.Download(model, 1); bytes != 2*answers[i].Parameters {
				t.Errorf("%s: a block has %d parameters, and we count %d", q.Folder, answers[i].Parameters, bytes/2)
			}
			for j, memory := range memories {
				got, err := sizing.Blocks(model, sizing.Server{Memory: memory, Quantisation: q.Quantisation})
				if want := answers[i].Blocks[j]; got != want || err != nil {
					t.Errorf("%s in %s on %v GiB: %d blocks (%v), and %s takes %d", q.Folder, q.Quantisation, memory, got, err, pkg, want)
				}
			}
		}
	}
}

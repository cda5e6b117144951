package testenv

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Manual returns a page of the manual, by its path under docs.
func Manual(t testing.TB, page string) string {
	t.Helper()
	text, err := os.ReadFile(manualPath(page))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func manualPath(page string) string { return filepath.Join(Root(), "docs", page) }

// GeneratedTable fails unless the page's table of this name has these rows, the first of which is its head.
// With UPDATE_MANUAL set, as make generate does, it writes them there.
func GeneratedTable(t testing.TB, page, name string, rows [][]string) {
	t.Helper()
	const end = "<!-- end -->"
	start := "<!-- generated: " + name + " -->\n"
	before, rest, hasStart := strings.Cut(Manual(t, page), start)
	got, after, hasEnd := strings.Cut(rest, end)
	want := markdownTable(rows)
	switch {
	case !hasStart || !hasEnd:
		t.Errorf("docs/%s has no place for the table of %s", page, name)
	case got == want:
	case os.Getenv("UPDATE_MANUAL") == "":
		t.Errorf("the table of %s in docs/%s is stale: run make generate", name, page)
	default:
		if err := os.WriteFile(manualPath(page), []byte(before+start+want+end+after), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func markdownTable(rows [][]string) string {
	var table strings.Builder
	for i, row := range rows {
		for _, cell := range row {
			table.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
		}
		table.WriteString("|\n")
		if i == 0 {
			table.WriteString(strings.Repeat("| --- ", len(row)) + "|\n")
		}
	}
	return table.String()
}

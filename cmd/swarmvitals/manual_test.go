package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

func asCode[Text ~string](text Text) string {
	if text == "" {
		return ""
	}
	return "`" + string(text) + "`"
}

func TestManualHasTheCommands(t *testing.T) {
	rows := [][]string{{"Command", "What it does"}}
	var list func(parent *cobra.Command)
	list = func(parent *cobra.Command) {
		for _, cmd := range parent.Commands() {
			if cmd.Name() == "completion" {
				rows = append(rows, []string{asCode("completion SHELL"), cmd.Short})
				continue
			}
			if !cmd.HasSubCommands() {
				rows = append(rows, []string{asCode(strings.TrimPrefix(parent.CommandPath()+" "+cmd.Use, "swarmvitals ")), cmd.Short})
			}
			list(cmd)
		}
	}
	list(newRootCommand())
	testenv.GeneratedTable(t, "reference/settings.md", "commands", rows)
}

func TestManualHasTheSettings(t *testing.T) {
	rows := [][]string{{"Flag", "Default", "Meaning"}}
	serve := newServeCommand().Flags()
	serve.SortFlags = false
	serve.VisitAll(func(f *pflag.Flag) {
		_, usage := pflag.UnquoteUsage(f)
		rows = append(rows, []string{asCode("--" + f.Name), asCode(f.DefValue), usage})
	})
	testenv.GeneratedTable(t, "reference/settings.md", "settings", rows)
}

func TestManualHasTheFindings(t *testing.T) {
	rows := [][]string{{"Code", "Severity", "Meaning"}}
	for _, code := range finding.Codes() {
		if strings.Contains(code.Meaning(), "$") {
			t.Errorf("%s needs a sentence for the manual", code)
		}
		rows = append(rows, []string{asCode(code), string(finding.New(code, finding.Facts{}).Severity), code.Meaning()})
	}
	testenv.GeneratedTable(t, "reference/findings.md", "findings", rows)
}

func TestManualHasTheAlertsAndEvents(t *testing.T) {
	rows := [][]string{{"Kind", "The fault", "Default `for`", "On by default", "Narrowed by"}}
	for _, kind := range slices.Concat(swarm.AlertTypes, fleet.AlertTypes) {
		byDefault := "Yes"
		switch {
		case kind.OptIn || kind.Below != "":
			byDefault = "No"
		case kind.NeedsRoster:
			byDefault = "With a roster"
		}
		rows = append(rows, []string{asCode(kind.Kind), kind.Means, asCode(strings.TrimSuffix(kind.For.String(), "0s")), byDefault, asCode(kind.NarrowedBy)})
	}
	testenv.GeneratedTable(t, "reference/alerts.md", "alerts", rows)

	rows = [][]string{{"Kind", "Example"}}
	span := []subject.Range{{Start: 40, End: 48}}
	example := subject.Event{
		Model: "MODEL", Member: "x6nXTN", Name: "north", Blocks: span, Missing: span, Before: []subject.Range{{End: 8}},
		Cause: subject.Cause{Code: "left", Text: "CAUSE"}, Values: map[string]string{"container": "c1", "replica": "c1", "others": "2"},
	}
	for _, wording := range slices.Concat(swarm.Wordings, fleet.Wordings) {
		example.Kind = wording.Kind
		rows = append(rows, []string{asCode(wording.Kind), wording.Sentence(example)})
	}
	testenv.GeneratedTable(t, "reference/alerts.md", "events", rows)
}

// manualPages returns the text of the manual, the README and the changelog, by their paths.
func manualPages(t *testing.T) map[string]string {
	t.Helper()
	root, pages := os.DirFS(testenv.Root()), map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		paths, _ := fs.Glob(root, pattern)
		for _, path := range paths {
			text, err := fs.ReadFile(root, path)
			if err != nil {
				t.Fatal(err)
			}
			pages[filepath.Join(testenv.Root(), path)] = string(text)
		}
	}
	return pages
}

func TestManualLinksLeadSomewhere(t *testing.T) {
	pages := manualPages(t)
	heading, punctuation := regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\w -]`)
	for path, text := range pages {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`).FindAllStringSubmatch(text, -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			hasAnchor := slices.ContainsFunc(heading.FindAllStringSubmatch(pages[target], -1), func(h []string) bool {
				return strings.ReplaceAll(strings.ToLower(punctuation.ReplaceAllString(h[1], "")), " ", "-") == link[2]
			})
			if _, err := os.Stat(target); err != nil || link[2] != "" && !hasAnchor {
				t.Errorf("%s links to %s#%s, which is not there", path, link[1], link[2])
			}
		}
	}
}

func TestManualHasValidConfigFiles(t *testing.T) {
	const id = "12D3KooWRoJsPay4bca3uPFs5JPmja3FDTsjqXswa816UgcUbpuR"
	const secret = "0123456789abcdef0123456789abcdef"
	checked := 0
	for path, text := range manualPages(t) {
		for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(text, -1) {
			example := os.Expand(block[1], func(string) string { return secret })
			example = strings.NewReplacer("PEER_ID", id, "/srv/models/Llama-2-70b-hf", filepath.Join(testenv.Root(), "testdata", "Llama-2-70b-hf")).Replace(example)
			if !strings.Contains(example, "initial_peers") {
				example += "initial_peers: /ip4/10.0.0.1/tcp/31337/p2p/" + id
			}
			file := filepath.Join(t.TempDir(), "swarmvitals.yaml")
			if err := os.WriteFile(file, []byte(example), 0o600); err != nil {
				t.Fatal(err)
			}
			if said, err := testenv.Command(t, "config", "check", file).CombinedOutput(); err != nil {
				t.Errorf("%s has\n%s\nwhich gives %s", path, block[1], said)
			}
			checked++
		}
	}
	if checked == 0 {
		t.Error("the manual has no example")
	}
}

package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
)

// packages is a list of import paths within the module, in which "x/..." stands for x and all below it.
type packages []string

func (list packages) has(pkg string) bool {
	return slices.ContainsFunc(list, func(pattern string) bool {
		root, tree := strings.CutSuffix(pattern, "/...")
		return pattern == "..." || pkg == root || tree && strings.HasPrefix(pkg, root+"/")
	})
}

// importRule keeps the packages in from off those in never, also by way of others, save for those in except.
type importRule struct {
	why                 string
	from, never, except packages
}

func importRules() []importRule {
	everything, testSupport := packages{"..."}, packages{"internal/testing/..."}
	findings := packages{"health/finding", "health/blocks", "health/dialect", "health/announce"}
	network := packages{"dht", "internal/net/p2p", "health/crawl", "health/probe", "health/trial", "health/session"}
	rules := []importRule{
		{"the judge and the questions on its Report are pure", packages{"health/judge", "health/ask", "health/seen"}, network, nil},
		{"seeing never judges", packages{"health/seen", "health/crawl", "health/probe"}, packages{"health/judge", "health/finding"}, nil},
		{"internal/net lies below dht", packages{"internal/net/..."}, everything, packages{"internal/net/..."}},
		{"dht knows nothing of Petals", packages{"dht"}, everything, packages{"internal/net/..."}},
		{"health knows nothing of what presents it", packages{"health/..."}, everything, packages{"health/...", "dht", "internal/net/...", "internal/sanitize"}},
		{
			"history and alerts know only the three lists", packages{"internal/history", "internal/alert", "internal/subject"},
			packages{"health/...", "dht", "internal/swarm", "internal/fleet/...", "internal/event"}, findings,
		},
		{"a source knows nothing of who reads its lists", packages{"internal/swarm", "internal/fleet/..."}, packages{"internal/history", "internal/alert", "templates", "web/..."}, nil},
		{"what presents is given its settings", packages{"web/...", "templates"}, packages{"internal/config", "internal/app"}, nil},
		{"the settings start nothing", packages{"internal/config"}, packages{"internal/app"}, nil},
	}
	order := packages{"web", "templates", "health", "health/ask", "health/judge", "health/finding", "health/dialect", "health/announce", "dht"}
	for i, pkg := range order {
		rules = append(rules, importRule{"imports point one way", packages{pkg}, order[:i], nil})
	}
	return append(rules,
		importRule{"product code takes no test support", everything, testSupport, nil},
		importRule{"only the demo is simulated", everything, packages{"internal/simswarm", "internal/fleet/demo"}, nil},
	)
}

func TestImportsPointOneWay(t *testing.T) {
	const module = "github.com/swarmvitals/swarmvitals/"
	listing := sim.Must(exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, module+"...").Output())
	imports := map[string][]string{}
	for line := range strings.Lines(string(listing)) {
		var own []string
		for _, path := range strings.Fields(line) {
			if pkg, ours := strings.CutPrefix(path, module); ours {
				own = append(own, pkg)
			}
		}
		if !(packages{"internal/testing/..."}).has(own[0]) {
			imports[own[0]] = own[1:]
		}
	}
	runsTheDemo := packages{"cmd/swarmvitals", "internal/app"}
	for _, rule := range importRules() {
		checked := 0
		for pkg, all := range imports {
			if !rule.from.has(pkg) || rule.never.has("internal/fleet/demo") && runsTheDemo.has(pkg) {
				continue
			}
			checked++
			for _, imported := range all {
				if rule.never.has(imported) && !rule.except.has(imported) {
					t.Errorf("%s imports %s, but %s", pkg, imported, rule.why)
				}
			}
		}
		if checked < len(rule.from) {
			t.Errorf("some of %v no longer exist", rule.from)
		}
	}
}

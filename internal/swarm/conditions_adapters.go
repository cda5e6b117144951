package swarm

import (
	"strings"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// adapterConditions has one for each of a model's adapters, and for each that is expected and that no server announces any more.
// Its name is the prefix, which has no space, and then the adapter's.
func adapterConditions(m *judge.Model, expected []string) []subject.Condition {
	var list []subject.Condition
	for i := range m.Adapters {
		list = append(list, adapterCondition(m, &m.Adapters[i]))
	}
	for _, name := range expected {
		if adapter, ok := strings.CutPrefix(name, m.Prefix+" "); ok && m.Adapter(adapter) == nil {
			list = append(list, adapterCondition(m, &judge.Adapter{Name: adapter, Missing: []blocks.Range{{End: m.NumBlocks}}}))
		}
	}
	return list
}

func adapterCondition(m *judge.Model, a *judge.Adapter) subject.Condition {
	c, _ := modelCondition(AdapterMissing, m)
	c.Name, c.Aliases = m.Prefix+" "+a.Name, append(c.Aliases, m.Prefix)
	title := "Adapter " + quotable(a.Name) + " of " + quotable(m.ShortName)
	switch {
	case a.Usable():
		return c.Clear(title+" is whole again", "")
	case len(a.Missing) == 0 || !m.Whole(): // the model's own alert tells of its gap
		return c
	}
	f := finding.New(finding.AdapterMissing, finding.Facts{Name: quotable(m.ShortName), Text: quotable(a.Name), Blocks: a.Missing})
	c.Advice = f.Advice()
	return c.Holds(title+" has a gap", f.Summary())
}

package judge

import (
	"cmp"
	"maps"
	"slices"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
)

// maxAdapters is how many of a model's adapters are judged. Anyone can announce any number of them.
const maxAdapters = 32

// Adapter is the coverage of one adapter. A client that uses it drops every server that does not announce its exact name.
type Adapter struct {
	Name string
	// Servers counts the working servers that offer it.
	Servers int
	// Missing has the blocks that no server offers it on. Unknown has those on which one may, but is not known to work.
	Missing, Unknown []blocks.Range
}

// Usable reports whether every block has a working server that offers the adapter.
func (a *Adapter) Usable() bool { return len(a.Missing)+len(a.Unknown) == 0 }

// Adapter returns the adapter with this name, or nil.
func (m *Model) Adapter(name string) *Adapter {
	if i := slices.IndexFunc(m.Adapters, func(a Adapter) bool { return a.Name == name }); i >= 0 {
		return &m.Adapters[i]
	}
	return nil
}

// Offers reports whether a client can use an adapter on the server, if the server works at all: it announces it, and has not failed it.
func (s *Server) Offers(adapter string) bool {
	return s.announces(AdapterTask(adapter)) && !s.Fails(AdapterTask(adapter))
}

// judgeAdapters fills in Adapters, from the one that most servers announce. It needs the model's coverage.
func (m *Model) judgeAdapters() {
	announcers := map[string]int{}
	for i := range m.Servers {
		for _, name := range m.Servers[i].Info.Adapters {
			announcers[name]++
		}
	}
	delete(announcers, "")
	names := slices.SortedFunc(maps.Keys(announcers), func(a, b string) int {
		return cmp.Or(announcers[b]-announcers[a], cmp.Compare(a, b))
	})
	for _, name := range names[:min(len(names), maxAdapters)] {
		m.Adapters = append(m.Adapters, m.judgeAdapter(name))
	}
}

func (m *Model) judgeAdapter(name string) Adapter {
	a := Adapter{Name: name}
	best := m.bestStandings(func(s *Server) bool { return s.Offers(name) })
	for block, standing := range best {
		switch {
		case standing >= Unproven:
		case standing == Doubtful || m.Blocks[block].Unanswered:
			a.Unknown = blocks.Append(a.Unknown, block)
		default:
			a.Missing = blocks.Append(a.Missing, block)
		}
	}
	for i := range m.Servers {
		if s := &m.Servers[i]; s.Works() && s.Offers(name) {
			a.Servers++
		}
	}
	return a
}

// adapterGaps has a finding for each adapter with a gap. In a model that is not whole, the model's own gap comes first,
// and a gap that failed trials have made has the finding of its task.
func (m *Model) adapterGaps() []finding.Finding {
	var gaps []finding.Finding
	for _, a := range m.Adapters {
		announced := m.BlocksWithout(func(s *Server) bool { return s.announces(AdapterTask(a.Name)) }) == nil
		if len(a.Missing) > 0 && m.Whole() && !announced {
			facts := m.about(a.Missing...)
			facts.Text = a.Name
			gaps = append(gaps, finding.New(finding.AdapterMissing, facts))
		}
	}
	return gaps
}

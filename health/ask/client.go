package ask

import (
	"slices"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/dialect"
	"github.com/swarmvitals/swarmvitals/health/judge"
)

// ClientAdvice is how a client that starts now should open a model.
type ClientAdvice struct {
	Model       string   `json:"model"`
	Whole       bool     `json:"whole" doc:"Whether every block has a working server, also without the blocked ones."`
	Blocked     []string `json:"blocked_servers" doc:"Peer IDs of servers that fail, give wrong output or are behind capped relays, and that the model can do without."`
	Unavoidable []string `json:"unavoidable_servers" doc:"Such servers that cannot be blocked, since no sound one has some of their blocks."`
	Longest     *int     `json:"longest_session_tokens" doc:"The longest session that some route allows; null if that has not been learned."`
	Adapters    []string `json:"adapters" doc:"Those that have every block without the blocked servers."`
	Snippet     string   `json:"snippet" doc:"Python that opens the model so. It is empty for a program without such a client."`
}

// AdviseClient never blocks so many servers that a block loses its last.
func AdviseClient(m *judge.Model, operator Operator) ClientAdvice {
	advice := ClientAdvice{Model: m.Prefix, Whole: m.Whole(), Blocked: []string{}, Unavoidable: []string{}, Adapters: []string{}}
	blocked := map[string]bool{}
	// The worse a server, the earlier it is blocked, and only a better one can stand in for it.
	// So of two that contradict each other neither is, unless a third holds their blocks: either may be the right one.
	for _, level := range []harm{fails, outvoted, disputed, capped} {
		lacking := m.BlocksWithout(func(s *judge.Server) bool { return harmOf(s) < level && !blocked[s.PeerID] })
		for i := range m.Servers {
			switch s := &m.Servers[i]; {
			case harmOf(s) != level:
			case s.Overlaps(lacking):
				advice.Unavoidable = append(advice.Unavoidable, s.PeerID)
			default:
				advice.Blocked, blocked[s.PeerID] = append(advice.Blocked, s.PeerID), true
			}
		}
	}
	for _, a := range m.Adapters {
		if m.BlocksWithout(func(s *judge.Server) bool { return s.Offers(a.Name) && !blocked[s.PeerID] }) == nil {
			advice.Adapters = append(advice.Adapters, a.Name)
		}
	}
	advice.Longest = longestSession(m, blocked)
	advice.Snippet = m.Speaks().Snippet(dialect.Client{
		Prefix: m.Prefix, Repository: m.Repository, InitialPeers: operator.InitialPeers, Blocked: advice.Blocked, Adapters: advice.Adapters,
	})
	return advice
}

// harm is what a server does to a client that is routed through it. A greater one is worse.
type harm int

const (
	harmless harm = iota
	capped
	disputed
	outvoted
	fails
)

func harmOf(s *judge.Server) harm {
	switch {
	case s.Announced.Outcome != judge.Passed: // clients pass it by
		return harmless
	case s.OwnFault() != nil:
		return fails
	case len(s.Outvoted) > 0:
		return outvoted
	case s.WrongOutput():
		return disputed
	case s.Capped:
		return capped
	}
	return harmless
}

// longestSession is the least, over the blocks, of the most that a block's servers allow. It is nil if a block has none that says.
func longestSession(m *judge.Model, blocked map[string]bool) *int {
	longest := make([]int, m.NumBlocks)
	for i := range m.Servers {
		s := &m.Servers[i]
		for block := range blocks.Each([]blocks.Range{s.Range}) {
			if s.Serves(block) && !blocked[s.PeerID] {
				longest[block] = max(longest[block], s.LongestSession)
			}
		}
	}
	if tokens := slices.Min(longest); tokens > 0 {
		return &tokens
	}
	return nil
}

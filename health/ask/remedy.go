package ask

import (
	"fmt"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/balance"
	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
)

const (
	// maxRemedyMoves is how many moves a remedy names. It takes longer to read more than to ask for a plan.
	maxRemedyMoves = 3
	// maxRemedyServers is the size of the largest model in which moves are looked for, since each question pays for that anew.
	maxRemedyServers = 200
)

// remedyGap says who could take over some blocks, and with them an adapter unless that is empty.
func (l *Loss) remedyGap(gap []blocks.Range, adapter string) string {
	remedy := "It would be safe once another server holds " + blocks.Describe(gap...)
	if adapter != "" {
		remedy += fmt.Sprintf(" with the adapter %.64s", adapter)
	}
	layout, servers := l.During.Spread()
	if len(servers) > maxRemedyServers {
		return remedy + "."
	}
	for i, s := range servers {
		layout.Spans[i].Fixed = l.Before.Server(s.PeerID) == nil // it is only supposed
	}
	moves := layout.Fill(adapter)
	if len(moves) == 0 || len(moves) > maxRemedyMoves {
		return remedy + "."
	}
	var steps []string
	for _, move := range moves {
		s := servers[move.Span]
		to := blocks.Range{Start: move.To, End: move.To + s.Len()}
		steps = append(steps, fmt.Sprintf("server %s to %s", finding.ShortID(s.PeerID), blocks.Describe(to)))
	}
	return remedy + ". Moving " + strings.Join(steps, ", and then ") + " would do that."
}

// layoutWith returns a model's layout with the servers that a change adds, which come after those in the list.
func layoutWith(m *judge.Model, c Change) (balance.Layout, []*judge.Server) {
	layout, servers := m.Spread()
	for _, span := range c.Added {
		if span.Model == m.Prefix {
			added := balance.Span{Start: span.Start, End: span.End, Throughput: span.Info.Throughput, Adapters: span.Info.Adapters}
			layout.Spans = append(layout.Spans, added)
		}
	}
	return layout, servers
}

func singleRanges(m *judge.Model) []blocks.Range {
	var ranges []blocks.Range
	for _, hop := range m.SingleServer {
		ranges = append(ranges, hop.Range)
	}
	return ranges
}

package ask

import (
	"fmt"
	"maps"
	"slices"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// Safety says whether servers can be stopped.
type Safety string

// The answers to that.
const (
	// Safe means that clients lose nothing but speed and room.
	Safe Safety = "safe"
	// Unsafe means that blocks would go missing, a model would be degraded, or new clients could not join.
	Unsafe Safety = "unsafe"
	// Unsure means that too little is known to call it safe.
	Unsure Safety = "unknown"
)

// Judgement is a Safety with the plain sentence that explains it.
type Judgement struct {
	Safety  Safety
	Summary string
}

// Stopping is what would follow if some peers stopped together.
type Stopping struct {
	// Judgement is the gravest among the models' and the swarm's own.
	Judgement
	// Models has those that the peers serve, or of which they relay a server.
	Models []Loss
}

// Loss is what one model would lose.
type Loss struct {
	Judgement
	// After is Before, judged again without the peers.
	Before, After *judge.Model
	// Missing has the blocks that have a working server now, and would have none.
	Missing []blocks.Range
}

// Stop judges the swarm again without the peers that have these IDs. If prefix is not empty, only that model is judged.
// The answer is never Safe on stale data, or on the word of a server that the last crawl did not confirm.
func Stop(r *judge.Report, peerIDs []string, prefix string) Stopping {
	if !r.HasData() {
		return Stopping{Judgement: Judgement{Unsure, "No crawl has read the swarm yet."}}
	}
	stopped := map[string]bool{}
	for _, id := range peerIDs {
		stopped[id] = true
	}
	leaving := leavingWith(r.Observation(), stopped)
	touched := r.Observation().Only(func(m *seen.ModelReading) bool {
		leaves := func(record seen.Record) bool { return leaving[record.Subkey] }
		return (prefix == "" || prefix == m.Prefix) && slices.ContainsFunc(m.Records, leaves)
	})
	after := judge.Assess(touched.Without(stopped))

	var result Stopping
	judgements := []Judgement{judgeEntranceWithout(r, stopped)}
	for i := range after.Models {
		loss := newLoss(r.Model(after.Models[i].Prefix), &after.Models[i])
		loss.Judgement = loss.judge(after, leaving)
		result.Models, judgements = append(result.Models, loss), append(judgements, loss.Judgement)
	}
	gravestFirst := []Safety{Unsafe, Unsure, Safe}
	result.Judgement = slices.MinFunc(judgements, func(a, b Judgement) int {
		return slices.Index(gravestFirst, a.Safety) - slices.Index(gravestFirst, b.Safety)
	})
	switch {
	case r.Stale():
		result.Doubt("The data is stale. " + r.StaleReason)
	case result.Safety == Safe && len(result.Models) == 1:
		result.Judgement = result.Models[0].Judgement
	}
	return result
}

// leavingWith returns the stopped peers, and the servers that only they relay.
func leavingWith(o *seen.Observation, stopped map[string]bool) map[string]bool {
	leaving := maps.Clone(stopped)
	for i := range o.Reading.Peers {
		if p := &o.Reading.Peers[i]; p.RelayedOnlyBy(stopped) {
			leaving[p.ID] = true
		}
	}
	return leaving
}

// Doubt withdraws every judgement, for a reason that speaks against the data itself. The figures stay.
func (s *Stopping) Doubt(reason string) {
	s.Judgement = Judgement{Unsure, reason}
	for i := range s.Models {
		s.Models[i].Judgement = s.Judgement
	}
}

// judgeEntranceWithout says whether a bootstrap peer that admits new clients would be left.
func judgeEntranceWithout(r *judge.Report, stopped map[string]bool) Judgement {
	leaves := func(b judge.Bootstrap) bool { return stopped[b.PeerID] && b.Online }
	stays := func(b judge.Bootstrap) bool {
		faulty := func(f finding.Finding) bool { return f.Severity != finding.Info }
		return !stopped[b.PeerID] && b.Online && !slices.ContainsFunc(r.BootstrapFindings(b.PeerID), faulty)
	}
	if slices.ContainsFunc(r.Bootstrap, leaves) && !slices.ContainsFunc(r.Bootstrap, stays) {
		return Judgement{Unsafe, "No sound bootstrap peer would be left, so new clients could not join."}
	}
	return Judgement{Safe, "No model would lose a block."}
}

func newLoss(before, after *judge.Model) Loss {
	return Loss{Before: before, After: after, Missing: blocks.Where(before.NumBlocks, func(block int) bool {
		return before.Blocks[block].Standing > judge.Out && after.Blocks[block].Standing == judge.Out
	})}
}

// judge compares the model's two judgements. swarm is the Report that After is of.
func (l *Loss) judge(swarm *judge.Report, leaving map[string]bool) Judgement {
	say := func(safety Safety, format string, args ...any) Judgement {
		return Judgement{safety, fmt.Sprintf(format, append([]any{fmt.Sprintf("%.64s", l.Before.ShortName)}, args...)...)}
	}
	before, after := l.Before, l.After
	weakened := l.weakened()
	switch {
	case before.PartlyRead:
		return say(Unsure, "No node answered for some blocks of %s, so its servers are not all known.")
	case before.Disputed:
		return say(Unsure, "The number of blocks of %s is in dispute.")
	case len(l.Missing) > 0:
		return say(Unsafe, "%s would lose %s.", blocks.Describe(l.Missing...))
	case len(weakened) > 0:
		return say(Unsafe, "%s would have %s only on servers that %s.", blocks.Describe(weakened...), weakness(bestOn(after, weakened[0].Start)))
	}
	if doubt := l.doubt(swarm, leaving); doubt != "" {
		return say(Unsure, "%s would depend on %s.", doubt)
	}
	switch {
	case before.Capacity != nil && before.Capacity.Sessions > 0 && after.Capacity != nil && after.Capacity.Sessions == 0:
		return say(Unsafe, "%s would have no room for another session on %s.", blocks.Describe(after.Capacity.Limit...))
	case before.Verdict.Sound() && !after.Verdict.Sound():
		return say(Unsafe, "%s would be %s. %s", after.Verdict, after.Cause.Public().Summary())
	case !after.Verdict.Sound():
		return say(Safe, "%s would lose no block, and is %s already.", before.Verdict)
	}
	return say(Safe, "%s would keep a working server for every block.")
}

// weakness says what limits a server that works, as the end of "servers that …". It is empty if nothing does.
func weakness(s *judge.Server) string {
	switch {
	case s.Capped:
		return "are behind capped relays"
	case s.Private:
		return "have only private addresses"
	case s.WrongOutput():
		return "may give wrong output"
	case s.Full:
		return "have a full cache"
	}
	return ""
}

func dependable(s *judge.Server) bool { return weakness(s) == "" }

// weakened returns the blocks that have a dependable server now, and would have only weak ones.
func (l *Loss) weakened() []blocks.Range {
	weakNow, weakThen := l.Before.BlocksWithout(dependable), l.After.BlocksWithout(dependable)
	return blocks.Where(l.Before.NumBlocks, func(block int) bool {
		return l.After.Blocks[block].Online > 0 && blocks.Contain(weakThen, block) && !blocks.Contain(weakNow, block)
	})
}

// bestOn returns a server with the best standing on a block that has one.
func bestOn(m *judge.Model, block int) *judge.Server {
	i := slices.IndexFunc(m.Servers, func(s judge.Server) bool { return s.StandingOn(block) == m.Blocks[block].Standing })
	return &m.Servers[i]
}

// doubt names a server that the model would depend on and that is not confirmed, with the reason. It is empty if there is none.
// A server keeps its standing for a crawl after it has gone, which must not make it safe to stop its twin.
func (l *Loss) doubt(swarm *judge.Report, leaving map[string]bool) string {
	why := func(s *judge.Server) string {
		switch reach := swarm.Peer(s.PeerID).Reach.Outcome; {
		case leaving[s.PeerID]:
			return "would lose its relay"
		case reach == judge.Failed:
			return "failed its last check"
		case reach == judge.NotChecked:
			return "the last crawl could not check"
		case s.Computes.InDoubt, swarm.TriesInference && s.Computes.At.IsZero() && !s.Capped:
			return "has not had its trial of inference yet"
		}
		return ""
	}
	// The most that can be asked of a block is a server as good as the best that it has now.
	weakNow := l.Before.BlocksWithout(dependable)
	kept := l.Before.BlocksWithout(func(s *judge.Server) bool { return leaving[s.PeerID] })
	confirmed, suspects := make([]bool, l.Before.NumBlocks), make([]*judge.Server, l.Before.NumBlocks)
	for i := range l.After.Servers {
		s := &l.After.Servers[i]
		isConfirmed := why(s) == ""
		for block := s.Start; block < s.End; block++ {
			switch {
			case s.StandingOn(block) == judge.Out || (!dependable(s) && !blocks.Contain(weakNow, block)):
			case isConfirmed:
				confirmed[block] = true
			default:
				suspects[block] = s
			}
		}
	}
	for block, s := range suspects {
		if s != nil && !confirmed[block] && !blocks.Contain(kept, block) {
			return fmt.Sprintf("server %s, which %s", finding.ShortID(s.PeerID), why(s))
		}
	}
	return ""
}

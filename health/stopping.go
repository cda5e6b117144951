package health

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/swarmvitals/swarmvitals/health/finding"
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
	// After is Before, judged again without the peers. Its Inference was not tried.
	Before, After *Model
	// Missing has the blocks that have a working server now, and would have none.
	Missing []Range
}

// Stopping judges the swarm without the peers that have these IDs. If prefix is not empty, only that model is judged.
// The answer is never Safe on stale data, or on the word of a server that the last crawl did not confirm.
func (r *Report) Stopping(peerIDs []string, prefix string) Stopping {
	stopped := map[string]bool{}
	for _, id := range peerIDs {
		stopped[id] = true
	}
	var result Stopping
	judgements := []Judgement{r.judgeEntranceWithout(stopped)}
	for i := range r.Models {
		m := &r.Models[i]
		touched := func(s Server) bool { return stopped[s.PeerID] || r.Peer(s.PeerID).relayedOnlyBy(stopped) }
		if (prefix == "" || prefix == m.Prefix) && slices.ContainsFunc(m.Servers, touched) {
			loss := r.judgeLoss(m, stopped)
			result.Models, judgements = append(result.Models, loss), append(judgements, loss.Judgement)
		}
	}
	gravestFirst := []Safety{Unsafe, Unsure, Safe}
	result.Judgement = slices.MinFunc(judgements, func(a, b Judgement) int {
		return slices.Index(gravestFirst, a.Safety) - slices.Index(gravestFirst, b.Safety)
	})
	switch {
	case !r.HasData():
		result.Judgement = Judgement{Unsure, "No crawl has read the swarm yet."}
	case r.Stale():
		result.Doubt("The data is stale. " + r.StaleReason)
	case result.Safety == Safe && len(result.Models) == 1:
		result.Judgement = result.Models[0].Judgement
	}
	return result
}

// Doubt withdraws every judgement, for a reason that speaks against the data itself. The figures stay.
func (s *Stopping) Doubt(reason string) {
	s.Judgement = Judgement{Unsure, reason}
	for i := range s.Models {
		s.Models[i].Judgement = s.Judgement
	}
}

// judgeEntranceWithout says whether a bootstrap peer that admits new clients would be left.
func (r *Report) judgeEntranceWithout(stopped map[string]bool) Judgement {
	leaves := func(b Bootstrap) bool { return stopped[b.PeerID] && b.Online }
	stays := func(b Bootstrap) bool {
		faulty := func(f finding.Finding) bool { return f.PeerID == b.PeerID && f.Severity != finding.Info }
		return !stopped[b.PeerID] && b.Online && !slices.ContainsFunc(r.Findings, faulty)
	}
	if slices.ContainsFunc(r.Bootstrap, leaves) && !slices.ContainsFunc(r.Bootstrap, stays) {
		return Judgement{Unsafe, "No sound bootstrap peer would be left, so new clients could not join."}
	}
	return Judgement{Safe, "No model would lose a block."}
}

func (p *Peer) relayedOnlyBy(relays map[string]bool) bool {
	return len(p.Relays) > 0 && !slices.ContainsFunc(p.Relays, func(id string) bool { return !relays[id] })
}

// without judges the model again from its other servers.
func (m *Model) without(stopped map[string]bool) *Model {
	after := &Model{
		Prefix: m.Prefix, NumBlocks: m.NumBlocks, Name: m.Name, ShortName: m.ShortName, Fork: m.Fork,
		Servers: slices.DeleteFunc(slices.Clone(m.Servers), func(s Server) bool { return stopped[s.PeerID] }),
	}
	after.judgeCoverage(m.Unanswered)
	// These faults do not follow from coverage, and stopping a server is not known to end them.
	switch {
	case after.Verdict == Broken:
	case len(m.CutOff) > 0 || m.Disputed:
		after.Verdict, after.Cause = m.Verdict, m.Cause
	case m.Verdict == Degraded && m.Cause.Code == finding.RouteFailed:
		after.degrade(*m.Cause)
	}
	return after
}

func (r *Report) judgeLoss(m *Model, stopped map[string]bool) Loss {
	after := m.without(stopped)
	loss := Loss{Before: m, After: after, Missing: m.blocksLost(after, func(*Server) bool { return true })}
	judge := func(safety Safety, format string, args ...any) Loss {
		loss.Judgement = Judgement{safety, fmt.Sprintf(format, args...)}
		return loss
	}
	name := fmt.Sprintf("%.64s", m.ShortName)
	unsound := m.blocksLost(after, (*Server).dependable)
	switch {
	case m.PartlyRead:
		return judge(Unsure, "No node answered for some blocks of %s, so its servers are not all known.", name)
	case m.Disputed:
		return judge(Unsure, "The number of blocks of %s is in dispute.", name)
	case len(loss.Missing) > 0:
		return judge(Unsafe, "%s would lose %s.", name, DescribeBlocks(loss.Missing))
	case len(unsound) > 0:
		return judge(Unsafe, "%s would have %s only on servers that %s.", name, DescribeBlocks(unsound), after.weaknessOn(unsound[0].Start))
	case m.Capacity != nil && m.Capacity.Sessions > 0 && after.Capacity != nil && after.Capacity.Sessions == 0:
		return judge(Unsafe, "%s would have no room for another session on %s.", name, DescribeBlocks(after.Capacity.Limit))
	}
	if doubt := r.doubtAbout(m, stopped); doubt != "" {
		return judge(Unsure, "%s would depend on %s.", name, doubt)
	}
	if m.Verdict != Healthy && after.Verdict != Healthy {
		return judge(Safe, "%s would lose no block, and is %s already.", name, m.Verdict)
	}
	return judge(Safe, "%s would keep a working server for every block.", name)
}

// blocksLost returns the blocks that have a server of some kind in m, and none in after.
func (m *Model) blocksLost(after *Model, kind func(*Server) bool) []Range {
	before, then := m.blocksWithout(kind), after.blocksWithout(kind)
	return rangesWhere(m.NumBlocks, func(block int) bool { return within(then, block) && !within(before, block) })
}

func within(ranges []Range, block int) bool { return Range{block, block + 1}.overlaps(ranges) }

// weakness says what keeps clients from using a server that works, as the end of "servers that …". It is empty if nothing does.
func (s *Server) weakness() string {
	switch {
	case s.Capped:
		return "are behind capped relays"
	case s.Private:
		return "have only private addresses"
	case s.WrongOutput():
		return "may give wrong output"
	case s.Inference.Outcome == Failed:
		return "have a full cache"
	default:
		return ""
	}
}

func (s *Server) dependable() bool { return s.weakness() == "" }

func (m *Model) weaknessOn(block int) string {
	first := slices.IndexFunc(m.Servers, func(s Server) bool { return s.holds(block) })
	return m.Servers[first].weakness()
}

func (s *Server) holds(block int) bool { return s.Start <= block && block < s.End && s.serves(block) }

// doubtAbout names a server that the model would depend on and that is not confirmed, with the reason. It is empty if there is none.
// A server keeps its state for a crawl after it has gone, which must not make it safe to stop its twin.
func (r *Report) doubtAbout(m *Model, stopped map[string]bool) string {
	doubt := func(s *Server) string {
		switch p := r.Peer(s.PeerID); {
		case p.Reach.Outcome == Failed:
			return "failed its last check"
		case p.Reach.Outcome == NotChecked:
			return "the last crawl could not check"
		case s.Unfound:
			return "a new client does not find"
		case p.relayedOnlyBy(stopped):
			return "would lose its relay"
		case r.TriesInference && s.Inference.At.IsZero() && !s.Capped:
			return "has not had its trial of inference yet"
		default:
			return ""
		}
	}
	// The most that can be asked of a block is a server as good as the best that it has now.
	weak := m.blocksWithout((*Server).dependable)
	confirmed, affected, suspect := make([]bool, m.NumBlocks), make([]bool, m.NumBlocks), make([]*Server, m.NumBlocks)
	for i := range m.Servers {
		s := &m.Servers[i]
		leaves, isConfirmed := stopped[s.PeerID] || r.Peer(s.PeerID).relayedOnlyBy(stopped), doubt(s) == ""
		for block := s.Start; block < s.End; block++ {
			affected[block] = affected[block] || (leaves && s.serves(block))
			if !stopped[s.PeerID] && s.serves(block) && (s.dependable() || within(weak, block)) {
				confirmed[block], suspect[block] = confirmed[block] || isConfirmed, cmp.Or(suspect[block], s)
			}
		}
	}
	for block, s := range suspect {
		if affected[block] && !confirmed[block] {
			return fmt.Sprintf("server %s, which %s", finding.ShortID(s.PeerID), doubt(s))
		}
	}
	return ""
}

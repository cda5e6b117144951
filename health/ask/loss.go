package ask

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
)

// Loss is what a change would do to one model.
type Loss struct {
	Judgement
	// During is Before, judged again with the added servers and without those that stop or move. After has the moved ones back.
	Before, During, After *judge.Model
	// Missing has the blocks that have a working server now, and would have none.
	Missing []blocks.Range
	// Adapters has those that are usable now and would not be, each with the blocks that it would lack.
	Adapters []judge.Adapter
}

func newLoss(before, during, after *judge.Model) Loss {
	l := Loss{Before: before, During: during, After: after}
	l.Missing = blocks.Where(before.NumBlocks, func(block int) bool {
		return before.Blocks[block].Standing > judge.Out && during.Blocks[block].Standing == judge.Out
	})
	for _, a := range before.Adapters {
		// Before can be a viewer's, in which the name is written otherwise.
		holders := func(s *judge.Server) bool { return cmp.Or(before.Server(s.PeerID), s).Offers(a.Name) }
		lacksNow, lacksThen := before.BlocksWithout(holders), during.BlocksWithout(holders)
		a.Missing = blocks.Where(before.NumBlocks, func(block int) bool {
			return blocks.Contain(lacksThen, block) && !blocks.Contain(lacksNow, block)
		})
		if len(a.Missing) > 0 {
			l.Adapters = append(l.Adapters, a)
		}
	}
	return l
}

// judge compares the model's judgements. swarm is the Report that During is of.
func (l *Loss) judge(swarm *judge.Report, leaving map[string]bool, c Change) Judgement {
	name := fmt.Sprintf("%.64s", l.Before.ShortName)
	say := func(safety Safety, remedy, format string, args ...any) Judgement {
		return Judgement{safety, name + " " + fmt.Sprintf(format, args...), remedy}
	}
	before, during, after := l.Before, l.During, l.After
	meanwhile := ""
	if len(c.Moves) > 0 {
		meanwhile = ", at least while the moved servers reload"
	}
	weakened := l.weakened()
	switch {
	case before.PartlyRead:
		return say(Unsure, "", "has blocks that no node answered for, so its servers are not all known.")
	case before.Disputed:
		return say(Unsure, "", "has a number of blocks that is in dispute.")
	case len(l.Missing) > 0:
		return say(Unsafe, l.remedyGap(l.Missing, ""), "would lose %s%s.", blocks.Describe(l.Missing...), meanwhile)
	case len(l.Adapters) > 0:
		a := l.Adapters[0]
		return say(Unsafe, l.remedyGap(a.Missing, a.Name), "would lose the adapter %.64s on %s%s.", a.Name, blocks.Describe(a.Missing...), meanwhile)
	case len(weakened) > 0:
		remedy := "It would be safe once those servers are mended, or a sound one holds " + blocks.Describe(weakened...) + "."
		return say(Unsafe, remedy, "would have %s only on servers that %s.", blocks.Describe(weakened...), weakness(bestOn(during, weakened[0].Start)))
	}
	if doubt := l.doubt(swarm, leaving, c); doubt != "" {
		return say(Unsure, "", "would depend on %s.", doubt)
	}
	if before.Capacity != nil && before.Capacity.Sessions > 0 && during.Capacity != nil && during.Capacity.Sessions == 0 {
		limit := blocks.Describe(during.Capacity.Limit...)
		remedy := "It would be safe once sessions there have ended, or another server holds " + limit + "."
		return say(Unsafe, remedy, "would have no room for another session on %s.", limit)
	}
	for _, then := range []*judge.Model{during, after} {
		if (before.Verdict.Sound() && !then.Verdict.Sound()) || (before.Verdict.Up() && !then.Verdict.Up()) {
			cause := then.Cause.Public()
			return say(Unsafe, cause.Advice(), "would be %s. %s", then.Verdict, cause.Summary())
		}
	}
	if !after.Verdict.Sound() {
		return say(Safe, "", "would lose no block, and is %s already.", before.Verdict)
	}
	return say(Safe, "", "would keep a working server for every block.")
}

// Speeds returns the tokens a second of a client before and after, and whether they rest on measurements. 0 means no route.
// A route that no trial has taken is timed by the steps that trials measured on its servers, or else in proportion to the estimates.
func (l *Loss) Speeds() (before, after float64, measured bool) {
	before, measured = l.Before.Speed()
	after, alsoMeasured := l.After.Speed()
	switch route := l.After.FastestRoute; {
	case route == nil:
		return before, 0, measured
	case !measured:
		return before, route.TokensPerSecond, false
	case alsoMeasured:
		return before, after, true
	}
	if now, then := measuredSeconds(l.Before), measuredSeconds(l.After); now > 0 && then > 0 {
		return before, before * now / then, true
	}
	if l.Before.FastestRoute == nil || l.Before.FastestRoute.TokensPerSecond == 0 {
		return before, before, true
	}
	return before, min(before*after/l.Before.FastestRoute.TokensPerSecond, 1e9), true
}

// measuredSeconds is a token's time on the fastest route by its servers' own trials, or 0 if one has had none.
func measuredSeconds(m *judge.Model) float64 {
	if m.FastestRoute == nil {
		return 0
	}
	seconds := 0.0
	for _, hop := range m.FastestRoute.Hops {
		s := m.Server(hop.PeerID)
		if s.Step == 0 {
			return 0
		}
		seconds += s.Step.Seconds() * float64(hop.Len()) / float64(s.Len())
	}
	return seconds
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

// weakened returns the blocks that have a dependable server now, and would have only weak ones.
func (l *Loss) weakened() []blocks.Range {
	weakNow, weakThen := l.Before.BlocksWithout((*judge.Server).Dependable), l.During.BlocksWithout((*judge.Server).Dependable)
	return blocks.Where(l.Before.NumBlocks, func(block int) bool {
		return l.During.Blocks[block].Online > 0 && blocks.Contain(weakThen, block) && !blocks.Contain(weakNow, block)
	})
}

// bestOn returns a server with the best standing on a block that has one.
func bestOn(m *judge.Model, block int) *judge.Server {
	i := slices.IndexFunc(m.Servers, func(s judge.Server) bool { return s.StandingOn(block) == m.Blocks[block].Standing })
	return &m.Servers[i]
}

// doubt names a server that the model would depend on and that is not confirmed, with the reason. It is empty if there is none.
// A server keeps its standing for a crawl after it has gone, which must not make it safe to stop its twin.
func (l *Loss) doubt(swarm *judge.Report, leaving map[string]bool, c Change) string {
	why := func(s *judge.Server) string {
		switch reach := swarm.Peer(s.PeerID).Reach.Outcome; {
		case c.adds(s.PeerID): // the question takes it to work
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
	weakNow := l.Before.BlocksWithout((*judge.Server).Dependable)
	kept := l.Before.BlocksWithout(func(s *judge.Server) bool { return leaving[s.PeerID] })
	confirmed, suspects := make([]bool, l.Before.NumBlocks), make([]*judge.Server, l.Before.NumBlocks)
	for i := range l.During.Servers {
		s := &l.During.Servers[i]
		isConfirmed := why(s) == ""
		for block := s.Start; block < s.End; block++ {
			switch {
			case s.StandingOn(block) == judge.Out || (!s.Dependable() && !blocks.Contain(weakNow, block)):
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

package health

import (
	"fmt"

	"github.com/swarmvitals/swarmvitals/health/finding"
)

// DescribeUse puts the server's Use into a sentence, and says what its operator can do, if anything.
func (s *Server) DescribeUse() (summary, advice string) {
	summary, advice = s.describeUse()
	program := (&Peer{Servers: []Server{*s}}).Program()
	return summary, finding.Finding{Advice: advice}.For(program).Advice
}

func (s *Server) describeUse() (summary, advice string) {
	const passed = "Clients would pass it over"
	u := s.Use
	cost := fmt.Sprintf("A route through it costs %.3g s more a token.", u.ExtraSeconds)
	switch u.Reason {
	case OnRoute:
		return fmt.Sprintf("It is on the route that clients would take, for %s.", DescribeBlocks([]Range{u.Blocks})), ""
	case AsGood:
		return "A route through it is about as fast as the best one, so the clients that are nearest to it would take it.", ""
	case NoRoute:
		return "Clients cannot use it, since no route leads through all of the model's blocks.", "Serve the blocks that the model lacks."
	case BySpeed:
		return fmt.Sprintf("%s for its speed: it takes a token through %.3g blocks a second, and the route's servers through %.3g. %s", passed, u.Own, u.Others, cost),
			"Serve blocks that have no faster server. If it is faster than it announces, have it measure again with --throughput eval."
	case ByPings, ByRelay:
		return s.describePings(passed, cost)
	case ByCache:
		return passed + " for its cache, which has no room for a session of 2,048 tokens.",
			"If other users' sessions fill it, it is not idle. Otherwise restart it with a larger --attn_cache_tokens, or with fewer blocks."
	case ByOutput:
		return "It is left out of the route because its output is in doubt. Clients know nothing of that, and may use it.", "Check its weights."
	case BySpan:
		const advice = "Serve a longer span with --num_blocks, or let it choose its blocks itself."
		if u.Blocks.Len() == 0 {
			return passed + " for its span: a client leaves a server only at the end of its blocks, and no route has such an end among these.", advice
		}
		return fmt.Sprintf("%s for its span, which needs more hops or slower neighbours than the best route. %s", passed, cost), advice
	default:
		if s.Fault != nil {
			return "Clients cannot use it. " + s.Fault.Summary, ""
		}
		return fmt.Sprintf("Clients cannot use it while it is %s.", s.State), ""
	}
}

func (s *Server) describePings(passed, cost string) (summary, advice string) {
	own := fmt.Sprintf("a round trip between it and a neighbouring server takes %.0f ms", 1000*s.Use.Own)
	switch s.Use.Own {
	case 2 * maxDelay:
		own = "pings between it and a neighbouring server fail"
	case 2 * unknownDelay:
		own = "no ping between it and a neighbouring server is known yet, which counts as 300 ms"
	}
	comparison := fmt.Sprintf("%s, against %.0f ms on the route. %s", own, 1000*s.Use.Others, cost)
	if s.Use.Reason == ByRelay {
		return passed + " for its relay: " + comparison, "Forward a port to it, and restart it with --public_ip and --port."
	}
	return passed + " for its pings: " + comparison, "Check its link and firewall. If it is simply far from the other servers, a longer span makes up for that."
}

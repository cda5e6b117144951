package judge

import (
	"cmp"
	"fmt"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/dialect"
)

// DescribeUse puts the server's Use into a sentence, and says what its operator can do, if anything.
func (s *Server) DescribeUse() (summary, advice string) {
	const passed = "Clients would pass it over"
	u := s.Use
	cost := fmt.Sprintf("A route through it costs %.3g s more a token.", u.ExtraSeconds)
	switch u.Reason {
	case OnRoute:
		return fmt.Sprintf("It is on the route that clients would take, for %s.", blocks.Describe(u.Blocks)), ""
	case AsGood:
		return "A route through it is about as fast as the best one, so the clients that are nearest to it would take it.", ""
	case NoRoute:
		return "Clients cannot use it, since no route leads through all of the model's blocks.", "Serve the blocks that the model lacks."
	case BySpeed:
		return fmt.Sprintf("%s for its speed: it takes a token through %.3g blocks a second, and the route's servers through %.3g. %s", passed, u.Own, u.Others, cost),
			s.advise(BySpeed)
	case ByPings, ByRelay:
		return s.describePings(passed, cost)
	case ByCache:
		return passed + " for its cache, which has no room for a session of 2,048 tokens.",
			s.advise(ByCache)
	case ByOutput:
		return "It is left out of the route because its output is in doubt. Clients know nothing of that, and may use it.", "Check its weights."
	case OffChain:
		return "Clients pass it over: they take the widest span at each block, and only spans that meet exactly work together.",
			"Leave it as a reserve, or serve the span that the model's page suggests."
	case BySpan:
		advice := s.advise(BySpan)
		if s.Restless {
			advice = "Keep it on one span, and a longer one if it has the memory."
		}
		if u.Blocks.Len() == 0 {
			return passed + " for its span: a client leaves a server only at the end of its blocks, and no route has such an end among these.", advice
		}
		return fmt.Sprintf("%s for its span, which needs more hops or slower neighbours than the best route. %s", passed, cost), advice
	default:
		return s.describeIdleness(), ""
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
		return passed + " for its relay: " + comparison, s.advise(ByRelay)
	}
	return passed + " for its pings: " + comparison, "Check its link and firewall. If it is simply far from the other servers, a longer span makes up for that."
}

func (s *Server) describeIdleness() string {
	switch {
	case s.State == Idle:
		return "It is up, and serves no blocks until kwaainet shard serve is run on it."
	case s.State == WholeModel:
		return "It serves whole models, and no blocks."
	case s.State != Online:
		return fmt.Sprintf("Clients cannot use it while it is %s.", s.State)
	case s.Fault() != nil:
		return "Clients cannot use it. " + s.Fault().Public().Summary()
	case s.Capped:
		return "Clients cannot use it through its capped relay."
	}
	return "It is not known whether clients can use it."
}

// advise returns the advice that names flags, in the server's dialect.
func (s *Server) advise(reason Reason) string {
	usual := map[Reason]string{
		BySpeed: "Serve blocks that have no faster server. If it is faster than it announces, have it measure again with --throughput eval.",
		ByCache: "If other users' sessions fill it, it is not idle. Otherwise restart it with a larger " + s.Speaks().Traits().Flags.Cache +
			", or with fewer blocks.",
		BySpan:  "Serve a longer span with --num_blocks, or let it choose its blocks itself.",
		ByRelay: "Forward a port to it, and restart it with --public_ip and --port.",
	}
	return cmp.Or(useAdvice[s.Dialect][reason], usual[reason])
}

// useAdvice has the advice of the dialects whose flags are not Petals'.
var useAdvice = map[dialect.Name]map[Reason]string{
	dialect.KwaaiNet: {
		BySpeed: "Serve a span that has no faster node. If it is faster than it announces, run kwaainet benchmark.",
		BySpan:  "Serve the span that the model's page suggests.",
		ByRelay: "Forward a port to it, and run kwaainet start with --public-ip and --port.",
	},
}

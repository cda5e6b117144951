package metrics

import "github.com/swarmvitals/swarmvitals/health/judge"

// users has the swarm as it is from elsewhere than the monitor.
func (e exposition) users(r *judge.Report) {
	if r.Newcomers.Outcome != judge.NotChecked {
		e.gauge("newcomers_can_join", "Whether the initial peers lead a new client to the live servers. Absent while that is unknown.",
			oneIf(r.Newcomers.Outcome == judge.Passed))
	}
	for _, v := range r.Vantages {
		used := v.Check.Outcome == judge.Passed
		if e.gauge("vantage_used", "Whether the vantage point gave data that counts.", oneIf(used), "vantage", v.Label); used {
			e.gauge("vantage_unreached_servers", "Servers that the vantage point does not reach.", float64(v.Unreached), "vantage", v.Label)
		}
	}
}

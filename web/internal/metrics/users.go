package metrics

import "github.com/swarmvitals/swarmvitals/health"

// users has the swarm as it is from elsewhere than the monitor.
func (e exposition) users(r *health.Report) {
	if r.Newcomers.Outcome != health.NotChecked {
		e.gauge("newcomers_can_join", "Whether the initial peers lead a new client to the live servers. Absent while that is unknown.",
			oneIf(r.Newcomers.Outcome == health.Passed))
	}
	for _, v := range r.Vantages {
		used := v.Check.Outcome == health.Passed
		if e.gauge("vantage_used", "Whether the vantage point gave data that counts.", oneIf(used), "vantage", v.Label); used {
			e.gauge("vantage_unreached_servers", "Servers that the vantage point does not reach.", float64(v.Unreached), "vantage", v.Label)
		}
	}
}

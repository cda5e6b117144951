package healthtest

import (
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// Tried adds trials of inference to a good crawl. Each online server passes unless faults has a class of error for its name.
// A token takes step on each hop of the routes that are left.
func Tried(o *seen.Observation, step time.Duration, faults map[string]seen.Class) *seen.Observation {
	o.Reading.Trials = &seen.Trials{Time: o.Time, Period: 10 * time.Minute, Models: map[string]seen.ModelTrials{}}
	for _, m := range judge.Assess(o).Models {
		servers := map[string]seen.ServerTrial{}
		for _, s := range m.Servers {
			tried := seen.ServerTrial{Range: s.Range, Precision: seen.PrecisionOf(s.Info), Time: o.Time, Since: o.Time, Step: step}
			if class, faulty := faults[s.Info.Name()]; faulty {
				tried.Error = &seen.Error{Class: class}
			}
			if s.State == judge.Online && !s.Capped {
				servers[s.PeerID] = tried
			}
		}
		o.Reading.Trials.Models[m.Prefix] = seen.ModelTrials{Servers: servers}
	}
	for _, m := range judge.Assess(o).Models {
		if m.FastestRoute == nil {
			continue
		}
		tried, total := o.Reading.Trials.Models[m.Prefix], time.Duration(len(m.FastestRoute.Hops))*step
		tried.Route = &seen.RouteTrial{Time: o.Time, FirstToken: 3 * total, Step: total}
		for _, hop := range m.FastestRoute.Hops {
			tried.Route.Hops = append(tried.Route.Hops, seen.Hop{PeerID: hop.PeerID, Range: hop.Range, Step: step})
		}
		o.Reading.Trials.Models[m.Prefix] = tried
	}
	return o
}

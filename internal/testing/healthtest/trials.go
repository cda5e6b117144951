package healthtest

import (
	"time"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/trial"
)

// Tried adds trials of inference to a good crawl. Each online server passes unless faults has a result for its name.
// A token takes step on each hop of the routes that are left.
func Tried(o *health.Observation, step time.Duration, faults map[string]trial.Result) *health.Observation {
	codes := map[trial.Result]finding.Code{trial.Failed: finding.InferenceError, trial.NotANumber: finding.InferenceInvalid, trial.CacheFull: finding.CacheFull}
	o.Reading.Trials = &trial.Results{Time: o.Time, Models: map[string]trial.Model{}}
	for _, m := range health.Assess(o).Models {
		servers := map[string]trial.Server{}
		for _, s := range m.Servers {
			tried := trial.Server{Start: s.Start, End: s.End, Precision: s.TrialTarget(m.NumBlocks).Precision, Result: trial.Passed, Time: o.Time, Step: step}
			if result, faulty := faults[s.Info.Name()]; faulty {
				tried.Result, tried.Finding = result, new(finding.New(codes[result], "Its trial has the result %s.", result))
			}
			servers[s.PeerID] = tried
		}
		o.Reading.Trials.Models[m.Prefix] = trial.Model{Servers: servers}
	}
	for _, m := range health.Assess(o).Models {
		if m.FastestRoute == nil {
			continue
		}
		tried, total := o.Reading.Trials.Models[m.Prefix], time.Duration(len(m.FastestRoute.Hops))*step
		tried.Route = &trial.Route{Time: o.Time, FirstToken: 3 * total, Step: total}
		for _, hop := range m.FastestRoute.Hops {
			tried.Route.Hops = append(tried.Route.Hops, trial.Hop{PeerID: hop.PeerID, Start: hop.Start, End: hop.End, Step: step})
		}
		o.Reading.Trials.Models[m.Prefix] = tried
	}
	return o
}

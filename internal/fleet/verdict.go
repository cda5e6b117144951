package fleet

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/swarmvitals/swarmvitals/health/finding"
)

// Verdict is the state of the whole fleet.
type Verdict string

// The verdicts.
const (
	Healthy Verdict = "healthy"
	// Degraded means that something is down, and something else can take requests.
	Degraded Verdict = "degraded"
	// Broken means that nothing can take a request.
	Broken Verdict = "broken"
	// Starting means that the first polls or reports are still awaited, or that the only backend is loading.
	Starting Verdict = "starting"
	Unknown  Verdict = "unknown"
)

// Online returns how many backends are online.
func (r *Report) Online() int {
	return len(filter(r.Backends, func(b Backend) bool { return b.State == Online && b.Current() }))
}

// Headline returns the verdict, and one sentence for it without a full stop.
func (r *Report) Headline() (Verdict, string) {
	verdict, headline := r.endpointsHeadline()
	if len(r.Backends) > 0 {
		verdict, headline = r.backendsHeadline()
	}
	switch {
	case verdict == Broken && len(r.Backends) > 0 && len(r.Endpoints) > 0:
		return Degraded, headline
	case verdict != Healthy:
		return verdict, headline
	}
	for _, f := range r.Findings() {
		if trouble, counts := troubles[f.Code]; counts {
			if len(r.Endpoints) == 0 && !slices.ContainsFunc(r.Backends, Backend.takesRequests) {
				return Broken, headline + ", but " + trouble
			}
			return Degraded, headline + ", but " + trouble
		}
	}
	return Healthy, headline
}

// troubles has the faults that spoil the verdict even while every backend is online.
var troubles = map[finding.Code]string{
	finding.BackendNoModel:     "a model list is empty",
	finding.BackendModelFailed: "a model has failed",
	finding.ModelNoBackend:     "a model has no backend left",
	finding.BackendWorse:       "a backend is far worse than usual",
	finding.EndpointDown:       "an endpoint is down",
	finding.ReplicaDown:        "a replica is down",
}

func (r *Report) backendsHeadline() (Verdict, string) {
	all, online := len(r.Backends), r.Online()
	asleep := len(filter(r.Backends, func(b Backend) bool { return b.State == Asleep }))
	switch {
	case len(r.unchecked()) > 0:
		return Unknown, uncheckedHeadline(r)
	case slices.ContainsFunc(r.Backends, func(b Backend) bool { return !b.Polled() }):
		return Starting, "Checking the backends"
	case all == 1:
		only := r.Backends[0]
		verdict := cmp.Or(map[State]Verdict{Online: Healthy, Loading: Starting}[only.State], Broken)
		return verdict, quoted(only.Label()) + " is " + string(only.State)
	case online == all:
		return Healthy, fmt.Sprintf("All %d backends are online", all)
	case online == 0:
		return Broken, fmt.Sprintf("None of the %d backends is online", all)
	case online+asleep == all:
		return Healthy, fmt.Sprintf("All %d backends are online or asleep", all)
	case online == 1:
		return Degraded, fmt.Sprintf("1 of %d backends is online", all)
	}
	return Degraded, fmt.Sprintf("%d of %d backends are online", online, all)
}

func (r *Report) unchecked() []Backend {
	return filter(r.Backends, func(b Backend) bool { return b.Unchecked != "" })
}

func uncheckedHeadline(r *Report) string {
	if n := len(r.unchecked()); n < len(r.Backends) {
		return fmt.Sprintf("The monitor cannot check %d of its %d backends", n, len(r.Backends))
	}
	return "The monitor cannot check its backends"
}

func (r *Report) endpointsHeadline() (Verdict, string) {
	switch {
	case r.ContainersStale || !r.ContainersKnown:
		return Unknown, "It is not known which endpoints are reporting"
	case len(r.Endpoints) == 1:
		return Healthy, "1 endpoint is reporting"
	case len(r.Endpoints) > 1:
		return Healthy, fmt.Sprintf("%d endpoints are reporting", len(r.Endpoints))
	case slices.ContainsFunc(r.Down, func(e Endpoint) bool { return !e.ReplicasAwaited }):
		return Broken, "No endpoint is reporting"
	case r.Warming:
		return Starting, "Waiting for containers to report"
	}
	return Unknown, "No endpoint is reporting"
}

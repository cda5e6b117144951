package fleet

import (
	"maps"
	"slices"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

var noContainer = subject.Cause{Code: string(EventEndpointDown), Text: "It lost its last container."}

// endpointStatuses says that an endpoint is down only while no replica of its name is up.
// One that was scaled down or replaced has no status, and its time is unknown.
func endpointStatuses(r *Report) (all []subject.Status) {
	if !r.ContainersKnown || r.ContainersStale {
		return nil
	}
	for _, e := range r.Endpoints {
		all = append(all, e.status(subject.Up, subject.Cause{}))
	}
	for _, e := range r.Down {
		if e.LiveReplicas == 0 && !e.Replaced && !e.ReplicasAwaited {
			all = append(all, e.status(subject.Down, noContainer))
		}
	}
	return all
}

func (e Endpoint) status(state subject.State, cause subject.Cause) subject.Status {
	return subject.Status{Subject: subject.Endpoint(e.ID), Name: e.Name, State: state, Cause: cause}
}

// relievedEndpoints ends the outage of each endpoint whose name has just got a container at another URL.
func relievedEndpoints(r *Report, before facts) (all []subject.Status) {
	wereUp := slices.Collect(maps.Values(before.Endpoints))
	for _, e := range r.Down {
		was, wasDown := before.Down[e.ID]
		stoodIn := func(m knownMember) bool { return e.replicaOf(Endpoint{ID: m.Endpoint, Tenant: m.Tenant, Name: m.Name}) }
		if wasDown && !was.Replaced && e.LiveReplicas > 0 && !slices.ContainsFunc(wereUp, stoodIn) {
			all = append(all, e.status(subject.Up, subject.Cause{}))
		}
	}
	return all
}

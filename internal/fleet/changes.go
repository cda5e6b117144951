package fleet

import (
	"fmt"
	"iter"

	"github.com/swarmvitals/swarmvitals/internal/event"
)

// Changes returns the events between two Reports of one process. A first observation is no change.
func Changes(before, after *Report) []event.Event {
	if before == nil || after == nil {
		return nil
	}
	return append(backendChanges(before, after), containerChanges(before, after)...)
}

func backendChanges(before, after *Report) []event.Event {
	was := map[string]State{}
	for _, b := range before.Backends {
		if b.Polled() {
			was[b.Hash] = b.State
		}
	}
	var events []event.Event
	for _, b := range after.Backends {
		if state, known := was[b.Hash]; !known || state == b.State {
			continue
		}
		e := event.Event{Time: b.CheckedAt, Member: b.Hash}
		if len(b.Models) == 1 {
			e.Model = b.Models[0].ID
		}
		switch b.State {
		case Online:
			e.Kind, e.Summary = event.BackendOnline, fmt.Sprintf("Backend %s is online.", b.Label())
		case Loading:
			e.Kind, e.Summary = event.BackendLoading, fmt.Sprintf("Backend %s is loading its model.", b.Label())
		case Offline:
			e.Kind, e.Summary = event.BackendOffline, fmt.Sprintf("Backend %s is offline: %s.", b.Label(), b.Reason)
		}
		events = append(events, e)
	}
	return events
}

func containerChanges(before, after *Report) []event.Event {
	if !before.ContainersKnown || !after.ContainersKnown {
		return nil
	}
	var events []event.Event
	add := func(kind event.Kind, of member, model, summary string, args ...any) {
		events = append(events, event.Event{
			Time: after.At, Kind: kind, Model: model, Member: fmt.Sprintf("%q", of), Summary: fmt.Sprintf(summary, args...),
		})
	}
	had, has := before.members(), after.members()
	for i := range after.instances() {
		if !had[i.member()] && !after.outlivedRestart(i) {
			add(event.ContainerJoined, i.member(), i.Model, "Container %s joined%s.", i.ID, i.ofEndpoint())
		}
	}
	for _, e := range after.Endpoints {
		if !had[e.member()] && !after.outlivedRestart(e.Instances...) {
			add(event.EndpointUp, e.member(), e.Model, "Endpoint %s is up.", e.Label())
		}
	}
	for i := range before.instances() {
		if !has[i.member()] {
			add(event.ContainerLeft, i.member(), i.Model, "Container %s left%s.", i.ID, i.ofEndpoint())
		}
	}
	for _, e := range before.Endpoints {
		if !has[e.member()] {
			add(event.EndpointDown, e.member(), e.Model, "Endpoint %s is down: it has no container left.", e.Label())
		}
	}
	return events
}

// member identifies an endpoint, or a tenant's container.
type member struct{ endpoint, tenant, container string }

func (e Endpoint) member() member { return member{endpoint: e.ID} }
func (i Instance) member() member { return member{tenant: i.Tenant, container: i.ID} }

func (i Instance) ofEndpoint() string {
	if i.Endpoint == "" {
		return ""
	}
	return " endpoint " + i.Endpoint
}

func (r *Report) members() map[member]bool {
	members := map[member]bool{}
	for _, e := range r.Endpoints {
		members[e.member()] = true
	}
	for i := range r.instances() {
		members[i.member()] = true
	}
	return members
}

func (r *Report) instances() iter.Seq[Instance] {
	return func(yield func(Instance) bool) {
		for _, i := range r.Loading {
			if !yield(i) {
				return
			}
		}
		for _, e := range r.Endpoints {
			for _, i := range e.Instances {
				if !yield(i) {
					return
				}
			}
		}
	}
}

package fleet

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// facts is what earlier Reports have established about the fleet. Its JSON form is a stored format.
type facts struct {
	// Backends is by hash.
	Backends map[string]knownBackend `json:"backends,omitempty"`
	// Containers and Endpoints are by their subject's ID.
	Containers map[string]knownMember `json:"containers,omitempty"`
	Endpoints  map[string]knownMember `json:"endpoints,omitempty"`
	// Down has the Report's endpoints that are down, for the next start.
	Down map[string]knownMember `json:"down,omitempty"`
	// Read is whether the registry has ever been read, and Complete whether it has had time to hear from every live container.
	Read     bool `json:"read,omitempty"`
	Complete bool `json:"complete,omitempty"`
}

type knownBackend struct {
	State State `json:"state"`
	// Place is the digest of the URL that it was polled at.
	Place string `json:"place,omitempty"`
	// Worse is whether it is far worse than usual.
	Worse  bool         `json:"worse,omitempty"`
	Gauges []knownGauge `json:"gauges,omitempty"`
	// Models has the sorted IDs of what it serves, and is nil until it has listed them. Gone says since when it lacks others.
	Models []string             `json:"models,omitzero"`
	Gone   map[string]time.Time `json:"gone,omitempty"`
	// StalledAt is the reading of its progress that has stood still, if it is stalled.
	StalledAt *float64 `json:"stalled_at,omitempty"`
	// FailedTrial is set while its last trial has failed.
	FailedTrial *failedTrial `json:"failed_trial,omitempty"`
	// GapStart is set from a gap in the record until the backend is polled again.
	GapStart time.Time `json:"gap_start,omitzero"`
}

type failedTrial struct {
	Model    string `json:"model"`
	Reason   string `json:"reason"`
	TimedOut bool   `json:"timed_out,omitempty"`
}

// knownMember is a container or an endpoint.
type knownMember struct {
	// Container is empty for an endpoint, and Endpoint for a container that has no URL yet.
	Container string `json:"container,omitempty"`
	Endpoint  string `json:"endpoint,omitempty"`
	// Name is the endpoint's.
	Name  string `json:"name,omitempty"`
	Model string `json:"model,omitempty"`
	// These are an endpoint's, as in Endpoint.
	Tenant    string    `json:"tenant,omitempty"`
	Replica   string    `json:"replica,omitempty"`
	UpSince   time.Time `json:"up_since,omitzero"`
	DownSince time.Time `json:"down_since,omitzero"`
	Replaced  bool      `json:"replaced,omitempty"`
	// GapStart is set from a gap in the record until the member is seen again.
	GapStart time.Time `json:"gap_start,omitzero"`
}

type comparison struct {
	report *Report
	at     time.Time
	// gapStart is zero if the baseline is of the Report just before.
	gapStart time.Time
	changes  subject.Changes
}

// compare returns the changes that lead from a baseline to a Report. A first observation is no change.
func compare(baseline subject.Baseline, r *Report, at time.Time) subject.Changes {
	c := comparison{report: r, at: at}
	if baseline.Interrupted {
		c.gapStart = baseline.SeenAt
	}
	before := subject.Facts[facts](baseline)
	after := facts{Backends: c.backends(before.Backends)}
	if r.Serving {
		c.containers(before, &after)
		c.changes.Statuses = append(c.changes.Statuses, relievedEndpoints(r, before)...)
	}
	c.changes.Baseline = subject.Baseline{SeenAt: at, Facts: after}
	return c.changes
}

func (c *comparison) add(kind subject.EventKind, e subject.Event) {
	e.Kind, e.Time = kind, c.at
	c.changes.Events = append(c.changes.Events, e)
}

var backendEvents = map[State]subject.EventKind{
	Online: EventBackendOnline, Loading: EventBackendLoading, Offline: EventBackendOffline, Stalled: EventBackendStalled,
	Asleep: EventBackendAsleep,
}

func (c *comparison) backends(before map[string]knownBackend) map[string]knownBackend {
	after := make(map[string]knownBackend, len(c.report.Backends))
	for _, b := range c.report.Backends {
		was, known := before[b.Hash]
		was.GapStart = cmp.Or(was.GapStart, c.gapStart)
		status := b.Status()
		switch {
		// A poll from before the gap says nothing of now. A new leader's can even be older than its predecessor's.
		case !b.Current(), !b.CheckedAt.After(was.GapStart):
			if known {
				after[b.Hash] = was
			}
			c.changes.Statuses = append(c.changes.Statuses, subject.Status{Subject: status.Subject, Name: status.Name})
		default:
			if after[b.Hash] = b.known(was); known && was.State != b.State {
				e := backendEvent(b, was)
				e.Cause, e.GapStart = status.Cause, was.GapStart
				c.add(backendEvents[b.State], e)
			}
			c.models(b, was, after[b.Hash])
			c.decline(b, was)
		}
	}
	return after
}

// decline tells when a backend that is online becomes far worse than usual, and when that ends.
func (c *comparison) decline(b Backend, was knownBackend) {
	e := backendEvent(b, was)
	e.GapStart = was.GapStart
	switch worse := len(b.Declines) > 0; {
	case worse && !was.Worse:
		d := b.Declines[0]
		e.Model, e.Cause = cmp.Or(d.Model, e.Model), subject.Cause{Code: string(d.Measure), Text: d.Reason()}
		c.add(EventBackendWorse, e)
	case !worse && was.Worse && b.State == Online:
		c.add(EventBackendUsual, e)
	}
}

// backendEvent starts an event about a backend, under its models or else those that it last had.
func backendEvent(b Backend, was knownBackend) subject.Event {
	e := subject.Event{Subject: subject.Backend(b.Hash), Member: b.Hash, Name: b.Name}
	for _, m := range b.Models {
		e.Models = append(e.Models, m.ID)
	}
	if len(e.Models) == 0 {
		e.Models = was.Models
	}
	if len(e.Models) == 1 {
		e.Model, e.Models = e.Models[0], nil
	}
	return e
}

// containers fills in after's containers and endpoints.
func (c *comparison) containers(before facts, after *facts) {
	r := c.report
	after.Read, after.Complete = before.Read || r.ContainersKnown, before.Complete || r.ContainersKnown && !r.Warming
	after.Containers, after.Endpoints = map[string]knownMember{}, map[string]knownMember{}
	isNew := func(known map[string]knownMember, id string, instances ...Instance) bool {
		_, had := known[id]
		return !had && before.Read && (before.Complete || !r.outlivedRestart(instances...))
	}
	list := func(endpoint string, instances []Instance) {
		for _, i := range instances {
			of, now := subject.Container(i.Tenant, i.ID), knownMember{Container: i.ID, Endpoint: endpoint, Name: i.Endpoint, Model: i.Model}
			if after.Containers[of.ID] = now; isNew(before.Containers, of.ID, i) {
				c.add(EventContainerJoined, now.event(of, c.gapStart))
			}
		}
	}
	list("", r.Loading)
	for _, e := range r.Endpoints {
		list(e.ID, e.Instances)
	}
	for _, e := range r.Endpoints {
		now := e.known()
		if after.Endpoints[e.ID] = now; isNew(before.Endpoints, e.ID, e.Instances...) {
			c.addOfEndpoint(EventEndpointUp, now, c.gapStart)
		}
	}
	after.Down = map[string]knownMember{}
	for _, e := range r.Down {
		after.Down[e.ID] = e.known()
	}
	c.departures(EventContainerLeft, subject.ContainerKind, before.Containers, after.Containers)
	c.departures(EventEndpointDown, subject.EndpointKind, before.Endpoints, after.Endpoints)
}

// departures tells of the members that only before has. After a gap, they stay in after until they have had time to report again.
func (c *comparison) departures(kind subject.EventKind, of subject.Kind, before, after map[string]knownMember) {
	r := c.report
	for _, id := range slices.Sorted(maps.Keys(before)) {
		was := before[id]
		was.GapStart = cmp.Or(was.GapStart, c.gapStart)
		switch _, stays := after[id]; {
		case stays:
		case !r.ContainersKnown, !was.GapStart.IsZero() && (r.Warming || r.ContainersStale):
			after[id] = was
		case of == subject.EndpointKind:
			c.addOfEndpoint(kind, was, was.GapStart)
		default:
			c.add(kind, was.event(subject.Subject{Kind: of, ID: id}, was.GapStart))
		}
	}
}

func (e Endpoint) known() knownMember {
	return knownMember{
		Endpoint: e.ID, Name: e.Name, Model: e.Model, Tenant: e.Tenant, Replica: e.Replica, UpSince: e.UpSince, DownSince: e.DownSince, Replaced: e.Replaced,
	}
}

// addOfEndpoint tells of an endpoint as one replica, if others of its name are up.
func (c *comparison) addOfEndpoint(kind subject.EventKind, m knownMember, gapStart time.Time) {
	e := m.event(subject.Endpoint(m.Endpoint), gapStart)
	if others := len(filter(c.report.Endpoints, Endpoint{ID: m.Endpoint, Tenant: m.Tenant, Name: m.Name}.replicaOf)); others > 0 {
		e.Values = map[string]string{replicaValue: m.Replica, othersValue: strconv.Itoa(others)}
		if kind == EventEndpointDown {
			kind = EventReplicaDown
		}
	}
	c.add(kind, e)
}

func (m knownMember) event(of subject.Subject, gapStart time.Time) subject.Event {
	e := subject.Event{Subject: of, Member: m.Endpoint, Name: m.Name, Model: m.Model, GapStart: gapStart}
	if m.Container != "" {
		e.Values = map[string]string{containerValue: m.Container}
	}
	return e
}

// outlivedRestart reports whether one of the containers is new only because the monitor is.
func (r *Report) outlivedRestart(instances ...Instance) bool {
	for _, i := range instances {
		if r.Warming && i.neverRegistered && i.UptimeSec != nil && *i.UptimeSec > int64(i.LastUpdate.Sub(r.started)/time.Second) {
			return true
		}
	}
	return false
}

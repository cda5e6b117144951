package fleet

import (
	"cmp"
	"strconv"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// The kinds of event in a fleet.
const (
	EventBackendOnline     subject.EventKind = "backend_online"
	EventBackendLoading    subject.EventKind = "backend_loading"
	EventBackendOffline    subject.EventKind = "backend_offline"
	EventBackendStalled    subject.EventKind = "backend_stalled"
	EventBackendAsleep     subject.EventKind = "backend_asleep"
	EventBackendWorse      subject.EventKind = "backend_worse"
	EventBackendUsual      subject.EventKind = "backend_usual"
	EventBackendModelLost  subject.EventKind = "backend_model_lost"
	EventBackendModelAdded subject.EventKind = "backend_model_added"
	EventContainerJoined   subject.EventKind = "container_joined"
	EventContainerLeft     subject.EventKind = "container_left"
	EventEndpointUp        subject.EventKind = "endpoint_up"
	EventEndpointDown      subject.EventKind = "endpoint_down"
	EventReplicaDown       subject.EventKind = "replica_down"
)

// The keys of an event's Values.
const (
	// containerValue is a container's own ID.
	containerValue = "container"
	// replicaValue tells an endpoint from others of its name, and othersValue is how many of those are up.
	replicaValue = "replica"
	othersValue  = "others"
)

// Wordings has a row for each kind of event in a fleet.
var Wordings = []subject.Wording{
	{Kind: EventBackendOnline, Tone: subject.Good, Sentence: func(e subject.Event) string {
		return "Backend " + memberLabel(e) + " is online."
	}},
	{Kind: EventBackendLoading, Tone: subject.Waiting, Sentence: func(e subject.Event) string {
		return "Backend " + memberLabel(e) + " is loading its model."
	}},
	{Kind: EventBackendOffline, Tone: subject.Bad, Sentence: func(e subject.Event) string {
		return "Backend " + memberLabel(e) + " is offline: " + e.Cause.Text + "."
	}},
	{Kind: EventBackendStalled, Tone: subject.Bad, Sentence: func(e subject.Event) string {
		return "Backend " + memberLabel(e) + " is stalled: " + e.Cause.Text + "."
	}},
	{Kind: EventBackendAsleep, Tone: subject.Waiting, Sentence: func(e subject.Event) string {
		return "Backend " + memberLabel(e) + " is asleep."
	}},
	{Kind: EventBackendWorse, Tone: subject.Bad, Sentence: func(e subject.Event) string {
		return "Backend " + memberLabel(e) + " is far worse than usual: " + e.Cause.Text + "."
	}},
	{Kind: EventBackendUsual, Tone: subject.Good, Sentence: func(e subject.Event) string {
		return "Backend " + memberLabel(e) + " no longer counts as worse than usual."
	}},
	{Kind: EventBackendModelLost, Tone: subject.Departure, Sentence: func(e subject.Event) string {
		return "Backend " + memberLabel(e) + " lost model " + e.Model + ": " + cmp.Or(e.Cause.Text, notListed) + "."
	}},
	{Kind: EventBackendModelAdded, Tone: subject.Arrival, Sentence: func(e subject.Event) string {
		return "Backend " + memberLabel(e) + " now serves model " + e.Model + "."
	}},
	{Kind: EventContainerJoined, Tone: subject.Arrival, Sentence: func(e subject.Event) string { return containerSentence(e, "joined") }},
	{Kind: EventContainerLeft, Tone: subject.Departure, Sentence: func(e subject.Event) string { return containerSentence(e, "left") }},
	{Kind: EventEndpointUp, Tone: subject.Good, Sentence: func(e subject.Event) string {
		if replica := e.Values[replicaValue]; replica != "" {
			return "Replica " + replica + " of endpoint " + memberLabel(e) + " is up."
		}
		return "Endpoint " + memberLabel(e) + " is up."
	}},
	{Kind: EventEndpointDown, Tone: subject.Bad, Sentence: func(e subject.Event) string {
		return "Endpoint " + memberLabel(e) + " is down: it has no container left."
	}},
	{Kind: EventReplicaDown, Tone: subject.Departure, Sentence: func(e subject.Event) string {
		others, _ := strconv.Atoi(e.Values[othersValue])
		facts := finding.Facts{Labels: []string{quoted(e.Values[replicaValue])}, Name: quoted(memberLabel(e)), Count: others}
		return finding.New(finding.ReplicaDown, facts).Summary()
	}},
}

func memberLabel(e subject.Event) string { return cmp.Or(e.Name, e.Member) }

func containerSentence(e subject.Event, verb string) string {
	if e.Name != "" {
		verb += " endpoint " + e.Name
	}
	return "Container " + e.Values[containerValue] + " " + verb + "."
}

package fleet

import (
	"cmp"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// The kinds of event in a fleet.
const (
	EventBackendOnline   subject.EventKind = "backend_online"
	EventBackendLoading  subject.EventKind = "backend_loading"
	EventBackendOffline  subject.EventKind = "backend_offline"
	EventBackendStalled  subject.EventKind = "backend_stalled"
	EventContainerJoined subject.EventKind = "container_joined"
	EventContainerLeft   subject.EventKind = "container_left"
	EventEndpointUp      subject.EventKind = "endpoint_up"
	EventEndpointDown    subject.EventKind = "endpoint_down"
)

// containerValue names the container's own ID among an event's Values.
const containerValue = "container"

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
	{Kind: EventContainerJoined, Tone: subject.Arrival, Sentence: func(e subject.Event) string { return containerSentence(e, "joined") }},
	{Kind: EventContainerLeft, Tone: subject.Departure, Sentence: func(e subject.Event) string { return containerSentence(e, "left") }},
	{Kind: EventEndpointUp, Tone: subject.Good, Sentence: func(e subject.Event) string {
		return "Endpoint " + memberLabel(e) + " is up."
	}},
	{Kind: EventEndpointDown, Tone: subject.Bad, Sentence: func(e subject.Event) string {
		return "Endpoint " + memberLabel(e) + " is down: it has no container left."
	}},
}

func memberLabel(e subject.Event) string { return cmp.Or(e.Name, e.Member) }

func containerSentence(e subject.Event, verb string) string {
	if e.Name != "" {
		verb += " endpoint " + e.Name
	}
	return "Container " + e.Values[containerValue] + " " + verb + "."
}

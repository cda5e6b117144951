package subject

import "time"

// EventKind names a change. Each source declares its own. The values are part of the API and of stored history.
type EventKind string

// Event is one observed change, as fields. Its sentence is made when it is shown, after redaction.
// Names are untrusted text. Its JSON form is a stored format, beside the fields that have a column.
type Event struct {
	// ID is zero until the history has stored the event.
	ID   int64     `json:"-"`
	Time time.Time `json:"-"`
	Kind EventKind `json:"-"`
	// Subject is what changed.
	Subject Subject `json:"-"`

	// Model is the DHT prefix, or a fleet member's model name. It is empty when no one model is concerned.
	Model string `json:"-"`
	// ModelName is the model's short name, if it is not Model.
	ModelName string `json:"model_name,omitempty"`
	// Models takes the place of Model for a backend that has several.
	Models []string `json:"models,omitempty"`
	// Member is the ID of the peer, backend or endpoint concerned: the subject itself, a container's endpoint,
	// or the server that broke or mended a model. Name is what that member is called, if anything.
	Member string `json:"-"`
	Name   string `json:"name,omitempty"`

	// Blocks are those concerned, and Before the ones that a server had until it moved.
	Blocks []Range `json:"blocks,omitempty"`
	Before []Range `json:"before,omitempty"`
	// Missing is all that a broken model lacks, and Others is how many servers besides Member it lost.
	Missing []Range `json:"missing,omitempty"`
	Others  int     `json:"others,omitempty"`
	Cause   Cause   `json:"cause,omitzero"`
	// Values has whatever else a kind's sentence needs, under names that the source chooses.
	Values map[string]string `json:"values,omitempty"`

	// Duration is the observed downtime of the outage that this event ends, and Unobserved the rest of that outage.
	// The history sets both when Subject's status goes from Down to Up at the event's Time.
	Duration   time.Duration `json:"duration_ns,omitempty"`
	Unobserved time.Duration `json:"unobserved_ns,omitempty"`
	// GapStart is set if the change happened at some time after it, while nothing was recorded.
	GapStart time.Time `json:"gap_start,omitzero"`
	// Simulated marks the demo's invented past.
	Simulated bool `json:"simulated,omitempty"`
	// Text is the whole sentence of an event from history schema 1, which has no other fields than the columns.
	Text string `json:"-"`
}

// Tone says what kind of news an event is, for its mark on a page.
type Tone int

// The tones.
const (
	Neutral Tone = iota
	Bad
	Good
	Arrival
	Departure
	Move
	Waiting
	Doubt
)

// Wording is how one kind of event is shown. Each source has a table of them, with a row for each of its kinds.
type Wording struct {
	Kind EventKind
	Tone Tone
	// Sentence leaves out what every kind says alike: Duration, GapStart and Simulated.
	Sentence func(Event) string
}

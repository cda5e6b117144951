package subject

import (
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
)

// State says whether a subject does its job. The values are part of stored history.
type State int

// The states. Time in which a subject is Unknown counts neither for nor against its uptime.
const (
	Unknown State = iota
	Up
	Down
)

// Status is what one Report says of one subject. It holds until the source's next Lists.
type Status struct {
	Subject Subject
	// Name is what people call the subject, if anything. It is untrusted text.
	Name string
	// Models has the DHT prefixes of a peer's models.
	Models []string
	State  State
	// Cause says why it is Down.
	Cause Cause
	// Gone means that it has left. A source says so once, and it keeps its State until it is listed again.
	Gone bool
	// Blocks is how many blocks a peer serves. The history adds it up exactly, as block-hours.
	Blocks int
	// Alone has the blocks of which a peer is the only working holder. The history adds up that time exactly.
	Alone []Span
	// Figures has the finite values that are known. The history keeps their means over time, unless the State is Unknown.
	Figures map[Figure]float64
	// Server is set for a peer that the swarm lists.
	Server *Server
}

// Figure names a number that has a series. A source declares its own, and the history needs no change for a new one.
type Figure struct {
	// Name is part of stored history.
	Name string
	// ZeroWhenGone is true of an amount, such as blocks served, and false of a measurement, such as a round trip.
	ZeroWhenGone bool
	// Peak has the history keep the highest value in place of the mean.
	Peak bool
}

// Server is what the history remembers of a peer, to show once it has left. Its JSON form is a stored format.
type Server struct {
	// FirstSeen is zero if the source does not know.
	FirstSeen   time.Time         `json:"-"`
	Spans       []Span            `json:"spans"`
	Findings    []finding.Finding `json:"findings,omitempty"`
	LastFailure *Failure          `json:"last_failure,omitempty"`
}

// Span is a server's part of one model.
type Span struct {
	// Model is the DHT prefix.
	Model string `json:"model"`
	Range
	// State is a health.State.
	State string `json:"state"`
}

// Failure is a failed probe. It converts to and from health.Failure.
type Failure struct {
	Time  time.Time       `json:"time"`
	Cause finding.Finding `json:"cause"`
}

// KnownPeer is a server as it was last seen. Its text is untrusted, and its findings can hold addresses.
type KnownPeer struct {
	ID, Name string
	// LastSeen is the time of the last crawl that found it in the swarm. One that has announced itself offline is not.
	LastSeen time.Time
	// Departed is whether a later crawl found it gone.
	Departed bool
	Server
}

package subject

import (
	"encoding/json"
	"time"
)

// Source names where Lists come from. The values are part of stored history.
type Source string

// The sources.
const (
	Swarm Source = "swarm"
	Fleet Source = "fleet"
)

// Source returns the source that tells of this kind of subject.
func (k Kind) Source() Source {
	if k == BackendKind || k == EndpointKind || k == ContainerKind || k == FleetModelKind {
		return Fleet
	}
	return Swarm
}

// Lists is what one source says at one time. It is shared between readers, so nobody may change what it refers to.
type Lists struct {
	Source Source
	At     time.Time
	// LongestGap is the longest time since the source's last Lists that still counts as watched.
	LongestGap time.Duration
	// Blind means that the source could not look, as after a failed crawl. It then has no Statuses, and the time is unknown.
	Blind    bool
	Statuses []Status
	// Conditions says which faults hold, also if the source is Blind. It is pure.
	Conditions func(Query) Conditions
	// Planned, if set, says whether a subject that is down is under planned work. It must be safe to call later, from any goroutine.
	Planned func(Status) bool
	// Compare gives the events. They depend on what came before, and each reader keeps its own Baseline:
	// the history's is stored with the events, so that a restart neither loses nor repeats one. Compare is pure.
	Compare func(before Baseline) Changes
}

// Changes is what follows from comparing a source's Report with a Baseline.
type Changes struct {
	// Events has causes before effects.
	Events []Event
	// Statuses are those that only the past can tell, such as that a server has left. They replace any in the Lists.
	Statuses []Status
	// Baseline is the one to give to the next Compare.
	Baseline Baseline
}

// Baseline is what a source's earlier Reports have established. The zero value knows nothing.
type Baseline struct {
	// SeenAt is the time of the last Lists that was not Blind.
	SeenAt time.Time
	// Interrupted is for the reader to set if it has missed Lists since, as after a restart.
	Interrupted bool
	// Facts is a value of the source's own, or its JSON as a json.RawMessage.
	Facts any
}

// Facts returns a baseline's facts in the source's type. Stored facts that do not fit it count as none.
func Facts[T any](b Baseline) T {
	facts, _ := b.Facts.(T)
	if stored, ok := b.Facts.(json.RawMessage); ok && json.Unmarshal(stored, &facts) != nil {
		var none T
		return none
	}
	return facts
}

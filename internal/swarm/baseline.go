package swarm

import (
	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/judge"
)

// facts is what earlier Reports have established about a swarm. It outlives one Report because a Report can leave
// things unknown. Its JSON form is a stored format.
type facts struct {
	// Failing is whether the last crawl failed.
	Failing bool `json:"failing,omitempty"`
	// Bootstrap says of each bootstrap peer whether it answered.
	Bootstrap map[string]bool `json:"bootstrap,omitempty"`
	// Models is by DHT prefix.
	Models map[string]knownModel `json:"models,omitempty"`
}

// knownModel is what is established about one model.
type knownModel struct {
	NumBlocks int `json:"blocks"`
	// Verdict is the last one other than judge.Unknown, or empty.
	Verdict judge.Verdict `json:"verdict,omitempty"`
	// Complete is whether some crawl had an answer for every block, so that a server not in Servers is new.
	Complete bool `json:"complete,omitempty"`
	// Servers is by peer ID. One that has announced itself offline is not in it.
	Servers map[string]knownSpan `json:"servers,omitempty"`
}

// knownSpan is one server's part of a model.
type knownSpan struct {
	blocks.Range
	Name    string `json:"name,omitempty"`
	Joining bool   `json:"joining,omitempty"`
	// Unreachable holds from a failed check until one succeeds.
	Unreachable bool `json:"unreachable,omitempty"`
	// Failing means that it was online and did not work, when it was last reachable.
	Failing bool `json:"failing,omitempty"`
	// Slow holds from a trial that was far slower than usual or announced, until one is not.
	Slow bool `json:"slow,omitempty"`
}

func (s knownSpan) serving() bool { return !s.Joining && !s.Unreachable && !s.Failing }

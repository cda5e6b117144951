package event

import (
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/finding"
)

// Baseline is what earlier Reports have established about a swarm. The zero value knows nothing.
// It outlives one Report because a Report can leave things unknown. Its JSON form is a stored format.
type Baseline struct {
	// SeenAt is when the last good crawl ended.
	SeenAt time.Time `json:"-"`
	// Interrupted is for the caller to set if it has missed Reports since, as after a restart.
	Interrupted bool `json:"-"`
	// Failing is whether the last crawl failed.
	Failing bool `json:"failing,omitempty"`
	// Bootstrap says of each bootstrap peer whether it answered.
	Bootstrap map[string]bool `json:"bootstrap,omitempty"`
	// Models is by DHT prefix.
	Models map[string]Model `json:"models,omitempty"`
}

// Model is what is established about one model.
type Model struct {
	NumBlocks int `json:"blocks"`
	// Verdict is the last one other than health.Unknown, or empty.
	Verdict health.Verdict `json:"verdict,omitempty"`
	// Complete is whether some crawl had an answer for every block, so that a server not in Servers is new.
	Complete bool `json:"complete,omitempty"`
	// Servers is by peer ID. One that has announced itself offline is not in it.
	Servers map[string]Span `json:"servers,omitempty"`
}

// Span is one server's part of a model.
type Span struct {
	health.Range
	Name    string `json:"name,omitempty"`
	Joining bool   `json:"joining,omitempty"`
	// Unreachable holds from a failed check until one succeeds.
	Unreachable bool `json:"unreachable,omitempty"`
}

func (s Span) serving() bool { return !s.Joining && !s.Unreachable }

// Unchecked reports whether the monitor itself failed to check the peer that has these findings.
func Unchecked(findings []finding.Finding) bool { return has(findings, finding.NotChecked) }

// Answered reports whether a peer passed its probe. One that fails a single probe is still listed as online.
func Answered(p *health.Peer) bool {
	return p.Probed && !slices.ContainsFunc(p.Findings, func(f finding.Finding) bool {
		return f.Severity == finding.Error || f.Code == finding.WaitingForRelay
	})
}

// partlyRead reports whether some of the model's blocks had no answer, so that absence proves nothing.
func partlyRead(m *health.Model) bool {
	return m.Verdict == health.Unknown || has(m.Findings, finding.BlocksUnanswered)
}

func has(findings []finding.Finding, code finding.Code) bool {
	return slices.ContainsFunc(findings, func(f finding.Finding) bool { return f.Code == code })
}

// Package finding names the faults that the monitor recognises and says what to do about each.
// docs/troubleshooting.md has an entry for every code.
package finding

import (
	"cmp"
	"fmt"
	"slices"
)

// Severity says how much a finding matters.
type Severity string

// The severities, from the gravest.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Info    Severity = "info"
)

// Finding is one observed fault. Code is stable; the wording is not.
//
// Only Address and Detail can hold a network address that was learned from the swarm.
// Any field can quote other text from the swarm.
type Finding struct {
	Code     Code     `json:"code"`
	Severity Severity `json:"severity"`
	// Summary is a plain sentence about what was observed.
	Summary string `json:"summary"`
	// Advice is what its reader can do.
	Advice string `json:"advice"`
	// Model is the DHT prefix of the model concerned, if there is one.
	Model string `json:"model,omitempty"`
	// PeerID is the peer concerned, if there is one.
	PeerID string `json:"peer_id,omitempty"`
	// Address is the multiaddr concerned, if there is one.
	Address string `json:"address,omitempty"`
	// Detail is the raw error.
	Detail string `json:"detail,omitempty"`
}

// New returns a finding with its code's usual severity and advice.
func New(code Code, summary string, args ...any) Finding {
	usual := catalogue[code]
	return Finding{Code: code, Severity: usual.severity, Summary: fmt.Sprintf(summary, args...), Advice: usual.advice}
}

// Sort puts graver findings first, and otherwise keeps their order.
func Sort(findings []Finding) {
	order := []Severity{Error, Warning, Info}
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Compare(slices.Index(order, a.Severity), slices.Index(order, b.Severity))
	})
}

// DescribeSkew puts a clock's offset in seconds into a sentence: "12.0 s ahead of" or "5 min behind".
func DescribeSkew(seconds float64) string {
	direction := "ahead of"
	if seconds < 0 {
		seconds, direction = -seconds, "behind"
	}
	if seconds < 100 {
		return fmt.Sprintf("%.1f s %s", seconds, direction)
	}
	return fmt.Sprintf("%.0f min %s", seconds/60, direction)
}

// ShortID names a peer in a sentence by the end of its ID, as the pages do.
func ShortID(id string) string { return "…" + id[max(0, len(id)-6):] }

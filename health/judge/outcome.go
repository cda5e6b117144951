package judge

import "time"

// Outcome is how a check ended. The zero value is NotChecked.
type Outcome int

// The outcomes of a check.
const (
	// NotChecked means that the check was not made, or that the monitor's own trouble spoiled it. It says nothing of the peer.
	NotChecked Outcome = iota
	Passed
	Failed
)

// String returns the word that the API uses: "not_checked", "passed" or "failed".
func (o Outcome) String() string {
	switch o {
	case Passed:
		return "passed"
	case Failed:
		return "failed"
	default:
		return "not_checked"
	}
}

// Check is the outcome of one check, and when it was made. At is zero if it never was.
type Check struct {
	Outcome Outcome
	At      time.Time
}

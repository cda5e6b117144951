package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/probe"
	"github.com/swarmvitals/swarmvitals/internal/sanitize"
)

// Verdict is a diagnosis in one word.
type Verdict int

// The verdicts.
const (
	NotChecked Verdict = iota
	Reachable
	// OnlyFromHere means that the check reached it, and that the swarm's users do not.
	OnlyFromHere
	// FailsInference means that it is reachable, and that its trial of inference found an error.
	FailsInference
	// NotYet means that it is not reached, and that this is still normal.
	NotYet
	// TooSlow means that its machine answers, over a link too slow for a connection to open in time.
	TooSlow
	Unreachable
)

var inferenceFaults = []finding.Code{
	finding.InferenceError, finding.InferenceTimeout, finding.InferenceInvalid, finding.InferenceMissing, finding.OutputDiffers,
}

// Judge returns a diagnosis's verdict.
func Judge(d *probe.Diagnosis) Verdict {
	has := func(code finding.Code, severity finding.Severity) bool {
		return slices.ContainsFunc(d.Findings, func(f finding.Finding) bool { return f.Code == code && f.Severity == severity })
	}
	switch {
	case !d.Checked:
		return NotChecked
	case d.Reachable && (has(finding.UnreachableByOthers, finding.Error) || has(finding.NewcomersCannotJoin, finding.Error)):
		return OnlyFromHere
	case d.Reachable && slices.ContainsFunc(inferenceFaults, func(code finding.Code) bool { return has(code, finding.Error) }):
		return FailsInference
	case d.Reachable:
		return Reachable
	case has(finding.WaitingForRelay, finding.Info):
		return NotYet
	case has(finding.LinkSlow, finding.Warning):
		return TooSlow
	default:
		return Unreachable
	}
}

// Sentence says a diagnosis's verdict, with the peer and the place of the check.
func Sentence(d *probe.Diagnosis) string {
	return fmt.Sprintf(map[Verdict]string{
		NotChecked:     "%s could not be checked from %s.",
		Reachable:      "%s is reachable from %s.",
		OnlyFromHere:   "%s is reachable from %s, and is of no use to new clients.",
		FailsInference: "%s is reachable from %s, and fails inference.",
		NotYet:         "%s is not reachable from %s yet, which is normal at first.",
		TooSlow:        "%s is too slow to reach from %s.",
		Unreachable:    "%s is not reachable from %s.",
	}[Judge(d)], d.PeerID, d.From)
}

// Text returns a diagnosis for a chat or a bug report. Redact it first.
func Text(d *probe.Diagnosis) string {
	var text strings.Builder
	line := func(format string, args ...any) {
		// A backtick would end the code block that it is pasted into.
		text.WriteString(strings.ReplaceAll(sanitize.Clip(fmt.Sprintf(format, args...), 1000), "`", "'") + "\n")
	}
	line("swarmvitals diagnosis, %s", d.Time.UTC().Format("2006-01-02 15:04 MST"))
	line("%s", strings.TrimSpace(Sentence(d)+" "+d.Remark))
	for _, f := range d.Findings {
		line("")
		line("%s %s: %s", f.Severity, f.Code, f.Summary)
		line("Advice: %s", f.Advice)
		if f.Detail != "" {
			line("Detail: %s", f.Detail)
		}
	}
	line("")
	address := ""
	for _, s := range d.Steps {
		if s.Name == probe.StageResolve && s.Result == probe.Skipped {
			continue
		}
		if s.Address != "" && s.Address != address {
			line("%s %s", s.Path, s.Address)
		}
		address = s.Address
		line("[%s] %s: %s", s.Result, s.Name, s.Summary)
	}
	if d.Link != "" {
		line("")
		line("%s", d.Link)
	}
	return text.String()
}

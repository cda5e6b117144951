package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/finding"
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
	// Unusable means that it is reachable, and that another fault keeps clients from using it.
	Unusable
	// NotServing means that it is reachable, and is idle, is loading its blocks or has said that it is offline.
	NotServing
	// NotYet means that it is not reached, and that this is still normal.
	NotYet
	// TooSlow means that its machine answers, over a link too slow for a connection to open in time.
	TooSlow
	Unreachable
)

// Judge returns a diagnosis's verdict. Only a Reachable peer is one that clients can use.
func Judge(d *Diagnosis) Verdict {
	ofEntry := []finding.Code{finding.UnreachableByOthers, finding.NewcomersCannotJoin, finding.BootstrapAlone, finding.BootstrapStale}
	switch {
	case !d.Checked:
		return NotChecked
	case d.Reachable && d.Obstacle != nil && slices.Contains(ofEntry, d.Obstacle.Code):
		return OnlyFromHere
	case d.Reachable && d.Obstacle != nil:
		return Unusable
	case d.Reachable && d.NotServing:
		return NotServing
	case d.Reachable:
		return Reachable
	case finding.First(d.Findings, finding.WaitingForRelay) != nil:
		return NotYet
	case len(d.Findings) > 0 && d.Findings[0].Code == finding.LinkSlow:
		return TooSlow
	}
	return Unreachable
}

// Sentence says a diagnosis's verdict, with the peer and the place of the check.
func Sentence(d *Diagnosis) string {
	return fmt.Sprintf(map[Verdict]string{
		NotChecked:   "%s could not be checked from %s.",
		Reachable:    "%s is reachable from %s.",
		OnlyFromHere: "%s is reachable from %s, and is of no use to new clients.",
		Unusable:     "%s is reachable from %s, and clients cannot use it.",
		NotServing:   "%s is reachable from %s, and serves no blocks at present.",
		NotYet:       "%s is not reachable from %s yet, which is normal at first.",
		TooSlow:      "%s is too slow to reach from %s.",
		Unreachable:  "%s is not reachable from %s.",
	}[Judge(d)], d.PeerID, d.From)
}

// Text returns a diagnosis for a chat or a bug report. Redact it first.
func Text(d *Diagnosis) string {
	var text strings.Builder
	line := func(format string, args ...any) {
		// A backtick would end the code block that it is pasted into.
		text.WriteString(strings.ReplaceAll(sanitize.Clip(fmt.Sprintf(format, args...), 1000), "`", "'") + "\n")
	}
	line("swarmvitals diagnosis, %s", d.Time.UTC().Format("2006-01-02 15:04 MST"))
	line("%s", strings.TrimSpace(Sentence(d)+" "+d.Remark))
	for _, f := range d.Findings {
		line("")
		line("%s %s: %s", f.Severity, f.Code, f.Summary())
		line("Advice: %s", f.Advice())
		if f.Detail != "" {
			line("Detail: %s", f.Detail)
		}
	}
	line("")
	address := ""
	for _, s := range d.Steps {
		if s.Name == StageResolve && s.Result == Skipped {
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

package templates

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/doctor"
)

// absent stands for a value that was not announced or not observed.
const absent = "–"

// mark shows a state by a colour, a shape and a word together.
type mark struct{ tone, icon, word string }

func good(word string) mark    { return mark{"ok", "check", word} }
func risky(word string) mark   { return mark{"warn", "alert", word} }
func failed(word string) mark  { return mark{"bad", "cross", word} }
func pending(word string) mark { return mark{"busy", "clock", word} }
func gone(word string) mark    { return mark{"idle", "minus", word} }
func unsure(word string) mark  { return mark{"idle", "question", word} }
func notice(word string) mark  { return mark{"busy", "info", word} }

func stateMark(state judge.State) mark {
	switch state {
	case judge.Online:
		return good("Online")
	case judge.Joining:
		return pending("Joining")
	case judge.Unreachable:
		return failed("Unreachable")
	case judge.Offline:
		return gone("Offline")
	case judge.Idle:
		return gone("Idle")
	case judge.WholeModel:
		return good("Whole model")
	}
	return gone("Serves no blocks")
}

// Working is what the pages count a server as if the judge calls it proven or unproven.
const Working judge.Condition = "working"

// NotWorking has what they count the other servers of blocks as.
var NotWorking = []judge.Condition{
	judge.Failing, judge.Unfound, judge.Unverified,
	judge.Condition(judge.Joining), judge.Condition(judge.Unreachable), judge.Condition(judge.Offline),
}

var conditionMarks = map[judge.Condition]mark{
	Working:          good("Working"),
	judge.Stuck:      risky("Joining, stuck"),
	judge.Failing:    failed("Online, failing"),
	judge.Unfound:    failed("Online, not found"),
	judge.Unverified: unsure("Not verified"),
	judge.Differs:    risky("Online, differs"),
	judge.Full:       risky("Online, full"),
	judge.Capped:     risky("Online, capped"),
}

func conditionMark(condition judge.Condition) mark {
	return cmp.Or(conditionMarks[condition], stateMark(judge.State(condition)))
}

// conditionWord is the end of a badge's words, by which the table of servers can be filtered.
func conditionWord(condition judge.Condition) string {
	return strings.ToLower(strings.TrimPrefix(ConditionWords(condition), "Online, "))
}

func serverMark(s *judge.Server) mark { return conditionMark(s.Condition()) }

// ConditionWords returns what a server's badge says.
func ConditionWords(condition judge.Condition) string { return conditionMark(condition).word }

func verdictMark(verdict judge.Verdict) mark {
	switch verdict {
	case judge.Healthy:
		return good("Healthy")
	case judge.Unconfirmed:
		return notice("Unconfirmed")
	case judge.Degraded:
		return risky("Degraded")
	case judge.Broken:
		return failed("Broken")
	}
	return unsure("Unknown")
}

func bootstrapMark(b *judge.Bootstrap) mark {
	switch b.Outcome() {
	case judge.Passed:
		return good("Online")
	case judge.Failed:
		return failed("Unreachable")
	}
	return unsure("Not checked")
}

func severityMark(severity finding.Severity) mark {
	switch severity {
	case finding.Error:
		return failed("Error")
	case finding.Warning:
		return risky("Warning")
	}
	return notice("Note")
}

func outcomeMark(outcome doctor.Outcome) mark {
	switch outcome {
	case doctor.OK:
		return good("Passed")
	case doctor.Failed:
		return failed("Failed")
	}
	return gone("Skipped")
}

// number rounds to a whole number, or below 100 to about three digits, and groups thousands.
func number(n float64) string {
	switch {
	case n < 0:
		return "−" + number(-n)
	case n >= 1e12:
		return strconv.FormatFloat(n, 'g', 3, 64)
	case n >= 100:
		return humanize.Commaf(math.RoundToEven(n))
	case n >= 1:
		return strconv.FormatFloat(math.Round(n*10)/10, 'f', -1, 64)
	}
	return strconv.FormatFloat(n, 'g', 2, 64)
}

func count(n int) string { return number(float64(n)) }

func plural(n int, noun string) string { return english.Plural(n, noun, "") }

func optional[T int64 | float64](n *T) string {
	if n == nil {
		return absent
	}
	return number(float64(*n))
}

func optionalText(text *string) string {
	if text == nil || *text == "" {
		return absent
	}
	return clip(*text, 32)
}

// roundTrip prints seconds, where +Inf is a ping that failed.
func roundTrip(seconds float64) string {
	switch {
	case math.IsInf(seconds, 1):
		return "failed"
	case seconds >= 1:
		return number(seconds) + " s"
	}
	return number(math.Round(seconds*1e4)/10) + " ms"
}

// duration prints the one unit that people would use.
func duration(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return roundTrip(d.Seconds())
	case d < 2*time.Hour:
		return number(math.Round(d.Minutes())) + " min"
	case d < 48*time.Hour:
		return number(d.Hours()) + " h"
	}
	return number(d.Hours()/24) + " days"
}

func moment(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04:05 UTC") }

func connection(info *announce.Server) string {
	switch {
	case info.UsingRelay == nil:
		return absent
	case *info.UsingRelay:
		return "Relay"
	}
	return "Direct"
}

func cachePerBlock(s *judge.Server) string {
	return optional(s.CacheTokens)
}

func rate(tokens *float64) string {
	if tokens == nil {
		return absent
	}
	return number(*tokens) + " tokens/s"
}

// announcedIndices prints a server's range as Petals' --block_indices takes it.
func announcedIndices(s *judge.Server) string {
	if s.Info.StartBlock != nil && s.Info.EndBlock != nil {
		return fmt.Sprintf("%d:%d", *s.Info.StartBlock, *s.Info.EndBlock)
	}
	return fmt.Sprintf("%d:%d", s.Start, s.End)
}

func capital(text string) string {
	if text == "" || text[0] < 'a' || text[0] > 'z' {
		return text
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

// coverageSummary says in words what a model's coverage strip shows.
func coverageSummary(m *judge.Model) string {
	noServer := either(m.Working() < m.Count(judge.Online), "No working server for ", "No online server for ")
	switch {
	case len(m.CutOff) > 0:
		return "New clients find no server for " + blocks.Describe(m.CutOff...) + "."
	case m.Cause != nil && (m.Disputed || m.Cause.Code == finding.BlocksUnverified):
		return prose(m.Cause.Summary())
	case m.OnlyWhole():
		return "It is served whole by " + plural(len(m.WholeModelNodes), "node") + ", from Ollama. Nobody serves its blocks."
	case m.Untiled().Overlaps(m.Missing):
		return "The spans do not meet exactly, so no client gets through " + blocks.Describe(m.Missing...) + "."
	case m.Verdict == judge.Unknown:
		return "No node answered for " + blocks.Describe(m.Unanswered...) + "."
	case len(m.Unanswered) > 0:
		return noServer + blocks.Describe(m.Missing...) + ", and no node answered for " + blocks.Describe(m.Unanswered...) + "."
	case len(m.Servers) == 0:
		return "No server announces this model."
	case !m.Whole():
		return noServer + blocks.Describe(m.Missing...) + "."
	case m.Verdict == judge.Degraded:
		return prose(m.Cause.Summary())
	case m.Verdict == judge.Unconfirmed:
		return "Every block has a server. " + prose(m.Inference.Summary)
	case len(m.SingleServer) > 0:
		return "Every block is served, " + count(length(hopRanges(m.SingleServer))) + " of them by one server only."
	}
	return "Every block has two or more servers."
}

// stageNames has the heading of each step of a diagnosis.
var stageNames = map[doctor.Stage]string{
	doctor.StageParse:         "Read the peer ID",
	doctor.StageAddresses:     "Find its addresses",
	doctor.StageResolve:       "Resolve the name",
	doctor.StageConnect:       "Connect",
	doctor.StageHandshake:     "Secure the connection",
	doctor.StageIdentity:      "Check its identity",
	doctor.StageOtherRelays:   "Try other relays",
	doctor.StageSecondOpinion: "Ask other servers",
	doctor.StagePing:          "Ping its DHT node",
	doctor.StageClock:         "Compare clocks",
	doctor.StageInfo:          "Call the server",
	doctor.StageAnnouncements: "Read its announcements",
	doctor.StageLink:          "Measure its link",
	doctor.StageNewcomers:     "Join as a new client",
	doctor.StageRoute:         "Find its place on the route",
	doctor.StageInference:     "Try inference",
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

func singleFinding(f finding.Finding) []FindingGroup {
	return []FindingGroup{{Findings: []finding.Finding{f}}}
}

package swarm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/sanitize"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// The kinds of event in a swarm.
const (
	EventServerJoined       subject.EventKind = "server_joined"
	EventServerLoaded       subject.EventKind = "server_loaded"
	EventServerLeft         subject.EventKind = "server_left"
	EventServerMoved        subject.EventKind = "server_moved"
	EventServerUnreachable  subject.EventKind = "server_unreachable"
	EventServerFailing      subject.EventKind = "server_failing"
	EventServerRecovered    subject.EventKind = "server_recovered"
	EventServerSlow         subject.EventKind = "server_slow"
	EventServerUsual        subject.EventKind = "server_usual"
	EventModelBroken        subject.EventKind = "model_broken"
	EventModelRecovered     subject.EventKind = "model_recovered"
	EventModelDegraded      subject.EventKind = "model_degraded"
	EventModelHealthy       subject.EventKind = "model_healthy"
	EventBootstrapDown      subject.EventKind = "bootstrap_down"
	EventBootstrapRecovered subject.EventKind = "bootstrap_recovered"
	EventCrawlFailed        subject.EventKind = "crawl_failed"
	EventCrawlResumed       subject.EventKind = "crawl_resumed"
)

// onArrival is among the Values of a server_unreachable event if the server was never seen reachable.
const onArrival = "on_arrival"

// Wordings has a row for each kind of event in a swarm.
var Wordings = []subject.Wording{
	{Kind: EventServerJoined, Tone: subject.Arrival, Sentence: serverJoinedSentence},
	{Kind: EventServerLoaded, Tone: subject.Good, Sentence: func(e subject.Event) string {
		return fmt.Sprintf("Server %s has finished loading %s of %s.", eventServer(e), describe(e.Blocks), eventModel(e))
	}},
	{Kind: EventServerLeft, Tone: subject.Departure, Sentence: func(e subject.Event) string {
		if e.Cause.Code == string(finding.NotAnnouncing) {
			return fmt.Sprintf("Server %s stopped announcing %s of %s, and is still running. Restart it.", eventServer(e), describe(e.Blocks), eventModel(e))
		}
		return fmt.Sprintf("Server %s left %s, where it had %s.", eventServer(e), eventModel(e), describe(e.Blocks))
	}},
	{Kind: EventServerMoved, Tone: subject.Move, Sentence: func(e subject.Event) string {
		return fmt.Sprintf("Server %s of %s moved from %s to %s.", eventServer(e), eventModel(e), describe(e.Before), describe(e.Blocks))
	}},
	{Kind: EventServerUnreachable, Tone: subject.Bad, Sentence: func(e subject.Event) string {
		verb := "became"
		if e.Values[onArrival] != "" {
			verb = "is"
		}
		return strings.TrimSpace(fmt.Sprintf("Server %s of %s %s unreachable. %s", eventServer(e), eventModel(e), verb, e.Cause.Text))
	}},
	{Kind: EventServerFailing, Tone: subject.Bad, Sentence: func(e subject.Event) string {
		return fmt.Sprintf("Server %s of %s is online and does not work. %s", eventServer(e), eventModel(e), e.Cause.Text)
	}},
	{Kind: EventServerRecovered, Tone: subject.Good, Sentence: func(e subject.Event) string {
		if e.Cause.Code == causeFailing {
			return fmt.Sprintf("Server %s of %s works again.", eventServer(e), eventModel(e))
		}
		return fmt.Sprintf("Server %s of %s is reachable again.", eventServer(e), eventModel(e))
	}},
	{Kind: EventServerSlow, Tone: subject.Doubt, Sentence: func(e subject.Event) string {
		return fmt.Sprintf("Server %s of %s has become slow. %s", eventServer(e), eventModel(e), e.Cause.Text)
	}},
	{Kind: EventServerUsual, Tone: subject.Good, Sentence: func(e subject.Event) string {
		return fmt.Sprintf("Server %s of %s is no longer slow.", eventServer(e), eventModel(e))
	}},
	{Kind: EventModelBroken, Tone: subject.Bad, Sentence: modelBrokenSentence},
	{Kind: EventModelRecovered, Tone: subject.Good, Sentence: func(e subject.Event) string {
		if e.Member == "" {
			return eventModel(e) + " recovered: every block has a server."
		}
		return fmt.Sprintf("%s recovered: server %s now serves %s.", eventModel(e), eventServer(e), describe(e.Blocks))
	}},
	{Kind: EventModelDegraded, Tone: subject.Doubt, Sentence: func(e subject.Event) string { return eventModel(e) + " is degraded. " + e.Cause.Text }},
	{Kind: EventModelHealthy, Tone: subject.Good, Sentence: func(e subject.Event) string { return eventModel(e) + " is no longer degraded." }},
	{Kind: EventBootstrapDown, Tone: subject.Bad, Sentence: func(e subject.Event) string {
		return "Bootstrap peer " + finding.ShortID(e.Member) + " stopped answering."
	}},
	{Kind: EventBootstrapRecovered, Tone: subject.Good, Sentence: func(e subject.Event) string {
		return "Bootstrap peer " + finding.ShortID(e.Member) + " answers again."
	}},
	{Kind: EventCrawlFailed, Tone: subject.Doubt, Sentence: func(e subject.Event) string {
		return "The monitor could not read the swarm. " + e.Cause.Text
	}},
	{Kind: EventCrawlResumed, Tone: subject.Good, Sentence: func(subject.Event) string { return "The monitor can read the swarm again." }},
}

func serverJoinedSentence(e subject.Event) string {
	verb := "with"
	switch {
	case len(e.Before) > 0:
		verb = "anew and is loading"
	case e.Cause.Code == causeLoading:
		verb = "and is loading"
	}
	return fmt.Sprintf("Server %s joined %s %s %s.", eventServer(e), eventModel(e), verb, describe(e.Blocks))
}

// howItWent has the verb for each way in which a server can stop serving its blocks.
var howItWent = map[judge.Way]string{
	judge.Left: "left", judge.Moved: "moved", judge.Reloads: "went back to loading", judge.FellSilent: "stopped announcing itself",
	judge.BecameUnreachable: "became unreachable", judge.Fails: "stopped working",
}

func modelBrokenSentence(e subject.Event) string {
	switch {
	case e.Member == "" && (len(e.Missing) == 0 || e.Cause.Code != string(finding.BlocksMissing)):
		return eventModel(e) + " broke. " + e.Cause.Text
	case e.Member == "":
		return fmt.Sprintf("%s broke: no server has %s.", eventModel(e), describe(e.Missing))
	}
	sentence := fmt.Sprintf("%s broke: server %s %s, which uncovered %s.", eventModel(e), eventServer(e), howItWent[judge.Way(e.Cause.Code)], describe(e.Blocks))
	switch {
	case e.Others == 1:
		sentence += " It also lost 1 other server."
	case e.Others > 1:
		sentence += fmt.Sprintf(" It also lost %d other servers.", e.Others)
	}
	if !slices.Equal(e.Blocks, e.Missing) {
		sentence += fmt.Sprintf(" In all, it lacks %s.", describe(e.Missing))
	}
	return strings.TrimSpace(sentence + " " + e.Cause.Text)
}

func eventServer(e subject.Event) string {
	if name := quotable(e.Name); name != "" {
		return "“" + name + "” (" + finding.ShortID(e.Member) + ")"
	}
	return finding.ShortID(e.Member)
}

func eventModel(e subject.Event) string { return quotable(cmp.Or(e.ModelName, e.Model)) }

func describe(stored []subject.Range) string {
	ranges := make([]blocks.Range, len(stored))
	for i, r := range stored {
		ranges[i] = blocks.Range(r)
	}
	return blocks.Describe(ranges...)
}

// quotable makes a name from the swarm short, and unable to close its quotes or to break or reorder its line.
func quotable(name string) string {
	return sanitize.Clip(sanitize.Words(strings.NewReplacer("“", " ", "”", " ").Replace(name)), 64)
}

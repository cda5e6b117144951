package health

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/swarmvitals/swarmvitals/health/finding"
)

// Headline judges the watched models together: the worst of their verdicts, and one sentence without a full stop,
// such as "2 of 3 models are usable; X lacks blocks 40–47". It quotes untrusted names, and ignores the data's age.
func (r *Report) Headline() (Verdict, string) {
	worstFirst := []Verdict{Broken, Unknown, Degraded, Healthy}
	var watched []*Model
	counts := map[Verdict]int{}
	for i := range r.Models {
		if m := &r.Models[i]; m.Watched {
			watched = append(watched, m)
			counts[m.Verdict]++
		}
	}
	switch {
	case !r.HasData():
		return Unknown, "No crawl has read the swarm yet"
	case r.Newcomers.Outcome == Failed:
		return Broken, "The swarm is alive, and new clients cannot join it"
	case len(watched) == 0:
		return Unknown, "No model is being served"
	}
	worst := slices.MinFunc(watched, func(a, b *Model) int {
		return slices.Index(worstFirst, a.Verdict) - slices.Index(worstFirst, b.Verdict)
	})
	if len(watched) == 1 {
		return worst.Verdict, worst.condition()
	}
	noun := "models"
	if len(watched) < len(r.Models) {
		noun = "official models"
	}
	var sentence string
	switch usable := counts[Healthy]; {
	case usable == 2 && len(watched) == 2:
		sentence = fmt.Sprintf("Both %s are usable", noun)
	case usable == len(watched):
		sentence = fmt.Sprintf("All %d %s are usable", usable, noun)
	case usable == 0 && len(watched) == 2:
		sentence = fmt.Sprintf("Neither of the 2 %s is usable", noun)
	case usable == 0:
		sentence = fmt.Sprintf("None of the %d %s is usable", len(watched), noun)
	case usable == 1:
		sentence = fmt.Sprintf("1 of %d %s is usable", len(watched), noun)
	default:
		sentence = fmt.Sprintf("%d of %d %s are usable", usable, len(watched), noun)
	}
	if counts[Unknown] > 0 { // a model that could not be read may well work
		sentence = sentence[:len(sentence)-len("usable")] + "known to be usable"
	}
	if degraded := counts[Degraded]; degraded > 0 {
		sentence = countDegraded(sentence, counts[Healthy], degraded, len(watched), noun)
	}
	if worst.Verdict != Healthy {
		sentence += "; " + worst.condition()
	}
	return worst.Verdict, sentence
}

// countDegraded adds the degraded models to the sentence that counts the usable ones.
func countDegraded(sentence string, usable, degraded, all int, noun string) string {
	verb := "are"
	if degraded == 1 {
		verb = "is"
	}
	switch {
	case usable > 0:
		return fmt.Sprintf("%s and %d %s degraded", sentence, degraded, verb)
	case degraded == 2 && all == 2:
		return fmt.Sprintf("Both %s are degraded", noun)
	case degraded == all:
		return fmt.Sprintf("All %d %s are degraded", all, noun)
	default:
		return fmt.Sprintf("%d of %d %s %s degraded", degraded, all, noun, verb)
	}
}

// degradations has a clause for each cause of a Degraded verdict.
var degradations = map[finding.Code]string{
	finding.RelayLimited:       "is whole only thanks to capped relays",
	finding.PrivateAddressOnly: "is whole only thanks to servers at private addresses",
	finding.CacheFull:          "has no room for a session",
	finding.WrongOutput:        "can give wrong output",
	finding.RouteFailed:        "fails on the route that a client would take",
}

// condition says in a clause what the model's verdict rests on.
func (m *Model) condition() string {
	name := fmt.Sprintf("%.64s", m.ShortName)
	switch {
	case m.Verdict == Healthy:
		return name + " is usable"
	case m.Verdict == Degraded:
		return name + " " + cmp.Or(degradations[m.Cause.Code], "is degraded")
	case len(m.CutOff) > 0:
		return "new clients find no server for " + DescribeBlocks(m.CutOff) + " of " + name
	case m.Cause != nil && m.Cause.Code == finding.ModelMismatch && m.Verdict == Unknown:
		return "the number of blocks of " + name + " is in dispute"
	case m.Cause != nil && m.Cause.Code == finding.ModelMismatch:
		return "no server uses the prefix " + fmt.Sprintf("%.64s", m.Prefix)
	case m.Verdict == Unknown:
		return "no node answered for " + DescribeBlocks(m.Unanswered) + " of " + name
	case m.Count(Online) == 0 && len(m.Unanswered) == 0:
		return name + " has no online server"
	case m.shutOff() != nil:
		return name + " has no server that its users reach for " + DescribeBlocks(m.Missing)
	case m.Inference.Outcome == Failed:
		return name + " has no working server for " + DescribeBlocks(m.Missing)
	}
	return name + " lacks " + DescribeBlocks(m.Missing)
}

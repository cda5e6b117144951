package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
)

// Headline judges the watched models together: the worst of their verdicts, and one sentence without a full stop,
// such as "2 of 3 models are usable; X lacks blocks 40–47". It quotes untrusted names, and ignores the data's age.
func (r *Report) Headline() (Verdict, string) {
	var watched []*Model
	for i := range r.Models {
		if r.Models[i].Watched {
			watched = append(watched, &r.Models[i])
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
	worst := slices.MinFunc(watched, func(a, b *Model) int { return a.Verdict.Compare(b.Verdict) })
	if len(watched) == 1 {
		return worst.Verdict, worst.condition()
	}
	noun := "models"
	if len(watched) < len(r.Models) {
		noun = "official models"
	}
	sentence := countVerdicts(watched, noun)
	if !worst.Verdict.Sound() {
		sentence += "; " + worst.condition()
	}
	return worst.Verdict, sentence
}

// countVerdicts says how many of two or more models are up, and in which way.
func countVerdicts(models []*Model, noun string) string {
	counts := map[Verdict]int{}
	for _, m := range models {
		counts[m.Verdict]++
	}
	words := map[Verdict]string{Healthy: "usable", Unconfirmed: "whole but unconfirmed", Degraded: "degraded"}
	if counts[Unknown] > 0 { // a model that could not be read may well work
		words[Healthy] = "known to be usable"
	}
	var clauses []string
	for _, verdict := range []Verdict{Healthy, Unconfirmed, Degraded} {
		n, verb := counts[verdict], "are"
		if n == 1 {
			verb = "is"
		}
		switch {
		case n == 0:
		case n == len(models) && n == 2:
			return fmt.Sprintf("Both %s are %s", noun, words[verdict])
		case n == len(models):
			return fmt.Sprintf("All %d %s are %s", n, noun, words[verdict])
		case clauses == nil:
			clauses = append(clauses, fmt.Sprintf("%d of %d %s %s %s", n, len(models), noun, verb, words[verdict]))
		default:
			clauses = append(clauses, fmt.Sprintf("%d %s %s", n, verb, words[verdict]))
		}
	}
	switch last := len(clauses) - 1; {
	case last > 0:
		return strings.Join(clauses[:last], ", ") + " and " + clauses[last]
	case last == 0:
		return clauses[0]
	case len(models) == 2:
		return fmt.Sprintf("Neither of the 2 %s is %s", noun, words[Healthy])
	}
	return fmt.Sprintf("None of the %d %s is %s", len(models), noun, words[Healthy])
}

// degradations has a clause for each cause of a Degraded verdict.
var degradations = map[finding.Code]string{
	finding.RelayLimited:       "is whole only thanks to capped relays",
	finding.PrivateAddressOnly: "is whole only thanks to servers at private addresses",
	finding.BlocksMissing:      "is served whole, and not by its blocks",
	finding.SpansDoNotTile:     "is served whole, and not by its blocks",
	finding.CacheFull:          "has no room for a session",
	finding.WrongOutput:        "can give wrong output",
	finding.RouteFailed:        "fails on the route that a client would take",
}

// condition says in a clause what the model's verdict rests on. It begins with the name, so it can also begin a sentence.
func (m *Model) condition() string {
	name := fmt.Sprintf("%.64s", m.ShortName)
	switch m.Verdict {
	case Healthy:
		return name + " is usable"
	case Unconfirmed:
		if m.OnlyWhole() {
			return name + " is served whole from Ollama, and not by blocks"
		}
		return name + " is whole, and no trial has confirmed that it works"
	case Degraded:
		return name + " " + cmp.Or(degradations[m.Cause.Code], "is degraded")
	default:
	}
	concerned := blocks.Describe(m.Cause.Blocks...)
	switch {
	case m.Cause.Code == finding.NewcomersCannotJoin:
		return name + " has no server that new clients find for " + blocks.Describe(m.CutOff...)
	case m.Cause.Case == finding.OtherPrefix:
		return fmt.Sprintf("%s has no server that uses the prefix %.64s", name, m.Prefix)
	case m.Cause.Code == finding.ModelMismatch:
		return name + " has a disputed number of blocks"
	case m.Cause.Code == finding.SpansDoNotTile:
		return name + " has spans that do not meet exactly, so no client gets through " + concerned
	case m.Cause.Code == finding.BlocksUnanswered:
		return name + " is unknown, since no node answered for " + concerned
	case m.Cause.Code == finding.BlocksUnverified:
		return name + " has " + concerned + " only on servers that are not known to work"
	case m.Count(Online) == 0 && len(m.Unanswered) == 0:
		return name + " has no online server"
	case m.Cause.Case == finding.BlocksFailing:
		return name + " has no working server for " + concerned
	}
	return name + " lacks " + concerned
}

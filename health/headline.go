package health

import (
	"fmt"
	"slices"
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
	switch usable := counts[Healthy] + counts[Degraded]; {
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
	if worst.Verdict != Healthy {
		sentence += "; " + worst.condition()
	}
	return worst.Verdict, sentence
}

// condition says in a clause what the model's verdict rests on.
func (m *Model) condition() string {
	name := fmt.Sprintf("%.64s", m.ShortName)
	switch {
	case m.Verdict == Healthy:
		return name + " is usable"
	case m.Verdict == Degraded:
		return name + " is whole only thanks to capped relays"
	case m.Verdict == Unknown:
		return "no node answered for " + DescribeBlocks(m.Unanswered) + " of " + name
	case m.Count(Online) == 0 && len(m.Unanswered) == 0:
		return name + " has no online server"
	}
	return name + " lacks " + DescribeBlocks(m.Missing)
}

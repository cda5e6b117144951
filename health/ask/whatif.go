package ask

import (
	"maps"
	"slices"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// Safety says whether a change can be made.
type Safety string

// The answers to that.
const (
	// Safe means that clients lose nothing but speed and room.
	Safe Safety = "safe"
	// Unsafe means that blocks or an adapter would go missing, a model would be degraded, or new clients could not join.
	Unsafe Safety = "unsafe"
	// Unsure means that too little is known to call it safe.
	Unsure Safety = "unknown"
)

// Judgement is a Safety with the plain sentence that explains it.
type Judgement struct {
	Safety  Safety
	Summary string
	// Remedy says what would make an unsafe change safe.
	Remedy string
}

// gravest returns the first of the gravest.
func gravest(judgements ...Judgement) Judgement {
	order := []Safety{Unsafe, Unsure, Safe}
	return slices.MinFunc(judgements, func(a, b Judgement) int { return slices.Index(order, a.Safety) - slices.Index(order, b.Safety) })
}

// Outcome is what would follow from a change.
type Outcome struct {
	// Judgement is the gravest among the models' and the swarm's own.
	Judgement
	// Models has those that the change touches, also by way of a relay.
	Models []Loss
}

// WhatIf judges the swarm again as a change would leave it, and as it would be while the moved servers reload.
// The answer is never Safe on stale data, or on the word of a server that the last crawl did not confirm.
func WhatIf(r *judge.Report, c Change) Outcome {
	if !r.HasData() {
		return Outcome{Judgement: Judgement{Safety: Unsure, Summary: "No crawl has read the swarm yet."}}
	}
	stopped := setOf(c.leavers())
	leaving := leavingWith(r.Observation(), stopped)
	touched := r.Observation().Only(func(m *seen.ModelReading) bool {
		return (c.Only == "" || c.Only == m.Prefix) && c.touches(r.Model(m.Prefix), leaving)
	})
	during := judge.Assess(touched.Without(stopped).With(c.Added))
	after := during
	if len(c.Moves) > 0 {
		after = judge.Assess(touched.Without(setOf(c.Stop)).With(slices.Concat(c.Added, c.Moves)))
	}

	var result Outcome
	judgements := []Judgement{judgeEntranceWithout(r, stopped)}
	for i := range during.Models {
		prefix := during.Models[i].Prefix
		loss := newLoss(r.Model(prefix), &during.Models[i], after.Model(prefix))
		loss.Judgement = loss.judge(during, leaving, c)
		result.Models, judgements = append(result.Models, loss), append(judgements, loss.Judgement)
	}
	result.Judgement = gravest(judgements...)
	switch {
	case r.Stale():
		result.Doubt("The data is stale. " + r.StaleReason)
	case result.Safety == Safe && len(result.Models) == 1:
		result.Judgement = result.Models[0].Judgement
	}
	return result
}

func (c *Change) touches(m *judge.Model, leaving map[string]bool) bool {
	return m != nil && (slices.ContainsFunc(m.Servers, func(s judge.Server) bool { return leaving[s.PeerID] }) ||
		slices.ContainsFunc(m.WholeModelNodes, func(id string) bool { return leaving[id] }) ||
		slices.ContainsFunc(c.Added, func(span seen.Span) bool { return span.Model == m.Prefix }))
}

// leavingWith returns the stopped peers, and the servers that only they relay.
func leavingWith(o *seen.Observation, stopped map[string]bool) map[string]bool {
	leaving := maps.Clone(stopped)
	for i := range o.Reading.Peers {
		if p := &o.Reading.Peers[i]; p.RelayedOnlyBy(stopped) {
			leaving[p.ID] = true
		}
	}
	return leaving
}

// Doubt withdraws every judgement, for a reason that speaks against the data itself. The figures stay.
func (o *Outcome) Doubt(reason string) {
	o.Judgement = Judgement{Safety: Unsure, Summary: reason}
	for i := range o.Models {
		o.Models[i].Judgement = o.Judgement
	}
}

// judgeEntranceWithout says whether a bootstrap peer that admits new clients would be left.
func judgeEntranceWithout(r *judge.Report, stopped map[string]bool) Judgement {
	leaves := func(b judge.Bootstrap) bool { return stopped[b.PeerID] && b.Online }
	stays := func(b judge.Bootstrap) bool {
		faulty := func(f finding.Finding) bool { return f.Severity != finding.Info }
		return !stopped[b.PeerID] && b.Online && !slices.ContainsFunc(r.BootstrapFindings(b.PeerID), faulty)
	}
	if slices.ContainsFunc(r.Bootstrap, leaves) && !slices.ContainsFunc(r.Bootstrap, stays) {
		return Judgement{
			Safety: Unsafe, Summary: "No sound bootstrap peer would be left, so new clients could not join.",
			Remedy: "It would be safe with another bootstrap peer that clients and the monitor have among their initial peers.",
		}
	}
	return Judgement{Safety: Safe, Summary: "No model would lose a block."}
}

// SoleModel returns the model that a question is about if it names none: the only watched one, or else nil.
func SoleModel(r *judge.Report) *judge.Model {
	var sole *judge.Model
	for i := range r.Models {
		if m := &r.Models[i]; m.Watched {
			if sole != nil {
				return nil
			}
			sole = m
		}
	}
	return sole
}

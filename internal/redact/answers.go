package redact

import (
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/doctor"
	"github.com/swarmvitals/swarmvitals/internal/whatif"
)

// Diagnosis returns what may be seen of a check.
func (p Policy) Diagnosis(d doctor.Diagnosis) doctor.Diagnosis {
	d.From, d.Remark = p.Text(d.From), p.Text(d.Remark)
	d.Obstacle = optional(d.Obstacle, p.Finding)
	d.Findings = p.Findings(d.Findings)
	d.Steps = each(d.Steps, p.Step)
	return d
}

// Step returns what may be seen of one step of a check.
func (p Policy) Step(s doctor.Step) doctor.Step {
	s.Address, s.Detail = private(p, s.Address), private(p, s.Detail)
	s.Summary = p.Text(s.Summary)
	return s
}

// WhatIf returns what may be seen of an answer from a Report of this policy. Its sentences come from the whole Observation.
func (p Policy) WhatIf(a whatif.Answer) whatif.Answer {
	variant := func(v judge.Variant) judge.Variant {
		v.Value = p.version(v.Value)
		return v
	}
	a.Summary, a.Remedy = p.Text(a.Summary), p.Text(a.Remedy)
	a.Models = each(a.Models, func(e whatif.Effect) whatif.Effect {
		e.Name, e.Summary = p.Text(e.Name), p.Text(e.Summary)
		e.Adapters = each(e.Adapters, func(a whatif.AdapterLoss) whatif.AdapterLoss {
			a.Name = p.Text(a.Name)
			return a
		})
		e.Versions, e.Precisions = each(e.Versions, variant), each(e.Precisions, variant)
		return e
	})
	return a
}

package dashboard

import (
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/whatif"
	"github.com/swarmvitals/swarmvitals/templates"
)

// whatIf answers the form on a model's page. A name that is not found is no error of the request: it may be half typed.
func (v visit) whatIf(m *judge.Model, typed templates.ModelQuery) templates.WhatIf {
	named := typed.Stop+typed.Add+typed.Move != ""
	if !named && typed.All != "true" {
		return templates.WhatIf{}
	}
	answer, err := v.view.WhatIf(whatif.Question{
		Servers: []string{typed.Stop}, All: !named, Add: []string{typed.Add}, Move: []string{typed.Move}, About: m.Prefix,
	}, time.Time{})
	if err != nil {
		return templates.WhatIf{Refusal: err.Error()}
	}
	// The page's own model comes first. The answer's list is shared with other requests.
	if i := slices.IndexFunc(answer.Models, func(e whatif.Effect) bool { return e.Prefix == m.Prefix }); i > 0 {
		answer.Models = slices.Concat(answer.Models[i:i+1], answer.Models[:i], answer.Models[i+1:])
	}
	return templates.WhatIf{Answer: &answer}
}

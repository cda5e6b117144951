package dashboard

import (
	"net/http"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/internal/whatif"
	"github.com/swarmvitals/swarmvitals/templates"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

var stopParam = httpx.Param{Name: "stop"}

var errLongList = httpx.Refuse(http.StatusBadRequest, "That list of servers is too long. It can have %d bytes.", whatif.MaxBytes)

// whatIf answers the form on a model's page. A name that is not found is no error of the request: it may be half typed.
func (v visit) whatIf(m *health.Model, typed string) templates.WhatIf {
	if typed == "" {
		return templates.WhatIf{}
	}
	answer, err := v.view.WhatIf(whatif.Question{Servers: []string{typed}}, time.Time{})
	if err != nil {
		return templates.WhatIf{Refusal: err.Error()}
	}
	// The page's own model comes first. The answer's list is shared with other requests.
	if i := slices.IndexFunc(answer.Models, func(e whatif.Effect) bool { return e.Prefix == m.Prefix }); i > 0 {
		answer.Models = slices.Concat(answer.Models[i:i+1], answer.Models[:i], answer.Models[i+1:])
	}
	return templates.WhatIf{Answer: &answer}
}

package site

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/swarmvitals/swarmvitals/health/ask"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

// Joiner returns what the operator puts into commands and snippets.
func (s *Site) Joiner() ask.Operator {
	return ask.Operator{InitialPeers: s.JoinPeers, Flags: s.JoinFlags}
}

// Plan returns a model's plan, which is worked out once for each publication.
func (s *Site) Plan(v *View, m *judge.Model) (ask.Plan, error) {
	// Pages can withhold more names than the API.
	key := httpx.Key{Route: "plan", Name: m.Prefix, Query: strconv.FormatBool(v.Policy.HideNames)}
	return httpx.Keep(v.Cache, key, func() (ask.Plan, error) {
		return ask.PlanFor(m, s.Joiner())
	})
}

// Unanswerable turns an error of package ask into a Problem.
func Unanswerable(err error) error {
	const refusal = "That cannot be answered: %v."
	if errors.Is(err, ask.ErrUnknown) {
		return httpx.Refuse(http.StatusServiceUnavailable, refusal, err).RetryAfter(15 * time.Second)
	}
	return httpx.Refuse(http.StatusBadRequest, refusal, err)
}

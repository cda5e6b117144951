package site

import (
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/internal/resolve"
	"github.com/swarmvitals/swarmvitals/internal/whatif"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

// CrawlBegan returns when the last good crawl began. Nothing that the view shows of it was seen earlier.
func (v *View) CrawlBegan() time.Time { return v.Report.UpdatedAt.Add(-v.Report.Cost.Duration) }

// WhatIf says whether servers can be stopped. The answer is unknown unless the crawl began at since or later.
// Its error is a Problem.
func (v *View) WhatIf(q whatif.Question, since time.Time) (whatif.Answer, error) {
	if err := q.Check(); err != nil {
		return whatif.Answer{}, httpx.Refuse(http.StatusBadRequest, "That cannot be answered: %v.", err)
	}
	switch {
	case !v.Report.HasData():
		return whatif.Answer{}, v.Unusable()
	case v.Status.Source == monitor.Replay:
		q.Doubt = "This is a saved crawl, not the swarm as it is now."
	case v.CrawlBegan().Before(since):
		q.Doubt = "The last crawl began before the time that was asked for."
	}
	// Pages can withhold more names than the API, and then find fewer.
	key := httpx.Key{Route: "what if", Query: fmt.Sprintf("%#v %t", q, v.Policy.HideNames)}
	q.Roster = v.roster
	answer, err := httpx.Keep(v.Cache, key, func() (whatif.Answer, error) {
		// New questions take turns, so that a crowd of them cannot starve the crawl.
		turn, _ := httpx.Keep(v.Cache, httpx.Key{Route: "what if's turn"}, func() (*sync.Mutex, error) { return new(sync.Mutex), nil })
		turn.Lock()
		defer turn.Unlock()
		answer, err := whatif.Ask(v.Report, q)
		return v.Policy.WhatIf(answer), err
	})
	if _, unnamed := errors.AsType[*resolve.Refusal](err); unnamed {
		return answer, httpx.Refuse(http.StatusNotFound, "That cannot be answered, since %v.", err)
	}
	if err != nil {
		return answer, Unanswerable(err)
	}
	return answer, nil
}

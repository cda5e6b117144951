package site

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/event"
	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/resolve"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/when"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

// EventParams are what Events reads.
var EventParams = slices.Concat(ServersParams, []httpx.Param{
	{Name: "model", Doc: "A model's name or DHT prefix, in the swarm or the fleet."},
	{Name: "backend", Doc: "A backend's name or hash."},
	{Name: "endpoint", Doc: "An endpoint's name or ID. Its containers' events are included."},
	{Name: "kind", Doc: "Kinds of event, separated by commas. All those of the swarm are swarm, and of the fleet, fleet.", Repeats: true},
	{Name: "since", Doc: "The earliest time to include: " + when.PastForms + "."},
	{Name: "until", Doc: "The earliest time to leave out, in the same forms."},
	limitParam, cursorParam,
})

var (
	limitParam  = httpx.Param{Name: "limit", Doc: fmt.Sprintf("From 1 to %d; %d by default.", history.MaxLimit, history.DefaultLimit), Integer: true}
	cursorParam = httpx.Param{Name: "cursor", Doc: "The next of the page before."}
)

// eventFilter reads EventParams. Its errors are problems.
func (s *Site) eventFilter(r *http.Request) (f history.Filter, err error) {
	f.Cursor = httpx.Query(r, "cursor")
	known := event.Kinds(subject.Swarm, subject.Fleet)
	for _, typed := range httpx.SplitList(r.URL.Query()["kind"]) {
		name := strings.ToLower(typed)
		kinds := event.Kinds(subject.Source(name))
		if slices.Contains(known, subject.EventKind(name)) {
			kinds = append(kinds, subject.EventKind(name))
		}
		if len(kinds) == 0 {
			return f, httpx.Refuse(http.StatusBadRequest, "There is no kind of event %.64q. The kinds are %v.", typed, known)
		}
		f.Kinds = append(f.Kinds, kinds...)
	}
	if f.Since, f.Until, err = askedTimes(r); err != nil {
		return f, err
	}
	if f.Limit, err = httpx.QueryInt(r, "limit", 1, history.MaxLimit, history.DefaultLimit); err != nil {
		return f, err
	}
	if f.Model, err = s.askedEventModel(r); err != nil {
		return f, err
	}
	f.Members, err = s.askedMembers(r)
	return f, err
}

// askedEventModel returns the model that the request names, as events have it.
func (s *Site) askedEventModel(r *http.Request) (string, error) {
	typed := httpx.Query(r, "model")
	if typed == "" {
		return "", nil
	}
	found, err := s.Find(r, typed, subject.ModelKind, subject.FleetModelKind)
	if err != nil {
		return "", err
	}
	// The fleet can serve a model under the name of one in the swarm.
	if slices.Contains(resolve.IDs(found), typed) {
		return typed, nil
	}
	one, err := resolve.New(found).One(typed, found[0].Kind)
	return one.ID, nameProblem(err)
}

// askedMembers returns the IDs of the peer, backend or endpoint that the request names, if it names one.
func (s *Site) askedMembers(r *http.Request) ([]string, error) {
	peer, backend, endpoint := AskedPeer(r), httpx.Query(r, "backend"), httpx.Query(r, "endpoint")
	kinds, typed := []subject.Kind{subject.BackendKind}, cmp.Or(peer, backend, endpoint)
	switch {
	case typed == "":
		return nil, nil
	case refuseTwoPeers(r) != nil:
		return nil, refuseTwoPeers(r)
	case typed != peer+backend+endpoint:
		return nil, httpx.Refuse(http.StatusBadRequest, "No event is of two of them. Give only one of peer, backend and endpoint.")
	case peer != "":
		kinds = []subject.Kind{subject.PeerKind, subject.BootstrapKind}
	case endpoint != "":
		kinds = []subject.Kind{subject.EndpointKind}
	}
	found, err := s.Find(r, typed, kinds...)
	if err != nil {
		return nil, err
	}
	ids := resolve.IDs(found)
	if peer == "" && found[0].Name != "" { // the oldest events have only the name
		ids = append(ids, found[0].Name)
	}
	return ids, nil
}

// Events returns the page of events that the request asks for, and the cursor of the next. Its errors are problems.
func (s *Site) Events(r *http.Request) (events []event.Told, next string, err error) {
	filter, err := s.eventFilter(r)
	if problem, ok := errors.AsType[*httpx.Problem](err); ok && problem.Status == http.StatusNotFound { // the log exists, and the filter is at fault
		err = httpx.Refuse(http.StatusBadRequest, "%s", problem.Detail)
	}
	if err != nil {
		return nil, "", err
	}
	page, err := s.History.Events(r.Context(), filter)
	return event.Tell(s.View().OnPages().Policy, page.Events...), page.Next, HistoryProblem(err)
}

// HistoryProblem keeps a database's own words, which can name its host, from visitors.
func HistoryProblem(err error) error {
	switch {
	case errors.Is(err, history.ErrBadCursor):
		return httpx.Refuse(http.StatusBadRequest, "The cursor is not one that an earlier page gave. Start again without it.")
	case errors.Is(err, history.ErrUnavailable):
		return httpx.Refuse(http.StatusServiceUnavailable, "The history database is not available. Live data is not affected.").RetryAfter(15 * time.Second)
	}
	return err
}

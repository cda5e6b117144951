package site

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/event"
	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/redact"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

// EventParams are what Events reads.
var EventParams = []httpx.Param{
	{Name: "model", Doc: "A DHT prefix, or the name of a fleet's model."},
	{Name: "peer", Doc: "A peer ID."},
	{Name: "peer_id", Doc: "The same as peer."},
	{Name: "kind", Doc: "Kinds of event, separated by commas.", Repeats: true},
	{Name: "since", Doc: "The earliest time to include: " + httpx.TimeForms + "."},
	{Name: "until", Doc: "The earliest time to leave out, in the same forms."},
	{Name: "limit", Doc: fmt.Sprintf("From 1 to %d; %d by default.", history.MaxLimit, history.DefaultLimit), Integer: true},
	{Name: "cursor", Doc: "The next of the page before."},
}

// eventFilter reads EventParams. Its errors are problems.
func eventFilter(r *http.Request) (history.Filter, error) {
	f := history.Filter{Model: httpx.Query(r, "model"), Cursor: httpx.Query(r, "cursor")}
	var ok bool
	if typed := AskedPeer(r); typed != "" {
		if f.PeerID, ok = ParsePeerID(typed); !ok {
			return f, ErrBadPeerID
		}
	}
	for _, typed := range httpx.SplitList(r.URL.Query()["kind"]) {
		kind := event.Kind(strings.ToLower(typed))
		if !slices.Contains(event.Kinds(), kind) {
			return f, httpx.Refuse(http.StatusBadRequest, "There is no kind of event %.64q. The kinds are %v.", typed, event.Kinds())
		}
		f.Kinds = append(f.Kinds, kind)
	}
	if f.Since, ok = httpx.ParseTime(httpx.Query(r, "since")); !ok {
		return f, httpx.Refuse(http.StatusBadRequest, "The value of since is not a time. Give %s.", httpx.TimeForms)
	}
	if f.Until, ok = httpx.ParseTime(httpx.Query(r, "until")); !ok {
		return f, httpx.Refuse(http.StatusBadRequest, "The value of until is not a time. Give %s.", httpx.TimeForms)
	}
	if typed := httpx.Query(r, "limit"); typed != "" {
		if f.Limit, _ = strconv.Atoi(typed); f.Limit < 1 || f.Limit > history.MaxLimit {
			return f, httpx.Refuse(http.StatusBadRequest, "The limit must be a whole number from 1 to %d.", history.MaxLimit)
		}
	}
	return f, nil
}

// AskedPeer also takes the name that replies use, since an ignored filter would give wrong answers silently.
func AskedPeer(r *http.Request) string {
	return cmp.Or(httpx.Query(r, "peer"), httpx.Query(r, "peer_id"))
}

// Events returns the page of events that the request asks for, redacted. Its errors are problems.
func (s *Site) Events(r *http.Request) (history.Page, error) {
	filter, err := eventFilter(r)
	if err != nil {
		return history.Page{}, err
	}
	page, err := s.History.Events(r.Context(), filter)
	page.Events = redact.Apply(s.View().OnPages().Policy, page.Events)
	return page, HistoryProblem(err)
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

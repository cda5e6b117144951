package site

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/when"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

// WindowParam chooses a usual length of time.
var WindowParam = httpx.Param{
	Name: "window", Doc: "The length of the period, in place of since.",
	OneOf: httpx.Each(history.Windows(), func(w *history.Window) string { return string(*w) }),
}

// PeriodParams are what AskedPeriod reads.
var PeriodParams = []httpx.Param{
	WindowParam,
	{Name: "since", Doc: "The start of the period: " + when.PastForms + "."},
	{Name: "until", Doc: "Its end, in the same forms. It is now by default, and at the latest."},
}

// askedTimes reads since and until, either of which can be zero.
func askedTimes(r *http.Request) (since, until time.Time, err error) {
	since, sinceErr := AskedTime(r, "since")
	until, untilErr := AskedTime(r, "until")
	return since, until, cmp.Or(sinceErr, untilErr)
}

// RefuseEmptyPeriod returns a problem if since and until are given and leave no time between them.
func RefuseEmptyPeriod(r *http.Request) error {
	if since, until, err := askedTimes(r); err == nil && !since.IsZero() && !until.IsZero() && !since.Before(until) {
		return httpx.Refuse(http.StatusBadRequest, "The period is empty. Its start, since, must be before its end, until, which is not included.")
	}
	return nil
}

// AskedPeriod reads PeriodParams. A period with no start has the usual window, or if that is empty, goes back as far as the history.
func (s *Site) AskedPeriod(r *http.Request, usual history.Window) (history.Period, error) {
	since, until, err := askedTimes(r)
	err = cmp.Or(err, RefuseEmptyPeriod(r))
	if now := time.Now(); until.IsZero() || until.After(now) {
		until = now
	}
	window := history.Window(strings.ToLower(httpx.Query(r, "window")))
	switch {
	case err != nil:
		return history.Period{}, err
	case !since.IsZero() && window != "":
		return history.Period{}, httpx.Refuse(http.StatusBadRequest, "A period has one start. Give window or since, and not both.")
	case until.UnixMilli() <= 0 || !since.IsZero() && since.UnixMilli() < 0:
		return history.Period{}, httpx.Refuse(http.StatusBadRequest, "The period is too long ago. Give since and until from 1970 on.")
	case since.UnixMilli() >= until.UnixMilli():
		return history.Period{}, httpx.Refuse(http.StatusBadRequest, "The period has not begun. The value of since is in the future.")
	case since.IsZero() && cmp.Or(window, usual) != "":
		return cmp.Or(window, usual).Ending(until), nil
	case since.IsZero():
		since = until.Add(-s.History.Retention())
	}
	return history.Period{Since: since.UTC(), Until: until.UTC()}, nil
}

// SubjectParams are what AskedSubject and askedSubjects read.
var SubjectParams = slices.Concat(ServersParams, []httpx.Param{
	{Name: "model", Doc: "A model's name or DHT prefix."},
	{Name: "bootstrap", Doc: "An initial peer's ID or short ID."},
	{Name: "backend", Doc: "A backend's name or hash."},
	{Name: "endpoint", Doc: "An endpoint's name or ID."},
})

// ErrOneSubject refuses a request that does not name exactly one subject.
var ErrOneSubject = httpx.Refuse(http.StatusBadRequest, "Give exactly one of model, peer, bootstrap, backend and endpoint.")

// askedName returns the kind and the text of the subject that the request names. The text is empty if it names none.
func askedName(r *http.Request) (kind subject.Kind, typed string, err error) {
	for each, text := range map[subject.Kind]string{
		subject.ModelKind: httpx.Query(r, "model"), subject.PeerKind: AskedPeer(r), subject.BootstrapKind: httpx.Query(r, "bootstrap"),
		subject.BackendKind: httpx.Query(r, "backend"), subject.EndpointKind: httpx.Query(r, "endpoint"),
	} {
		if text != "" && typed != "" {
			return "", "", ErrOneSubject
		} else if text != "" {
			kind, typed = each, text
		}
	}
	return kind, typed, refuseTwoPeers(r)
}

// AskedSubject returns the subject that the request names, and the zero value if it names none.
func (s *Site) AskedSubject(r *http.Request) (subject.Subject, error) {
	kind, typed, err := askedName(r)
	if typed == "" || err != nil {
		return subject.Subject{}, err
	}
	found, err := s.FindOne(r, typed, kind)
	return found.Subject, err
}

// askedSubjects is AskedSubject for a list, where a name stands for all that have had it. They are of one kind.
func (s *Site) askedSubjects(r *http.Request) ([]subject.Subject, error) {
	kind, typed, err := askedName(r)
	if typed == "" || err != nil {
		return nil, err
	}
	found, err := s.Find(r, typed, kind)
	if len(found) > history.MaxLimit {
		return nil, httpx.Refuse(http.StatusBadRequest, "That stands for %d subjects, and the limit is %d.", len(found), history.MaxLimit)
	}
	return httpx.Each(found, func(e *subject.Entry) subject.Subject { return e.Subject }), err
}

package site

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/subject"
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
	{Name: "since", Doc: "The start of the period: " + httpx.TimeForms + "."},
	{Name: "until", Doc: "Its end, in the same forms. It is now by default, and at the latest."},
}

// askedTimes reads since and until, either of which can be zero.
func askedTimes(r *http.Request) (since, until time.Time, err error) {
	since, sinceOK := httpx.ParseTime(httpx.Query(r, "since"))
	until, untilOK := httpx.ParseTime(httpx.Query(r, "until"))
	switch {
	case !sinceOK:
		err = httpx.Refuse(http.StatusBadRequest, "The value of since is not a time. Give %s.", httpx.TimeForms)
	case !untilOK:
		err = httpx.Refuse(http.StatusBadRequest, "The value of until is not a time. Give %s.", httpx.TimeForms)
	}
	return since, until, err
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

// AskedPeer also takes the name that replies use, since an ignored filter would give wrong answers silently.
func AskedPeer(r *http.Request) string {
	return cmp.Or(httpx.Query(r, "peer"), httpx.Query(r, "peer_id"))
}

// SubjectParams are what AskedSubject reads.
var SubjectParams = []httpx.Param{
	{Name: "model", Doc: "A DHT prefix."},
	{Name: "peer", Doc: "A server's peer ID, short ID or public name."},
	{Name: "peer_id", Doc: "The same as peer."},
	{Name: "bootstrap", Doc: "An initial peer's ID or short ID."},
	{Name: "backend", Doc: "A backend's name or hash."},
}

// ErrOneSubject refuses a request that does not name exactly one subject.
var ErrOneSubject = httpx.Refuse(http.StatusBadRequest, "Give exactly one of model, peer, bootstrap and backend.")

// AskedSubject returns the subject that the request names, and the zero value if it names none.
func (s *Site) AskedSubject(r *http.Request) (asked subject.Subject, err error) {
	for kind, typed := range map[subject.Kind]string{
		subject.ModelKind: httpx.Query(r, "model"), subject.PeerKind: AskedPeer(r),
		subject.BootstrapKind: httpx.Query(r, "bootstrap"), subject.BackendKind: httpx.Query(r, "backend"),
	} {
		if typed != "" && asked.ID != "" {
			return asked, ErrOneSubject
		} else if typed != "" {
			asked = subject.Subject{Kind: kind, ID: typed}
		}
	}
	var ids []string
	switch asked.Kind {
	case subject.PeerKind, subject.BootstrapKind:
		ids, err = s.findPeers(r.Context(), asked.ID)
	case subject.BackendKind:
		ids, err = s.findInFleet(r.Context(), asked.Kind, asked.ID)
	default:
	}
	if len(ids) > 1 {
		return asked, httpx.Refuse(http.StatusBadRequest, "%.64q stands for %d IDs. Give one of them, such as %s.",
			asked.ID, len(ids), strings.Join(ids[:min(len(ids), 3)], " or "))
	} else if len(ids) == 1 {
		asked.ID = ids[0]
	}
	return asked, err
}

// copiedShortID finds the end of a peer ID in what is copied from a page: …abcdef, name …abcdef or “name” (…abcdef).
var copiedShortID = regexp.MustCompile(`(?:…|\.\.\.)\s*([0-9A-Za-z]{4,})\)?$`)

// findPeers returns the IDs of the present and departed peers that a visitor can mean by an ID, its end or a public name.
// A name that the pages withhold matches nothing, or the filter would spell it out.
func (s *Site) findPeers(ctx context.Context, typed string) ([]string, error) {
	const shortestID, shortestEnd = 46, 4 // some short names, such as 11, also decode as an ID
	if id, ok := ParsePeerID(typed); ok && len(id) >= shortestID {
		return []string{id}, nil
	}
	wanted := strings.Trim(typed, `“”"`)
	if copied := copiedShortID.FindStringSubmatch(typed); copied != nil {
		wanted = copied[1]
	}
	var ids []string
	consider := func(id, name string) {
		isEnd := len(wanted) >= shortestEnd && strings.HasSuffix(strings.ToLower(id), strings.ToLower(wanted))
		isName := name != "" && strings.EqualFold(strings.Join(strings.Fields(name), " "), strings.Join(strings.Fields(wanted), " "))
		if (isEnd || isName) && len(ids) < history.MaxLimit && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	v := s.View().OnPages()
	for i := range v.Report.Peers {
		consider(v.Report.Peers[i].ID, v.Report.Peers[i].Name)
	}
	known, err := s.History.SearchPeers(ctx, wanted, history.MaxLimit)
	for _, peer := range known {
		consider(peer.ID, v.Policy.KnownPeer(peer).Name)
	}
	if err == nil && len(ids) == 0 {
		return nil, httpx.Refuse(http.StatusBadRequest, "%.64q is not a peer ID, and no known server has it as its whole name or as the end of its ID.", typed)
	}
	return ids, HistoryProblem(err)
}

// findInFleet returns the IDs of the backends or endpoints that have this ID or name: the present ones, or else all that ever had.
// Endpoints share a name as replicas, so the departed ones always count.
func (s *Site) findInFleet(ctx context.Context, kind subject.Kind, typed string) (ids []string, err error) {
	if f := s.FleetView().Report; f != nil {
		for _, b := range f.Backends {
			if kind == subject.BackendKind && (b.Hash == typed || slices.Contains(b.Hashes, typed) || strings.EqualFold(b.Name, typed)) {
				return []string{b.Hash}, nil
			}
		}
		for _, e := range slices.Concat(f.Endpoints, f.Down) {
			if kind == subject.EndpointKind && (e.ID == typed || strings.EqualFold(e.Name, typed)) {
				ids = append(ids, e.ID)
			}
		}
	}
	known, err := s.History.IDsOf(ctx, kind, typed)
	return slices.Compact(slices.Sorted(slices.Values(append(ids, known...)))), HistoryProblem(err)
}

// OnShow reports whether a subject is in the present Reports.
func (s *Site) OnShow(asked subject.Subject) bool {
	report := s.View().Report
	switch asked.Kind {
	case subject.ModelKind:
		return report.Model(asked.ID) != nil
	case subject.PeerKind:
		return report.Peer(asked.ID) != nil
	case subject.BootstrapKind:
		return slices.ContainsFunc(report.Bootstrap, func(b health.Bootstrap) bool { return b.PeerID == asked.ID })
	default:
		return slices.ContainsFunc(cmp.Or(s.FleetView().Report, &fleet.Report{}).Backends, func(b fleet.Backend) bool { return b.Hash == asked.ID })
	}
}

package web

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/event"
	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/templates"
)

const typeAtom = "application/atom+xml; charset=utf-8"

const timeForms = "a time such as 2026-01-31T03:10:00Z or 2026-01-31 (UTC unless it says otherwise), Unix seconds, or an age such as 90m or 7d"

var eventParams = []param{
	{name: "model", doc: "A DHT prefix, or the name of a fleet's model."},
	{name: "peer", doc: "A peer ID."},
	{name: "kind", doc: "Kinds of event, separated by commas."},
	{name: "since", doc: "The earliest time to include: " + timeForms + "."},
	{name: "until", doc: "The earliest time to leave out, in the same forms."},
	{name: "limit", doc: fmt.Sprintf("From 1 to %d; %d by default.", history.MaxLimit, history.DefaultLimit), integer: true},
	{name: "cursor", doc: "The next of the page before."},
}

// eventFilter reads eventParams. Its errors are problems.
func eventFilter(r *http.Request) (history.Filter, error) {
	f := history.Filter{Model: query(r, "model"), Cursor: query(r, "cursor")}
	var ok bool
	if typed := askedPeer(r); typed != "" {
		if f.PeerID, ok = parsePeerID(typed); !ok {
			return f, errBadPeerID
		}
	}
	for _, typed := range splitList(r.URL.Query()["kind"]) {
		kind := event.Kind(strings.ToLower(typed))
		if !slices.Contains(event.Kinds(), kind) {
			return f, refuse(http.StatusBadRequest, "There is no kind of event %.64q. The kinds are %v.", typed, event.Kinds())
		}
		f.Kinds = append(f.Kinds, kind)
	}
	if f.Since, ok = parseTime(query(r, "since")); !ok {
		return f, refuse(http.StatusBadRequest, "The value of since is not a time. Give %s.", timeForms)
	}
	if f.Until, ok = parseTime(query(r, "until")); !ok {
		return f, refuse(http.StatusBadRequest, "The value of until is not a time. Give %s.", timeForms)
	}
	if typed := query(r, "limit"); typed != "" {
		if f.Limit, _ = strconv.Atoi(typed); f.Limit < 1 || f.Limit > history.MaxLimit {
			return f, refuse(http.StatusBadRequest, "The limit must be a whole number from 1 to %d.", history.MaxLimit)
		}
	}
	return f, nil
}

// parseTime reads timeForms. Empty text is the zero time.
func parseTime(typed string) (t time.Time, ok bool) {
	const latest = 1e11 // seconds; a later time was meant as milliseconds
	if typed == "" {
		return t, true
	}
	if seconds, err := strconv.ParseFloat(typed, 64); err == nil {
		return time.UnixMilli(int64(seconds * 1000)), seconds >= 0 && seconds < latest
	}
	age := strings.ToLower(typed)
	if days, err := strconv.ParseUint(strings.TrimSuffix(age, "d"), 10, 16); err == nil {
		age = fmt.Sprint(24*days, "h")
	}
	if duration, err := time.ParseDuration(age); err == nil {
		return time.Now().Add(-duration.Abs()), true
	}
	// A space after the date stands for T, and a later one for the + that a query turns into a space.
	text := strings.ToUpper(typed)
	if date, clock, _ := strings.Cut(text, " "); len(date) == len(time.DateOnly) && clock != "" {
		text = date + "T" + clock
	}
	text = strings.ReplaceAll(text, " ", "+")
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return t, false
}

// events returns the page of events that the request asks for, redacted. Its errors are problems.
func (s *Server) events(r *http.Request) (history.Page, error) {
	filter, err := eventFilter(r)
	if err != nil {
		return history.Page{}, err
	}
	page, err := s.opts.History.Events(r.Context(), filter)
	page.Events = edited(page.Events, s.prepareEvent)
	return page, historyProblem(err)
}

type eventsReply struct {
	Events []loggedEvent  `json:"events" doc:"The newest first."`
	Next   *string        `json:"next" doc:"The cursor of the following page; null on the last."`
	Source monitor.Source `json:"source" enum:"live,demo,replay"`
}

type loggedEvent struct {
	ID      int64      `json:"id"`
	Time    time.Time  `json:"time"`
	Kind    event.Kind `json:"kind"`
	Model   string     `json:"model" doc:"Empty when no one model is concerned."`
	PeerID  string     `json:"peer_id" doc:"For model_broken, the departure that broke it. Empty when no peer is concerned."`
	Summary string     `json:"summary"`
}

func (s *Server) getEvents(w http.ResponseWriter, r *http.Request) error {
	page, err := s.events(r)
	if err != nil {
		return err
	}
	reply := eventsReply{Source: s.view().status.Source, Events: each(page.Events, func(e *event.Event) loggedEvent {
		return loggedEvent{e.ID, e.Time, e.Kind, e.Model, e.PeerID, e.Summary}
	})}
	if page.Next != "" {
		reply.Next = &page.Next
	}
	return serveOnce(w, r, reply)
}

type atomFeed struct {
	XMLName xml.Name    `xml:"http://www.w3.org/2005/Atom feed"`
	ID      string      `xml:"id"`
	Title   string      `xml:"title"`
	Updated time.Time   `xml:"updated"`
	Author  string      `xml:"author>name"`
	Links   []atomLink  `xml:"link"`
	Entries []atomEntry `xml:"entry"`
}

type atomLink struct {
	Rel  string `xml:"rel,attr"`
	Href string `xml:"href,attr"`
}

type atomEntry struct {
	ID       string    `xml:"id"`
	Title    string    `xml:"title"`
	Updated  time.Time `xml:"updated"`
	Link     atomLink  `xml:"link"`
	Category struct {
		Term event.Kind `xml:"term,attr"`
	} `xml:"category"`
	Content string `xml:"content"`
}

func (s *Server) getFeed(w http.ResponseWriter, r *http.Request) error {
	page, err := s.events(r)
	if err != nil {
		return err
	}
	site, filters := s.siteURL(r), ""
	if r.URL.RawQuery != "" {
		filters = "?" + r.URL.Query().Encode()
	}
	self := site + "/events.atom" + filters
	feed := atomFeed{
		ID: self, Title: s.opts.Title + " events", Author: s.opts.Title, Updated: time.Unix(0, 0).UTC(),
		Links:   []atomLink{{"self", self}, {"alternate", site + "/events" + filters}},
		Entries: each(page.Events, func(e *event.Event) atomEntry { return newAtomEntry(site, e) }),
	}
	if len(feed.Entries) > 0 {
		feed.Updated = feed.Entries[0].Updated
	}
	if source := s.view().status.Source; source != monitor.Live {
		feed.Title += " (" + string(source) + ")"
	}
	content, err := xml.MarshalIndent(feed, "", " ")
	if err == nil {
		newBody(typeAtom, append([]byte(xml.Header), content...)).ServeHTTP(w, r)
	}
	return err
}

func newAtomEntry(site string, e *event.Event) atomEntry {
	about := url.Values{"model": {e.Model}}
	if e.Model == "" {
		about = url.Values{"peer": {e.PeerID}}
	}
	link := site + "/events"
	if cmp.Or(e.Model, e.PeerID) != "" {
		link += "?" + about.Encode()
	}
	summary := templates.Plain(e.Summary)
	entry := atomEntry{
		// The time keeps an ID from coming back when the database is started afresh.
		ID:    fmt.Sprintf("%s/events#%d-%d", site, e.Time.UnixMilli(), e.ID),
		Title: summary, Content: summary, Updated: e.Time.UTC(), Link: atomLink{"alternate", link},
	}
	entry.Category.Term = e.Kind
	return entry
}

package apiv2

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/event"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/internal/sanitize"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

func (s *api) feedRoutes() []httpx.Route {
	return []httpx.Route{{
		Path: "/events.atom", Handle: s.getFeed, Absent: s.NeedsHistory(),
		ID: "getFeed", Summary: "The same as an Atom feed",
		Params: site.EventParams, ContentType: typeAtom, Refusals: []int{400, 503},
	}}
}

const typeAtom = "application/atom+xml; charset=utf-8"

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
		Term subject.EventKind `xml:"term,attr"`
	} `xml:"category"`
	Content string `xml:"content"`
}

func (s *api) getFeed(w http.ResponseWriter, r *http.Request) error {
	events, _, err := s.Events(r)
	if err != nil {
		return err
	}
	home, filters := s.URL(r), ""
	if r.URL.RawQuery != "" {
		filters = "?" + r.URL.Query().Encode()
	}
	self := home + "/events.atom" + filters
	feed := atomFeed{
		ID: self, Title: s.Title + " events", Author: s.Title, Updated: time.Unix(0, 0).UTC(),
		Links:   []atomLink{{"self", self}, {"alternate", home + "/events" + filters}},
		Entries: httpx.Each(events, func(e *event.Told) atomEntry { return newAtomEntry(home, e) }),
	}
	if len(feed.Entries) > 0 {
		feed.Updated = feed.Entries[0].Updated
	}
	if source := s.View().Status.Source; source != monitor.Live {
		feed.Title += " (" + string(source) + ")"
	}
	content, err := xml.MarshalIndent(feed, "", " ")
	if err == nil {
		httpx.NewBody(typeAtom, append([]byte(xml.Header), content...)).ServeHTTP(w, r)
	}
	return err
}

func newAtomEntry(home string, e *event.Told) atomEntry {
	about := url.Values{"model": {e.Model}}
	if e.Model == "" {
		about = url.Values{"peer": {e.PeerID()}}
	}
	link := home + "/events"
	if cmp.Or(e.Model, e.PeerID()) != "" {
		link += "?" + about.Encode()
	}
	summary := sanitize.Text(e.Summary)
	entry := atomEntry{
		// The time keeps an ID from coming back when the database is started afresh.
		ID:    fmt.Sprintf("%s/events#%d-%d", home, e.Time.UnixMilli(), e.ID),
		Title: summary, Content: summary, Updated: e.Time.UTC(), Link: atomLink{"alternate", link},
	}
	entry.Category.Term = e.Kind
	return entry
}

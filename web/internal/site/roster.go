package site

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/swarmvitals/swarmvitals/internal/roster"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

// ServersParams are the ways to name some servers, which AskedPeer reads.
var ServersParams = []httpx.Param{
	{Name: "peer", Doc: "A server's peer ID, short ID or public name. A name selects every ID that last had it."},
	{Name: "peer_id", Doc: "The same as peer."},
	{Name: "owner", Doc: "An owner in the roster, for that owner's servers."},
	{Name: "site", Doc: "A site in the roster, for its servers."},
}

// AskedPeer returns the text by which the request names some servers, or nothing.
func AskedPeer(r *http.Request) string {
	return cmp.Or(append(askedPeers(r), "")...)
}

// askedPeers also takes the name that replies use, since an ignored filter would give wrong answers silently.
func askedPeers(r *http.Request) []string {
	texts := []string{httpx.Query(r, "peer"), httpx.Query(r, "peer_id")}
	for _, kind := range []subject.Kind{subject.OwnerKind, subject.SiteKind} {
		if name := httpx.Query(r, string(kind)); name != "" {
			texts = append(texts, string(kind)+":"+name)
		}
	}
	return slices.Compact(slices.DeleteFunc(texts, func(text string) bool { return text == "" }))
}

// refuseTwoPeers returns a problem if the request names servers in more than one way.
func refuseTwoPeers(r *http.Request) error {
	if len(askedPeers(r)) > 1 {
		return httpx.Refuse(http.StatusBadRequest, "Give only one of peer, owner and site.")
	}
	return nil
}

// shownRoster is nil where names are withheld, since an owner's is one too.
func (s *Site) shownRoster() *roster.Roster {
	if s.HideNames {
		return nil
	}
	return s.Roster
}

// Place returns what the viewer may see of a server's place in the roster, or nil if that is nothing.
func (s *Site) Place(id, name string) *roster.Place {
	if s.shownRoster() == nil {
		return nil
	}
	place := s.Roster.Of(id, name)
	if !s.Operator {
		place.Contact = ""
	}
	return &place
}

// Groups returns the owners and sites that the viewer may see, as a filter takes them.
func (s *Site) Groups() []string {
	var groups []string
	for _, e := range s.shownRoster().Apply(nil) {
		if e.Kind != subject.PeerKind {
			groups = append(groups, string(e.Kind)+":"+e.ID)
		}
	}
	return slices.Sorted(slices.Values(subject.Distinct(groups)))
}

// Package roster is the operator's list of who runs which server, and where.
package roster

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/swarmvitals/swarmvitals/internal/resolve"
	"github.com/swarmvitals/swarmvitals/internal/sanitize"
	"github.com/swarmvitals/swarmvitals/internal/setting"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// The limits of an entry, in characters.
const (
	longestName    = 64
	longestContact = 256
)

// Entry is one item of the roster in the config file.
type Entry struct {
	Owner string `yaml:"owner"`
	Site  string `yaml:"site"`
	// Contact is for the operator alone.
	Contact string `yaml:"contact"`
	// Servers has peer IDs, and public names in which * stands for any characters.
	Servers []string `yaml:"servers"`
}

// Place is what the roster says of one server. The zero value is that of a server which it does not have.
type Place struct {
	Owner, Site, Contact string
	// Known means that the roster has its peer ID. Anyone can announce a name, so that proves nothing.
	Known bool
}

// In reports whether the server has this owner or site.
func (p Place) In(kind subject.Kind, name string) bool {
	own := p.Site
	if kind == subject.OwnerKind {
		own = p.Owner
	}
	return own != "" && resolve.Same(own, name)
}

// Roster never changes. A nil one is empty.
type Roster struct {
	byID   map[string]Place
	byName []named
	// groups has the owners and the sites.
	groups []subject.Entry
}

type named struct {
	pattern string
	place   Place
}

// New returns nil for no entries. Its error names the entry at fault.
func New(entries []Entry) (*Roster, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	r := &Roster{byID: map[string]Place{}}
	for i, entry := range entries {
		if err := r.add(entry); err != nil {
			return nil, setting.At(fmt.Errorf("roster: entry %d: %w", i+1, err), i)
		}
	}
	return r, nil
}

// meantAsID matches a peer ID that was cut short or mistyped, which would otherwise pass for a name.
var meantAsID = regexp.MustCompile(`(?i)^(12D3Koo|Qm\w{30}|…|\.\.\.|/ip[46]/|/dns|/p2p/)`)

func (r *Roster) add(entry Entry) error {
	place := Place{Owner: sanitize.Words(entry.Owner), Site: sanitize.Words(entry.Site), Contact: sanitize.Words(entry.Contact)}
	switch {
	case len(entry.Servers) == 0:
		return errors.New("it needs servers, a list of peer IDs or of names such as north-*")
	case utf8.RuneCountInString(place.Contact) > longestContact:
		return setting.At(fmt.Errorf("contact is over the limit of %d characters", longestContact), "contact")
	}
	if err := r.addGroup(subject.OwnerKind, place.Owner); err != nil {
		return err
	}
	if err := r.addGroup(subject.SiteKind, place.Site); err != nil {
		return err
	}
	for i, item := range entry.Servers {
		if err := r.addServer(sanitize.Words(item), place); err != nil {
			return setting.At(err, "servers", i)
		}
	}
	return nil
}

func (r *Roster) addGroup(kind subject.Kind, name string) error {
	switch {
	case utf8.RuneCountInString(name) > longestName || strings.ContainsAny(name, "*,;"):
		return setting.At(fmt.Errorf("%s must be one name of at most %d characters, without *, a comma or a semicolon", kind, longestName), string(kind))
	case name != "":
		r.groups = append(r.groups, subject.Entry{Subject: subject.Subject{Kind: kind, ID: name}, Configured: true})
	}
	return nil
}

func (r *Roster) addServer(item string, place Place) error {
	id, isID := resolve.PeerID(item)
	place.Known = isID
	switch earlier, twice := r.byID[id]; {
	case item == "":
		return errors.New("servers has an empty item; remove it")
	case isID && twice && earlier != place:
		return fmt.Errorf("an earlier entry has the server %s too; keep it in one", id)
	case isID:
		r.byID[id] = place
	case meantAsID.MatchString(item):
		return fmt.Errorf("%.64q is not one whole peer ID; copy it from the server's log or its page, and give each as an item of its own", item)
	default:
		r.byName = append(r.byName, named{item, place})
	}
	return nil
}

// Of returns a server's place: by its peer ID, or else by the first pattern that its public name fits.
func (r *Roster) Of(id, name string) Place {
	if r == nil {
		return Place{}
	}
	if place, known := r.byID[id]; known || name == "" {
		return place
	}
	for _, each := range r.byName {
		if resolve.Matches(each.pattern, name) {
			return each.place
		}
	}
	return Place{}
}

// KnownIDs returns the peer IDs that the roster has, sorted.
func (r *Roster) KnownIDs() []string {
	if r == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(r.byID))
}

// Label returns entries with their owners and sites.
func (r *Roster) Label(entries []subject.Entry) []subject.Entry {
	if r == nil {
		return entries
	}
	entries = slices.Clone(entries)
	for i, e := range entries {
		if e.Kind == subject.PeerKind || e.Kind == subject.BootstrapKind {
			place := r.Of(e.ID, e.Name)
			entries[i].Owner, entries[i].Site = place.Owner, place.Site
		}
	}
	return entries
}

// Apply is Label, and adds the roster's own entries: its servers, owners and sites.
func (r *Roster) Apply(entries []subject.Entry) []subject.Entry {
	if r == nil {
		return entries
	}
	var own []subject.Entry
	for _, id := range r.KnownIDs() {
		own = append(own, subject.Entry{Subject: subject.Peer(id), Departed: true, Note: "in the roster"})
	}
	return r.Label(slices.Concat(entries, own, r.groups))
}

// Clues is resolve.Clues for the servers of the owner or site that a text names.
func (r *Roster) Clues(typed string) []string {
	if r == nil {
		return nil
	}
	if _, name, ok := resolve.Group(typed); ok {
		typed = name
	}
	var clues []string
	for _, each := range r.byName {
		if each.place.In(subject.OwnerKind, typed) || each.place.In(subject.SiteKind, typed) {
			parts := strings.Split(each.pattern, "*")
			clues = append(clues, slices.MaxFunc(parts, func(a, b string) int { return len(a) - len(b) }))
		}
	}
	return clues
}

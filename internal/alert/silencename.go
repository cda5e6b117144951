package alert

import (
	"errors"
	"fmt"
	"slices"

	"github.com/swarmvitals/swarmvitals/internal/resolve"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// maxCovered bounds the IDs that one silence stores. Its subject covers any further namesakes.
const maxCovered = 200

// SilenceKinds are the kinds of subject that a silence can be for.
var SilenceKinds = []subject.Kind{
	subject.ModelKind, subject.PeerKind, subject.BootstrapKind, subject.BackendKind, subject.EndpointKind, subject.FleetModelKind,
}

// Names reports whether the silence is for a subject that has one of these names.
func (s Silence) Names(names ...string) bool {
	switch {
	case s.Subject == "" || s.Subject == Everything:
		return true
	case containsFold(names, s.Subject) || shareName(names, s.Covers):
		return true
	case len(s.Groups) == 0 && !resolve.IsPattern(s.Subject):
		return false
	}
	var id string
	if i := slices.IndexFunc(names, isPeerID); i >= 0 {
		id = names[i]
	}
	if len(s.Groups) == 0 {
		return matchesAny(s.Subject, slices.DeleteFunc(slices.Clone(names), isPeerID))
	}
	place := s.roster.Of(id, publicName(id, names))
	return id != "" && slices.ContainsFunc(s.Groups, func(group subject.Subject) bool { return place.In(group.Kind, group.ID) })
}

func isPeerID(name string) bool {
	_, ok := resolve.PeerID(name)
	return ok
}

// nameSubject makes a silence cover what its subject stands for among the known ones, and refuses one that stands for nothing.
func (e *Engine) nameSubject(s *Silence, known []subject.Entry) error {
	if s.Names() {
		return nil
	}
	settings := e.settings.Load()
	known = settings.roster.Apply(slices.Concat(known, e.alertedEntries(settings)))
	kinds := slices.Clone(SilenceKinds)
	if settings.roster != nil {
		kinds = append(kinds, subject.OwnerKind, subject.SiteKind)
	}
	if k, err := settings.findKind(s.Kind); err == nil {
		kinds = slices.DeleteFunc(kinds, func(each subject.Kind) bool { return each.Source() != k.source })
	}
	if resolve.IsPattern(s.Subject) {
		if !slices.ContainsFunc(known, func(e subject.Entry) bool { return s.Names(e.ID, e.Name) }) {
			return InvalidSilenceError(fmt.Sprintf("No name fits the pattern %.64q.", s.Subject))
		}
		return nil
	}
	found, err := resolve.New(known).All(s.Subject, kinds...)
	if refusal, refused := errors.AsType[*resolve.Refusal](err); refused {
		return InvalidSilenceError(refusal.Sentence())
	}
	s.cover(found)
	return nil
}

// cover gives the silence the names by which conditions know some subjects.
func (s *Silence) cover(found []subject.Entry) {
	for _, e := range found {
		if e.Kind == subject.OwnerKind || e.Kind == subject.SiteKind {
			s.Groups = append(s.Groups, e.Subject)
		}
	}
	for _, e := range found {
		switch e.Kind {
		case subject.OwnerKind, subject.SiteKind:
		case subject.EndpointKind: // whose replicas share one alert
			s.Covers = append(s.Covers, e.ID, e.Name)
		case subject.FleetModelKind:
			s.Covers = append(append(s.Covers, e.ID), e.Aliases...)
		default:
			s.Covers = append(s.Covers, e.ID)
		}
	}
	s.Covers = latest(maxCovered, slices.DeleteFunc(s.Covers, func(name string) bool { return name == "" }))

	// A server that was named by its public name stays covered when it restarts under a new ID.
	// A backend is shown by its name, and not by its URL.
	switch first := found[0]; {
	case len(s.Groups) > 0:
	case first.Name != "" && !resolve.IsPattern(first.Name) && (resolve.Same(first.Name, s.Subject) || first.Kind.Source() == subject.Fleet):
		s.Subject = first.Name
	case len(resolve.IDs(found)) == 1 && !resolve.IsPattern(first.ID):
		s.Subject = first.ID
	}
}

// alertedEntries returns what rules and open alerts name. An alert can be silenced even if nothing else knows its subject.
func (e *Engine) alertedEntries(settings *settings) []subject.Entry {
	var entries []subject.Entry
	add := func(k kind, name string, aliases []string) {
		noun := subject.PeerKind
		switch {
		case k.source == subject.Fleet:
			noun = subject.FleetModelKind
		case k.NarrowedBy == "models":
			noun = subject.ModelKind
		}
		entry := subject.Entry{Subject: subject.Subject{Kind: noun, ID: name}, Name: name, Departed: true}
		if isPeerID(name) {
			entry.Name = publicName(name, aliases)
		}
		if name != "" {
			entries = append(entries, entry)
		}
	}
	for _, a := range e.shown.Load().alerts {
		if k, err := settings.findKind(a.Kind); err == nil {
			add(k, a.Subject, a.fault.Names)
		}
	}
	for _, r := range settings.rules {
		for _, name := range r.only {
			if r.kind.NarrowedBy == serversKey && !resolve.IsPattern(name) {
				add(r.kind, name, nil)
			}
		}
	}
	return entries
}

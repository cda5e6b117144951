package alert

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/resolve"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// maxWorked bounds the models that are remembered to have worked. The oldest go first.
const maxWorked = 1000

// covers reports whether the rule is about a condition that has been through prepare.
func (r rule) covers(c subject.Condition) bool {
	inAny := func(names []string, own string) bool {
		return len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return resolve.Same(name, own) })
	}
	switch {
	case r.kind.Kind != c.Kind || r.below != c.Below || !inAny(r.owners, c.Owner) || !inAny(r.sites, c.Site):
		return false
	case len(r.only) > 0:
		return slices.ContainsFunc(r.only, func(name string) bool { return r.selects(name, c) })
	case len(r.owners)+len(r.sites) > 0:
		return c.Server != nil
	default:
		return !c.Unwatched
	}
}

// selects reports whether one of the rule's names or patterns stands for a condition's subject.
// A server's name has a condition of its own, which is up while any server of that name is.
func (r rule) selects(name string, c subject.Condition) bool {
	switch servers := r.kind.NarrowedBy == serversKey; {
	case servers && resolve.IsPattern(name):
		return c.Server != nil && resolve.Matches(name, c.Server.Name)
	case servers:
		return containsFold([]string{c.Name}, name)
	case resolve.IsPattern(name):
		return matchesAny(name, []string{c.Name}, c.Aliases, c.Claims)
	default:
		return containsFold([]string{c.Name}, name) || containsFold(c.Aliases, name)
	}
}

func matchesAny(pattern string, lists ...[]string) bool {
	return slices.ContainsFunc(slices.Concat(lists...), func(name string) bool { return resolve.Matches(pattern, name) })
}

func (s *settings) rulesFor(c subject.Condition) []rule {
	var covering []rule
	for _, r := range s.rules {
		if r.covers(c) {
			covering = append(covering, r)
		}
	}
	return covering
}

// query returns what the rules ask a source for, and what it must be reminded of.
func (s *state) query(settings *settings, now time.Time) subject.Query {
	q := subject.Query{
		Names: map[subject.AlertKind][]string{}, Thresholds: map[subject.AlertKind][]float64{},
		Known: settings.roster.KnownIDs(), Servers: s.Servers, Since: map[subject.AlertKind]map[string]time.Time{},
	}
	for _, r := range settings.rules {
		k := r.kind.Kind
		names := slices.DeleteFunc(slices.Clone(r.only), resolve.IsPattern)
		q.Names[k] = subject.Distinct(q.Names[k], names)
		if r.kind.NeedsRoster && (len(r.only) == 0 || len(names) < len(r.only)) {
			q.EachServer = append(q.EachServer, k)
		}
		if r.below > 0 && !slices.Contains(q.Thresholds[k], r.below) {
			q.Thresholds[k] = append(q.Thresholds[k], r.below)
		}
	}
	for _, k := range settings.kinds {
		q.Since[k.Kind] = map[string]time.Time{}
		if k.ExpectedFor > 0 {
			q.Names[k.Kind] = subject.Distinct(q.Names[k.Kind], s.expected(k, now))
		}
	}
	for _, a := range s.Alerts {
		if since := q.Since[a.Kind]; since != nil {
			since[a.Subject] = a.Since
		}
	}
	return q
}

// unlistedName is a name in a rule that stands for nothing.
type unlistedName struct {
	kind subject.AlertKind
	name string
	err  error
}

// prepare adds to a round's conditions what their source cannot know: owners and sites, the names by which
// the rules call them, and whether a model has ever worked. It returns the rules' names that stand for nothing.
func (s *state) prepare(r *round, q subject.Query) (unlisted []unlistedName) {
	r.List = slices.Clone(r.List)
	for _, c := range r.List {
		if c.Works && c.Unproven && !slices.Contains(s.Worked, c.Model) {
			s.Worked = append(s.Worked[max(0, len(s.Worked)+1-maxWorked):], c.Model)
		}
	}
	for i, c := range r.List {
		if _, open := q.Since[c.Kind][c.Name]; c.Unproven && !open && !slices.Contains(s.Worked, c.Model) {
			r.List[i].Unwatched = true
		}
		if c.Subject.Kind == subject.PeerKind || c.Subject.Kind == subject.BootstrapKind {
			place := r.roster.Of(c.Subject.ID, publicName(c.Subject.ID, c.Aliases))
			r.List[i].Owner, r.List[i].Site = place.Owner, place.Site
		}
	}
	for _, k := range r.kinds {
		// A source judges each server that a rule names, and takes its absence for the fault.
		if k.source == r.source && k.NarrowedBy != serversKey && len(q.Names[k.Kind]) > 0 {
			unlisted = append(unlisted, r.resolveNames(k, q.Names[k.Kind])...)
		}
	}
	return unlisted
}

// resolveNames makes each name an alias of the conditions that it stands for.
func (r *round) resolveNames(k kind, names []string) (unlisted []unlistedName) {
	noun := subject.Kind(k.NarrowedBy[:len(k.NarrowedBy)-len("s")])
	var entries []subject.Entry
	for _, c := range r.List {
		if c.Kind == k.Kind {
			entries = append(entries, subject.Entry{
				Subject: subject.Subject{Kind: noun, ID: c.Name}, Name: cmp.Or(c.Claims...), Aliases: slices.Concat(c.Aliases, c.Claims), Configured: !c.Unproven,
			})
		}
	}
	directory := resolve.New(entries)
	for _, name := range names {
		found, err := directory.All(name, noun)
		if err != nil && !slices.Contains(r.Unjudged, k.Kind) {
			unlisted = append(unlisted, unlistedName{k.Kind, name, err})
		}
		ids := resolve.IDs(found)
		for i, c := range r.List {
			if c.Kind == k.Kind && slices.Contains(ids, c.Name) && !containsFold([]string{c.Name}, name) {
				r.List[i].Aliases = subject.Distinct(c.Aliases, []string{name})
			}
		}
	}
	return unlisted
}

// publicName returns the one of a server's names that is not its peer ID, if there is one.
func publicName(id string, names []string) string {
	var name string
	for _, each := range names {
		if each != id {
			name = cmp.Or(name, each)
		}
	}
	return name
}

// noteServers remembers the servers that rules cover one by one, so that one is missed once the swarm no longer lists it.
func (s *state) noteServers(r round) {
	judged := func(k kind) bool {
		return k.NeedsRoster && k.source == r.source && !slices.Contains(r.Unjudged, k.Kind)
	}
	if !slices.ContainsFunc(r.kinds, judged) {
		return
	}
	open := map[alertKey]bool{}
	for _, a := range s.Alerts {
		open[a.key()] = true
	}
	servers := map[string]subject.SeenServer{}
	for _, c := range r.List {
		if c.Server != nil && (open[keyOf(c)] || !c.Gone && len(r.rulesFor(c)) > 0) {
			servers[c.Name] = *c.Server
		}
	}
	s.Servers = servers
}

// mergeMemory adds the subjects that another state remembers.
func (s *state) mergeMemory(other *state) {
	for kind, names := range other.Expected {
		s.Expected[kind] = subject.Distinct(s.Expected[kind], names)
	}
	servers := map[string]subject.SeenServer{}
	maps.Copy(servers, other.Servers)
	maps.Copy(servers, s.Servers)
	s.Servers = servers
	s.Worked = latest(maxWorked, other.Worked, s.Worked)
	s.Ended = latest(maxEnded, other.Ended, s.Ended)
}

// latest returns the last distinct items of some lists.
func latest(limit int, lists ...[]string) []string {
	seen := map[string]bool{}
	all := slices.DeleteFunc(slices.Concat(lists...), func(item string) bool {
		again := seen[item]
		seen[item] = true
		return again
	})
	return all[max(0, len(all)-limit):]
}

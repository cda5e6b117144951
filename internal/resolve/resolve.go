// Package resolve finds the subjects that people name, for every command, route, page, rule and silence.
// It takes every form in which the product prints one, and refuses what names nothing with the nearest names.
package resolve

import (
	"cmp"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/internal/sanitize"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// Directory is the subjects that can be named. It never changes, so it is safe for concurrent use.
type Directory struct {
	entries []subject.Entry
	// The indexes hold places in entries: by exact ID, by folded name, and by the last characters of a peer ID in lower case.
	byID, byName, byEnd map[string][]int
}

// New indexes entries. Of two for the same subject the first counts, unless only the second has a name,
// as for a node that no longer announces the server which it was.
func New(lists ...[]subject.Entry) *Directory {
	d := &Directory{byID: map[string][]int{}, byName: map[string][]int{}, byEnd: map[string][]int{}}
	for _, e := range slices.Concat(lists...) {
		if i := slices.IndexFunc(d.byID[e.ID], func(place int) bool { return d.entries[place].Kind == e.Kind }); i >= 0 {
			d.rename(d.byID[e.ID][i], e)
			continue
		}
		place := len(d.entries)
		d.entries = append(d.entries, e)
		d.byID[e.ID] = append(d.byID[e.ID], place)
		for _, key := range keysOf(e) {
			d.byName[key] = append(d.byName[key], place)
		}
		if isPeer(e) {
			d.byEnd[endKey(e.ID)] = append(d.byEnd[endKey(e.ID)], place)
		}
	}
	return d
}

func (d *Directory) rename(place int, e subject.Entry) {
	if first := d.entries[place]; isPeer(e) && first.Name == "" && e.Name != "" {
		d.entries[place] = e
		for _, key := range keysOf(e) {
			if !slices.Contains(keysOf(first), key) {
				d.byName[key] = append(d.byName[key], place)
			}
		}
	}
}

func isPeer(e subject.Entry) bool {
	return e.Kind == subject.PeerKind || e.Kind == subject.BootstrapKind
}

// keysOf returns the distinct folded names of an entry.
func keysOf(e subject.Entry) []string {
	// A page shows a mark where a name has a control character, and a sentence leaves it out.
	names := append([]string{e.Name, sanitize.Text(e.Name)}, e.Aliases...)
	if !isPeer(e) {
		names = append(names, e.ID)
	}
	keys := []string{fold(e.Owner), fold(e.Site)}
	for _, name := range names {
		keys = append(keys, fold(name))
	}
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool { return key == "" })
}

// All returns the subjects of some kinds that a text stands for, which is at least one. No kinds means any.
// A public name stands for all that announce it, and an owner or a site for its servers. The error is a *Refusal.
func (d *Directory) All(typed string, kinds ...subject.Kind) ([]subject.Entry, error) {
	found := d.find(typed, kinds)
	if len(found) == 0 {
		return nil, d.unknown(typed, kinds)
	}
	return found, nil
}

// One is All for a question about a single subject. One that is present wins over departed namesakes.
func (d *Directory) One(typed string, kinds ...subject.Kind) (subject.Entry, error) {
	found, err := d.All(typed, kinds...)
	if err != nil {
		return subject.Entry{}, err
	}
	found = prefer(found, func(e subject.Entry) bool { return !e.Departed })
	if slices.ContainsFunc(found, func(e subject.Entry) bool { return e.ID != found[0].ID }) {
		return subject.Entry{}, &Refusal{Typed: typed, Kinds: kinds, Candidates: found}
	}
	return found[0], nil
}

// List is All for texts that can each be a list, and returns every subject once.
// It fails unless every item is accounted for, since a slip must not shorten the list.
func (d *Directory) List(typed []string, kinds ...subject.Kind) ([]subject.Entry, error) {
	var all []subject.Entry
	listed := map[subject.Subject]bool{}
	for _, text := range typed {
		items := Split(text)
		if len(d.named(text, kinds)) > 0 { // a name can have a comma
			items = []string{text}
		}
		for _, item := range items {
			found := d.findWords(item, kinds)
			if len(found) == 0 {
				return nil, d.unknown(item, kinds)
			}
			for _, e := range found {
				if !listed[e.Subject] {
					listed[e.Subject] = true
					all = append(all, e)
				}
			}
		}
	}
	return all, nil
}

// Split cuts a list at commas, semicolons, tabs and line ends, and drops repeats. Spaces can be part of a name.
func Split(text string) []string {
	items := strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune(",;\t\r\n", c) })
	items = slices.DeleteFunc(items, func(item string) bool { return sanitize.Words(item) == "" })
	slices.Sort(items)
	return slices.Compact(items)
}

// findWords reads an item as one name, or else as several with spaces between them.
func (d *Directory) findWords(item string, kinds []subject.Kind) []subject.Entry {
	if found := d.find(item, kinds); len(found) > 0 {
		return found
	}
	var all []subject.Entry
	words := strings.Fields(sanitize.Words(item))
	for _, word := range slices.Compact(slices.Sorted(slices.Values(words))) {
		found := d.find(word, kinds)
		if len(found) == 0 {
			return nil
		}
		all = append(all, found...)
	}
	return all
}

// find tries the readings of a text, the most literal first.
func (d *Directory) find(typed string, kinds []subject.Kind) []subject.Entry {
	if id, ok := PeerID(typed); ok { // anyone can announce another's ID as a name
		return d.at(d.byID[id], kinds)
	}
	if kind, name, ok := Group(typed); ok {
		if found := d.inGroup(kind, name, kinds); len(found) > 0 {
			return found
		}
	}
	for _, text := range readings(typed) {
		found := d.named(text, kinds)
		if len(found) == 0 || len(text) >= printedEnd { // so short an end would match a name by chance
			found = union(found, d.endingIn(text, kinds))
		}
		if len(found) == 0 {
			found = d.cutShort(text, kinds)
		}
		if len(found) > 0 {
			return found
		}
	}
	return nil
}

// named returns what has an ID or a name. Within a kind, an ID wins over a name, and the operator's word over the swarm's.
func (d *Directory) named(text string, kinds []subject.Kind) []subject.Entry {
	found := union(d.at(d.byID[text], kinds), d.at(d.byName[fold(text)], kinds))
	rank := func(e subject.Entry) int {
		switch {
		case e.ID == text && !e.Departed:
			return 2
		case e.Configured, e.ID == text:
			return 1
		}
		return 0
	}
	best := map[subject.Kind]int{}
	for _, e := range found {
		best[e.Kind] = max(best[e.Kind], rank(e))
	}
	return slices.DeleteFunc(found, func(e subject.Entry) bool { return rank(e) < best[e.Kind] })
}

// endingIn returns the peers whose ID ends as the text does. Letter case only decides between them.
func (d *Directory) endingIn(text string, kinds []subject.Kind) []subject.Entry {
	before, end := splitShortID(text)
	if len(end) < shortestEnd {
		return nil
	}
	found := slices.DeleteFunc(d.at(d.byEnd[endKey(end)], kinds), func(e subject.Entry) bool {
		return !strings.HasSuffix(strings.ToLower(e.ID), strings.ToLower(end)) || !introduces(before, e)
	})
	return prefer(found, func(e subject.Entry) bool { return strings.HasSuffix(e.ID, end) })
}

// introduces reports whether text can be what was printed before the end of a peer's ID: a name in quotes,
// which it may have changed since, its present name, or the start of its ID. Other text may name another server.
func introduces(text string, e subject.Entry) bool {
	quoted := strings.HasPrefix(text, "“") && strings.Index(text, "”") == len(text)-len("”")
	name := strings.Trim(text, `"`)
	return quoted || fold(name) == fold(e.Name) || isCutFrom(name, e.Name) || strings.HasPrefix(strings.ToLower(e.ID), strings.ToLower(text))
}

// cutShort returns what has a long name that was printed with an ellipsis for its end.
func (d *Directory) cutShort(text string, kinds []subject.Kind) []subject.Entry {
	if !strings.HasSuffix(text, ellipsis) {
		return nil
	}
	return d.where(kinds, func(e subject.Entry) bool { return isCutFrom(text, cmp.Or(e.Name, e.ID)) })
}

func (d *Directory) inGroup(kind subject.Kind, name string, kinds []subject.Kind) []subject.Entry {
	return slices.DeleteFunc(d.at(d.byName[fold(name)], kinds), func(e subject.Entry) bool {
		return e.Kind != kind && !Same(groupOf(e, kind), name)
	})
}

func groupOf(e subject.Entry, kind subject.Kind) string {
	if kind == subject.OwnerKind {
		return e.Owner
	}
	return e.Site
}

func (d *Directory) at(places []int, kinds []subject.Kind) []subject.Entry {
	var found []subject.Entry
	for _, i := range places {
		if isOf(d.entries[i], kinds) {
			found = append(found, d.entries[i])
		}
	}
	return found
}

func (d *Directory) where(kinds []subject.Kind, wanted func(subject.Entry) bool) []subject.Entry {
	var found []subject.Entry
	for _, e := range d.entries {
		if isOf(e, kinds) && wanted(e) {
			found = append(found, e)
		}
	}
	return found
}

func isOf(e subject.Entry, kinds []subject.Kind) bool {
	return len(kinds) == 0 || slices.Contains(kinds, e.Kind)
}

// union takes time in proportion to the product of the lengths, so one of the lists should be short.
func union(a, b []subject.Entry) []subject.Entry {
	return append(a, slices.DeleteFunc(b, func(e subject.Entry) bool {
		return slices.ContainsFunc(a, func(other subject.Entry) bool { return other.Subject == e.Subject })
	})...)
}

// prefer returns the entries that are better, if any is, and else all.
func prefer(entries []subject.Entry, better func(subject.Entry) bool) []subject.Entry {
	if !slices.ContainsFunc(entries, better) {
		return entries
	}
	return slices.DeleteFunc(entries, func(e subject.Entry) bool { return !better(e) })
}

// IDs returns the distinct IDs of entries, sorted.
func IDs(entries []subject.Entry) []string {
	ids := make([]string, len(entries))
	for i, e := range entries {
		ids[i] = e.ID
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

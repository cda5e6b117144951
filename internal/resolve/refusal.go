package resolve

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/sanitize"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

const (
	maxNearest    = 3
	maxCandidates = 10
	// longestName is how many characters of a name are compared and quoted.
	longestName = 64
)

// Refusal says why a text does not name what was asked for.
type Refusal struct {
	Typed string
	Kinds []subject.Kind
	// Candidates has the subjects that it fits, if one was wanted. Otherwise it fits none, and Nearest has the names most like it.
	Candidates []subject.Entry
	Nearest    []string
}

// Error is a phrase, without a capital or a full stop.
func (r *Refusal) Error() string {
	typed := sanitize.Clip(sanitize.Words(WithoutCredentials(r.Typed)), longestName)
	if len(r.Candidates) > 0 {
		return fmt.Sprintf("%q fits %d %ss; give one of their IDs: %s", typed, len(r.Candidates), nounOf(r.Candidates[0].Kind), describe(r.Candidates))
	}
	phrase := fmt.Sprintf("no %s has the name or ID %q", nounsOf(r.Kinds), typed)
	switch len(r.Nearest) {
	case 0:
		return phrase
	case 1:
		return phrase + "; the nearest is " + r.Nearest[0]
	}
	return phrase + "; the nearest are " + join(r.Nearest, "and")
}

// Sentence is Error as a sentence.
func (r *Refusal) Sentence() string {
	phrase := r.Error()
	return strings.ToUpper(phrase[:1]) + phrase[1:] + "."
}

func nounOf(kind subject.Kind) string {
	switch kind {
	case subject.PeerKind:
		return "server"
	case subject.BootstrapKind:
		return "bootstrap peer"
	case subject.FleetModelKind:
		return "model"
	default:
		return string(kind)
	}
}

func nounsOf(kinds []subject.Kind) string {
	var nouns []string
	for _, kind := range kinds {
		nouns = append(nouns, nounOf(kind))
	}
	return cmp.Or(join(subject.Distinct(nouns), "or"), "model, server, backend or endpoint")
}

func join(items []string, conjunction string) string {
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	last := len(items) - 1
	return strings.Join(items[:last], ", ") + " " + conjunction + " " + items[last]
}

func describe(candidates []subject.Entry) string {
	var items []string
	for _, e := range candidates[:min(len(candidates), maxCandidates)] {
		item := sanitize.Clip(e.ID, longestName)
		if about := strings.Trim(sanitize.Clip(e.Name, 40)+", "+sanitize.Text(e.Note), ", "); about != "" {
			item += " (" + about + ")"
		}
		items = append(items, item)
	}
	if more := len(candidates) - len(items); more > 0 {
		items = append(items, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(items, "; ")
}

// unknown refuses a text with the names that are few edits from it, or that contain it.
func (d *Directory) unknown(typed string, kinds []subject.Kind) *Refusal {
	bare := readings(typed)[2]
	if _, name, ok := Group(typed); ok {
		bare = name
	}
	wanted := clipped(fold(bare))
	_, end := splitShortID(bare)
	wantedEnd := clipped(strings.ToLower(end))

	distances := map[string]int{}
	consider := func(shown string, distance, tolerated int) {
		if known, ok := distances[shown]; distance <= tolerated && (!ok || distance < known) {
			distances[shown] = distance
		}
	}
	for _, e := range d.where(kinds, func(subject.Entry) bool { return true }) {
		names := []string{e.Name, e.Owner, e.Site}
		if !isPeer(e) {
			names = append(names, e.ID)
		} else if len(wantedEnd) >= shortestEnd {
			ownEnd := strings.ToLower(e.ID[max(0, len(e.ID)-len(wantedEnd)):])
			consider(finding.ShortID(e.ID), edits(wantedEnd, []rune(ownEnd)), len(wantedEnd)/3)
		}
		for _, name := range names {
			if name = sanitize.Clip(sanitize.Words(name), longestName); name != "" {
				own := clipped(fold(name))
				consider("“"+name+"”", distance(wanted, own), (max(len(wanted), len(own))+1)/2)
			}
		}
	}
	var nearest []string
	for name := range distances {
		nearest = append(nearest, name)
	}
	slices.SortFunc(nearest, func(a, b string) int { return cmp.Or(distances[a]-distances[b], strings.Compare(a, b)) })
	nearest = slices.DeleteFunc(slices.Clone(nearest), func(name string) bool { return distances[name] > distances[nearest[0]]+1 })
	return &Refusal{Typed: typed, Kinds: kinds, Nearest: nearest[:min(len(nearest), maxNearest)]}
}

func clipped(text string) []rune {
	runes := []rune(text)
	return runes[:min(len(runes), longestName)]
}

// distance counts a part of a name as two edits from the whole, at most.
func distance(typed, name []rune) int {
	const shortestPart = 3
	if len(typed) >= shortestPart && strings.Contains(string(name), string(typed)) {
		return min(2, len(name)-len(typed))
	}
	return edits(typed, name)
}

// edits is the Levenshtein distance.
func edits(a, b []rune) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		diagonal := row[0]
		row[0] = i + 1
		for j := range b {
			replace := diagonal
			if a[i] != b[j] {
				replace++
			}
			diagonal = row[j+1]
			row[j+1] = min(replace, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

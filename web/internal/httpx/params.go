package httpx

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/internal/sanitize"
)

// Param is a query parameter, or a wildcard if the path has one of that name.
type Param struct {
	Name, Doc         string
	Required, Integer bool
	// Repeats means that it can be given several times, with different values.
	Repeats bool
	// OneOf, if set, has the values that it can have, in lower case. Letter case does not matter in a request.
	OneOf []string
}

// inertParam matches the names that scripts and proxies add, as to get past caches, and that other sites add to links.
// Nobody who sends one expects it to change the answer.
var inertParam = regexp.MustCompile(`(?i)^(_.*|\d*\.?\d*|t|ts|timestamp|v|cb|nonce|rand(om)?|no_?cache|cache_?bust(er)?|pretty|(access_)?token|utm_.*|mc_.*|.*clid|igshid|ref)$`)

// choices are the names by which people narrow or shape an answer, on some route here or in other APIs.
var choices = strings.Fields(`backend blocks bootstrap code cursor end endpoint fields filter format from id kind limit model name
	offset order page peer peer_id prefix q query search server severity since sort start state status subject target to type until window`)

// IgnoredHeader names the parameters of a request that its route does not take, and passed over.
const IgnoredHeader = "Swarmvitals-Ignored"

// CheckParams refuses a query of which a part that would change the answer would be ignored: one that is malformed,
// a value that is not among the known ones, two values for a parameter that takes one, or an unknown name that stands for a choice.
// It names the other unknown ones in IgnoredHeader.
func CheckParams(w http.ResponseWriter, r *http.Request, known []Param) error {
	if r.URL.RawQuery == "" {
		return nil
	}
	given, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return Refuse(http.StatusBadRequest, "The query is malformed. Join its parameters with &, and write %% as %%25 and ; as %%3B.")
	}
	var ignored []string
	for _, name := range slices.Sorted(maps.Keys(given)) {
		i := slices.IndexFunc(known, func(p Param) bool { return p.Name == name && !isWildcard(r, name) })
		switch {
		case i >= 0:
			err = known[i].check(given[name])
		case inertParam.MatchString(name), name == "format" && isOwnFormat(r, given.Get(name)):
		case standsForChoice(name, known):
			err = unknownParam(r, name, known)
		default:
			ignored = append(ignored, url.QueryEscape(name))
		}
		if err != nil {
			return err
		}
	}
	if len(ignored) > 0 {
		w.Header().Set(IgnoredHeader, sanitize.ClipBytes(strings.Join(ignored, ", "), 256))
	}
	return nil
}

// isOwnFormat reports whether a route that has one format is asked for that.
func isOwnFormat(r *http.Request, format string) bool {
	format = strings.ToLower(strings.TrimSpace(format))
	return format == "json" && strings.Contains(r.URL.Path, "/api/") || format == "atom" && strings.HasSuffix(r.URL.Path, ".atom")
}

// standsForChoice reports whether an unknown name was likely meant to change the answer. On a route that selects by time,
// any name was, and an answer that is too wide would look right. Elsewhere it must resemble a choice.
func standsForChoice(name string, known []Param) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(known, func(p Param) bool { return p.Name == "since" || resembles(name, p.Name) }) ||
		slices.ContainsFunc(choices, func(choice string) bool { return resembles(name, choice) })
}

// resembles reports whether typed is the name, or for a name of four letters or more, differs only in two neighbouring letters.
func resembles(typed, name string) bool {
	start, end, shorter := 0, 0, min(len(typed), len(name))
	for start < shorter && typed[start] == name[start] {
		start++
	}
	for end < shorter-start && typed[len(typed)-1-end] == name[len(name)-1-end] {
		end++
	}
	return typed == name || len(name) >= 4 && start+end >= max(3, len(typed)-2, len(name)-2)
}

func isWildcard(r *http.Request, name string) bool { return r.PathValue(name) != "" }

func (p *Param) check(values []string) error {
	for _, value := range values {
		switch value = strings.TrimSpace(value); {
		case !p.Repeats && value != strings.TrimSpace(values[0]):
			return Refuse(http.StatusBadRequest, "The parameter %s has two values. Give it once.", p.Name)
		case value != "" && p.OneOf != nil && !slices.Contains(p.OneOf, strings.ToLower(value)):
			return Refuse(http.StatusBadRequest, "That is no value of %s. It must be %s, not %.64q.", p.Name, inWords(p.OneOf, "or"), value)
		}
	}
	return nil
}

func unknownParam(r *http.Request, name string, known []Param) *Problem {
	var names []string
	for _, p := range known {
		if !isWildcard(r, p.Name) {
			names = append(names, p.Name)
		}
	}
	return Refuse(http.StatusBadRequest, "This address has an unknown parameter. It takes %s, not %.64q.", cmp.Or(inWords(names, "and"), "none"), name)
}

// inWords returns a list such as "a, b or c".
func inWords(items []string, conjunction string) string {
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	last := len(items) - 1
	return strings.Join(items[:last], ", ") + " " + conjunction + " " + items[last]
}

package httpx

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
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

// inertParam matches the names that scripts add to get past caches, and that other sites add to links.
// Nobody who sends one expects it to change the answer.
var inertParam = regexp.MustCompile(`(?i)^(_.*|\d*\.?\d*|t|ts|v|cb|rand(om)?|no_?cache|cache_?bust(er)?|utm_.*|mc_.*|.*clid|igshid|ref)$`)

// CheckParams refuses a query of which some part would be ignored: one that is malformed, an unknown name,
// a value that is not among the known ones, or two values for a parameter that takes one.
func CheckParams(r *http.Request, known []Param) error {
	if r.URL.RawQuery == "" {
		return nil
	}
	given, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return Refuse(http.StatusBadRequest, "The query is malformed. Join its parameters with &, and write %% as %%25 and ; as %%3B.")
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		i := slices.IndexFunc(known, func(p Param) bool { return p.Name == name && !isWildcard(r, name) })
		switch {
		case i >= 0:
			err = known[i].check(given[name])
		case !inertParam.MatchString(name):
			err = unknownParam(r, name, known)
		}
		if err != nil {
			return err
		}
	}
	return nil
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

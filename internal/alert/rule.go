package alert

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/internal/setting"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// defaultRepeat is the time between reminders of an open alert, unless its rule says otherwise.
const defaultRepeat = 24 * time.Hour

// rule is a Rule with its defaults filled in.
type rule struct {
	kind          kind
	delay, repeat time.Duration
	below         float64
	to            []string
	// only is empty if the rule covers its kind's usual subjects.
	only []string
}

func (r rule) covers(c subject.Condition) bool {
	switch {
	case r.kind.Kind != c.Kind || r.below != c.Below:
		return false
	case len(r.only) == 0:
		return !c.Unwatched
	default:
		return containsFold(r.only, c.Name) || shareName(r.only, c.Aliases)
	}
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

// query returns the names and thresholds that the rules ask for.
func (s *settings) query() subject.Query {
	q := subject.Query{Names: map[subject.AlertKind][]string{}, Thresholds: map[subject.AlertKind][]float64{}}
	for _, r := range s.rules {
		k := r.kind.Kind
		q.Names[k] = subject.Distinct(q.Names[k], r.only)
		if r.below > 0 && !slices.Contains(q.Thresholds[k], r.below) {
			q.Thresholds[k] = append(q.Thresholds[k], r.below)
		}
	}
	return q
}

func (s *settings) defaultRules() []Rule {
	var rules []Rule
	for _, k := range s.kinds {
		if !k.NeedsNames && k.Below == "" && !k.OptIn {
			rules = append(rules, Rule{When: k.Kind})
		}
	}
	return rules
}

func (s *settings) compileRule(entry Rule) (rule, error) {
	k, err := s.findKind(entry.When)
	if err != nil {
		return rule{}, setting.At(fmt.Errorf("when %w", err), "when")
	}
	r := rule{kind: k, delay: *cmp.Or(entry.For, &k.For), repeat: *cmp.Or(entry.Repeat, new(defaultRepeat)), below: entry.Below}
	switch {
	case r.delay < 0:
		return rule{}, setting.At(errors.New("for cannot be negative; 0s alerts at once"), "for")
	case r.repeat < 0:
		return rule{}, setting.At(errors.New("repeat cannot be negative; 0s sends no reminders"), "repeat")
	case r.repeat > 0 && r.repeat < time.Second:
		return rule{}, setting.At(errors.New("repeat must be at least 1s, as in 4h; 0s sends no reminders"), "repeat")
	case k.Below == "" && r.below != 0:
		return rule{}, setting.At(fmt.Errorf("%s takes no below; remove that key", k.Kind), "below")
	case k.Below != "" && (r.below <= 0 || math.IsNaN(r.below) || math.IsInf(r.below, 0)):
		return rule{}, setting.At(fmt.Errorf("%s needs below, a number of %s above 0", k.Kind, k.Below), "below")
	}
	if r.only, err = entry.subjects(k); err != nil {
		return rule{}, err
	}
	r.to, err = entry.receivers(s.receiverNames())
	return r, err
}

// subjects returns the names that narrow the rule.
func (r Rule) subjects(k kind) ([]string, error) {
	var only []string
	for _, list := range []struct {
		key   string
		names []string
	}{{"models", r.Models}, {"servers", r.Servers}, {"backends", r.Backends}, {"endpoints", r.Endpoints}} {
		if len(list.names) > 0 && list.key != k.NarrowedBy {
			return nil, setting.At(fmt.Errorf("%s takes no %s; remove that key", k.Kind, list.key), list.key)
		}
		for i, name := range list.names {
			if name = subjectName(name); name == "" {
				return nil, setting.At(fmt.Errorf("%s has an empty item; remove it", list.key), list.key, i)
			}
			only = append(only, name)
		}
	}
	if k.NeedsNames && len(only) == 0 {
		return nil, fmt.Errorf("%s needs %s, a list of their IDs or names", k.Kind, k.NarrowedBy)
	}
	return only, nil
}

// receivers returns the names under to, as the receivers spell them.
func (r Rule) receivers(known []string) ([]string, error) {
	if len(r.To) == 0 {
		return known, nil
	}
	var to []string
	for item, name := range r.To {
		i := slices.IndexFunc(known, func(receiver string) bool { return strings.EqualFold(receiver, strings.TrimSpace(name)) })
		if i < 0 {
			// The item is not quoted, since it may be a URL put in the wrong place.
			return nil, setting.At(fmt.Errorf("item %d of to is no receiver's name; those are %s", item+1, strings.Join(known, ", ")), "to", item)
		}
		to = append(to, known[i])
	}
	return to, nil
}

// subjectName takes a name as people type it. A peer ID, or a multiaddr that ends in one, becomes that ID in base58.
// A backend's URL loses its credentials.
func subjectName(typed string) string {
	name := strings.TrimSpace(typed)
	last := name
	if strings.HasPrefix(name, "/") {
		last = name[strings.LastIndex(name, "/")+1:]
	}
	if id, err := peer.Decode(last); err == nil {
		return id.String()
	}
	if u, err := url.Parse(name); err == nil && isHTTP(u) && u.User != nil {
		u.User = nil
		return u.String()
	}
	return name
}

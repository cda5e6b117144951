package alert

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/resolve"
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
	// These are all empty if the rule covers its kind's usual subjects.
	only, owners, sites []string
}

// serversKey narrows a rule to some servers.
const serversKey = "servers"

func (s *settings) defaultRules() []Rule {
	var rules []Rule
	for _, k := range s.kinds {
		if (!k.NeedsRoster || len(s.roster.KnownIDs()) > 0) && k.Below == "" && !k.OptIn {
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
	if r.owners, err = s.groups(k, subject.OwnerKind, entry.Owners); err != nil {
		return rule{}, err
	}
	if r.sites, err = s.groups(k, subject.SiteKind, entry.Sites); err != nil {
		return rule{}, err
	}
	switch noneKnown := len(s.roster.KnownIDs()) == 0; {
	case k.NeedsRoster && noneKnown && k.NarrowedBy == "":
		return rule{}, fmt.Errorf("%s needs a roster with the peer IDs of the servers that you know", k.Kind)
	case k.NeedsRoster && noneKnown && len(r.only)+len(r.owners)+len(r.sites) == 0:
		return rule{}, fmt.Errorf(`%s needs %s, a list of their IDs or names or "*" for all, or else a roster with peer IDs`, k.Kind, k.NarrowedBy)
	}
	r.to, err = entry.receivers(s.receiverNames())
	return r, err
}

// groups returns the owners or the sites that narrow a rule.
func (s *settings) groups(k kind, group subject.Kind, names []string) ([]string, error) {
	key := string(group) + "s"
	if len(names) > 0 && !k.NeedsRoster {
		return nil, setting.At(fmt.Errorf("%s takes no %s; remove that key", k.Kind, key), key)
	}
	var found []string
	for i, name := range names {
		spelt, err := s.findGroup(group, name)
		if err != nil {
			return nil, setting.At(err, key, i)
		}
		found = append(found, spelt)
	}
	return found, nil
}

// subjects returns the names that narrow the rule.
func (r Rule) subjects(k kind) ([]string, error) {
	var only []string
	for _, list := range []struct {
		key   string
		names []string
	}{{"models", r.Models}, {serversKey, r.Servers}, {"backends", r.Backends}, {"endpoints", r.Endpoints}} {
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
	if id, ok := resolve.PeerID(typed); ok {
		return id
	}
	return strings.Trim(resolve.WithoutCredentials(typed), " \t\r\n\uFEFF\u00A0\u200B")
}

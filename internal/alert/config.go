// Package alert tells people of faults that last, and of their end. Each source says which conditions hold, the
// alert state decides from those what is due, and an Engine delivers it. docs/alerts.md is the manual.
package alert

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/resolve"
	"github.com/swarmvitals/swarmvitals/internal/roster"
	"github.com/swarmvitals/swarmvitals/internal/setting"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// Config is the alerts section of the config file.
type Config struct {
	// DashboardURL is that of --public-url. Messages carry no link without it.
	DashboardURL string `yaml:"-"`
	// Sources has the kinds of fault that there are.
	Sources []Source `yaml:"-"`
	// Roster can be nil.
	Roster *roster.Roster `yaml:"-"`

	Receivers []Receiver `yaml:"receivers"`
	// Rules replace the default rules.
	Rules []Rule `yaml:"rules"`
	// Heartbeat is a URL to call after each good crawl. It is a secret.
	Heartbeat string `yaml:"heartbeat"`
}

// Source is the kinds of fault that one source reports.
type Source struct {
	Name  subject.Source
	Types []subject.AlertType
	// Period is the time between its crawls or polls. It is zero if the source is not configured:
	// rules for its kinds are then valid, and do nothing.
	Period time.Duration
}

// Receiver is a place to send messages to.
type Receiver struct {
	// Name defaults to the kind of service. Undelivered messages are kept under it.
	Name string `yaml:"name"`
	// URL is a shoutrrr URL, or the http(s) URL of a JSON webhook. It is a secret, as are the values of Headers.
	URL     string            `yaml:"url"`
	Headers map[string]string `yaml:"headers"`
	// Owner is one in the roster. Its receiver is told only of that owner's servers, whatever the rules say.
	Owner string `yaml:"owner"`
}

// Rule says who is told of which fault, and how soon.
type Rule struct {
	When subject.AlertKind `yaml:"when"`
	// For is how long the fault must last. Nil means the kind's default.
	For *time.Duration `yaml:"for"`
	// Repeat is the time between reminders. Nil means the default, and zero none.
	Repeat *time.Duration `yaml:"repeat"`
	// Below is the threshold of a kind that has one.
	Below float64 `yaml:"below"`
	// To names receivers. Empty means all.
	To []string `yaml:"to"`

	// At most one of these, the one that suits When, narrows the rule. In a name, * stands for any characters.
	Models    []string `yaml:"models"`
	Servers   []string `yaml:"servers"`
	Backends  []string `yaml:"backends"`
	Endpoints []string `yaml:"endpoints"`
	// Owners and Sites narrow a rule about servers to those that the roster gives them.
	Owners []string `yaml:"owners"`
	Sites  []string `yaml:"sites"`
}

// Enabled reports whether there is anyone to tell.
func (c Config) Enabled() bool { return len(c.Receivers) > 0 }

// Validate names the first entry at fault. It contacts nobody, and its errors quote no secret.
func (c Config) Validate() error {
	_, err := c.compile()
	return err
}

// settings is a Config that has been checked. Nobody changes it.
type settings struct {
	// kinds is in the order of the sources' tables.
	kinds     []kind
	receivers []*receiver
	rules     []rule
	roster    *roster.Roster
	// heartbeat is nil unless it is configured.
	heartbeat *heartbeat
}

// kind is one kind of fault, with the source that reports it.
type kind struct {
	subject.AlertType
	source subject.Source
	period time.Duration
}

func (c Config) compile() (*settings, error) {
	dashboard := strings.TrimRight(strings.TrimSpace(c.DashboardURL), "/")
	if dashboard != "" {
		u, err := url.Parse(dashboard)
		if err != nil || !isHTTP(u) || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
			return nil, errors.New("--public-url must be a plain address, such as https://health.example.org")
		}
	}
	if !c.Enabled() && len(c.Rules) > 0 {
		return nil, setting.At(errors.New("alerts: there are rules but no receivers; add one with a url"), "rules")
	}
	s := &settings{roster: c.Roster}
	for _, source := range c.Sources {
		for _, t := range source.Types {
			s.kinds = append(s.kinds, kind{t, source.Name, source.Period})
		}
	}
	var err error
	if s.heartbeat, err = newHeartbeat(c.Heartbeat); err != nil {
		return nil, setting.At(fmt.Errorf("alerts: %w", err), "heartbeat")
	}
	for i, entry := range c.Receivers {
		r, err := newReceiver(entry, dashboard)
		if err == nil && containsFold(s.receiverNames(), r.name) {
			err = fmt.Errorf("another one is called %q; give each its own name", r.name)
		}
		if err == nil && strings.TrimSpace(entry.Owner) != "" {
			r.owner, err = s.findGroup(subject.OwnerKind, entry.Owner)
			err = setting.At(err, "owner")
		}
		if err != nil {
			return nil, setting.At(fmt.Errorf("alerts: receiver %d: %w", i+1, err), "receivers", i)
		}
		s.receivers = append(s.receivers, r)
	}

	entries := c.Rules
	if len(entries) == 0 {
		entries = s.defaultRules()
	}
	for i, entry := range entries {
		r, err := s.compileRule(entry)
		if err != nil {
			return nil, setting.At(fmt.Errorf("alerts: rule %d: %w", i+1, err), "rules", i)
		}
		if r.kind.period > 0 {
			s.rules = append(s.rules, r)
		}
	}
	return s, nil
}

// findKind takes a kind as people type it. Its error goes on from the name of the key.
func (s *settings) findKind(name subject.AlertKind) (kind, error) {
	wanted := subject.AlertKind(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(string(name))), "-", "_"))
	var all []string
	for _, k := range s.kinds {
		if k.Kind == wanted {
			return k, nil
		}
		all = append(all, string(k.Kind))
	}
	return kind{}, fmt.Errorf("is %.60q; it must be one of %s", name, strings.Join(all, ", "))
}

// findGroup returns an owner or a site as the roster spells it.
func (s *settings) findGroup(kind subject.Kind, name string) (string, error) {
	found, err := resolve.New(s.roster.Apply(nil)).All(name, kind)
	if err != nil {
		return "", fmt.Errorf("in the roster, %w", err)
	}
	return found[0].ID, nil
}

// mayTell reports whether a receiver hears of an alert at all.
func (s *settings) mayTell(name string, a *openAlert) bool {
	return !slices.ContainsFunc(s.receivers, func(r *receiver) bool { return r.name == name && r.owner != "" && !resolve.Same(r.owner, a.Owner) })
}

func (s *settings) receiverNames() []string {
	var names []string
	for _, r := range s.receivers {
		names = append(names, r.name)
	}
	return names
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
}

// shareName reports whether two lists of names have one in common, in any letter case.
func shareName(a, b []string) bool {
	return slices.ContainsFunc(a, func(name string) bool { return containsFold(b, name) })
}

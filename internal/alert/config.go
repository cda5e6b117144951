// Package alert tells people of faults that last, and of their end. A judge turns each report into
// conditions, a ledger decides from those what is due, and an Engine delivers it. docs/alerts.md is the manual.
package alert

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Config is the alerts section of the config file.
type Config struct {
	// DashboardURL is that of --public-url. Messages carry no link without it.
	DashboardURL string     `yaml:"-"`
	Receivers    []Receiver `yaml:"receivers"`
	// Rules replace the default rules.
	Rules []Rule `yaml:"rules"`
}

// Receiver is a place to send messages to.
type Receiver struct {
	// Name defaults to the kind of service. Undelivered messages are kept under it.
	Name string `yaml:"name"`
	// URL is a shoutrrr URL, or the http(s) URL of a JSON webhook. It is a secret, as are the values of Headers.
	URL     string            `yaml:"url"`
	Headers map[string]string `yaml:"headers"`
}

// Rule says who is told of which fault, and how soon.
type Rule struct {
	When Kind `yaml:"when"`
	// For is how long the fault must last. Nil means the kind's default.
	For *time.Duration `yaml:"for"`
	// To names receivers. Empty means all.
	To []string `yaml:"to"`

	// At most one of these, the one that suits When, narrows the rule.
	Models    []string `yaml:"models"`
	Servers   []string `yaml:"servers"`
	Backends  []string `yaml:"backends"`
	Endpoints []string `yaml:"endpoints"`
}

// Kind names a fault. The values are part of the config file, the webhook and the saved state.
type Kind string

const (
	modelBroken       Kind = "model_broken"
	modelSingleServer Kind = "model_single_server"
	bootstrapDown     Kind = "bootstrap_down"
	crawlStale        Kind = "crawl_stale"
	serverDown        Kind = "server_down"
	backendOffline    Kind = "backend_offline"
	modelNoBackend    Kind = "model_no_backend"
	endpointDown      Kind = "endpoint_down"
)

type kindInfo struct {
	kind Kind
	// selector is the key that narrows a rule of this kind, if any does.
	selector string
	delay    time.Duration
}

var kinds = []kindInfo{
	{modelBroken, "models", 2 * time.Minute},
	{modelSingleServer, "models", 15 * time.Minute},
	{bootstrapDown, "", 5 * time.Minute},
	{crawlStale, "", 5 * time.Minute},
	{serverDown, "servers", 5 * time.Minute},
	{backendOffline, "backends", 2 * time.Minute},
	{modelNoBackend, "models", 2 * time.Minute},
	{endpointDown, "endpoints", 2 * time.Minute},
}

// Enabled reports whether there is anyone to tell.
func (c Config) Enabled() bool { return len(c.Receivers) > 0 }

// Validate names the first entry at fault. It contacts nobody, and its errors quote no secret.
func (c Config) Validate() error {
	_, _, err := c.compile()
	return err
}

// rule is a Rule with its defaults filled in.
type rule struct {
	kind  Kind
	delay time.Duration
	to    []string
	// only is empty if the rule covers its kind's usual subjects.
	only []string
}

func (r rule) covers(c condition) bool {
	if r.kind != c.kind {
		return false
	}
	if len(r.only) == 0 {
		return !c.unwatched
	}
	return slices.ContainsFunc(r.only, c.answersTo)
}

// named returns each subject that the rules of one kind ask for by name.
func named(rules []rule, kind Kind) []string {
	var names []string
	for _, r := range rules {
		for _, name := range r.only {
			if r.kind == kind && !containsFold(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
}

func (c Config) compile() ([]*receiver, []rule, error) {
	if link := strings.TrimSpace(c.DashboardURL); link != "" {
		u, err := url.Parse(link)
		if err != nil || !isHTTP(u) || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
			return nil, nil, errors.New("--public-url must be a plain address, such as https://health.example.org")
		}
	}
	if !c.Enabled() {
		if len(c.Rules) > 0 {
			return nil, nil, errors.New("alerts: there are rules but no receivers; add one with a url")
		}
		return nil, nil, nil
	}

	var receivers []*receiver
	var names []string
	for i, entry := range c.Receivers {
		r, err := newReceiver(entry, strings.TrimRight(strings.TrimSpace(c.DashboardURL), "/"))
		if err != nil {
			return nil, nil, fmt.Errorf("alerts: receiver %d: %w", i+1, err)
		}
		if containsFold(names, r.name) {
			return nil, nil, fmt.Errorf("alerts: receiver %d: another one is called %q; give each its own name", i+1, r.name)
		}
		receivers, names = append(receivers, r), append(names, r.name)
	}

	var rules []rule
	for i, entry := range c.Rules {
		r, err := entry.compile(names)
		if err != nil {
			return nil, nil, fmt.Errorf("alerts: rule %d: %w", i+1, err)
		}
		rules = append(rules, r)
	}
	if len(rules) == 0 {
		for _, k := range kinds {
			if k.kind != serverDown {
				rules = append(rules, rule{kind: k.kind, delay: k.delay, to: names})
			}
		}
	}
	return receivers, rules, nil
}

func (r Rule) compile(receivers []string) (rule, error) {
	when := Kind(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(string(r.When))), "-", "_"))
	i := slices.IndexFunc(kinds, func(k kindInfo) bool { return k.kind == when })
	if i < 0 {
		var all []string
		for _, k := range kinds {
			all = append(all, string(k.kind))
		}
		return rule{}, fmt.Errorf("when is %q; it must be one of %s", r.When, strings.Join(all, ", "))
	}
	info := kinds[i]
	compiled := rule{kind: when, delay: *cmp.Or(r.For, &info.delay)}
	if compiled.delay < 0 {
		return rule{}, errors.New("for cannot be negative; 0s alerts at once")
	}

	for _, selector := range []struct {
		key   string
		names []string
	}{{"models", r.Models}, {"servers", r.Servers}, {"backends", r.Backends}, {"endpoints", r.Endpoints}} {
		if len(selector.names) > 0 && selector.key != info.selector {
			return rule{}, fmt.Errorf("%s takes no %s; remove that key", when, selector.key)
		}
		for _, name := range selector.names {
			if name = strings.TrimSpace(name); name == "" {
				return rule{}, fmt.Errorf("%s has an empty item; remove it", selector.key)
			}
			if id, ok := asPeerID(name); ok && when == serverDown {
				name = id
			}
			compiled.only = append(compiled.only, name)
		}
	}
	if when == serverDown && len(compiled.only) == 0 {
		return rule{}, errors.New("server_down needs servers, a list of peer IDs or public names")
	}

	for _, name := range r.To {
		i := slices.IndexFunc(receivers, func(known string) bool { return strings.EqualFold(known, strings.TrimSpace(name)) })
		if i < 0 {
			// The item is not quoted, since it may be a URL put in the wrong place.
			return rule{}, fmt.Errorf("item %d of to is no receiver's name; those are %s", len(compiled.to)+1, strings.Join(receivers, ", "))
		}
		compiled.to = append(compiled.to, receivers[i])
	}
	if len(compiled.to) == 0 {
		compiled.to = receivers
	}
	return compiled, nil
}

package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/unicode/norm"
)

const maxSwarms = 64

var (
	// ofTheProcess are the keys that the listed swarms share, so that an entry cannot have them.
	ofTheProcess = []string{"listen", "base_path", "public_url", "trusted_proxies", "log_level", "replay", "swarms"}
	// ofOneSwarm are the keys that say what is watched, so that the top level cannot have them beside a list.
	ofOneSwarm = []string{"initial_peers", "network", "join_peers", "backends", "serving", "swarm", "replay"}
)

// swarmEntry is one item of the list of swarms.
type swarmEntry struct {
	name  string
	line  int
	pairs []pair
}

// replaces reports whether a pair of the top level does not apply to this swarm.
// Of the alerts, an entry replaces only the keys that it has, so that swarms can share receivers.
func (e *swarmEntry) replaces(top pair) bool {
	return top.setting == "title" || top.setting != "alerts" && slices.ContainsFunc(e.pairs, func(own pair) bool {
		sameSetting := own.setting == top.setting || own.setting == "notice" && top.setting == "notice-url"
		return sameSetting && (top.setting != "fleet" || own.key.Value == top.key.Value)
	})
}

func (d *document) readSwarms() error {
	at := slices.IndexFunc(d.top, func(p pair) bool { return p.setting == "swarms" })
	if at < 0 || isNull(resolve(d.top[at].value)) {
		return nil
	}
	items := []*yaml.Node{d.top[at].value} // a list of one needs no dash
	if list := resolve(items[0]); list.Kind == yaml.SequenceNode {
		items = list.Content
	}
	if len(items) > maxSwarms {
		return fmt.Errorf("line %d: swarms has %d entries; the limit is %d", d.top[at].key.Line, len(items), maxSwarms)
	}
	keys := fileKeys()
	keys["name"] = "name"
	for _, item := range items {
		entry, err := d.readSwarm(item, keys)
		if err != nil {
			return err
		}
		// Some file systems do not tell letter cases apart.
		if i := slices.IndexFunc(d.swarms, func(other *swarmEntry) bool { return strings.EqualFold(other.name, entry.name) }); i >= 0 {
			return fmt.Errorf("line %d: the swarm on line %d is called %s too; give each its own name", entry.line, d.swarms[i].line, entry.name)
		}
		d.swarms = append(d.swarms, entry)
	}
	for _, p := range d.top {
		if len(d.swarms) > 0 && slices.Contains(ofOneSwarm, p.key.Value) {
			return fmt.Errorf("line %d: %s is about one swarm, and cannot stand beside the list of swarms; move it into an entry, or remove it", p.key.Line, p.key.Value)
		}
	}
	return nil
}

func (d *document) readSwarm(item *yaml.Node, keys map[string]string) (*swarmEntry, error) {
	entry := &swarmEntry{line: item.Line}
	if item = resolve(item); item.Kind != yaml.MappingNode {
		return nil, fmt.Errorf("line %d: swarms: each entry takes lines in the form 'key: value', and starts like '- name: lab'", entry.line)
	}
	pairs, err := pairsOf(item, keys)
	if err != nil {
		return nil, err
	}
	for _, p := range pairs {
		switch {
		case slices.Contains(ofTheProcess, p.key.Value):
			return nil, fmt.Errorf("line %d: %s is the same for all swarms; move it to the top level", p.key.Line, p.key.Value)
		case p.setting != "name":
			entry.pairs = append(entry.pairs, p)
		default:
			if err := d.decode(p.value, &entry.name); err != nil {
				return nil, err
			}
			entry.name = norm.NFC.String(entry.name) // as a browser sends it
			if err := checkName("name", entry.name); err != nil {
				return nil, fmt.Errorf("line %d: %w", p.key.Line, err)
			}
		}
	}
	if entry.name == "" {
		return nil, fmt.Errorf("line %d: this swarm has no name; add one, as in 'name: lab'", entry.line)
	}
	return entry, nil
}

// nameAfter gives the settings the entry's name, which is also the default for the title and the name of the data.
func (s *Settings) nameAfter(entry *swarmEntry) {
	s.Name = entry.name
	if !slices.ContainsFunc(entry.pairs, func(p pair) bool { return p.setting == "swarm" }) {
		s.Swarm = entry.name
	}
	if s.Title == "" {
		s.Title = entry.name
	}
}

// withSwarms returns the top level with all its swarms for a command that runs them all, and otherwise the chosen one.
func (in input) withSwarms(top *Settings, file *document) (*Settings, error) {
	chosen, runsAll := top.all.Lookup("swarm").Changed, in.taken["swarms"]
	for _, key := range ofOneSwarm {
		if f := top.all.Lookup(strings.ReplaceAll(key, "_", "-")); runsAll && f != nil && f.Changed {
			return nil, fmt.Errorf("--%s (or SWARMVITALS_%s) is about one swarm, and %s has a list of swarms; remove it", f.Name, strings.ToUpper(key), in.file)
		}
	}
	var names []string
	for _, entry := range file.swarms {
		// --swarm chooses an entry and --title names the list, so neither is passed on.
		s, err := in.without("swarm", "title").settings(file, entry)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(top.Swarms, func(other *Settings) bool { return strings.EqualFold(other.Swarm, s.Swarm) }); i >= 0 {
			return nil, s.Locate(fmt.Errorf("the swarm %s keeps its data under the name %s too; change the swarm key of one", top.Swarms[i].Name, s.Swarm))
		}
		top.Swarms, names = append(top.Swarms, s), append(names, s.Name)
	}
	switch i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, top.Swarm) }); {
	case runsAll, !chosen && (top.HasSwarm() || top.Replay != ""): // the command line names what to look at
		return top, nil
	case chosen && i >= 0:
		return top.Swarms[i], nil
	case !chosen && len(names) == 1:
		return top.Swarms[0], nil
	}
	return nil, in.blame(errors.New("choose one of its swarms with --swarm: " + strings.Join(names, ", ")))
}

// without returns the input less the flags and variables of some settings.
func (in input) without(names ...string) input {
	in.flags = slices.DeleteFunc(slices.Clone(in.flags), func(a assignment) bool { return slices.Contains(names, a.name) })
	in.environment = maps.Clone(in.environment)
	for _, name := range names {
		delete(in.environment, variableOf(name))
	}
	return in
}

// Each returns the settings of each swarm: those of the list, or else s itself.
func (s *Settings) Each() []*Settings {
	if len(s.Swarms) == 0 {
		return []*Settings{s}
	}
	return s.Swarms
}

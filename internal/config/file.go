package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"sort"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
)

// document is a config file whose keys are known, and whose values are not yet read.
type document struct {
	top    []pair
	swarms []*swarmEntry
	*variables
}

// pair is a key of the file with its value.
type pair struct {
	key, value *yaml.Node
	// setting is the name of the flag that the key stands for, or else of its section: "alerts", "fleet", "roster" or "swarms".
	setting string
}

// fileKeys returns the setting of each key of the top level.
func fileKeys() map[string]string {
	keys := map[string]string{"alerts": "alerts", "roster": "roster", "swarms": "swarms"}
	for key := range fieldsOf(reflect.TypeFor[fleet.Config]()) {
		keys[key] = "fleet"
	}
	newSettings(input{}).all.VisitAll(func(f *pflag.Flag) {
		for _, name := range []string{f.Name, plurals[f.Name]} {
			if name != "" && name != "config" {
				keys[normalKey(name)] = f.Name
			}
		}
	})
	return keys
}

func parseFile(content []byte, environment map[string]string) (*document, error) {
	d := &document{variables: &variables{environment, map[*yaml.Node]bool{}}}
	root, err := parseYAML(content)
	if root == nil || err != nil {
		return d, err
	}
	if d.top, err = pairsOf(root, fileKeys()); err != nil {
		return nil, err
	}
	return d, d.readSwarms()
}

// pairsOf lets a mapping's own keys replace those that it merges in with <<.
func pairsOf(mapping *yaml.Node, settings map[string]string) (pairs []pair, err error) {
	err = eachKey(mapping, slices.Collect(maps.Keys(settings)), func(key, value *yaml.Node) error {
		switch earlier := slices.IndexFunc(pairs, func(p pair) bool { return p.key.Value == key.Value }); {
		case earlier < 0:
			pairs = append(pairs, pair{key, value, settings[key.Value]})
		case slices.Contains(mapping.Content, key):
			pairs[earlier] = pair{key, value, settings[key.Value]}
		}
		return nil
	})
	return pairs, err
}

// parseYAML returns the top mapping, or nil for a file without settings.
func parseYAML(content []byte) (*yaml.Node, error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(content)); ; {
		var next yaml.Node
		switch err := decoder.Decode(&next); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, errors.New(withLine(err, content) + syntaxHint(content))
		case isNull(next.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("line %d: a second YAML document starts; remove the --- before it", next.Content[0].Line)
		case next.Content[0].Kind != yaml.MappingNode:
			return nil, fmt.Errorf("line %d: the file must hold settings in the form 'key: value'", next.Content[0].Line)
		default:
			root = next.Content[0]
		}
	}
}

// withLine returns the message of a syntax error. The library leaves the line out of some, such as an unknown anchor's
// and any on the first line. It is then the first line at which a beginning of the file fails in the same way.
func withLine(err error, content []byte) string {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if strings.HasPrefix(message, "line ") {
		return message
	}
	lines := bytes.SplitAfter(content, []byte("\n"))
	at := sort.Search(len(lines), func(i int) bool {
		earlier := yaml.Unmarshal(bytes.Join(lines[:i+1], nil), new(yaml.Node))
		return earlier != nil && earlier.Error() == err.Error()
	})
	if at == len(lines) {
		return message
	}
	return fmt.Sprintf("line %d: %s", at+1, message)
}

// syntaxHint names what may have come along when a file that does not parse was typed or pasted.
func syntaxHint(data []byte) string {
	switch {
	case bytes.Contains(data, []byte("```")):
		return "; remove the lines with ```, which belong to Markdown"
	case bytes.Contains(data, []byte("\n\t")):
		return "; YAML is indented with spaces, not tabs"
	case bytes.ContainsRune(data, '\u00a0'):
		return "; the file has no-break spaces, as text copied from a web page may, and YAML needs plain ones"
	}
	return ""
}

// source is the part of a file that one swarm's settings come from. Its entry is nil for the top level.
type source struct {
	*document
	entry *swarmEntry
}

// pairs returns the top level's pairs that apply, and then the entry's.
func (from source) pairs() []pair {
	if from.entry == nil {
		return from.top
	}
	return slices.Concat(slices.DeleteFunc(slices.Clone(from.top), from.entry.replaces), from.entry.pairs)
}

// apply sets in s what its command takes from the file, and the rest in unused.
// There, a setting or section that needs an unset variable is left out, since the command may well run without that secret.
func (from source) apply(s, unused *Settings) error {
	leftOut := map[string]bool{}
	for _, p := range from.pairs() {
		to := s
		if f := s.all.Lookup(p.setting); !s.input.taken[p.setting] || f != nil && f.Changed {
			to = unused
			if s.input.taken[p.setting] && !slices.Contains(s.Overridden, p.key.Value) {
				s.Overridden = append(s.Overridden, p.key.Value)
			}
		}
		err := from.set(to, p)
		if _, unset := errors.AsType[unsetError](err); unset && to == unused {
			leftOut[p.setting] = true
		} else if err != nil {
			return err
		}
	}
	if leftOut["roster"] {
		unused.rosterEntries = nil
	}
	if !leftOut["roster"] && s.input.taken["roster"] { // the unused alerts are checked against it
		unused.rosterEntries = s.rosterEntries
	}
	if leftOut["alerts"] || leftOut["roster"] {
		unused.Alerts = Settings{}.Alerts
	}
	if leftOut["fleet"] {
		unused.Fleet = fleet.Config{}
	}
	return nil
}

func (d *document) set(s *Settings, p pair) error {
	switch p.setting {
	case "swarms":
		return nil
	case "alerts":
		return d.decode(p.value, &s.Alerts)
	case "roster":
		return d.decode(p.value, &s.rosterEntries)
	case "fleet":
		return d.decode(&yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{p.key, p.value}}, &s.Fleet)
	case "notice":
		if resolve(p.value).Kind == yaml.MappingNode {
			return d.setNotice(s, p.value)
		}
	}
	f, items := s.all.Lookup(p.setting), []*yaml.Node{p.value}
	if list := resolve(p.value); list.Kind == yaml.SequenceNode && f.Value.Type() == "list" {
		items = list.Content
	}
	for _, item := range items {
		var err error
		switch item = resolve(item); {
		case isNull(item):
		case item.Kind == yaml.MappingNode && f.Name == "model":
			var m model
			if err := d.decode(item, &m); err != nil {
				return err
			}
			err = (*modelsValue)(&s.Crawl.Models).add(seen.ModelSpec{Prefix: m.Prefix, NumBlocks: m.Blocks, Repository: m.Repository, Limited: m.Limited})
			if _, given := s.Crawl.Weights[m.Prefix]; err == nil && m.Weights != "" && !given {
				err = (*weightsValue)(&s.Crawl.Weights).add(m.Prefix, m.Weights)
			}
		case item.Kind != yaml.ScalarNode:
			err = errors.New("it takes a single value here; quote one that has brackets or a colon and a space")
		default:
			if err = d.expand(item); err == nil {
				err = f.Value.Set(item.Value)
			}
		}
		if err != nil {
			return fmt.Errorf("line %d: %s: %w", item.Line, p.key.Value, err)
		}
	}
	return nil
}

// model is a model's long form in the file.
type model struct {
	Prefix     string `yaml:"prefix"`
	Blocks     int    `yaml:"blocks"`
	Repository string `yaml:"repository"`
	Limited    bool   `yaml:"limited"`
	Weights    string `yaml:"weights"`
}

// setNotice reads the notice's long form, which has its text and its link together.
func (d *document) setNotice(s *Settings, node *yaml.Node) error {
	var notice struct {
		Text string `yaml:"text"`
		URL  string `yaml:"url"`
		Link string `yaml:"link"`
	}
	if err := d.decode(node, &notice); err != nil {
		return err
	}
	if s.Notice = notice.Text; !s.all.Lookup("notice-url").Changed {
		s.NoticeURL = cmp.Or(notice.URL, notice.Link, s.NoticeURL)
	}
	return nil
}

package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/swarmvitals/swarmvitals/health"
)

const maxFile = 1 << 20

// model is a model's long form in the file.
type model struct {
	Prefix     string `yaml:"prefix"`
	Blocks     int    `yaml:"blocks"`
	Repository string `yaml:"repository"`
	Limited    bool   `yaml:"limited"`
}

// readFile applies the file's settings that the command takes and no flag or variable has set.
// One file serves every command, so the other settings are only checked for unknown keys.
func (s *Settings) readFile() error {
	root, err := parseFile(s.file)
	if root == nil || err != nil {
		return err
	}
	flags := map[string]*pflag.Flag{}
	s.all.VisitAll(func(f *pflag.Flag) {
		for _, name := range []string{f.Name, plurals[f.Name]} {
			if name != "" && name != "config" {
				flags[normalKey(name)] = f
			}
		}
	})
	fleetFields := fieldsOf(reflect.TypeOf(s.Fleet))
	known := slices.Concat(slices.Collect(maps.Keys(flags)), slices.Collect(maps.Keys(fleetFields)), []string{"alerts"})
	return eachKey(root, known, func(key, node *yaml.Node) error {
		switch f := flags[key.Value]; {
		case key.Value == "alerts":
			return decode(node, &s.Alerts, s.taken["alerts"])
		case f == nil:
			return decode(&yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key, node}}, &s.Fleet, s.taken["fleet"])
		default:
			return s.setFromFile(f, key.Value, node)
		}
	})
}

// parseFile returns the top mapping, or nil for a file without settings.
func parseFile(path string) (*yaml.Node, error) {
	file, err := os.Open(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathErr.Err // the caller names the file
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFile {
		return nil, errors.New("the file is over the limit of 1 MiB")
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, errors.New(strings.TrimPrefix(err.Error(), "yaml: ") + syntaxHint(data))
		case isNull(document.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("line %d: a second YAML document starts; remove the --- before it", document.Content[0].Line)
		case document.Content[0].Kind != yaml.MappingNode:
			return nil, fmt.Errorf("line %d: the file must hold settings in the form 'key: value'", document.Content[0].Line)
		default:
			root = document.Content[0]
		}
	}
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

func (s *Settings) setFromFile(f *pflag.Flag, key string, node *yaml.Node) error {
	apply := s.taken[f.Name] && !f.Changed
	items := []*yaml.Node{node}
	if node = resolve(node); node.Kind == yaml.SequenceNode && f.Value.Type() == "list" {
		items = node.Content
	}
	for _, item := range items {
		var err error
		switch item = resolve(item); {
		case isNull(item):
		case item.Kind == yaml.MappingNode && f.Name == "model":
			var m model
			if err := decode(item, &m, apply); err != nil {
				return err
			}
			if apply {
				err = (*modelsValue)(&s.Crawl.Models).add(health.ModelSpec{Prefix: m.Prefix, NumBlocks: m.Blocks, Repository: m.Repository, Limited: m.Limited})
			}
		case item.Kind != yaml.ScalarNode:
			err = errors.New("it takes a single value here; quote one that has brackets or a colon and a space")
		case apply:
			if err = expand(item); err == nil {
				err = f.Value.Set(item.Value)
			}
		}
		if err != nil {
			return fmt.Errorf("line %d: %s: %w", item.Line, key, err)
		}
	}
	return nil
}

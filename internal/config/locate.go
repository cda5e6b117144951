package config

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/swarmvitals/swarmvitals/internal/setting"
)

// Locate adds the file and the line to an error that says which setting it is about, if the file gave that setting.
// Any other error about a listed swarm gets the line of its entry.
func (s *Settings) Locate(err error) error {
	if err == nil || s.source.document == nil {
		return err
	}
	line, path := 0, setting.Path(err)
	if s.source.entry != nil {
		line = s.source.entry.line
	}
	for _, p := range s.source.pairs() {
		if f := s.all.Lookup(p.setting); len(path) == 0 || !p.gives(path[0]) || f != nil && f.Changed {
			continue
		}
		// Of two alerts sections, the entry's is at fault unless it lacks the key.
		if found, depth := follow(p, path[1:]); depth > 0 || len(path) == 1 || line == 0 || p.setting != "alerts" {
			line = found
		}
	}
	switch {
	case line == 0:
		return err
	case s.source.entry != nil:
		err = fmt.Errorf("swarm %s: %w", s.source.entry.name, err)
	}
	return s.input.blame(fmt.Errorf("line %d: %w", line, err))
}

// gives reports whether the pair sets a key of the top level. The notice's long form sets two.
func (p pair) gives(key any) bool {
	return key == p.key.Value || key == "notice_url" && p.setting == "notice" && resolve(p.value).Kind == yaml.MappingNode
}

// follow goes along a path of keys and indexes as far as the file has it, and returns that line and the number of steps.
func follow(from pair, path []any) (line, depth int) {
	line = from.key.Line
	for node := resolve(from.value); depth < len(path); depth++ {
		var next *yaml.Node
		if index, ok := path[depth].(int); ok && node.Kind == yaml.SequenceNode && index < len(node.Content) {
			next, line = node.Content[index], node.Content[index].Line
		} else if node.Kind == yaml.MappingNode {
			for entry := range slices.Chunk(node.Content, 2) {
				if path[depth] == entry[0].Value {
					next, line = entry[1], entry[0].Line
				}
			}
		}
		if next == nil {
			break
		}
		node = resolve(next)
	}
	return line, depth
}

var linePrefix = regexp.MustCompile(`: line (\d+): `)

// Line returns the line of the config file that an error of this package names, or 0.
// It reads the message, which is the only place where the YAML library says it.
func Line(err error) int {
	match := linePrefix.FindStringSubmatch(err.Error())
	if match == nil {
		return 0
	}
	line, _ := strconv.Atoi(match[1]) // the pattern admits only digits
	return line
}

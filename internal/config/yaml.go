package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/swarmvitals/swarmvitals/internal/when"
)

// decode fills to from node.
func (v *variables) decode(node *yaml.Node, to any) error {
	n := &normaliser{variables: v, done: map[*yaml.Node]bool{}}
	if err := cmp.Or(n.normalise(node, reflect.TypeOf(to), "the setting"), n.unset); err != nil {
		return err
	}
	err := node.Decode(to)
	if typeErr, ok := errors.AsType[*yaml.TypeError](err); ok {
		return errors.New(typeErr.Errors[0])
	}
	return err
}

// normaliser rewrites YAML as people write it into the form that the decoder wants for a Go type, and refuses unknown keys.
// The decoder can refuse those only when it reads text, which is too early to expand variables.
type normaliser struct {
	*variables
	// done keeps an anchored node from being visited again at each use.
	done map[*yaml.Node]bool
	// unset is about the first variable that is not set. The keys after it are still checked.
	unset error
}

// normalise names key in its errors.
func (n *normaliser) normalise(node *yaml.Node, to reflect.Type, key string) error {
	if node = resolve(node); n.done[node] || isNull(node) {
		return nil
	}
	n.done[node] = true
	for to.Kind() == reflect.Pointer {
		to = to.Elem()
	}
	if to.Kind() == reflect.Slice && node.Kind != yaml.SequenceNode { // a list of one needs no dash
		only := *node
		*node = yaml.Node{Kind: yaml.SequenceNode, Line: node.Line, Content: []*yaml.Node{&only}}
	}
	switch isMapping := node.Kind == yaml.MappingNode; {
	case to.Kind() == reflect.Struct && isMapping:
		fields := fieldsOf(to)
		return eachKey(node, slices.Collect(maps.Keys(fields)), func(key, value *yaml.Node) error {
			return n.normalise(value, fields[key.Value], key.Value)
		})
	case to.Kind() == reflect.Slice, to.Kind() == reflect.Map && isMapping:
		for i, item := range node.Content {
			if isMapping && i%2 == 0 {
				continue
			}
			if err := n.normalise(item, to.Elem(), key); err != nil {
				return err
			}
		}
	case to.Kind() == reflect.Struct, to.Kind() == reflect.Map:
		return fmt.Errorf("line %d: %s: it takes lines in the form 'key: value'", node.Line, key)
	case node.Kind != yaml.ScalarNode:
		return fmt.Errorf("line %d: %s: it takes a single value", node.Line, key)
	default:
		err := n.normaliseScalar(node, to)
		if err == nil {
			return nil
		}
		err = fmt.Errorf("line %d: %s: %w", node.Line, key, err)
		if _, unset := errors.AsType[unsetError](err); !unset {
			return err
		}
		n.unset = cmp.Or(n.unset, err)
	}
	return nil
}

func (n *normaliser) normaliseScalar(node *yaml.Node, to reflect.Type) error {
	if err := n.expand(node); err != nil {
		return err
	}
	node.Value = strings.TrimSpace(node.Value)
	switch {
	case to == reflect.TypeFor[time.Duration]():
		d, err := when.Duration(node.Value)
		node.SetString(d.String())
		return err
	case to.Kind() == reflect.String:
		node.SetString(node.Value)
	case to.Kind() == reflect.Bool:
		var on bool
		err := choice(&on, map[string]bool{"on": true, "off": false}).Set(node.Value)
		node.Value, node.Tag = fmt.Sprint(on), "!!bool"
		return err
	default: // a number stays one in quotes, or from a variable
		node.Tag, node.Style = "", 0
	}
	return nil
}

// eachKey normalises a mapping's keys in place, refuses unknown and repeated ones, and visits the rest.
func eachKey(mapping *yaml.Node, known []string, visit func(key, value *yaml.Node) error) error {
	seen := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, written := pair[0], pair[0].Value
		if key.Tag == "!!merge" && resolve(pair[1]).Kind == yaml.MappingNode && resolve(pair[1]).Line < key.Line && !holds(resolve(pair[1]), mapping) {
			if err := eachKey(resolve(pair[1]), known, visit); err != nil {
				return err
			}
			continue
		}
		if key.Value = normalKey(written); !slices.Contains(known, key.Value) {
			return fmt.Errorf("line %d: unknown key %.60q%s", key.Line, written, suggest(key.Value, known))
		}
		if first, ok := seen[key.Value]; ok {
			return fmt.Errorf("line %d: %s is set already, on line %d", key.Line, key.Value, first)
		}
		seen[key.Value] = key.Line
		if err := visit(key, pair[1]); err != nil {
			return err
		}
	}
	return nil
}

// holds reports whether inner is outer or lies within it.
func holds(outer, inner *yaml.Node) bool {
	return outer == inner || slices.ContainsFunc(outer.Content, func(child *yaml.Node) bool { return holds(child, inner) })
}

func normalKey(key string) string {
	return strings.NewReplacer("-", "_", " ", "_").Replace(strings.ToLower(strings.TrimSpace(key)))
}

// suggest offers the known key that shares most of an unknown one's start and end, or all of a few.
func suggest(unknown string, known []string) string {
	slices.Sort(known)
	best, most := "", max(len(unknown)*2/3, 2)
	for _, key := range known {
		start, end, shorter := 0, 0, min(len(key), len(unknown))
		for start < shorter && key[start] == unknown[start] {
			start++
		}
		for end < shorter-start && key[len(key)-1-end] == unknown[len(unknown)-1-end] {
			end++
		}
		if start+end >= most {
			best, most = key, start+end+1
		}
	}
	switch {
	case best != "":
		return "; did you mean " + best + "?"
	case len(known) <= 10:
		return "; the keys here are " + strings.Join(known, ", ")
	default:
		return "; the keys are the flags of 'swarmvitals serve --help'"
	}
}

// fieldsOf returns the types of a struct's fields by their keys.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		if key, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); key != "" && key != "-" {
			fields[key] = field.Type
		}
	}
	return fields
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// decode fills to from node if apply is set, and otherwise only refuses unknown keys.
func decode(node *yaml.Node, to any, apply bool) error {
	t := tidier{apply, map[*yaml.Node]bool{}}
	if err := t.tidy(node, reflect.TypeOf(to), "the setting"); err != nil || !apply {
		return err
	}
	err := node.Decode(to)
	if typeErr, ok := errors.AsType[*yaml.TypeError](err); ok {
		return errors.New(typeErr.Errors[0])
	}
	return err
}

// tidier brings YAML as people write it into the form that the decoder wants for a Go type.
// The decoder can refuse unknown keys only when it reads text, which is too early to expand variables.
type tidier struct {
	apply bool
	done  map[*yaml.Node]bool // an anchored node is tidied once, however often it is used
}

// tidy names key in its errors.
func (t tidier) tidy(node *yaml.Node, to reflect.Type, key string) error {
	if node = resolve(node); t.done[node] || isNull(node) {
		return nil
	}
	t.done[node] = true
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
			return t.tidy(value, fields[key.Value], key.Value)
		})
	case to.Kind() == reflect.Slice, to.Kind() == reflect.Map && isMapping:
		for i, item := range node.Content {
			if isMapping && i%2 == 0 {
				continue
			}
			if err := t.tidy(item, to.Elem(), key); err != nil {
				return err
			}
		}
	case to.Kind() == reflect.Struct, to.Kind() == reflect.Map:
		return fmt.Errorf("line %d: %s: it takes lines in the form 'key: value'", node.Line, key)
	case node.Kind != yaml.ScalarNode:
		return fmt.Errorf("line %d: %s: it takes a single value", node.Line, key)
	case t.apply:
		if err := tidyScalar(node, to); err != nil {
			return fmt.Errorf("line %d: %s: %w", node.Line, key, err)
		}
	}
	return nil
}

func tidyScalar(node *yaml.Node, to reflect.Type) error {
	if err := expand(node); err != nil {
		return err
	}
	node.Value = strings.TrimSpace(node.Value)
	switch {
	case to == reflect.TypeFor[time.Duration]():
		d, err := parseDuration(node.Value)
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

var (
	variable = regexp.MustCompile(`\$?\$\{(\w+)\}`)
	// Taken as text, a variable that lacks its braces would make a secret that anyone can guess.
	bareVariable = regexp.MustCompile(`^\s*\$[A-Z_][A-Z0-9_]*\s*$`)
)

// expand replaces ${NAME} by that environment variable, and $${NAME} by ${NAME}.
func expand(node *yaml.Node) (err error) {
	if bareVariable.MatchString(node.Value) {
		return errors.New("an environment variable is written with braces, as ${NAME}")
	}
	node.Value = variable.ReplaceAllStringFunc(node.Value, func(match string) string {
		if strings.HasPrefix(match, "$$") {
			return match[1:]
		}
		name := match[2 : len(match)-1]
		text, ok := os.LookupEnv(name)
		if !ok {
			err = fmt.Errorf("the environment variable %s is not set", name)
		}
		return text
	})
	return err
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

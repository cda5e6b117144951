package config

import (
	"errors"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	variable = regexp.MustCompile(`\$?\$\{(\w+)\}`)
	// Taken as text, a variable that lacks its braces would make a secret that anyone can guess.
	bareVariable = regexp.MustCompile(`^\s*\$[A-Z_][A-Z0-9_]*\s*$`)
)

// variables puts the environment into one file's values.
type variables struct {
	environment map[string]string
	// expanded keeps a value that several swarms or anchors use from being expanded twice.
	expanded map[*yaml.Node]bool
}

// unsetError names a variable that the file needs.
type unsetError string

func (e unsetError) Error() string { return "the environment variable " + string(e) + " is not set" }

// expand replaces ${NAME} by that environment variable, and $${NAME} by ${NAME}. After an error, the node is as it was.
func (v *variables) expand(node *yaml.Node) (err error) {
	if v.expanded[node] {
		return nil
	}
	if bareVariable.MatchString(node.Value) {
		return errors.New("an environment variable is written with braces, as ${NAME}")
	}
	expanded := variable.ReplaceAllStringFunc(node.Value, func(match string) string {
		if strings.HasPrefix(match, "$$") {
			return match[1:]
		}
		name := match[2 : len(match)-1]
		text, ok := v.environment[name]
		if !ok {
			err = unsetError(name)
		}
		return text
	})
	if err == nil {
		node.Value, v.expanded[node] = expanded, true
	}
	return err
}

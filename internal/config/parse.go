package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// input is everything that the settings follow from.
type input struct {
	// taken has the names of the settings and sections that the command takes.
	taken map[string]bool
	// defaults are the command's own, and flags are in the order of the command line.
	defaults, flags []assignment
	environment     map[string]string
	// file is the path of the config file or "", and content is what it holds.
	file    string
	content []byte
}

// assignment gives a setting a value, as text.
type assignment struct{ name, text string }

// parse checks everything, and returns the settings. It reads nothing and starts nothing.
func parse(in input) (*Settings, error) {
	file, err := parseFile(in.content, in.environment)
	if err != nil {
		return nil, in.blame(err)
	}
	s, err := in.settings(file, nil)
	if err != nil || len(file.swarms) == 0 {
		return s, err
	}
	return in.withSwarms(s, file)
}

// settings returns the settings of one entry of the list of swarms, or of the top level if entry is nil.
//
// One file serves every command, and each checks all of it. What this command does not take from the file,
// or has from a flag or a variable, goes to a second value that is checked and dropped.
func (in input) settings(file *document, entry *swarmEntry) (*Settings, error) {
	s, unused := newSettings(in), newSettings(in)
	s.source = source{file, entry}
	unused.source = s.source
	if err := in.setFromOutside(s); err != nil {
		return nil, err
	}
	if err := s.source.apply(s, unused); err != nil {
		return nil, in.blame(err)
	}
	if entry != nil {
		s.nameAfter(entry)
	}
	if err := s.complete(); err != nil {
		return nil, s.Locate(err)
	}
	if err := unused.checkEach(); err != nil {
		return nil, unused.Locate(err)
	}
	return s, nil
}

func newSettings(in input) *Settings {
	s := &Settings{all: pflag.NewFlagSet("", pflag.ContinueOnError), input: in}
	s.define()
	return s
}

// setFromOutside applies the flags and the variables, and marks those settings as Changed.
func (in input) setFromOutside(s *Settings) (err error) {
	for i, a := range slices.Concat(in.defaults, in.flags) {
		f := s.all.Lookup(a.name)
		if err := f.Value.Set(a.text); err != nil {
			return fmt.Errorf("--%s: %w", a.name, err)
		}
		f.Changed = i >= len(in.defaults)
	}
	s.all.VisitAll(func(f *pflag.Flag) {
		if err == nil && in.taken[f.Name] && !f.Changed {
			err = in.setFromEnvironment(f)
		}
	})
	return err
}

// plurals are the other names, as variables and keys, of the settings whose flag is given once for each item.
var plurals = map[string]string{"model": "models", "index-key": "index-keys"}

func variableOf(name string) string { return "SWARMVITALS_" + strings.ToUpper(normalKey(name)) }

// setFromEnvironment takes an empty variable for an unset one.
func (in input) setFromEnvironment(f *pflag.Flag) error {
	for _, name := range []string{f.Name, plurals[f.Name]} {
		variable := variableOf(name)
		if text := in.environment[variable]; name != "" && strings.TrimSpace(text) != "" {
			f.Changed = true
			if err := f.Value.Set(text); err != nil {
				return fmt.Errorf("%s=%q: %w", variable, text, err)
			}
		}
	}
	return nil
}

// blame names the file in an error about its content.
func (in input) blame(err error) error { return fmt.Errorf("%s: %w", in.file, err) }

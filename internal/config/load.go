package config

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
)

// Load fills in the settings that no flag gave, and checks them all. It takes the command's positional arguments,
// and returns those that are not further initial peers, of which the command needs this many.
func (s *Settings) Load(args []string, needed int) (rest []string, err error) {
	rest = s.takePastedPeers(args, needed)
	s.all.VisitAll(func(f *pflag.Flag) {
		if err == nil && s.taken[f.Name] && !f.Changed {
			err = setFromEnvironment(f)
		}
	})
	if err == nil && s.file != "" {
		if err = s.readFile(); err != nil {
			err = fmt.Errorf("%s: %w", s.file, err)
		}
	}
	if err != nil {
		return nil, err
	}
	return rest, s.complete()
}

// takePastedPeers makes Petals' own "--initial_peers A B" work, where B arrives as a positional argument.
func (s *Settings) takePastedPeers(args []string, needed int) []string {
	if s.pastedFrom < 0 {
		return args
	}
	rest := slices.Clone(args[:s.pastedFrom])
	for i := s.pastedFrom; i < len(args); i++ {
		spare := len(rest)+len(args)-i > needed
		if text := p2p.Trim(args[i]); spare && (text == "" || strings.Contains(text, "/")) {
			s.DHT.InitialPeers = append(s.DHT.InitialPeers, splitList(text)...)
		} else {
			rest = append(rest, args[i])
		}
	}
	return rest
}

// plurals are the other names, as variables and keys, of the settings whose flag is given once for each item.
var plurals = map[string]string{"model": "models", "index-key": "index-keys"}

// setFromEnvironment takes an empty variable for an unset one.
func setFromEnvironment(f *pflag.Flag) error {
	for _, name := range []string{f.Name, plurals[f.Name]} {
		variable := "SWARMVITALS_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		if text := os.Getenv(variable); name != "" && strings.TrimSpace(text) != "" {
			f.Changed = true
			if err := f.Value.Set(text); err != nil {
				return fmt.Errorf("%s=%q: %w", variable, text, err)
			}
		}
	}
	return nil
}

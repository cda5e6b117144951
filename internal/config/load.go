package config

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
)

const maxFile = 1 << 20

// Bind adds the named settings to a command's flags. Call Load once those are parsed.
func Bind(flags *pflag.FlagSet, names ...[]string) *Settings {
	s := newSettings(input{taken: map[string]bool{}})
	s.pastedFrom = -1
	take := slices.Concat(names...)
	choosesSwarm := slices.Contains(take, "config") && !slices.Contains(take, "swarms")
	if choosesSwarm {
		take = append(take, "swarm")
		s.all.Lookup("swarm").Usage = "`name` of the swarm to use, if the file lists several"
	}
	for _, name := range take {
		if f := s.all.Lookup(name); f != nil && !s.input.taken[name] {
			f.Value = recorded{f.Value, func(text string) {
				s.input.flags = append(s.input.flags, assignment{name, text})
				if name == "initial-peers" && s.pastedFrom < 0 {
					s.pastedFrom = flags.NArg()
				}
			}}
			flags.AddFlag(f)
		}
		s.input.taken[name] = true
	}
	return s
}

// recorded is a flag that remembers the texts that it was given, so that a reload can apply them again.
type recorded struct {
	pflag.Value
	record func(text string)
}

func (r recorded) Set(text string) error {
	r.record(text)
	return r.Value.Set(text)
}

// NormalizeFlag lets flags be written with underscores, as Petals' are.
func NormalizeFlag(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	return pflag.NormalizedName(strings.ToLower(strings.ReplaceAll(name, "_", "-")))
}

// SetDefault gives a setting another default for this command. Call it before Load.
func (s *Settings) SetDefault(name, text string) {
	s.all.Lookup(name).DefValue = text
	s.input.defaults = append(s.input.defaults, assignment{name, text})
}

// Load replaces the settings with those of the flags, the environment and the file, and checks them all. It takes the
// command's positional arguments, and returns those that are not further initial peers, of which the command needs this many.
func (s *Settings) Load(args []string, needed int) (rest []string, err error) {
	rest = s.takePastedPeers(args, needed)
	s.input.environment = map[string]string{}
	for _, variable := range os.Environ() {
		name, text, _ := strings.Cut(variable, "=")
		s.input.environment[name] = text
	}
	if s.input.file = s.file; s.file == "" && s.input.taken["config"] {
		s.input.file = strings.TrimSpace(s.input.environment["SWARMVITALS_CONFIG"])
	}
	loaded, err := s.Reread()
	if err != nil {
		return nil, err
	}
	*s = *loaded
	return rest, nil
}

// IsFlag reports whether a setting was given on the command line.
func (s *Settings) IsFlag(name string) bool {
	return slices.ContainsFunc(s.input.flags, func(a assignment) bool { return a.name == name })
}

// File returns the path of the config file, or "" if there is none.
func (s *Settings) File() string { return s.input.file }

// Reread returns the settings that the same flags and variables give with the file as it is now.
func (s *Settings) Reread() (_ *Settings, err error) {
	in := s.input
	if in.file != "" {
		if in.content, err = readFile(in.file); err != nil {
			if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
				err = pathErr.Err
			}
			return nil, in.blame(err)
		}
	}
	return parse(in)
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if len(content) > maxFile {
		return nil, errors.New("the file is over the limit of 1 MiB")
	}
	return content, err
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
			s.input.flags = append(s.input.flags, assignment{"initial-peers", text})
		} else {
			rest = append(rest, args[i])
		}
	}
	return rest
}

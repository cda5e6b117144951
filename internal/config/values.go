package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/pflag"

	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/when"
)

// value is a setting with one value, which comes as text from a flag, a variable or the file alike.
type value[T any] struct {
	to     *T
	kind   string
	parse  func(string) (T, error)
	format func(T) string
}

func (v value[T]) Type() string   { return v.kind }
func (v value[T]) String() string { return v.format(*v.to) }

func (v value[T]) Set(text string) error {
	parsed, err := v.parse(strings.TrimSpace(text))
	if err == nil {
		*v.to = parsed
	}
	return err
}

func text(to *string, initial string) pflag.Value {
	*to = initial
	return value[string]{to, "text", func(s string) (string, error) { return s, nil }, func(s string) string { return s }}
}

func count(to *int) pflag.Value {
	return value[int]{to, "int", func(s string) (int, error) {
		n, err := strconv.ParseUint(s, 10, 31)
		if err != nil {
			return 0, errors.New("it must be a whole number of 0 or more")
		}
		return int(n), nil
	}, strconv.Itoa}
}

// publicFlags are arguments of another program, with spaces between them.
func publicFlags(to *[]string) pflag.Value {
	return value[[]string]{to, "text", func(s string) ([]string, error) {
		words := strings.Fields(s)
		switch {
		case len(words) > 0 && !strings.HasPrefix(words[0], "-"), strings.ContainsAny(s, `"'`):
			return nil, errors.New("it must be flags and their values without quotes, such as --max_disk_space 100GB")
		case slices.ContainsFunc(words, func(word string) bool { return word == "--token" || strings.HasPrefix(word, "--token=") }):
			return nil, errors.New("it must not have --token, since every visitor would see that secret")
		}
		return words, nil
	}, func(words []string) string { return strings.Join(words, " ") }}
}

// switches are the other words for on and off.
var switches = map[string]string{"true": "on", "yes": "on", "1": "on", "false": "off", "no": "off", "0": "off"}

func choice[T comparable](to *T, options map[string]T) value[T] {
	return value[T]{to, "choice", func(s string) (T, error) {
		for _, word := range []string{strings.ToLower(s), switches[strings.ToLower(s)]} {
			if chosen, ok := options[word]; ok && (word != "" || s == "") {
				return chosen, nil
			}
		}
		words := slices.DeleteFunc(slices.Sorted(maps.Keys(options)), func(word string) bool { return word == "" })
		return *to, errors.New("it must be one of: " + strings.Join(words, ", "))
	}, func(chosen T) string {
		for word, option := range options {
			if option == chosen {
				return word
			}
		}
		return ""
	}}
}

func toggle(flags *pflag.FlagSet, to *bool, name, usage string) {
	v := choice(to, map[string]bool{"on": true, "off": false})
	v.kind, v.format = "bool", strconv.FormatBool
	flags.VarPF(v, name, "", usage).NoOptDefVal = "true"
}

func duration(to *time.Duration, initial time.Duration) pflag.Value {
	*to = initial
	return value[time.Duration]{to, "time", when.Duration, formatDuration}
}

// DurationFlag adds a command's own flag for a length of time, which is zero unless it is given.
func DurationFlag(flags *pflag.FlagSet, name, usage string) *time.Duration {
	length := new(time.Duration)
	flags.Var(duration(length, 0), name, usage)
	flags.Lookup(name).DefValue = ""
	return length
}

// seconds is a duration within bounds that also takes a bare number, as Petals' --update_period does.
func seconds(to *time.Duration, initial, shortest time.Duration) pflag.Value {
	*to = initial
	return value[time.Duration]{to, "time", func(s string) (time.Duration, error) {
		if _, err := strconv.ParseFloat(s, 64); err == nil {
			s += "s"
		}
		d, err := when.Duration(s)
		switch {
		case err != nil:
		case d < shortest:
			err = fmt.Errorf("it must be longer than 0: at least %v", shortest)
		case d > longestPeriod:
			err = errors.New("it must be at most " + formatDuration(longestPeriod))
		}
		return d, err
	}, formatDuration}
}

const (
	day = 24 * time.Hour
	// longestPeriod keeps multiples of a period from overflowing.
	longestPeriod = 365 * day
)

func formatDuration(d time.Duration) string {
	switch {
	case d > day && d%day == 0:
		return fmt.Sprintf("%dd", d/day)
	case d > 0 && d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	default:
		return fmt.Sprintf("%gs", d.Seconds())
	}
}

// splitList cuts at commas, semicolons and white space, and drops the quotes and brackets of a pasted list.
func splitList(s string) []string {
	var items []string
	for _, item := range strings.FieldsFunc(s, func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) }) {
		if item = p2p.Trim(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// listValue is a setting that can be repeated.
type listValue struct{ list *[]string }

func (v *listValue) Type() string   { return "list" }
func (v *listValue) String() string { return strings.Join(*v.list, ",") }

func (v *listValue) Set(s string) error {
	*v.list = append(*v.list, splitList(s)...)
	return nil
}

type modelsValue []seen.ModelSpec

var spacedColon = regexp.MustCompile(`\s*:\s*`)

func (v *modelsValue) Type() string   { return "list" }
func (v *modelsValue) String() string { return "" }

func (v *modelsValue) Set(s string) error {
	for _, item := range splitList(spacedColon.ReplaceAllString(s, ":")) {
		prefix, rest, _ := strings.Cut(item, ":")
		blocks, repository, _ := strings.Cut(rest, ":")
		n, err := strconv.Atoi(blocks)
		if err != nil {
			return errors.New("it must be PREFIX:BLOCKS or PREFIX:BLOCKS:REPOSITORY, such as StableBeluga2-hf:80")
		}
		if err := v.add(seen.ModelSpec{Prefix: prefix, NumBlocks: n, Repository: repository}); err != nil {
			return err
		}
	}
	return nil
}

func (v *modelsValue) add(m seen.ModelSpec) error {
	if slices.ContainsFunc(*v, func(other seen.ModelSpec) bool { return other.Prefix == m.Prefix }) {
		return fmt.Errorf("model %q is given twice", m.Prefix)
	}
	*v = append(*v, m)
	return m.Validate()
}

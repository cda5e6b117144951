package ask

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/dialect"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/sizing"
)

// maxJoinAdapters is how many of a model's commonest adapters a new server is told to load.
const maxJoinAdapters = 8

// ErrUnknown marks a question that the data cannot answer now, through no fault of the asker.
var ErrUnknown = errors.New("the best range is unknown")

// Operator is what the swarm's operator puts into every command.
type Operator struct {
	// InitialPeers is empty for a viewer who may not see them.
	InitialPeers []string
	// Flags are further arguments for a server.
	Flags []string
}

// checkKnown refuses a model with blocks that were not read, which would look like the weakest, and one of disputed length.
func checkKnown(m *judge.Model) error {
	switch {
	case len(m.Unanswered) > 0:
		return fmt.Errorf("no node answered for %s, so %w", blocks.Describe(m.Unanswered...), ErrUnknown)
	case m.Disputed:
		return fmt.Errorf("the monitor's settings and the swarm disagree on what this model is, so %w", ErrUnknown)
	}
	return nil
}

// loadable matches a repository or a path. Other text that is announced as an adapter could be taken for an option.
var loadable = regexp.MustCompile(`^[\w./~][\w./~ +@-]{0,199}$`)

// swarmAdapters returns those that a new server should load.
func swarmAdapters(m *judge.Model) []string {
	var names []string
	for _, a := range m.Adapters {
		if a.Servers > 0 && loadable.MatchString(a.Name) && len(names) < maxJoinAdapters {
			names = append(names, a.Name)
		}
	}
	return names
}

// option returns a flag with its values, or nothing if there are none or the program lacks the flag.
func option(flag string, values ...string) []string {
	if flag == "" || len(values) == 0 {
		return nil
	}
	return append([]string{flag}, values...)
}

// join puts the operator's flags before the options, so that the options win.
func (o Operator) join(m *judge.Model, span blocks.Range, options ...[]string) dialect.Join {
	return dialect.Join{
		Prefix: m.Prefix, Repository: m.Repository, Span: dialect.Span(span),
		InitialPeers: o.InitialPeers, Options: slices.Concat(o.Flags, slices.Concat(options...)),
	}
}

// download returns the least bytes for so many of a model's blocks, or nil if its shape is not known.
func download(m *judge.Model, count int) *int64 {
	if m.Shape == nil {
		return nil
	}
	bytes, err := sizing.Download(*m.Shape, count)
	if err != nil {
		return nil
	}
	return &bytes
}

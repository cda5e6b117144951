package event

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/finding"
)

// Kinds returns every kind, the swarm's first.
func Kinds() []Kind {
	return []Kind{
		ServerJoined, ServerLeft, ServerMoved, ServerUnreachable, ServerRecovered,
		ModelBroken, ModelRecovered, BootstrapDown, BootstrapRecovered, CrawlFailed, CrawlResumed,
		BackendOnline, BackendLoading, BackendOffline, ContainerJoined, ContainerLeft, EndpointUp, EndpointDown,
	}
}

// tidy makes a name from the swarm short, and unable to close its quotes or to break or reorder its line.
func tidy(name string) string {
	const longest = 64
	name = strings.Join(strings.FieldsFunc(name, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == '“' || r == '”'
	}), " ")
	if short := fmt.Sprintf("%.*s", longest, name); short != name {
		return short + "…"
	}
	return name
}

func serverLabel(id string, s Span) string {
	if s.Name == "" {
		return finding.ShortID(id)
	}
	return "“" + s.Name + "” (" + finding.ShortID(id) + ")"
}

var namedServer = regexp.MustCompile(`“[^“”]*” \(([^()]*)\)`)

// WithoutNames returns a summary in which servers have only their short IDs.
func WithoutNames(summary string) string { return namedServer.ReplaceAllString(summary, "$1") }

func modelLabel(m *health.Model) string { return tidy(cmp.Or(m.ShortName, m.Prefix)) }

func blocks(r health.Range) string { return health.DescribeBlocks([]health.Range{r}) }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

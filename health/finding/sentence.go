package finding

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/dialect"
	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
)

// Summary says in a sentence or two what was observed.
func (f Finding) Summary() string {
	if f.Prose != nil {
		return f.Prose.Summary
	}
	return f.expand(f.entry().summary)
}

// Advice says what the reader can do, in the flags of the peer's program.
func (f Finding) Advice() string {
	if f.Prose != nil {
		return f.Prose.Advice
	}
	return f.expand(f.entry().adviceFor(f.Dialect, f.Program))
}

func (f Finding) expand(sentence string) string {
	return strings.TrimSpace(os.Expand(sentence, f.words))
}

// words returns what a placeholder in the catalogue stands for. ${count:node} gives "1 node" or "2 nodes".
func (f Finding) words(placeholder string) string {
	name, noun, _ := strings.Cut(placeholder, ":")
	switch name {
	case "model":
		return f.Model
	case "peer":
		return ShortID(f.PeerID)
	case "peers":
		return join(f.Peers, ", ", ShortID)
	case "whole_ids":
		return strings.Join(f.Peers, ", ")
	case "name":
		return f.Name
	case "text":
		return f.Text
	case "labels":
		return strings.Join(f.Labels, " and ")
	case "blocks":
		return blocks.Describe(f.Blocks...)
	case "count":
		return countOf(f.Count, noun)
	case "total":
		return countOf(f.Total, noun)
	case "duration":
		return DescribeDuration(f.Duration)
	case "usual":
		return DescribeDuration(f.Usual)
	case "skew":
		return describeSkew(f.Duration)
	case "port", "port_number":
		return f.port(name == "port_number")
	case "causes":
		return join(f.Causes, " ", Finding.Summary)
	case "causes_advice":
		return join(f.Causes, " ", func(cause Finding) string {
			cause.Dialect = cmp.Or(cause.Dialect, f.Dialect)
			return cause.Advice()
		})
	case "cache_flag":
		return dialect.Of(f.Dialect).Traits().Flags.Cache
	}
	return "$" + placeholder
}

// port names no number once the address is withheld.
func (f Finding) port(numberAlone bool) string {
	transport, port := peeraddr.Port(peeraddr.Parse(f.Address))
	switch {
	case numberAlone:
		return cmp.Or(port, "PORT")
	case port == "":
		return "its port"
	}
	return transport + " port " + port
}

// join leaves out words that are empty or repeat.
func join[T any](items []T, separator string, words func(T) string) string {
	var all []string
	for _, item := range items {
		if next := words(item); next != "" && !slices.Contains(all, next) {
			all = append(all, next)
		}
	}
	return strings.Join(all, separator)
}

// countOf puts a number before a noun that takes an s in the plural.
func countOf(n int, noun string) string {
	switch {
	case noun == "":
		return strconv.Itoa(n)
	case n == 1:
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// DescribeDuration rounds a time to what a sentence needs: "12 ms", "1.5 s", "3 h 5 min".
func DescribeDuration(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d ms", max(d.Milliseconds(), 1))
	case d <= 2*time.Minute:
		return strings.TrimSuffix(fmt.Sprintf("%.1f", d.Seconds()), ".0") + " s"
	case d < time.Hour:
		return fmt.Sprintf("%d min", int(d.Minutes()))
	}
	return fmt.Sprintf("%d h %d min", int(d.Hours()), int(d.Minutes())%60)
}

func describeSkew(ahead time.Duration) string {
	if ahead < 0 {
		return DescribeDuration(ahead.Abs()) + " behind"
	}
	return DescribeDuration(ahead) + " ahead of"
}

// ShortID names a peer in a sentence by the end of its ID, as the pages do.
func ShortID(id string) string { return "…" + id[max(0, len(id)-6):] }

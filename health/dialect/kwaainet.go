package dialect

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/swarmvitals/swarmvitals/health/announce"
)

const (
	kwaaiVersionPrefix = "kwaai-"
	// kwaaiPlaceholder is the throughput that a node announces until kwaainet benchmark has run.
	kwaaiPlaceholder = 10.0
)

type kwaaiNet struct{}

func (kwaaiNet) Traits() Traits {
	return Traits{
		Title: "KwaaiNet", IndexKey: petals().traits.IndexKey, NodesKey: "_kwaai.inference.nodes",
		WholeSpans: true, Logits: true, BootstrapOnly: true, Flags: Flags{NumBlocks: "--blocks"},
	}
}

// State reads both kinds of record. Up to 0.6, a node that is up and not ready announces 0, and only its protocols tell why.
// Later it announces 1 with shard_loading, 0 means departed, and a whole-model node announces 2.
func (kwaaiNet) State(record *announce.Server, signs Signs) State {
	loading, saysWhy := record.Extra["shard_loading"]
	later := saysWhy || !olderThan(record, 0, 7, 0)
	switch {
	case record.Left, later && record.State == announce.Offline:
		return Departed
	case !signs.RunsBlocks && len(signs.Models) > 0 && loading != "true":
		return WholeModel
	case olderThan(record, 0, 3, 15): // clients take no notice of such a node
		return Idle
	case record.State == announce.Online && record.EndBlock != nil && *record.EndBlock == 0:
		return WholeModel
	case record.State == announce.Online:
		return Serving
	case loading == "true", signs.RunsBlocks:
		return Loading
	default:
		return Idle
	}
}

// olderThan reports whether the record's version is below the given one. A part that is no number counts as 0.
func olderThan(record *announce.Server, version ...int) bool {
	var major, minor, patch int
	if record.Version != nil {
		_, _ = fmt.Sscanf(*record.Version, kwaaiVersionPrefix+"%d.%d.%d", &major, &minor, &patch)
	}
	return slices.Compare([]int{major, minor, patch}, version) < 0
}

// Speed takes the throughput for what it is there: the speed of decoding with the whole model.
func (kwaaiNet) Speed(record *announce.Server, numBlocks int) Speed {
	if record.Throughput == kwaaiPlaceholder {
		return Speed{Placeholder: true}
	}
	return Speed{Throughput: record.Throughput, BlocksPerSecond: record.Throughput * float64(numBlocks)}
}

// BlockFlags rounds the size up, since KwaaiNet would round it to the nearest before it cuts the span at the model's end.
func (kwaaiNet) BlockFlags(span Span) string {
	sizes := kwaaiSizes()
	i, _ := slices.BinarySearch(sizes, span.Len())
	return fmt.Sprintf("--start-block %d --blocks %d", span.Start, sizes[min(i, len(sizes)-1)])
}

// Command is for a machine whose node has joined the swarm: the model and the initial peers are that node's settings.
func (k kwaaiNet) Command(join Join) string {
	var lines []string
	if join.BehindRouter {
		lines = []string{"kwaainet config set port " + RouterPort, "kwaainet config set public_ip " + IPPlaceholder, "kwaainet restart"}
	}
	serve := []string{"kwaainet shard serve"}
	if join.Span.Len() > 0 {
		serve = append(serve, k.BlockFlags(join.Span))
	}
	serve = append(serve, shellWords(join.Options)...)
	return strings.Join(append(lines, strings.Join(serve, " ")), "\n")
}

// SameModel reports whether a model that Ollama lists, such as llama3.1:8b, is by its name the swarm's model of this prefix,
// such as Llama-3-1-8B-Instruct. The family must start the prefix, and a size in the tag must be the prefix's.
func SameModel(listed, prefix string) bool {
	family, tag, _ := strings.Cut(listed[strings.LastIndex(listed, "/")+1:], ":")
	name, wanted := nameParts(prefix), nameParts(family)
	if len(name) > 0 && name[0] == "meta" {
		name = name[1:]
	}
	if len(wanted) > 0 && wanted[len(wanted)-1] == "gguf" {
		wanted = wanted[:len(wanted)-1]
	}
	if len(wanted) == 0 || len(wanted) > len(name) || !slices.Equal(name[:len(wanted)], wanted) {
		return false
	}
	rest := name[len(wanted):]
	size, _, _ := strings.Cut(tag, "-")
	if parts := nameParts(size); len(parts) > 1 && unicode.IsDigit(rune(size[0])) {
		return len(rest) >= len(parts) && slices.Equal(rest[:len(parts)], parts)
	}
	// Without a size, what follows must not be more of the version: llama3 is not Llama-3-1.
	isNumber := func(i int) bool { return i < len(rest) && unicode.IsDigit(rune(rest[i][0])) }
	return !isNumber(0) || !isNumber(1)
}

// nameParts splits a name into its runs of letters and its runs of digits, in lower case.
func nameParts(name string) []string { return namePart.FindAllString(strings.ToLower(name), -1) }

var namePart = regexp.MustCompile(`[a-z]+|[0-9]+`)

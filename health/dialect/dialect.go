// Package dialect holds what differs between the programs that run a Petals-style swarm: what their records mean,
// how their clients route, and how they are started. It is pure, so that the judge can use it.
package dialect

import (
	"strings"

	"github.com/swarmvitals/swarmvitals/health/announce"
)

// Name names a dialect. The zero value is Petals, or a fork that is not told apart from it.
type Name string

// The dialects.
const (
	Petals Name = ""
	// BloomBee is its release 0.1.3. BloomBeeNext is its later source, which is known only by its replies.
	BloomBee     Name = "bloombee"
	BloomBeeNext Name = "bloombee-next"
	Drift        Name = "drift"
	KwaaiNet     Name = "kwaainet"
)

// Dialect is one program's way of running a swarm. In its methods, offered has one span for each server that works,
// and room is the most blocks that a new server can hold.
type Dialect interface {
	// Traits returns the facts that depend on no swarm.
	Traits() Traits
	// State says what a node is doing.
	State(record *announce.Server, signs Signs) State
	// Speed reads a record's claims of speed.
	Speed(record *announce.Server, numBlocks int) Speed

	// Layout says how a client puts spans together.
	Layout(offered []Span, numBlocks int) Layout
	// Takes reports whether a server can be made to serve exactly this span.
	Takes(span Span, numBlocks int) bool
	// Mend returns the fewest new spans with which a client gets through the model, in block order.
	// It returns none if a client does so already, or if no spans within room would do.
	Mend(offered []Span, room, numBlocks int) []Span
	// Choices returns the spans that a new server can take and that are of use. Where spans must tile, the best comes first.
	Choices(offered []Span, room, numBlocks int) []Span

	// BlockFlags returns the flags that make a server take a span, if it Takes that.
	BlockFlags(span Span) string
	// Command returns the shell command that starts a server. Text from the swarm stays one argument, and is never an option.
	Command(join Join) string
	// Snippet returns the code with which a client opens a model, or "" if the program has no such client.
	Snippet(client Client) string
}

// Traits are the fixed facts of a dialect.
type Traits struct {
	// Title is the program's name in a sentence.
	Title string
	// IndexKey is the DHT key under which it lists its models. NodesKey, if it has one, lists every node.
	IndexKey, NodesKey string
	// WholeSpans is whether a server always runs all of its blocks, so that spans must tile the model.
	WholeSpans bool
	// InfoCall is whether its servers offer rpc_info, and Training whether they offer forward and backward passes.
	InfoCall, Training bool
	// CacheFigure is whether cache_tokens_left is a measurement.
	CacheFigure bool
	// Logits is whether the span that ends the model answers with a score for every word, which is 100 kB or more a token.
	Logits bool
	// BootstrapOnly is whether clients read records from the bootstrap peers alone, which then need not name any neighbour.
	BootstrapOnly bool
	Flags         Flags
}

// Flags are those of the command that serves blocks. One that the program lacks, or has no use for, is empty.
type Flags struct {
	// NumBlocks lets the server choose that many blocks. Cache sets the tokens of attention cache for each block.
	NumBlocks, Cache            string
	Quant, Adapters, PublicName string
}

// Names returns every dialect's name.
func Names() []Name { return []Name{Petals, BloomBee, BloomBeeNext, Drift, KwaaiNet} }

// Of returns the dialect of a name. An unknown name is Petals.
func Of(name Name) Dialect {
	switch name {
	case KwaaiNet:
		return kwaaiNet{}
	case BloomBee:
		return bloomBee()
	case BloomBeeNext:
		return bloomBeeNext()
	case Drift:
		return drift()
	default:
		return petals()
	}
}

// OfIndex returns the dialect that lists its models under a key. Those that share Petals' key are not told apart by it.
func OfIndex(key string) Name {
	for _, name := range Names() {
		if Of(name).Traits().IndexKey == key {
			return name
		}
	}
	return Petals
}

// OfRecord returns the dialect of a server, as far as its record tells.
func OfRecord(record *announce.Server) Name {
	if record != nil && record.Version != nil && strings.HasPrefix(*record.Version, kwaaiVersionPrefix) {
		return KwaaiNet
	}
	return Petals
}

// OfServer is Of and OfRecord together.
func OfServer(record *announce.Server) Dialect { return Of(OfRecord(record)) }

// OfReply returns the dialect of a server, as far as its reply to a step tells.
func OfReply(extraTensors bool) Name {
	if extraTensors {
		return BloomBeeNext
	}
	return Petals
}

// State is what a node is doing.
type State string

// The states.
const (
	// Serving means that it offers its blocks to clients. Whether they work is for a trial to say.
	Serving State = "serving"
	Loading State = "loading"
	// Idle is a node that is up and has not been asked to serve: spare capacity, and no fault.
	Idle State = "idle"
	// WholeModel is a node that runs no blocks, and passes requests to a model server beside it.
	WholeModel State = "whole_model"
	Departed   State = "departed"
)

// Signs are what a node showed when it was asked. The zero value is a node that was not.
type Signs struct {
	// RunsBlocks is whether it offers its dialect's call for blocks.
	RunsBlocks bool `json:"runs_blocks,omitempty"`
	// Models are the whole models that it lists. They are untrusted text.
	Models []string `json:"models,omitempty"`
}

// Speed is what a server claims. A figure is 0 if it claims none, or only a placeholder.
type Speed struct {
	// Throughput is the figure by which the swarm balances its servers, in tokens a second.
	Throughput float64
	// BlocksPerSecond is how many blocks it takes one token through in a second.
	BlocksPerSecond float64
	// Placeholder means that it announces a figure which it has not measured.
	Placeholder bool
}

// Span is the blocks from Start up to, and not including, End.
type Span struct{ Start, End int }

// Len returns the number of blocks.
func (s Span) Len() int { return s.End - s.Start }

// Layout is how a client puts spans together.
type Layout struct {
	// Reach is how many blocks a client gets through soundly.
	Reach int
	// Chain has the spans that every client takes up to Reach. It is nil where clients choose among all.
	Chain []Span
	// Misfit is the span that a client would go on with at Reach, though it starts earlier and cannot be run in part.
	// It is empty if there is none.
	Misfit Span
}

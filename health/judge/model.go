package judge

import (
	"cmp"
	"slices"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/dialect"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/weights"
)

// Model is one model and the servers that announce its blocks.
type Model struct {
	Prefix    string
	NumBlocks int
	// Repository is as configured, or an indexed http(s) URL, or empty.
	Repository string
	// Name is the repository's path, or else the prefix. ShortName is its last segment.
	Name, ShortName string
	// Official means configured, and not merely indexed. Limited is an operator's note that access is restricted.
	Official, Limited bool
	// Watched models decide the headline, exit codes and default alerts: the official ones, or all if there is none.
	Watched bool
	// Dialect is that of the program which its servers run.
	Dialect dialect.Name

	Verdict Verdict
	// Cause is the finding that a Broken, Unknown or Degraded verdict rests on, and otherwise nil.
	// It is one of Findings, or with CutOff one of the Report's.
	Cause    *finding.Finding
	Findings []finding.Finding
	// Disputed means that the configuration, the indexes and the servers disagree on its prefix or length.
	Disputed bool
	// Listed is whether every block has a server whose Listed state is Online. It is the whole of the Python monitor's "healthy".
	Listed bool
	// PartlyRead means that no node answered for some of its blocks, so that a server's absence proves nothing.
	PartlyRead bool

	// Servers has one span for each peer, sorted by peer ID.
	Servers []Server
	// Losses has the servers that lately served some of its blocks and no longer do.
	Losses []Loss
	// Blocks has NumBlocks items.
	Blocks []Block
	// Missing has the ranges that were read, and have only servers that are out.
	// CutOff has those of them with live servers, to none of which the initial peers lead a new client.
	Missing, CutOff []blocks.Range
	// Unanswered has the ranges that no node answered for, and on which no working server is known.
	Unanswered []blocks.Range
	// Unverified has the other ranges whose best server is not known to work.
	Unverified []blocks.Range
	// Layout is how a client puts the spans of the working servers together.
	Layout dialect.Layout
	// WholeModelNodes has the IDs of the nodes that serve all of it, and none of its blocks.
	WholeModelNodes []string
	// Adapters has those that its servers announce, from the commonest.
	Adapters []Adapter
	// SingleServer has the ranges that one departure would take down.
	SingleServer []Hop
	// Bottleneck is the first run of blocks with the lowest Serving throughput.
	Bottleneck blocks.Range
	// FastestRoute is nil unless every block has a server that works and is not Capped.
	FastestRoute *Route
	Inference    Inference
	// Tasks says how far long prompts, batches, training and each adapter were tried.
	Tasks []TaskCoverage
	// Suspect has the runs of blocks on which outputs have differed for one input, which blames nobody until a second confirms it.
	Suspect []blocks.Range
	// Shape is from the config.json in the model's folder of weights, and nil without one.
	Shape *weights.Config
	// Capacity is nil if the servers do not say how much cache they have.
	Capacity *Capacity
}

// Block is the coverage of one block.
type Block struct {
	// Standing is that of its best server. It is Doubtful, and not Out, if the block may have a server that we do not know of.
	Standing Standing
	// Online counts the servers that are proven or unproven on it, and Joining those that load it and are not stuck.
	Online, Joining int
	// Serving is the sum of the first kind's announced throughputs, and Throughput that of both, by which Petals balances.
	// They are in tokens a second, and finite.
	Serving, Throughput float64
	// Unanswered means that the block is in the model's Unanswered, so the counts may be too low.
	Unanswered bool
}

// Hop is a range of blocks on one peer.
type Hop struct {
	PeerID string
	blocks.Range
}

// Route is a path through all of a model's blocks.
type Route struct {
	Hops []Hop
	// TokensPerSecond is an estimate from the rates and pings that servers report of themselves. It is 0 if one gives a placeholder.
	TokensPerSecond float64
}

// Whole reports whether every block is known to have a server that works.
func (m *Model) Whole() bool {
	return !slices.ContainsFunc(m.Blocks, func(b Block) bool { return b.Standing < Unproven })
}

// Served returns the number of blocks that have a server that works.
func (m *Model) Served() int {
	return blocks.Count(blocks.Where(len(m.Blocks), func(block int) bool { return m.Blocks[block].Standing >= Unproven }))
}

// Throughput returns that of the weakest block in tokens a second, which is 0 unless the model is whole.
func (m *Model) Throughput() float64 { return m.Blocks[m.Bottleneck.Start].Serving }

// ThroughputKnown reports whether Throughput is a figure. It is not if a working server announces a placeholder, or if the model is OnlyWhole.
func (m *Model) ThroughputKnown() bool {
	return !m.OnlyWhole() && (!m.Whole() || m.firstServer(func(s *Server) bool { return s.Works() && s.Claims.Placeholder }) == nil)
}

// Server returns the span of the peer with this ID, or nil.
func (m *Model) Server(peerID string) *Server {
	if i, ok := slices.BinarySearchFunc(m.Servers, peerID, func(s Server, id string) int { return cmp.Compare(s.PeerID, id) }); ok {
		return &m.Servers[i]
	}
	return nil
}

// Speed returns the tokens a second that a client can expect: measured if there is a measurement, else estimated, else 0.
func (m *Model) Speed() (tokensPerSecond float64, measured bool) {
	switch {
	case m.Inference.Outcome == Passed:
		return m.Inference.TokensPerSecond, true
	case m.FastestRoute != nil:
		return m.FastestRoute.TokensPerSecond, false
	default:
		return 0, false
	}
}

// Estimate returns the tokens a second that the fastest route should give, or nil if there is no ground for an estimate.
func (m *Model) Estimate() *float64 {
	if m.FastestRoute == nil || m.FastestRoute.TokensPerSecond == 0 {
		return nil
	}
	return &m.FastestRoute.TokensPerSecond
}

// Working returns the number of the model's servers that work.
func (m *Model) Working() int {
	n := 0
	for i := range m.Servers {
		if m.Servers[i].Works() {
			n++
		}
	}
	return n
}

// Count returns the number of the model's servers in one state.
func (m *Model) Count(state State) int {
	n := 0
	for i := range m.Servers {
		if m.Servers[i].State == state {
			n++
		}
	}
	return n
}

// CountIn returns the number of the model's servers in one condition.
func (m *Model) CountIn(condition Condition) int {
	n := 0
	for i := range m.Servers {
		if m.Servers[i].Condition() == condition {
			n++
		}
	}
	return n
}

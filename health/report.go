// Package health says whether a Petals-style swarm can serve its models, and if not, why.
// A Crawler reads the swarm into an Observation, and Assess judges that into a Report.
package health

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/finding"
)

// Report holds the judgements about a swarm. It is shared between readers, so nobody may change it.
// Peer IDs in it are in base58. Names, prefixes and other announced text are untrusted.
type Report struct {
	// AttemptedAt is when the latest crawl ended, whether or not it could read the swarm, or when a crash was seen since.
	AttemptedAt time.Time
	// UpdatedAt is when the last good crawl ended. It is zero if there has been none.
	UpdatedAt time.Time
	// StaleReason is a plain sentence if the data is older than it should be, and otherwise empty.
	// In a stale Report, only Bootstrap and the findings about the swarm are of AttemptedAt.
	StaleReason string
	// Cost is that of the last good crawl.
	Cost Cost
	// ClockOffset is the swarm's median clock less the monitor's, in seconds.
	ClockOffset float64
	// Bootstrap has each distinct initial peer, in configured order.
	Bootstrap []Bootstrap
	// Newcomers is whether the initial peers alone lead a new client to live servers for the watched models' blocks.
	Newcomers Check
	// Entrance is the one of Findings that says why new clients do not get in, or may not, and otherwise nil.
	Entrance *finding.Finding
	// PublicEntrance is whether an initial peer answers at a public address, so that users can come from anywhere.
	PublicEntrance bool
	// TriesInference is whether the crawler makes trials of inference, so that a server without one is still waiting for it.
	TriesInference bool
	// Vantages has the configured vantage points, in order.
	Vantages []VantagePoint
	// Models has the configured models in order, then the indexed ones from the largest.
	Models []Model
	// Peers has the servers, the bootstrap peers and any other peer with a fault, sorted by ID.
	Peers []Peer
	// Contributors has the names shown on servers of official models, from the one with most blocks.
	Contributors []Contributor
	// Skipped has the records that could not be used.
	Skipped []Skipped
	// Findings are about the swarm as a whole and its bootstrap peers, the gravest first.
	Findings []finding.Finding
}

// State is a server's announced state, or Unreachable.
type State string

// The states of a server.
const (
	Online      State = "online"
	Joining     State = "joining"
	Offline     State = "offline"
	Unreachable State = "unreachable"
)

// Verdict says whether clients can use a model.
type Verdict string

// The verdicts on a model.
const (
	// Healthy means that every block has a server that works, and nothing speaks against the model. Its Inference says how far that was tried.
	Healthy Verdict = "healthy"
	// Degraded means that the model is whole, and yet a client can get wrong output, find no room for a session, or need a capped relay.
	Degraded Verdict = "degraded"
	// Broken means that some block has no server that works, or none that a new client finds.
	Broken Verdict = "broken"
	// Unknown means that the only blocks without a server are ones that no node answered for, or that its length is disputed.
	Unknown Verdict = "unknown"
)

// Bootstrap is one initial peer.
type Bootstrap struct {
	PeerID string `json:"peer_id"`
	// Addrs are its configured multiaddrs, each ending in /p2p/ and its ID.
	Addrs []string `json:"addrs"`
	// Online is whether it answered a DHT call.
	Online bool `json:"online"`
	// RoundTrip is the time of that call.
	RoundTrip time.Duration `json:"round_trip_ns,omitempty"`
	// Findings has one result for each failed address.
	Findings []finding.Finding `json:"findings,omitempty"`
}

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

	// Fork is the program that its servers run.
	Fork announce.Fork

	Verdict Verdict
	// CutOff has the blocks that have live servers, to none of which the initial peers lead a new client.
	CutOff []Range
	// Disputed means that the configuration, the indexes and the servers disagree on its prefix or length.
	Disputed bool
	// Cause is the finding that a Broken or Degraded verdict rests on, or that makes a Disputed model Unknown, and otherwise nil.
	// It is one of Findings, or with CutOff one of the Report's.
	Cause *finding.Finding
	// Listed is whether every block has a server whose Listed state is Online. It is the whole of the Python monitor's "healthy".
	Listed bool
	// PartlyRead means that no node answered for some of its blocks, so that a server's absence proves nothing.
	PartlyRead bool
	Inference  Inference
	// Capacity is nil if the servers do not say how much cache they have.
	Capacity *Capacity
	// Servers has one span for each peer, sorted by peer ID.
	Servers []Server
	// Blocks has NumBlocks items.
	Blocks []Block
	// Missing has the ranges that were read, and have no server that works.
	Missing []Range
	// Unanswered has the ranges that no node answered for, and on which no online server is known.
	Unanswered []Range
	// SingleServer has the ranges that one departure would take down.
	SingleServer []Hop
	// Bottleneck is the first run of blocks with the lowest throughput.
	Bottleneck Range
	// FastestRoute is nil unless every block has a server that works.
	FastestRoute *Route
	Findings     []finding.Finding
}

// Block is the coverage of one block.
type Block struct {
	// Online and Joining count servers. Those that are unreachable or stuck, fail inference or are outvoted on this block are in neither.
	Online, Joining int
	// Throughput is the sum over both, in tokens a second. It is finite.
	Throughput float64
	// Unanswered means that the block is in the model's Unanswered, so the counts may be too low.
	Unanswered bool
}

// Server is one peer's span of one model.
type Server struct {
	PeerID string
	// Model is the DHT prefix.
	Model string
	Range
	State State
	// Listed is its state by the rules of the Python monitor's API, on which clients restart their servers.
	Listed State
	// Info is the announcement that started the span. It is never nil.
	Info *announce.Server
	// PingsToMe maps other servers of the model to their round trip to this one in seconds, +Inf if it failed.
	PingsToMe map[string]float64
	// Capped means that the monitor reaches it only through a relay too tightly capped for inference.
	Capped bool
	// Private means that it has only addresses that users who come through the initial peers may be unable to route to.
	Private bool
	// Unfound means that it works, and that the initial peers do not lead a new client to it.
	Unfound bool
	// JoiningSince is when a joining server was first seen so. Stuck means that it has exited meanwhile, or takes too long.
	JoiningSince time.Time
	Stuck        bool
	Use          Use

	// Inference is its latest trial, and Step how long a token took there and back if that passed.
	Inference Check
	Step      time.Duration
	// Fault is why it does not work although it is online, and otherwise nil.
	Fault *finding.Finding
	// TrialFindings are those of its peer that come from trials of this span.
	TrialFindings []finding.Finding
	// Output is the comparison of its output with other servers'. It fails for NaN too.
	Output Check
	// Differs has the blocks on which its output is not the others', and Outvoted those on which they are the majority.
	Differs, Outvoted []Range
	// CacheTokens is the length of the longest session that its cache has room for, or nil if that is unknown.
	CacheTokens *int64
}

// Hop is a range of blocks on one peer.
type Hop struct {
	PeerID string
	Range
}

// Route is a path through all of a model's blocks.
type Route struct {
	Hops []Hop
	// TokensPerSecond is an estimate from the rates and pings that servers report of themselves.
	TokensPerSecond float64
}

// Peer is what is known of one peer, across models.
type Peer struct {
	ID string
	// Name is its announced public name, or empty.
	Name string
	// State is the best state among Servers, and empty if there are none.
	State State
	// Servers has its span of each model, in the order of the Report's models.
	Servers   []Server
	Bootstrap bool
	// Addrs are the multiaddrs known for it. Connected has the one at which the last good crawl was connected to it.
	Addrs, Connected []string
	// Probed is whether the last good crawl checked it. Only peers announced online are checked.
	Probed bool
	// Reach is the outcome of that check. It fails at once. State gives a peer that was reachable one crawl's grace, unless it was seen to crash.
	Reach Check
	// Relayed is whether that check went through a relay, and RoundTrip is how long its call took.
	Relayed   bool
	RoundTrip time.Duration
	// Relays has the peer IDs of the relays at which it is known, if Relayed.
	Relays []string
	// Others is whether it is reached from elsewhere than the monitor, and Sightings says from where.
	Others    Check
	Sightings []Sighting
	Link      Link
	// AwaitsAddress means that it is behind NAT, and too new to be expected to have found a relay.
	// WaitingForRelay means that its probe failed for that reason, which is normal.
	AwaitsAddress, WaitingForRelay bool
	// FirstSeen is when this monitor first saw it announce, in its present run of announcements.
	FirstSeen time.Time
	// Findings begin with the causes of a failed probe, and go on from the gravest.
	Findings []finding.Finding
	// LastFailure outlives the fault, so that an operator can still see it. It is nil if no probe has failed.
	LastFailure *Failure
}

// Failure is a failed probe.
type Failure struct {
	Time  time.Time       `json:"time"`
	Cause finding.Finding `json:"cause"`
}

// Contributor is the number of online blocks under one public name.
type Contributor struct {
	Name   string
	Blocks int
}

// Skipped is a record that could not be used. One stands for the same record under a run of block keys.
type Skipped struct {
	Key    string `json:"key"`
	Subkey string `json:"subkey"`
	Reason string `json:"reason"`
}

// Cost is what one crawl took, of the monitor and of the swarm.
type Cost struct {
	Duration time.Duration `json:"duration_ns"`
	// Join, Index, Blocks and Probes are the phases of Duration.
	Join   time.Duration `json:"join_ns"`
	Index  time.Duration `json:"index_ns"`
	Blocks time.Duration `json:"blocks_ns"`
	Probes time.Duration `json:"probes_ns"`
	// Keys were looked up, and Entries were found under the block keys among them.
	Keys    int `json:"keys"`
	Entries int `json:"entries"`
	// Nodes answered a DHT call.
	Nodes int `json:"nodes"`
	// Calls counts hivemind calls, address queries and measurements of the link, and Dials the addresses dialled.
	// The bytes are those of the calls' messages. All four include what was done since the good crawl before.
	Dials         int64 `json:"dials,omitempty"`
	Calls         int64 `json:"calls"`
	BytesSent     int64 `json:"bytes_sent"`
	BytesReceived int64 `json:"bytes_received"`
	// Total is the same since the monitor started.
	Total Traffic `json:"total,omitzero"`
}

// Traffic is work that the monitor has caused in the swarm.
type Traffic struct {
	Calls    int64 `json:"calls"`
	Dials    int64 `json:"dials"`
	Sent     int64 `json:"bytes_sent"`
	Received int64 `json:"bytes_received"`
}

// HasData reports whether any crawl has read the swarm.
func (r *Report) HasData() bool { return !r.UpdatedAt.IsZero() }

// Stale reports whether the data is older than it should be.
func (r *Report) Stale() bool { return r.StaleReason != "" }

// Model returns the model with this DHT prefix, or nil.
func (r *Report) Model(prefix string) *Model {
	if i := slices.IndexFunc(r.Models, func(m Model) bool { return m.Prefix == prefix }); i >= 0 {
		return &r.Models[i]
	}
	return nil
}

// Peer returns the peer with this ID, or nil.
func (r *Report) Peer(id string) *Peer {
	if i, ok := slices.BinarySearchFunc(r.Peers, id, func(p Peer, id string) int { return cmp.Compare(p.ID, id) }); ok {
		return &r.Peers[i]
	}
	return nil
}

// AllFindings yields each finding once: the swarm's, then the models', then the peers'.
func (r *Report) AllFindings() iter.Seq[finding.Finding] {
	all := slices.Clone(r.Findings)
	for i := range r.Models {
		all = append(all, r.Models[i].Findings...)
	}
	for i := range r.Peers {
		all = append(all, r.Peers[i].Findings...)
	}
	return slices.Values(all)
}

// Server returns the span of the peer with this ID, or nil.
func (m *Model) Server(peerID string) *Server {
	if i, ok := slices.BinarySearchFunc(m.Servers, peerID, func(s Server, id string) int { return cmp.Compare(s.PeerID, id) }); ok {
		return &m.Servers[i]
	}
	return nil
}

// Whole reports whether every block is known to have a server that works.
func (m *Model) Whole() bool { return len(m.Missing)+len(m.Unanswered) == 0 }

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

// creditedBlocks is the shortest span whose name the Python monitor shows.
const creditedBlocks = 10

// Credited reports whether the span counts towards its name's contribution: it is online and 10 blocks or longer.
func (s *Server) Credited() bool { return s.Listed == Online && s.Len() >= creditedBlocks }

// CacheTokensPerBlock returns the attention cache left for each block, which holds both keys and values.
func (s *Server) CacheTokensPerBlock() (tokens int64, announced bool) {
	if s.Info.CacheTokensLeft == nil {
		return 0, false
	}
	return *s.Info.CacheTokensLeft / int64(2*s.Len()), true
}

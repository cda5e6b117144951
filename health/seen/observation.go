// Package seen has the Observation: what a crawl and its trials saw, as times, replies and classes of error.
// It holds no sentence, severity or verdict, so a better judge improves old dumps too.
package seen

import (
	"time"

	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/blocks"
)

// The limits of one crawl. Reaching one is a finding.
const (
	MaxModels = 256
	MaxBlocks = 4096
	MaxKeys   = 65536
	MaxPeers  = 10000
	// MaxSkipped is how many skipped records a Report lists.
	MaxSkipped = 1000
)

// Observation is what one crawl saw, with the little that it carries over from the one before.
// Its JSON form is a stored format: a field can be added, and any other change needs a migration.
// Nobody may change an Observation once a crawl has returned it.
type Observation struct {
	// Time is when the crawl ended, or when a crash or a trial was added to it.
	Time time.Time `json:"time"`
	// Failure is set if the swarm could not be read. Reading is then an earlier crawl's, or nil.
	Failure   Failure     `json:"failed,omitempty"`
	Bootstrap []Bootstrap `json:"bootstrap"`
	Reading   *Reading    `json:"reading,omitempty"`
	// Strain is set if the monitor's own link or machine held this crawl back.
	Strain *Strain `json:"strain,omitempty"`
}

// Failure is the way in which a crawl failed.
type Failure string

// The failures.
const (
	CrawlInterrupted Failure = "interrupted"
	NobodyAnswered   Failure = "no_answer"
	// CutShort means that our own link or time limit left blocks unread that may have servers.
	CutShort    Failure = "cut_short"
	IndexUnread Failure = "no_index"
)

// Strain is how the monitor's own link or machine limited a crawl.
type Strain struct {
	// Cause is OwnLink, OwnMachine or OwnNetwork.
	Cause Class `json:"cause,omitempty"`
	// Received is how many bytes came during Downloading.
	Received    int64         `json:"bytes_received,omitempty"`
	Downloading time.Duration `json:"downloading_ns,omitempty"`
	// Unchecked counts the probes that it spoiled.
	Unchecked int `json:"unchecked,omitempty"`
	// Spoiled means that it cost a trial or a measurement its result.
	Spoiled bool `json:"spoiled,omitempty"`
}

// Bootstrap is how one initial peer met a crawl.
type Bootstrap struct {
	PeerID string `json:"peer_id"`
	// Addrs are its configured multiaddrs, each ending in /p2p/ and its ID.
	Addrs []string `json:"addrs"`
	// Answered is whether it answered a DHT call, and RoundTrip the time of that call.
	Answered  bool          `json:"online"`
	RoundTrip time.Duration `json:"round_trip_ns,omitempty"`
	// Dead is how many nodes it named, if those are five or more and none of them lives.
	Dead int `json:"dead,omitempty"`
	// Errors say why it did not answer. There are none if the crawl ended first.
	Errors Errors `json:"errors,omitempty"`
}

// Reading is what a crawl that could read the swarm found there.
type Reading struct {
	Time time.Time `json:"time"`
	Cost Cost      `json:"cost"`
	// Period is the time between crawls, and Timeout how long a dial or a call could take.
	Period  time.Duration `json:"period_ns"`
	Timeout time.Duration `json:"timeout_ns"`
	// ClockOffset is the swarm's median clock less ours, in seconds.
	ClockOffset float64        `json:"clock_offset,omitempty"`
	Models      []ModelReading `json:"models"`
	Peers       []PeerReading  `json:"peers"`
	// Nodes are sorted by ID.
	Nodes []Node `json:"nodes,omitempty"`
	// Skipped has the bad index entries, and records too large to keep.
	Skipped []Skipped `json:"skipped,omitempty"`
	DHT     DHT       `json:"dht,omitzero"`
	Limits  []Limit   `json:"limits,omitempty"`
	// Newcomer is what a new client got. It is nil if that was not tried.
	Newcomer *NewcomerReading `json:"newcomer,omitempty"`
	// Vantages has what each configured vantage point said.
	Vantages []Vantage `json:"vantages,omitempty"`
	// Trials are the trials of inference that had ended by then. It is nil if none was ever made.
	Trials *Trials `json:"trials,omitempty"`
}

// DHT is what a crawl saw of the nodes as a whole.
type DHT struct {
	// Silent counts the nodes, initial peers aside, that were asked and did not answer.
	Silent int `json:"silent,omitempty"`
	// Parts has one initial peer for each set of nodes that they lead to, if there are several.
	Parts []string `json:"parts,omitempty"`
	// LonelyKeys counts the block keys whose entries one node alone holds, and LonelyKey is the first.
	LonelyKeys int    `json:"lonely_keys,omitempty"`
	LonelyKey  string `json:"lonely_key,omitempty"`
}

// Limit is a bound that a crawl met. It left out Count things, such as Example, where those are known.
type Limit struct {
	Kind    LimitKind `json:"kind"`
	Count   int       `json:"count,omitempty"`
	Example string    `json:"example,omitempty"`
}

// LimitKind says what there was too much of. Besides these, it can be a dht.LimitKind.
type LimitKind string

// The limits of the crawl itself.
const (
	LimitOfModels      LimitKind = "models"
	LimitOfModelLength LimitKind = "model_length"
	LimitOfRecords     LimitKind = "records"
	LimitOfProbes      LimitKind = "probes"
)

// ModelSpec names a model to look for.
type ModelSpec struct {
	Prefix     string `json:"prefix"`
	NumBlocks  int    `json:"num_blocks"`
	Repository string `json:"repository,omitempty"`
	// Limited notes that access to the weights is restricted.
	Limited bool `json:"limited,omitempty"`
}

// ModelReading is what the DHT holds under one model's block keys.
type ModelReading struct {
	ModelSpec
	Official bool `json:"official,omitempty"`
	// IndexKey is the index that lists it, if one does.
	IndexKey string `json:"index_key,omitempty"`
	// Listings are the index entries that may contradict it.
	Listings []Listing `json:"listings,omitempty"`
	// LastSeen is when it was last in an index or announced.
	LastSeen time.Time `json:"last_seen,omitzero"`
	// Records are sorted by subkey, then by block.
	Records []Record `json:"records,omitempty"`
	// Unanswered has the blocks that no node answered for.
	Unanswered []blocks.Range `json:"unanswered,omitempty"`
	// Departures has the spans that were lately online and no longer are, the oldest first.
	Departures []Departure `json:"departures,omitempty"`
}

// Listing is an index's entry for a model.
type Listing struct {
	ModelSpec
	IndexKey string `json:"index_key"`
}

// Record is one entry as it stands under a run of consecutive block keys.
type Record struct {
	Subkey string `json:"subkey"`
	blocks.Range
	// Value is the announcement, undecoded.
	Value []byte `json:"value"`
	// Expiry is in Unix seconds, by the writer's clock.
	Expiry float64 `json:"expiry"`
	// Seen is when a node last held it. It is zero if one did in this crawl.
	Seen time.Time `json:"seen,omitzero"`
	// Supposed stands in for Value in a question about a server that is not there. It is never stored.
	Supposed *announce.Server `json:"-"`
}

// Skipped is a record that could not be used. One stands for the same record under a run of block keys.
type Skipped struct {
	Key    string `json:"key"`
	Subkey string `json:"subkey"`
	// Reason is the decoder's error.
	Reason string `json:"reason"`
}

// Now returns the time in the form that it has after a trip through JSON.
func Now() time.Time { return time.Now().UTC().Round(0) }

// Cost is what one crawl took, of the monitor and of the swarm.
type Cost struct {
	Duration time.Duration `json:"duration_ns"`
	// Join, Index, Blocks and Probes are the phases of Duration.
	Join   time.Duration `json:"join_ns"`
	Index  time.Duration `json:"index_ns"`
	Blocks time.Duration `json:"blocks_ns"`
	Probes time.Duration `json:"probes_ns"`
	// Keys is how many the reading covers, and Entries how many the block keys among them hold.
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

package seen

import (
	"slices"
	"time"
)

// NewcomerReading is what a new client gets from the initial peers alone.
type NewcomerReading struct {
	// Greetings has one item for each initial peer.
	Greetings []Greeting `json:"greetings"`
	// Beyond is whether a node other than the initial peers answered the crawl.
	// KnewOthers is whether this crawl or an earlier one has known such a node, a server or an indexed model.
	Beyond     bool `json:"beyond,omitempty"`
	KnewOthers bool `json:"knew_others,omitempty"`
	// Searched is when the newcomer last searched for the servers, Age crawls ago. It is zero if the search could not be made.
	Searched time.Time `json:"searched,omitzero"`
	Age      int       `json:"age,omitempty"`
	// Sample has the servers that it looked for, or is empty if it looked for all.
	Sample []string `json:"sample,omitempty"`
	// Unfound has the online servers whose records the last search did not find, and Unlocated those whose addresses it did not.
	Unfound   []string `json:"unfound,omitempty"`
	Unlocated []string `json:"unlocated,omitempty"`
}

// Routes reports whether some initial peer offers peer routing.
func (r *NewcomerReading) Routes() bool {
	return slices.ContainsFunc(r.Greetings, func(g Greeting) bool { return g.Routes })
}

// Greeting is how one initial peer received a new client.
type Greeting struct {
	PeerID string `json:"peer_id"`
	// Errors say why it did not answer. The other fields are then empty.
	Errors Errors `json:"errors,omitempty"`
	// NodeID is its place in the DHT, in hexadecimal. A node draws a new one at every start.
	NodeID string `json:"node_id,omitempty"`
	// ClockOffset is its clock less ours, in seconds.
	ClockOffset *float64 `json:"clock_offset,omitempty"`
	// Named is how many other nodes it named, up to 20, and Living how many of those did not fail the crawl.
	Named  int `json:"named,omitempty"`
	Living int `json:"living,omitempty"`
	// Routes is whether it offers libp2p's peer routing, from which clients get addresses.
	Routes bool `json:"routes,omitempty"`
}

// Answered reports whether the peer let the new client in.
func (g Greeting) Answered() bool { return len(g.Errors) == 0 }

// Vantage is what another monitor, on another network, says of the swarm's servers.
type Vantage struct {
	// Label is what the operator calls it.
	Label string `json:"label"`
	// Time is when it last read the swarm, by our clock.
	Time time.Time `json:"time,omitzero"`
	// Failure is set if it gave nothing that can be used, and Detail is the raw error.
	Failure VantageFailure `json:"failed,omitempty"`
	Detail  string         `json:"detail,omitempty"`
	// ShutOut means that a new client on its network cannot join.
	ShutOut bool `json:"shut_out,omitempty"`
	// Peers has the servers that it has checked, sorted by ID. With a Failure, they are those that it last failed to reach.
	Peers []VantagePeer `json:"peers,omitempty"`
}

// VantageFailure is the way in which a vantage point gave nothing.
type VantageFailure string

// The failures of a vantage point.
const (
	VantageSilent   VantageFailure = "no_answer"
	VantageReplays  VantageFailure = "replay"
	VantageNotReady VantageFailure = "not_ready"
	VantageStale    VantageFailure = "stale"
)

// VantagePeer is one server as a vantage point finds it.
type VantagePeer struct {
	ID string `json:"id"`
	// Fault is the code that the vantage point gives for not reaching it, and empty if it does.
	Fault string `json:"fault,omitempty"`
}

// Opinions says which other peers reach a peer directly, by Petals' reachability call. The IDs are sorted.
type Opinions struct {
	Reached []string `json:"reached,omitempty"`
	Failed  []string `json:"failed,omitempty"`
}

// Given returns how many peers gave an opinion.
func (o Opinions) Given() int { return len(o.Reached) + len(o.Failed) }

// OpinionReading is what other peers said of a server.
type OpinionReading struct {
	Opinions
	// Time is when they were asked, Age crawls ago. Since is when they first refused it, if they do.
	Time  time.Time `json:"time"`
	Age   int       `json:"age,omitempty"`
	Since time.Time `json:"since,omitzero"`
	// Helpers is how many could have been asked. Doubted is whether pings or a vantage point spoke against the server then.
	Helpers int  `json:"helpers,omitempty"`
	Doubted bool `json:"doubted,omitempty"`
}

// Refused reports whether there are opinions, and nobody reached the server. One helper's no can be its own fault,
// and counts only with other evidence, or if there is no other helper.
func (o *OpinionReading) Refused() bool {
	if o == nil || len(o.Reached) > 0 {
		return false
	}
	return len(o.Failed) > 1 || (len(o.Failed) == 1 && (o.Doubted || o.Helpers == 1))
}

// After returns what stands once newer opinions have come. Only a yes ends a refusal. The earlier ones may be nil.
func (o *OpinionReading) After(newer *OpinionReading) *OpinionReading {
	result := *newer
	switch {
	case o.Refused() && newer.Refused():
		result.Since = o.Since
	case o.Refused() && len(newer.Reached) == 0:
		result = *o
		result.Age = 0
	case newer.Refused():
		result.Since = newer.Time
	}
	return &result
}

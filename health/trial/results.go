// Package trial runs a few steps of inference on Petals servers, with no weights and no tokeniser, and compares what they give.
// docs/inference.md describes the method, its cost and what it cannot tell.
package trial

import (
	"maps"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
)

// Results are the latest trials of a swarm. They are plain data and part of an Observation, so their JSON form is a stored format.
type Results struct {
	// Time is when these results were collected. The trials have their own times.
	Time time.Time `json:"time"`
	// Models is by DHT prefix.
	Models map[string]Model `json:"models,omitempty"`
}

// Model has the trials of one model. Its slices are shared between copies, so they are replaced and never changed.
type Model struct {
	// Servers is by peer ID.
	Servers map[string]Server `json:"servers,omitempty"`
	// Outputs has, by block, the distinct outputs that servers give or gave for one fixed input.
	Outputs map[int][]Output `json:"outputs,omitempty"`
	Route   *Route           `json:"route,omitempty"`
}

// clone returns a copy whose maps are its own, and not nil.
func (m Model) clone() Model {
	clone := Model{Servers: make(map[string]Server, len(m.Servers)), Outputs: make(map[int][]Output, len(m.Outputs)), Route: m.Route}
	maps.Copy(clone.Servers, m.Servers)
	maps.Copy(clone.Outputs, m.Outputs)
	return clone
}

// Result is how a trial ended.
type Result string

// The results. Each failure has been seen twice in a row.
const (
	// NotChecked means that the trial could not be made, or that the server did not understand it.
	NotChecked Result = ""
	Passed     Result = "passed"
	// Failed means an error, a hang or a reply of the wrong shape. A client notices, and turns to another server.
	Failed Result = "failed"
	// NotANumber means a reply with NaN or infinity in it. A client does not notice.
	NotANumber Result = "not_a_number"
	CacheFull  Result = "cache_full"
	// NoProtocol means that the server offers no protocol for inference.
	NoProtocol Result = "no_protocol"
)

// Server is the latest trial of one server's span.
type Server struct {
	// Start, End and Precision are what it announced. A server that changes them is a new one.
	Start     int       `json:"start"`
	End       int       `json:"end"`
	Precision Precision `json:"precision"`

	Result Result `json:"result,omitempty"`
	// Finding says why it did not pass, or that it passed slowly.
	Finding *finding.Finding `json:"finding,omitempty"`
	// Time is when the trial ended, and Since when the present result was first seen.
	Time  time.Time `json:"time,omitzero"`
	Since time.Time `json:"since,omitzero"`
	// Step is how long one token took through the span, there and back, when it last passed.
	Step time.Duration `json:"step_ns,omitempty"`
	// Understood means that it has answered a step, so that a later error is not a fork's different dialect.
	Understood bool `json:"understood,omitempty"`
	// Protocol is the ID of the protocol for inference that it offers, if it offers one.
	Protocol string `json:"protocol,omitempty"`
	// CacheTokens is the free cache by its rpc_info.
	CacheTokens *int64 `json:"cache_tokens,omitempty"`
	// ExtraTensors means that its replies have more than the hidden states, as those of BloomBee's newer source do.
	ExtraTensors bool `json:"extra_tensors,omitempty"`

	// Outputs has for each block of the span the ID of the Output that it gave, or 0 if it has not been asked.
	Outputs []int `json:"outputs,omitempty"`
	// Next is the offset in the span at which the next comparison starts, and Compared is when the last one was due.
	Next     int       `json:"next,omitempty"`
	Compared time.Time `json:"compared,omitzero"`
}

// Hop is a run of blocks on one peer.
type Hop struct {
	PeerID string `json:"peer_id"`
	Start  int    `json:"start"`
	End    int    `json:"end"`
	// Step is the hop's share of one token's time. It is zero unless the route passed.
	Step time.Duration `json:"step_ns,omitempty"`
}

// Route is the latest trial through all of a model's blocks.
type Route struct {
	Hops []Hop     `json:"hops"`
	Time time.Time `json:"time"`
	// Failure is set if the route failed although each of its servers passes alone.
	Failure *finding.Finding `json:"failure,omitempty"`
	// FirstToken is the time to open the sessions and send a prompt through. Step is the median time of a later token.
	FirstToken time.Duration `json:"first_token_ns,omitempty"`
	Step       time.Duration `json:"step_ns,omitempty"`
}

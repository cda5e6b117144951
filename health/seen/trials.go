package seen

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/blocks"
)

// LongestTrial is the most tokens of cache that a trial holds on a server.
const LongestTrial = 13

// A step is slow if it takes slowFactor times what the server announces, and slowMargin more, besides the round trip.
const (
	slowFactor = 5
	slowMargin = 250 * time.Millisecond
)

// Trials are the latest trials of inference in a swarm.
type Trials struct {
	// Time is when these were collected. The trials have their own times.
	Time time.Time `json:"time"`
	// Period is how often a sound server is tried. It is zero once trials have been turned off.
	Period time.Duration `json:"period_ns"`
	// Models is by DHT prefix.
	Models map[string]ModelTrials `json:"models,omitempty"`
}

// On reports whether trials are being made.
func (t *Trials) On() bool { return t != nil && t.Period > 0 }

// Model returns the trials of one model, which may be none.
func (t *Trials) Model(prefix string) ModelTrials {
	if t == nil {
		return ModelTrials{}
	}
	return t.Models[prefix]
}

// ModelTrials has the trials of one model. Its slices are shared between copies, so they are replaced and never changed.
type ModelTrials struct {
	// Servers is by peer ID.
	Servers map[string]ServerTrial `json:"servers,omitempty"`
	// Outputs has, by block, the distinct outputs that servers give for one fixed input.
	Outputs map[int][]Output `json:"outputs,omitempty"`
	Route   *RouteTrial      `json:"route,omitempty"`
}

// Clone returns a copy whose maps are its own, and not nil.
func (m ModelTrials) Clone() ModelTrials {
	clone := ModelTrials{Servers: map[string]ServerTrial{}, Outputs: map[int][]Output{}, Route: m.Route}
	maps.Copy(clone.Servers, m.Servers)
	maps.Copy(clone.Outputs, m.Outputs)
	return clone
}

// ServerTrial is the latest trial of one server's span.
type ServerTrial struct {
	// Range and Precision are what it announced. A pass does not outlast a change in them.
	blocks.Range
	Precision Precision `json:"precision"`

	// Error is nil if the session came back with numbers. An error has been seen twice in a row.
	Error *Error `json:"error,omitempty"`
	// Time is when the trial ended, and Since when trials first ended that way.
	Time  time.Time `json:"time,omitzero"`
	Since time.Time `json:"since,omitzero"`
	// Step is how long one token took through the span, there and back, when one last did. RoundTrip is that of a bare call.
	Step      time.Duration `json:"step_ns,omitempty"`
	RoundTrip time.Duration `json:"round_trip_ns,omitempty"`
	// Understood means that it has answered a step at some time.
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

// Class returns that of the trial's error, or "".
func (t ServerTrial) Class() Class {
	if t.Error == nil {
		return ""
	}
	return t.Error.Class
}

// Answered reports whether there was a trial, and it came back with numbers.
func (t ServerTrial) Answered() bool { return !t.Time.IsZero() && t.Error == nil }

// Faulty reports whether the server was asked for a step in a way that it should understand, and gave no numbers.
func (t ServerTrial) Faulty() bool {
	faults := []Class{Raised, TimedOut, Malformed, BrokenOff, NotANumber, BlockNotHosted}
	return slices.Contains(faults, t.Class()) || (t.Understood && t.Class() == NoProtocol)
}

// Votes reports whether the server's outputs count in a comparison.
func (t ServerTrial) Votes() bool { return t.Answered() || t.Class() == CacheFull }

// SlowFor reports whether a token took far longer than announced, which is zero if the server does not say.
func (t ServerTrial) SlowFor(announced time.Duration) bool {
	return t.Answered() && announced > 0 && t.Step-t.RoundTrip > slowFactor*announced+slowMargin
}

// IsOf reports whether the trial was of a span with these blocks and this precision.
func (t ServerTrial) IsOf(span blocks.Range, precision Precision) bool {
	return t.Range == span && t.Precision == precision
}

// PrecisionOf returns the precision that a server announces.
func PrecisionOf(info *announce.Server) Precision {
	text := func(announced *string) string { return fmt.Sprintf("%.32s", *cmp.Or(announced, new(""))) }
	return Precision{Dtype: text(info.TorchDtype), Quant: text(info.QuantType)}
}

// Hop is a run of blocks on one peer.
type Hop struct {
	PeerID string `json:"peer_id"`
	blocks.Range
	// Step is the hop's share of one token's time. It is zero unless tokens came back.
	Step time.Duration `json:"step_ns,omitempty"`
}

// RouteTrial is the latest trial through all of a model's blocks.
type RouteTrial struct {
	Hops []Hop     `json:"hops"`
	Time time.Time `json:"time"`
	// Error is set if the route failed twice, although the server at which it did answered a trial in between.
	Error *Error `json:"error,omitempty"`
	// FirstToken is the time to open the sessions and send a prompt through. Step is the median time of a later token.
	FirstToken time.Duration `json:"first_token_ns,omitempty"`
	Step       time.Duration `json:"step_ns,omitempty"`
}

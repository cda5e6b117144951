package seen

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/dialect"
)

// heldLife is how long a server's announcement can go on showing a session that has ended.
const heldLife = 5 * time.Minute

// A step is slow if it takes slowFactor times what the server announces, and slowMargin more, besides the round trip.
// It is also slow if it takes slowFactor times what is usual for the server, and at least usualMargin longer.
const (
	slowFactor  = 5
	slowMargin  = 250 * time.Millisecond
	usualMargin = 100 * time.Millisecond
)

// Trials are the latest trials of inference in a swarm.
type Trials struct {
	// Time is when these were collected. The trials have their own times.
	Time time.Time `json:"time"`
	// Period is how often a sound server is tried. It is zero once trials have been turned off.
	Period time.Duration `json:"period_ns"`
	// Models is by DHT prefix.
	Models map[string]ModelTrials `json:"models,omitempty"`
	// Weights is by DHT prefix, and Trusted has the peer IDs that the operator vouches for.
	Weights map[string]Weights `json:"weights,omitempty"`
	Trusted []string           `json:"trusted_servers,omitempty"`
	Backlog Backlog            `json:"backlog,omitzero"`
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
	// Tags is the last Tag that was given out.
	Tags int `json:"tags,omitempty"`
	// Questions are from the oldest.
	Questions []Question  `json:"questions,omitempty"`
	Route     *RouteTrial `json:"route,omitempty"`
}

// Clone returns a copy whose map of servers is its own, and not nil.
func (m ModelTrials) Clone() ModelTrials {
	servers := make(map[string]ServerTrial, len(m.Servers))
	maps.Copy(servers, m.Servers)
	m.Servers = servers
	return m
}

// QuestionsBySpan returns the questions for each run of blocks, from the oldest.
func (m ModelTrials) QuestionsBySpan() map[blocks.Range][]Question {
	bySpan := map[blocks.Range][]Question{}
	for _, q := range m.Questions {
		bySpan[q.Range] = append(bySpan[q.Range], q)
	}
	return bySpan
}

// ServerTrial is the latest trial of one server's span.
type ServerTrial struct {
	// Range and Precision are what it announced. A pass does not outlast a change in them.
	blocks.Range
	Precision Precision `json:"precision"`

	// Tag stands for this span in the answers to questions. Left is when it was first seen not to be online, until it is tried again.
	Tag  int       `json:"tag,omitempty"`
	Left time.Time `json:"left,omitzero"`
	// Draw, from 0 up to 1, says how late within its time the next trial comes.
	Draw float64 `json:"draw,omitempty"`

	// Error is nil if the session came back with numbers. An error has been seen twice in a row.
	Error *Error `json:"error,omitempty"`
	// Time is when the trial ended, and Since when trials first ended that way.
	Time  time.Time `json:"time,omitzero"`
	Since time.Time `json:"since,omitzero"`
	// Step is how long a short step took through the span, there and back, when one last did. RoundTrip is that of a bare call.
	Step      time.Duration `json:"step_ns,omitempty"`
	RoundTrip time.Duration `json:"round_trip_ns,omitempty"`
	// UsualStep is a moving mean of the steps that were not slow. It starts anew when the server does.
	UsualStep time.Duration `json:"usual_step_ns,omitempty"`
	// Understood means that it has answered a step at some time.
	Understood bool `json:"understood,omitempty"`
	// Protocol is the ID of the protocol for inference that it offers, if it offers one.
	Protocol string `json:"protocol,omitempty"`
	// WholeSpan means that its dialect runs no part of a span, takes token IDs at the model's start and gives logits at its end.
	WholeSpan bool `json:"whole_span,omitempty"`
	// Hidden is the hidden size with which it has answered, or 0.
	Hidden int `json:"hidden,omitempty"`
	// CacheTokens is the free cache by its rpc_info, while we held none. MostCache is the most that it has ever said.
	CacheTokens *int64 `json:"cache_tokens,omitempty"`
	MostCache   int64  `json:"most_cache,omitempty"`
	// Held is the length of our longest recent session on it, which ended at HeldAt.
	Held   int       `json:"held,omitempty"`
	HeldAt time.Time `json:"held_at,omitzero"`
	// LongestSession is the most tokens that it allows a session, or 0 if it has not said.
	LongestSession int `json:"longest_session,omitempty"`
	// ExtraTensors means that its replies have more than the hidden states, as those of BloomBee's newer source do.
	ExtraTensors bool `json:"extra_tensors,omitempty"`

	Thorough Thorough `json:"thorough,omitzero"`
	// Compared is when it last answered questions, or zero if it has been away or at fault since.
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
	return (t.Error != nil && t.Error.Fault()) || (t.Understood && t.Class() == NoProtocol)
}

// Fault reports whether the error of a trial is the server's own failure.
func (e Error) Fault() bool {
	return slices.Contains([]Class{Raised, TimedOut, Malformed, BrokenOff, NotANumber, Unchanged, BlockNotHosted, NotLoaded}, e.Class)
}

// Amiss reports whether some part of its thorough trials was amiss when it was last tried.
func (t ServerTrial) Amiss() bool {
	for _, attempt := range t.Thorough.Parts {
		if attempt.Amiss(t.Precision) {
			return true
		}
	}
	return false
}

// Spans returns the runs of blocks in which its output is compared.
func (t ServerTrial) Spans() []blocks.Range {
	if t.WholeSpan {
		return []blocks.Range{t.Range}
	}
	spans := make([]blocks.Range, t.Len())
	for i := range spans {
		spans[i] = blocks.Range{Start: t.Start + i, End: t.Start + i + 1}
	}
	return spans
}

// Room turns a figure of its rpc_info into the length of a session through its whole span.
func (t ServerTrial) Room(cacheTokens int64) int64 {
	if t.ExtraTensors {
		return max(cacheTokens, 0)
	}
	return max(cacheTokens, 0) / int64(t.Len())
}

// HeldUntil returns the length of the longest session of ours that its announcement can show at that time.
func (t ServerTrial) HeldUntil(now time.Time) int {
	if now.Sub(t.HeldAt) > heldLife {
		return 0
	}
	return t.Held
}

// Votes reports whether the server's outputs count in a comparison.
func (t ServerTrial) Votes() bool { return t.Answered() || t.Class() == CacheFull }

// SlowFor reports whether a token took far longer than usual, or than announced, which is zero if the server does not say.
func (t ServerTrial) SlowFor(announced time.Duration) bool {
	return t.Slowed() || (t.Answered() && announced > 0 && t.Step-t.RoundTrip > slowFactor*announced+slowMargin)
}

// Slowed reports whether the server has fallen to a fifth of its usual speed.
func (t ServerTrial) Slowed() bool {
	return t.Answered() && t.UsualStep > 0 && t.Step >= max(slowFactor*t.UsualStep, t.UsualStep+usualMargin)
}

// IsOf reports whether the trial was of a span with these blocks and this precision.
func (t ServerTrial) IsOf(span blocks.Range, precision Precision) bool {
	return t.Range == span && t.Precision == precision
}

// PrecisionOf returns the precision that a server announces.
func PrecisionOf(info *announce.Server) Precision {
	text := func(announced *string) string { return fmt.Sprintf("%.32s", *cmp.Or(announced, new(""))) }
	p := Precision{Dtype: text(info.TorchDtype), Quant: text(info.QuantType)}
	if dialect.OfRecord(info) == dialect.KwaaiNet { // its shards load the model's own safetensors
		p.Quant = cmp.Or(p.Quant, "none")
	}
	return p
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
	// Draw is as in a ServerTrial.
	Draw float64 `json:"draw,omitempty"`
	// Error is set if the route failed twice, although the server at which it did answered a trial in between.
	Error *Error `json:"error,omitempty"`
	// FirstToken is the time to open the sessions and send a prompt through. Step is the median time of a later step.
	FirstToken time.Duration `json:"first_token_ns,omitempty"`
	Step       time.Duration `json:"step_ns,omitempty"`
}

// ChangedSince reports whether a server of a route has started anew or recovered since that was tried.
func (m ModelTrials) ChangedSince(route *RouteTrial) bool {
	return slices.ContainsFunc(route.Hops, func(hop Hop) bool { return m.Servers[hop.PeerID].Since.After(route.Time) })
}

package seen

import (
	"fmt"
	"math"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// RelayWait is how long a new server behind NAT can take to get a relay.
const RelayWait = 5 * time.Minute

// PeerReading is what a crawl or a diagnosis learned of one peer, apart from its records.
type PeerReading struct {
	ID        string   `json:"id"`
	Addrs     []string `json:"addrs,omitempty"`
	Connected []string `json:"connected,omitempty"`
	// FirstSeen is when its present run of announcements was first seen. Newcomer means that the crawl before did not see it.
	FirstSeen time.Time `json:"first_seen,omitzero"`
	Newcomer  bool      `json:"newcomer,omitempty"`
	// Holds has the spans that it announces as online or loading, or last did if it is Silenced.
	Holds []Holding `json:"holds,omitempty"`
	// Silenced means that its records have expired, and that it still answers.
	Silenced bool `json:"silenced,omitempty"`
	// Loads has the latest times at which it took up blocks anew, the oldest first.
	Loads []Load `json:"loads,omitempty"`
	// ClockOffset is its clock less ours, in seconds, if it was measured.
	ClockOffset *float64 `json:"clock_offset,omitempty"`

	// Probe is nil if the peer was not announced online.
	Probe *Probe `json:"probe,omitempty"`
	// LastAnswer is when a probe was last answered. It is zero if none was since the peer last came online.
	LastAnswer time.Time `json:"last_answer,omitzero"`
	// Failures counts the crawls since then in which its probe failed for a reason that is not ours.
	Failures    int          `json:"failures,omitempty"`
	LastFailure *FailedProbe `json:"last_failure,omitempty"`
	// LostSince is when its failures were first enough to count.
	LostSince time.Time `json:"lost_since,omitzero"`
	// Crashed is when it was found down after its connection had dropped. It is zero again once a probe is answered.
	Crashed time.Time `json:"crashed,omitzero"`
	// WasCapped is set while its probe gets no answer, if the last answer came through a capped relay.
	WasCapped bool `json:"was_capped,omitempty"`
	// ReachedSince is when its present run of answers began. It is zero if that was before the monitor's first crawl.
	ReachedSince time.Time `json:"reached_since,omitzero"`
	// Link and Opinions are nil until it has had its turn. Loading is nil unless it is joining.
	Link     *LinkReading    `json:"link,omitempty"`
	Opinions *OpinionReading `json:"opinions,omitempty"`
	Loading  *Loading        `json:"loading,omitempty"`
	// NodeErrors are those of its DHT calls.
	NodeErrors Errors `json:"node_errors,omitempty"`

	// Only a diagnosis asks a peer which addresses it Advertises, and learns of a block that it announces and Disowns.
	Advertises []string `json:"advertises,omitempty"`
	Disowns    *Holding `json:"disowns,omitempty"`
}

// Holding is a peer's span of one model.
type Holding struct {
	Model string `json:"model"`
	blocks.Range
	Name    string `json:"name,omitempty"`
	Loading bool   `json:"loading,omitempty"`
}

// Load is a server's start on some blocks, as first seen.
type Load struct {
	Time time.Time `json:"time"`
	blocks.Range
}

// Probe is one call of a server's rpc_info.
type Probe struct {
	// Answered is also true of a peer that says that it lacks the call.
	Answered bool `json:"answered"`
	// Addr is the multiaddr at which it answered, and RoundTrip the time of the call.
	Addr      string        `json:"addr,omitempty"`
	RoundTrip time.Duration `json:"round_trip_ns,omitempty"`
	Relayed   bool          `json:"relayed,omitempty"`
	// Cap is set if its relay allows too little for inference.
	Cap *RelayCap `json:"cap,omitempty"`
	// Unadvertised means that a diagnosis found it on a relay that it does not name.
	Unadvertised bool `json:"unadvertised,omitempty"`
	// Errors say why it did not answer. If it did, they are of addresses that failed, or of the call that it lacks.
	Errors Errors `json:"errors,omitempty"`
}

// RelayCap is what a relay allows one connection. A figure is zero if it is unknown or unlimited.
type RelayCap struct {
	Bytes    int64         `json:"bytes,omitempty"`
	Duration time.Duration `json:"duration_ns,omitempty"`
}

// FailedProbe is a probe that failed, by its most telling error.
type FailedProbe struct {
	Time  time.Time `json:"time"`
	Error Error     `json:"error"`
}

// Loading is what is known of a server that announces itself as joining.
type Loading struct {
	// Since is when it was first seen joining with these blocks.
	Since  time.Time    `json:"since"`
	Blocks blocks.Range `json:"blocks"`
	// Answered is whether it has accepted a connection since then, and Errors say why it accepts none now.
	Answered bool   `json:"answered,omitempty"`
	Errors   Errors `json:"errors,omitempty"`
}

// Reached reports whether there is a probe, and it was answered.
func (p *Probe) Reached() bool { return p != nil && p.Answered }

// Failed reports whether there is a probe, and it failed for a reason that is not ours.
func (p *Probe) Failed() bool { return p != nil && !p.Answered && !p.Errors.Inconclusive() }

// TimedOut reports whether the probe failed in a way that a slow link could explain.
func (p *Probe) TimedOut() bool { return p.Failed() && p.Errors.Telling()[0].Class == TimedOut }

// ProbeFailed reports whether the probe failed, and a slow link does not explain that.
func (p *PeerReading) ProbeFailed(timeout time.Duration) bool {
	explained := p.Probe.TimedOut() && p.Link.Explains(timeout)
	return p.Probe.Failed() && !explained
}

// Lost reports whether its failures count. A peer that was reached gets one crawl's grace, since clients restart their server on this.
func (p *PeerReading) Lost() bool {
	return p.Probe != nil && (p.Failures >= 2 || (p.Failures == 1 && p.LastAnswer.IsZero()))
}

// NeverServed reports whether it has been lost ever since it was first seen online, so that its going takes nothing away.
func (p *PeerReading) NeverServed() bool { return p.Lost() && p.LastAnswer.IsZero() }

// Capped reports whether the last answer came through a capped relay.
func (p *PeerReading) Capped() bool { return p.WasCapped || (p.Probe != nil && p.Probe.Cap != nil) }

// Skewed reports whether a clock, given by its offset from ours, is too far from the swarm's.
func Skewed(offset *float64, swarmOffset float64) bool {
	return offset != nil && math.Abs(*offset-swarmOffset) > wire.MaxClockSkew
}

// Holdings returns those of a peer's spans that it serves or loads.
func Holdings(spans []Span) []Holding {
	var held []Holding
	for _, s := range spans {
		if s.Online() || s.Loading() {
			held = append(held, Holding{Model: s.Model, Range: s.Range, Name: fmt.Sprintf("%.256s", s.Info.Name()), Loading: s.Loading()})
		}
	}
	return held
}

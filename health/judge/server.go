package judge

import (
	"cmp"
	"time"

	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/dialect"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// State is a server's announced state, or Unreachable.
type State string

// The states of a server.
const (
	Online      State = "online"
	Joining     State = "joining"
	Offline     State = "offline"
	Unreachable State = "unreachable"
	// Idle is a node that is up and has not been asked to serve blocks. It is spare capacity, and no fault.
	Idle State = "idle"
	// WholeModel is a node that serves whole models, and no blocks.
	WholeModel State = "whole_model"
)

// States returns every state, from the best.
func States() []State { return []State{Online, WholeModel, Unreachable, Joining, Idle, Offline} }

// Holds reports whether a server in this state serves its span, or is trying to.
func (s State) Holds() bool { return s == Online || s == Unreachable || s == Joining }

// Server is one peer's span of one model.
type Server struct {
	PeerID string
	// Model is the DHT prefix.
	Model string
	blocks.Range
	State State
	// Listed is its state by the rules of the Python monitor's API, on which clients restart their servers.
	Listed State
	// Info is the announcement that started the span. It is never nil.
	Info    *announce.Server
	Dialect dialect.Name
	// Claims is the speed that it announces, which is zero for a placeholder.
	Claims dialect.Speed
	// Moved means that it has announced other blocks since the records by which clients go.
	Moved bool
	// PingsToMe maps other servers of the model to their round trip to this one in seconds, +Inf if it failed.
	PingsToMe map[string]float64

	Ladder
	// Capped means that the monitor reaches it only through a relay too tightly capped for inference.
	Capped bool
	// Private means that it has only addresses that users who come through the initial peers may be unable to route to.
	Private bool
	// Full means that its cache has no room for any session.
	Full bool
	// Differs has the blocks on which its output is in doubt, and Outvoted those of them on which it is known to be wrong.
	Differs, Outvoted []blocks.Range

	// JoiningSince is when a joining server was first seen so. Stuck means that it has exited meanwhile, or takes too long.
	JoiningSince time.Time
	Stuck        bool
	// Restless means that its own balancing keeps moving it.
	Restless bool
	Use      Use
	// Step is how long a token took through it, there and back, if Computes has passed.
	// AnnouncedStep is how long it says that one takes, or 0 if it does not say.
	Step, AnnouncedStep time.Duration
	// Slow is its finding if Step is far longer than that, or than usual.
	Slow *finding.Finding
	// CacheTokens is the length of the longest session that its cache has room for, or nil if that is unknown.
	CacheTokens *int64
	// CacheSize is the most that CacheTokens has been seen to be, and LongestSession the most tokens that it allows a session.
	// Each is 0 if it is unknown.
	CacheSize      int64
	LongestSession int
	// Tasks is nil until it has had a thorough trial.
	Tasks []TaskCheck
	// Bases has for each block of the span what its output was checked against. It can be nil.
	Bases []Basis
}

func newServer(span seen.Span, numBlocks int, at time.Time) Server {
	s := Server{
		PeerID: span.PeerID, Model: span.Model, Range: span.Range, Info: span.Info, Moved: span.Moved,
		State: stateOf(span.State()), Listed: State(span.Info.State.String()), PingsToMe: map[string]float64{},
		Claims: dialect.OfServer(span.Info).Speed(span.Info, numBlocks),
	}
	s.Announced.Check = Check{Failed, at}
	if span.Online() {
		s.Announced = passed(at)
	}
	// The throughput is measured on large batches, and is far above the speed of single tokens on a fast server.
	if rate := cmp.Or(s.Claims.BlocksPerSecond, min(s.Claims.Throughput, defaultInferenceRPS)); rate > 0 {
		s.AnnouncedStep = seconds(min(float64(s.Len())/rate, time.Hour.Seconds()))
	}
	return s
}

// seconds converts a number that may be absurd.
func seconds(n float64) time.Duration {
	const century = 100 * 365 * 24 * 3600
	return time.Duration(min(max(n, -century), century) * float64(time.Second))
}

// Condition is a server's state and the first thing that limits it, in a word.
type Condition string

// The conditions besides the states. A server that nothing limits has its State as its Condition.
const (
	Stuck      Condition = "stuck"
	Failing    Condition = "failing"
	Unfound    Condition = "unfound"
	Unverified Condition = "unverified"
	Differs    Condition = "differs"
	Full       Condition = "full"
	Capped     Condition = "capped"
)

// Condition returns what pages and commands call the server.
func (s *Server) Condition() Condition {
	switch {
	case s.Stuck:
		return Stuck
	case s.State != Online:
	case s.OwnFault() != nil:
		return Failing
	case s.Fault() != nil:
		return Unfound
	case s.Doubt() != nil:
		return Unverified
	case s.WrongOutput():
		return Differs
	case s.Full:
		return Full
	case s.Capped:
		return Capped
	}
	return Condition(s.State)
}

// UsesRelay reports whether the server announces that it does.
func (s *Server) UsesRelay() bool { return s.Info.UsingRelay != nil && *s.Info.UsingRelay }

// about returns the facts that every finding about this span has.
func (s *Server) about() finding.Facts {
	return finding.Facts{Model: s.Model, PeerID: s.PeerID, Dialect: s.Dialect}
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

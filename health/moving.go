package health

import (
	"github.com/swarmvitals/swarmvitals/health/ask"
	"github.com/swarmvitals/swarmvitals/health/crawl"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/health/trial"
)

// These names are on their way to the packages that they stand for.
type (
	Block           = judge.Block
	Bootstrap       = judge.Bootstrap
	Capacity        = judge.Capacity
	Check           = judge.Check
	Contributor     = judge.Contributor
	Directory       = judge.Directory
	Failure         = judge.Failure
	Hop             = judge.Hop
	Inference       = judge.Inference
	Link            = judge.Link
	Outcome         = judge.Outcome
	Peer            = judge.Peer
	Ping            = judge.Ping
	PingQuality     = judge.PingQuality
	Pings           = judge.Pings
	Reason          = judge.Reason
	Route           = judge.Route
	Server          = judge.Server
	Sighting        = judge.Sighting
	State           = judge.State
	TimedHop        = judge.TimedHop
	TimedRoute      = judge.TimedRoute
	VantagePoint    = judge.VantagePoint
	Variant         = judge.Variant
	Cost            = seen.Cost
	Greeting        = seen.Greeting
	ModelReading    = seen.ModelReading
	NewcomerReading = seen.NewcomerReading
	PeerReading     = seen.PeerReading
	Probe           = seen.Probe
	Reading         = seen.Reading
	Record          = seen.Record
	Skipped         = seen.Skipped
	Vantage         = seen.Vantage
	VantagePeer     = seen.VantagePeer
	Safety          = ask.Safety
)

// So are these.
const (
	AsGood                 = judge.AsGood
	Failed                 = judge.Failed
	Joining                = judge.Joining
	NotChecked             = judge.NotChecked
	Offline                = judge.Offline
	OnRoute                = judge.OnRoute
	Online                 = judge.Online
	Passed                 = judge.Passed
	PingCut                = judge.PingCut
	PingFine               = judge.PingFine
	PingSlow               = judge.PingSlow
	SessionTokens          = judge.SessionTokens
	Unreachable            = judge.Unreachable
	Safe                   = ask.Safe
	Unsafe                 = ask.Unsafe
	Unsure                 = ask.Unsure
	DefaultForgetAfter     = crawl.DefaultForgetAfter
	DefaultInferencePeriod = trial.DefaultPeriod
)

// And these.
var (
	CountPings = judge.CountPings
	MedianPing = judge.MedianPing
)

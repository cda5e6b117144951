// Package health says whether a Petals-style swarm can serve its models, and if not, why.
// A Crawler reads the swarm into an Observation, and Assess judges that into a Report.
//
// The names here are the Go API. The packages below this one serve the command, and can change in any release.
package health

import (
	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

type (
	// Observation is what one crawl saw. It is plain data, which replays to the same Report.
	Observation = seen.Observation
	// Report holds the judgements about a swarm.
	Report = judge.Report
	// Model is one model of a Report.
	Model = judge.Model
	// ModelSpec names a model to look for.
	ModelSpec = seen.ModelSpec
	// Range is the blocks from Start up to, and not including, End.
	Range = blocks.Range
	// Verdict says whether clients can use a model.
	Verdict = judge.Verdict
)

// The verdicts, from the best.
const (
	Healthy     = judge.Healthy
	Unconfirmed = judge.Unconfirmed
	Degraded    = judge.Degraded
	Unknown     = judge.Unknown
	Broken      = judge.Broken
)

// Assess judges one crawl. It reads no clock or network.
func Assess(o *Observation) *Report { return judge.Assess(o) }

// DescribeBlocks puts ranges into a sentence: "block 3", "blocks 3, 7–9 and 40–47".
func DescribeBlocks(ranges []Range) string { return blocks.Describe(ranges...) }

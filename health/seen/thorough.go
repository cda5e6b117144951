package seen

import (
	"math"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/weights"
)

// In how many periods a sound server has its next thorough trial, and is compared again.
const (
	ThoroughPeriods = 12
	ComparePeriods  = 5
)

// Part is one thing that a thorough trial does.
type Part string

// The parts. All but the last two and the adapters use the same tokens.
const (
	// LongPrompt is a session of a usual length: a long prompt, and steps on its cache.
	LongPrompt Part = "long_prompt"
	// Forward has all those tokens go through rpc_forward. Its gaps are to the end of the prompt.
	Forward Part = "forward"
	// LaterSteps has the gaps of the steps after the prompt, to the same tokens when they go through at once.
	LaterSteps Part = "later_steps"
	// StepByStep is a short session with the prompt's first tokens. Its gaps are to the prompt.
	StepByStep Part = "step_by_step"
	// BlockByBlock has a session for each block, and Batch one of two sequences. Their gaps are to the first step of StepByStep.
	BlockByBlock Part = "block_by_block"
	Batch        Part = "batch"
	// Backward goes through the whole span. Gradient checks that of one block against the slope of its outputs.
	Backward Part = "backward"
	Gradient Part = "gradient"
)

// AdapterPart returns the part that is a session with an adapter. Its gaps are to the model without it.
func AdapterPart(name string) Part { return Part("adapter " + name) }

// Thorough has the parts of a server's thorough trials.
type Thorough struct {
	// Time is when the last one ended, and Since when they first went as that one did.
	Time  time.Time `json:"time,omitzero"`
	Since time.Time `json:"since,omitzero"`
	// Parts has each part as it last ended in a way that says something.
	Parts map[Part]Attempt `json:"parts,omitempty"`
}

// Attempt is how a part of a thorough trial ended.
type Attempt struct {
	Time time.Time `json:"time"`
	// Range has the blocks that were asked for, or the one at which it failed.
	blocks.Range
	Tokens int    `json:"tokens,omitempty"`
	Error  *Error `json:"error,omitempty"`
	// Gaps are those of a few tokens, all of which a fault would change. Widest is that of the token that is furthest off.
	Gaps   []Gap `json:"gaps,omitempty"`
	Widest Gap   `json:"widest,omitzero"`
	// Slope is that of the outputs along the gradient, as a share of what the gradient says.
	Slope *float64 `json:"slope,omitempty"`
	// NoEffect means that an adapter left the output as it was.
	NoEffect bool `json:"no_effect,omitempty"`
	// Repeated means that the attempt before, on another input, was amiss too.
	Repeated bool `json:"repeated,omitempty"`
}

// Inconsistent reports whether the server's output is further from its own than its precision explains.
func (a Attempt) Inconsistent(p Precision) bool {
	const slopeTolerance = 0.25
	if a.Slope != nil {
		return math.Abs(*a.Slope-1) > slopeTolerance
	}
	full := p.Full()
	if p.Quant != "none" { // both outputs come from the same rounded weights, and differ only in the arithmetic
		p.Quant = "int8"
	}
	within := func(g Gap) bool { return !g.exceeds(p, p, a.Len()) }
	return len(a.Gaps) > 0 && (!slices.ContainsFunc(a.Gaps, within) || (full && !within(a.Widest)))
}

// Amiss reports whether the attempt ended in an error, or was inconsistent.
func (a Attempt) Amiss(p Precision) bool { return a.Error != nil || a.Inconsistent(p) }

// Weights describes the folder that the operator has named for a model.
type Weights struct {
	// Shape is nil if the folder could not be read.
	Shape *weights.Config `json:"shape,omitempty"`
	// Blocks are those that can be computed. Stamp changes when their files do.
	Blocks []blocks.Range `json:"blocks,omitempty"`
	Stamp  string         `json:"stamp,omitempty"`
	// Obstacle says why no block can be computed, or is empty. Detail is the raw error.
	Obstacle Obstacle `json:"obstacle,omitempty"`
	Detail   string   `json:"detail,omitempty"`
}

// Obstacle is why a folder of weights is of no use.
type Obstacle string

// The obstacles.
const (
	WeightsUnreadable Obstacle = "unreadable"
	WeightsNotCovered Obstacle = "not_covered"
	WeightsAbsent     Obstacle = "absent"
	// WeightsOfAnother means that the folder's model has another number of blocks.
	WeightsOfAnother Obstacle = "another_model"
	WeightsUnmatched Obstacle = "no_such_model"
)

// Cover reports whether the folder has all of these blocks.
func (w Weights) Cover(r blocks.Range) bool { return blocks.Count(r.Shared(w.Blocks)) == r.Len() }

// Backlog has the trials that were due and had not begun.
type Backlog struct {
	Trials int `json:"trials,omitempty"`
	// Since is when the one that has waited longest became due.
	Since time.Time `json:"since,omitzero"`
}

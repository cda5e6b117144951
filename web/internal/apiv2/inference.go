package apiv2

import (
	"cmp"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

type checkOutcome struct {
	State     string     `json:"state" enum:"passed,failed,not_checked"`
	CheckedAt *time.Time `json:"checked_at" doc:"Null if it has not been tried."`
}

type modelInference struct {
	checkOutcome
	Summary           string        `json:"summary" doc:"What was tried, or why nothing was."`
	TokensPerSecond   *float64      `json:"tokens_per_second" doc:"Measured from the monitor, through all blocks. Null unless it passed."`
	FirstTokenSeconds *float64      `json:"first_token_seconds" doc:"The time to open the sessions and send a short prompt through."`
	Hops              []measuredHop `json:"hops" doc:"The route that was measured."`

	Tried       string           `json:"tried" doc:"How far each use was tried and what the output was checked against, in a line. Empty before a thorough trial."`
	LongPrompts taskCoverage     `json:"long_prompts" doc:"A prompt of 128 tokens or more in a session of a usual length, and steps on its cache."`
	Batches     taskCoverage     `json:"batches" doc:"A session of several sequences."`
	Training    taskCoverage     `json:"training" doc:"A forward and a backward pass."`
	Adapters    []adapterTrial   `json:"adapters" doc:"A session with each announced adapter."`
	Against     []checkedAgainst `json:"checked_against" doc:"On each block, the least that a working server's output was checked against."`
}

type taskCoverage struct {
	checkOutcome
	Failing []blocks.Range `json:"failing" doc:"The blocks on which every server fails it, or one gives wrong numbers."`
	Untried []blocks.Range `json:"untried" doc:"The other blocks on which no server has passed."`
}

type adapterTrial struct {
	Name string `json:"name"`
	taskCoverage
}

type checkedAgainst struct {
	Against string         `json:"against" enum:"weights,trusted_servers,other_servers,itself"`
	Blocks  []blocks.Range `json:"blocks"`
}

func newTaskCoverage(c judge.TaskCoverage) taskCoverage {
	return taskCoverage{newCheckOutcome(c.Check), httpx.List(c.Failing), httpx.List(c.Untried)}
}

func newCheckedAgainst(all []judge.Checked) []checkedAgainst {
	return httpx.Each(all, func(c *judge.Checked) checkedAgainst { return checkedAgainst{c.Against.String(), c.Blocks} })
}

type measuredHop struct {
	hop
	Seconds float64 `json:"seconds" doc:"Its share of one token's time."`
}

type capacity struct {
	Sessions      int            `json:"sessions" doc:"How many more sessions fit through all blocks."`
	SessionTokens int            `json:"session_tokens" doc:"The length of those sessions."`
	AtLeast       bool           `json:"at_least" doc:"More may fit, since a server of the limiting blocks does not say how much cache it has."`
	LimitedBy     []blocks.Range `json:"limited_by" doc:"The blocks with the least room."`
}

// serverChecks are the parts of a span that trials give.
type serverChecks struct {
	Works       bool            `json:"works" doc:"It is proven or unproven, so it counts for its blocks."`
	Standing    string          `json:"standing" enum:"proven,unproven,unknown,out"`
	Condition   judge.Condition `json:"condition" doc:"Its state, or the first thing that limits it: stuck, failing, unfound, unverified, differs, full or capped."`
	Ladder      ladder          `json:"ladder" doc:"What its standing follows from."`
	Inference   checkOutcome    `json:"inference" doc:"Its latest trial."`
	StepSeconds *float64        `json:"step_seconds" doc:"How long a token took through its blocks, there and back."`
	Output      checkOutcome    `json:"output" doc:"The check of its output."`
	Differs     []blocks.Range  `json:"output_differs" doc:"The blocks on which its output is wrong or in doubt."`
	Sessions    *int            `json:"sessions" doc:"How many more sessions of 2,048 tokens it has room for. Null if that is unknown."`

	Against         []checkedAgainst `json:"checked_against" doc:"What its output was checked against."`
	LongPrompts     checkOutcome     `json:"long_prompts"`
	Batches         checkOutcome     `json:"batches"`
	Training        checkOutcome     `json:"training"`
	FailingAdapters []string         `json:"failing_adapters"`
	LongestSession  *int             `json:"longest_session" doc:"The most tokens that it allows a session. Null if that is unknown."`
}

func newCheckOutcome(c judge.Check) checkOutcome {
	return checkOutcome{c.Outcome.String(), httpx.TimeOrNull(c.At)}
}

func newModelInference(m *judge.Model) modelInference {
	i := m.Inference
	reply := modelInference{
		checkOutcome: newCheckOutcome(i.Check), Summary: i.Summary, FirstTokenSeconds: httpx.SecondsOrNull(i.FirstToken),
		Hops: httpx.Each(i.Hops, func(h *seen.Hop) measuredHop {
			return measuredHop{hop{h.PeerID, h.Range}, h.Step.Seconds()}
		}),
		Tried: m.DescribeTrials(), Against: newCheckedAgainst(m.CheckedAgainst()), Adapters: []adapterTrial{},
		LongPrompts: newTaskCoverage(m.Task(judge.LongPrompts)), Batches: newTaskCoverage(m.Task(judge.Batches)),
		Training: newTaskCoverage(m.Task(judge.Training)),
	}
	for _, c := range m.Tasks {
		if c.Adapter != "" {
			reply.Adapters = append(reply.Adapters, adapterTrial{c.Adapter, newTaskCoverage(c)})
		}
	}
	if i.Outcome == judge.Passed {
		reply.TokensPerSecond = &i.TokensPerSecond
	}
	return reply
}

func newCapacity(c *judge.Capacity) *capacity {
	if c == nil {
		return nil
	}
	return &capacity{c.Sessions, judge.SessionTokens, c.AtLeast, httpx.List(c.Limit)}
}

func newServerChecks(s *judge.Server) serverChecks {
	checks := serverChecks{
		Works: s.Works(), Standing: s.Standing().String(), Condition: s.Condition(),
		Ladder:    ladder{newRung(s.Announced), newRung(s.Found), newRung(s.Reached), newRung(s.Computes), newRung(s.Right)},
		Inference: newCheckOutcome(s.Computes.Check), StepSeconds: httpx.SecondsOrNull(s.Step),
		Output: newCheckOutcome(s.Right.Check), Differs: httpx.List(s.Differs), Against: newCheckedAgainst(s.CheckedAgainst()),
		LongPrompts: newCheckOutcome(s.Task(judge.LongPrompts).Check), Batches: newCheckOutcome(s.Task(judge.Batches).Check),
		Training: newCheckOutcome(s.Task(judge.Training).Check), FailingAdapters: []string{},
	}
	for _, name := range s.Info.Adapters {
		if s.Fails(judge.AdapterTask(name)) {
			checks.FailingAdapters = append(checks.FailingAdapters, name)
		}
	}
	if s.LongestSession > 0 {
		checks.LongestSession = &s.LongestSession
	}
	if s.Full && s.Computes.Cause != nil { // a refused session is a failed trial, although the server is not out for it
		checks.Inference.State = judge.Failed.String()
	}
	if sessions, known := s.Sessions(); known {
		checks.Sessions = &sessions
	}
	return checks
}

type ladder struct {
	Announced rung `json:"announced" doc:"It has live records that say online."`
	Found     rung `json:"found" doc:"A new client finds its records and an address."`
	Reached   rung `json:"reached" doc:"The monitor connects to it, and others can."`
	Computes  rung `json:"computes" doc:"A session comes back with numbers."`
	Right     rung `json:"right" doc:"Its output agrees with what it was compared with."`
}

type rung struct {
	checkOutcome
	Code finding.Code `json:"code,omitempty" doc:"The finding that says why it failed or was not checked."`
}

func newRung(r judge.Rung) rung {
	return rung{newCheckOutcome(r.Check), cmp.Or(r.Cause, &finding.Finding{}).Code}
}

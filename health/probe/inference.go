package probe

import (
	"context"
	"time"

	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/trial"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
)

// allEighths is the time that a whole diagnosis may take. A trial of inference gets what the other stages have left.
const allEighths = addressEighths + dialEighths + relayEighths + callEighths

// LastTrial is what a running monitor has found by its own trials of a span.
type LastTrial struct {
	Time   time.Time
	Passed bool
	// Step is how long a token took through the span, if it passed.
	Step     time.Duration
	Findings []finding.Finding
}

// tryInference adds a step for each online span of a peer that was reached. conn is the diagnosis's own.
func (e *examination) tryInference(ctx context.Context, conn *p2p.Conn) {
	ctx, cancel := context.WithDeadline(ctx, e.result.Time.Add(e.eighths(allEighths)))
	defer cancel()
	swarm := e.swarm(ctx)
	if swarm == nil || !e.result.Reachable {
		return
	}
	for _, span := range swarm.Spans[:min(len(swarm.Spans), maxSpansChecked)] {
		switch last := span.LastTrial; {
		case span.State != announce.Online.String():
		case last != nil:
			step := e.inferenceStep(span, 0, *last)
			step.Summary += " That is the monitor's trial of " + last.Time.UTC().Format("15:04:05 MST") + "."
			e.record(step)
		case !e.TriesInference:
			e.record(newStep(StageInference, Skipped, 0, "Inference of %s was not tried.", span.Model))
		case conn.Capped():
			e.record(newStep(StageInference, Skipped, 0, "A session would use up what its relay allows."))
		default:
			e.record(e.runTrial(ctx, conn, span))
		}
	}
}

func (e *examination) runTrial(ctx context.Context, conn *p2p.Conn, span Span) Step {
	started := time.Now()
	deadline, _ := ctx.Deadline()
	patience := time.Until(deadline) * 2 / 3 // a silent server is then asked whether it still answers at all
	result, ok := trial.Once(ctx, conn, span.Target, patience)
	if ok && result.Failing() && time.Since(started) < patience/4 {
		result, ok = trial.Once(ctx, conn, span.Target, patience/2)
	}
	switch {
	// One peer does not show whether the swarm's others offer a protocol, or all use one that is named otherwise.
	case !ok || result.Result == trial.NoProtocol:
		return newStep(StageInference, Skipped, time.Since(started), "No session of inference of %s could be had.", span.Model)
	case result.Finding != nil && result.Finding.Code == finding.InferenceTimeout:
		result.Finding.Severity = finding.Warning
		result.Finding.Advice = "It has hung, or is only busy. swarmvitals status waits long enough to tell. If it has hung, restart it."
	}
	outcome := LastTrial{Passed: result.Result == trial.Passed, Step: result.Step}
	if result.Finding != nil {
		result.Finding.Model = span.Model
		outcome.Findings = append(outcome.Findings, *result.Finding)
	}
	return e.inferenceStep(span, time.Since(started), outcome)
}

// inferenceStep notes the findings of a trial, and returns its step.
func (e *examination) inferenceStep(span Span, took time.Duration, outcome LastTrial) Step {
	for _, f := range outcome.Findings {
		if f.Code != finding.BlocksNotServed { // the announcements' stage has found that
			e.note(f)
		}
	}
	switch {
	case len(outcome.Findings) == 0 && outcome.Passed:
		return newStep(StageInference, OK, took, "A token takes %.0f ms through its blocks of %s.", outcome.Step.Seconds()*1000, span.Model)
	case len(outcome.Findings) == 0:
		return newStep(StageInference, Skipped, took, "Inference of %s could not be tried.", span.Model)
	case outcome.Findings[0].Code == finding.InferenceUntried:
		return newStep(StageInference, Skipped, took, "%s", outcome.Findings[0].Summary)
	default:
		return failedStep(StageInference, took, outcome.Findings[0])
	}
}

package doctor

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// The steps that follow the dials tell what the judge made of each stage.

// record adds steps that belong together.
func (e *examination) record(steps ...Step) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, step := range steps {
		e.result.Steps = append(e.result.Steps, step)
		if e.OnStep != nil {
			e.OnStep(step)
		}
	}
}

func newStep(name Stage, result Outcome, took time.Duration, summary string, args ...any) Step {
	return Step{Name: name, Result: result, Seconds: took.Seconds(), Summary: fmt.Sprintf(summary, args...)}
}

// failedStep leaves the port to the step's address, so that its summary can be shown to anyone.
func failedStep(name Stage, took time.Duration, cause finding.Finding) Step {
	return Step{Name: name, Result: Failed, Seconds: took.Seconds(), Summary: cause.Public().Summary(), Detail: cause.Detail}
}

// tellOfCalls records the stages that come before inference.
func (e *examination) tellOfCalls(report *judge.Report) {
	p := report.Peer(e.result.PeerID)
	if !e.saw.connected {
		if e.saw.probe.Failed() {
			e.record(e.opinionStep(p), announcementsStep(report, p))
		}
		if p.Link.Check.Outcome == judge.Failed {
			e.record(e.linkStep(p))
		}
		return
	}
	e.record(
		callStep(StagePing, "DHT calls", e.saw.pingTook, e.saw.nodeErrors, p),
		e.clockStep(report, p),
		callStep(StageInfo, "rpc_info", e.saw.infoTook, e.saw.probe.Errors, p),
		announcementsStep(report, p),
		e.linkStep(p),
	)
	if e.saw.opinions != nil && e.saw.opinions.Given() > 0 {
		e.record(e.opinionStep(p))
	}
}

func callStep(name Stage, call string, took time.Duration, errs seen.Errors, p *judge.Peer) Step {
	if len(errs) == 0 || errs[0].Stage != seen.Calling {
		return newStep(name, OK, took, "It answers %s.", call)
	}
	step := newStep(name, Failed, took, "It answers %s with an error, or breaks off.", call)
	switch e := errs[0]; {
	case e.Class == seen.Unsupported:
		return newStep(name, Skipped, took, "It does not offer %s.", call)
	case e.Inconclusive():
		return newStep(name, Skipped, took, "%s", judge.Explain(e).Summary())
	case e.Class == seen.TimedOut && p.Link.Check.Outcome == judge.Failed:
		return newStep(name, Skipped, took, "No answer came in time, which its slow link may explain.")
	case e.Class == seen.TimedOut:
		step.Summary = fmt.Sprintf("It never answers %s.", call)
	}
	step.Detail = errs[0].Detail
	return step
}

func (e *examination) clockStep(report *judge.Report, p *judge.Peer) Step {
	if e.saw.clockOffset == nil {
		return newStep(StageClock, Skipped, 0, "It gave no time.")
	}
	if f := finding.First(slices.Concat(p.Findings, report.Findings), finding.ClockSkew); f != nil {
		return failedStep(StageClock, 0, *f)
	}
	skew, reference := *e.saw.clockOffset, "the checking machine's"
	if report.Cost.Nodes > 1 {
		skew, reference = skew-report.ClockOffset, "the swarm's"
	}
	return newStep(StageClock, OK, 0, "Its clock is within %.1f s of %s.", math.Ceil(10*math.Abs(skew)+0.01)/10, reference)
}

func announcementsStep(report *judge.Report, p *judge.Peer) Step {
	const stage = StageAnnouncements
	switch disowned := finding.First(p.Findings, finding.BlocksNotServed); {
	case !report.HasData():
		return newStep(stage, Skipped, 0, "The swarm's records could not be read.")
	case disowned != nil:
		return failedStep(stage, 0, *disowned)
	case len(p.Servers) == 0 && p.Obstacle() != nil:
		return newStep(stage, Failed, 0, "It has no valid record for any listed model.")
	case len(p.Servers) == 0:
		return newStep(stage, Skipped, 0, "It has no valid record for any listed model.")
	}
	var described []string
	for _, s := range p.Servers[:min(len(p.Servers), maxSpans)] {
		described = append(described, fmt.Sprintf("%s of %s as %s", blocks.Describe(s.Range), s.Model, s.Info.State))
	}
	return newStep(stage, OK, 0, "It announces %s.", strings.Join(described, ", and "))
}

func (e *examination) linkStep(p *judge.Peer) Step {
	took := e.saw.linkTook
	if slow := finding.First(p.Findings, finding.LinkSlow); slow != nil {
		return failedStep(StageLink, took, *slow)
	}
	if link := e.saw.link; link != nil && link.RoundTrip > 0 {
		return newStep(StageLink, OK, took, "Its link is sound: %s.", judge.DescribeLink(link.Link))
	}
	return newStep(StageLink, Skipped, took, "Its link could not be measured from here.")
}

func (e *examination) opinionStep(p *judge.Peer) Step {
	const stage = StageSecondOpinion
	got, took := e.saw.opinions, e.saw.opinionsTook
	switch {
	case got == nil:
		return newStep(stage, Skipped, 0, "Other servers can check only direct connections, and it uses a relay.")
	case got.Given() == 0:
		return newStep(stage, Skipped, took, "No other server gave an opinion.")
	case len(got.Reached) > 0:
		return newStep(stage, OK, took, "%d of %d other peers reach it.", len(got.Reached), got.Given())
	case e.saw.connected && p.Others.Outcome != judge.Failed:
		return newStep(stage, Skipped, took, "0 of %d other peers reach it, which does not settle it.", got.Given())
	}
	return newStep(stage, Failed, took, "0 of %d other peers reach it.", got.Given())
}

// tellOfUse records how the peer is for the swarm's users.
func (e *examination) tellOfUse(report *judge.Report) {
	p := report.Peer(e.result.PeerID)
	if !e.result.Reachable {
		return
	}
	spans := p.Servers[:min(len(p.Servers), maxSpans)]
	for i := range spans {
		if spans[i].State == judge.Online {
			e.record(inferenceStep(&spans[i]))
		}
	}
	switch obstacle := cmp.Or(e.result.Obstacle, &finding.Finding{}); {
	case obstacle.Code == finding.NewcomersCannotJoin:
		e.record(newStep(StageNewcomers, Failed, 0, "The initial peers do not lead a new client to the live servers."))
	case obstacle.Code == finding.BootstrapAlone, obstacle.Code == finding.BootstrapStale:
		e.record(newStep(StageNewcomers, Failed, 0, "It leads a new client to no other node."))
	case report.Newcomers.Outcome == judge.Passed && slices.Contains(e.peers.Initial(), e.id):
		e.record(newStep(StageNewcomers, OK, 0, "The initial peers lead a new client to the swarm."))
	}
	for _, s := range spans {
		result := Skipped
		if s.Use.Reason == judge.OnRoute || s.Use.Reason == judge.AsGood {
			result = OK
		}
		summary, advice := s.DescribeUse()
		e.record(newStep(StageRoute, result, 0, "%.64s: %s", s.Model, strings.TrimSpace(summary+" "+advice)))
	}
}

func inferenceStep(s *judge.Server) Step {
	const stage = StageInference
	var step Step
	switch cause := cmp.Or(s.Computes.Cause, s.Right.Cause); {
	case s.Computes.Outcome == judge.Failed, s.WrongOutput(), s.Full && cause != nil:
		step = failedStep(stage, 0, *cause)
	case s.Computes.Outcome == judge.Passed:
		step = newStep(stage, OK, 0, "A token takes %s through its blocks of %s.", finding.DescribeDuration(s.Step), s.Model)
	case cause != nil:
		step = newStep(stage, Skipped, 0, "%s", cause.Public().Summary())
	case s.Capped:
		return newStep(stage, Skipped, 0, "A session would use up what its relay allows.")
	default:
		return newStep(stage, Skipped, 0, "Inference of %s was not tried.", s.Model)
	}
	if !s.Computes.At.IsZero() {
		step.Summary += " That is the trial of " + s.Computes.At.UTC().Format("15:04:05 MST") + "."
	}
	return step
}

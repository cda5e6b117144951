package judge_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

// sole returns a crawl, with trials, of a model that one server holds.
func sole() *seen.Observation {
	model := healthtest.Model{Prefix: "m", Blocks: 8, Servers: []healthtest.Server{{Name: "server", End: 8}}}
	return healthtest.Tried(healthtest.Observation(epoch, model), time.Millisecond, nil)
}

func TestTheVerdictOnASoleServer(t *testing.T) {
	const wsl = "/ip4/172.24.5.9/tcp/31330"
	unanswered := func(lastAnswer time.Time, failures int, errs seen.Errors) func(*seen.Observation) {
		return func(o *seen.Observation) {
			p := &o.Reading.Peers[0]
			p.Probe, p.LastAnswer, p.Failures = &seen.Probe{Errors: errs}, lastAnswer, failures
		}
	}
	noRoute := seen.Errors{{Stage: seen.Connecting, Class: seen.NoRoute, Address: wsl, Place: seen.OtherPrivateNetwork}}
	for name, c := range map[string]struct {
		change   func(*seen.Observation)
		standing judge.Standing
		verdict  judge.Verdict
		listed   judge.State
		says     string
	}{
		"tried":                {func(*seen.Observation) {}, judge.Proven, judge.Healthy, judge.Online, "went through"},
		"trials are off":       {func(o *seen.Observation) { o.Reading.Trials = nil }, judge.Unproven, judge.Unconfirmed, judge.Online, "trials are off"},
		"two periods later":    {func(o *seen.Observation) { o.Time = epoch.Add(20 * time.Minute) }, judge.Proven, judge.Healthy, judge.Online, ""},
		"three periods later":  {func(o *seen.Observation) { o.Time = epoch.Add(31 * time.Minute) }, judge.Unproven, judge.Unconfirmed, judge.Online, "three periods old"},
		"never reached":        {unanswered(time.Time{}, 0, noRoute), judge.Doubtful, judge.Unknown, judge.Online, "WSL"},
		"one spoiled probe":    {unanswered(epoch.Add(-time.Minute), 0, healthtest.Spoiled()), judge.Proven, judge.Healthy, judge.Online, ""},
		"spoiled for long":     {unanswered(epoch.Add(-4*time.Minute), 0, healthtest.Spoiled()), judge.Doubtful, judge.Unknown, judge.Online, "out of sockets"},
		"one failed probe":     {unanswered(epoch.Add(-time.Minute), 1, healthtest.Refused(wsl)), judge.Unproven, judge.Unconfirmed, judge.Online, "its last probe"},
		"two failed probes":    {unanswered(epoch.Add(-time.Minute), 2, healthtest.Refused(wsl)), judge.Out, judge.Broken, judge.Unreachable, ""},
		"spoiled after two":    {unanswered(epoch.Add(-time.Minute), 2, healthtest.Spoiled()), judge.Out, judge.Broken, judge.Unreachable, ""},
		"a probe with no word": {unanswered(time.Time{}, 0, nil), judge.Doubtful, judge.Unknown, judge.Online, ""},
	} {
		o := sole()
		c.change(o)
		m := judge.Assess(o).Model("m")
		words := m.Inference.Summary
		if m.Cause != nil {
			words += m.Cause.Summary()
		}
		if s := m.Servers[0]; s.Standing() != c.standing || m.Verdict != c.verdict || s.Listed != c.listed || !strings.Contains(words, c.says) {
			t.Errorf("%s: the server is %s and listed %s, and the model %s: %s", name, s.Standing(), s.Listed, m.Verdict, words)
		}
	}
}

func TestFiguresCountOnlyServersThatClientsCanUse(t *testing.T) {
	model := healthtest.Model{Prefix: "m", Blocks: 8, Servers: []healthtest.Server{
		{Name: "front", End: 4}, {Name: "failing", Start: 4, End: 8}, {Name: "loading", Start: 4, End: 8, State: judge.Joining, Throughput: 1160},
	}}
	o := healthtest.Tried(healthtest.Observation(epoch, model), time.Millisecond, map[string]seen.Class{"failing": seen.Raised})
	if m := judge.Assess(o).Model("m"); m.Working() != 1 || m.Served() != 4 || m.Throughput() != 0 || m.Bottleneck != (blocks.Range{Start: 4, End: 8}) {
		t.Errorf("%d servers serve %d blocks, with %v tokens a second at %v", m.Working(), m.Served(), m.Throughput(), m.Bottleneck)
	}
	model.Servers = []healthtest.Server{{Name: "capped", End: 8, Capped: true}}
	m := healthtest.Report(epoch, model).Model("m")
	if speed, _ := m.Speed(); speed != 0 || m.Capacity.Sessions != 0 || m.Cause.Case != finding.BlocksOnlyCapped {
		t.Errorf("behind a capped relay it has %v tokens a second and %+v, for %s", speed, m.Capacity, m.Cause.Case)
	}
}

func TestLoops(t *testing.T) {
	a, b, c := blocks.Range{End: 4}, blocks.Range{Start: 4, End: 8}, blocks.Range{Start: 2, End: 6}
	for name, test := range map[string]struct {
		loads []blocks.Range
		apart time.Duration
		want  finding.Code
	}{
		"back and forth":      {[]blocks.Range{a, b, a, b}, 10 * time.Minute, finding.RebalancingLoop},
		"in a circle":         {[]blocks.Range{a, b, c, a, b}, 40 * time.Minute, finding.RebalancingLoop},
		"restarts":            {[]blocks.Range{a, a, a, a}, time.Minute, finding.RestartLoop},
		"one move, and again": {[]blocks.Range{b, a, a, a, a}, time.Minute, finding.RestartLoop},
		"three moves":         {[]blocks.Range{a, b, a}, time.Minute, ""},
		"a move a day":        {[]blocks.Range{a, b, a, b}, 24 * time.Hour, ""},
	} {
		o := sole()
		p := &o.Reading.Peers[0]
		for i, span := range test.loads {
			p.Loads = append(p.Loads, seen.Load{Time: epoch.Add(-time.Duration(len(test.loads)-i) * test.apart), Range: span})
		}
		if got := fmt.Sprint(codes(judge.Assess(o).Peer(p.ID).Findings)); got != "["+string(test.want)+"]" {
			t.Errorf("%s: %s, want %s", name, got, test.want)
		}
	}
}

func TestABootstrapPeerIsDownOnlyIfItWasDialled(t *testing.T) {
	dial := func(class seen.Class, port string) seen.Error {
		return seen.Error{Stage: seen.Connecting, Class: class, Address: "/ip4/203.0.113.7/tcp/" + port}
	}
	for name, c := range map[string]struct {
		errs seen.Errors
		want finding.Code
	}{
		"a transport that we lack":       {seen.Errors{dial(seen.NoTransport, "80/ws")}, finding.NotChecked},
		"no route from here":             {seen.Errors{dial(seen.NoRoute, "1")}, finding.NotChecked},
		"a closed port":                  {seen.Errors{dial(seen.Refused, "1")}, finding.BootstrapDown},
		"a closed port beside WebSocket": {seen.Errors{dial(seen.NoTransport, "80/ws"), dial(seen.Refused, "1")}, finding.BootstrapDown},
		"an address that we gave up":     {seen.Errors{dial(seen.Refused, "1"), dial(seen.Interrupted, "2")}, finding.NotChecked},
		"a call that we gave up":         {seen.Errors{{Stage: seen.Calling, Class: seen.Interrupted}}, finding.NotChecked},
		"a call without an answer":       {seen.Errors{{Stage: seen.Calling, Class: seen.TimedOut}}, finding.BootstrapNotAnswering},
	} {
		o := sole()
		o.Bootstrap[0].Answered, o.Bootstrap[0].Errors = false, c.errs
		if got := codes(judge.Assess(o).Bootstrap[0].Findings); !slices.Equal(got, []finding.Code{c.want}) {
			t.Errorf("%s gives %v, want %s", name, got, c.want)
		}
	}
}

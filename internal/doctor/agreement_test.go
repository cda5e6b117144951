package doctor

import (
	"context"
	"testing"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

// A diagnosis that sees what the crawl saw must say what the pages say.
func TestDoctorAndPageAgree(t *testing.T) {
	client, err := dht.New(dht.Config{InitialPeers: []string{"/ip4/127.0.0.1/tcp/1/p2p/" + healthtest.PeerID("bootstrap")}}) // it is never dialled
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	verdicts := map[Verdict]int{}
	for seed := range uint64(500) {
		o := healthtest.Random(seen.Now(), seed)
		o.Time = o.Reading.Time
		report := judge.Assess(o)
		for _, reading := range o.Reading.Peers {
			if reading.Probe == nil {
				continue
			}
			e := &examination{Doctor: New(client, "the test", func(context.Context) *judge.Report { return report }), peers: client.Peers()}
			e.parse(reading.ID)
			e.timeout, e.saw.probe, e.saw.connected = o.Reading.Timeout, *reading.Probe, reading.Probe.Answered
			e.conclude(judge.Assess(e.observation(t.Context())))
			d, p := &e.result, report.Peer(reading.ID)
			verdict, s := Judge(d), p.Servers[0]
			verdicts[verdict]++

			usable := s.Works() && !s.Capped && !s.Full && len(s.Outvoted) == 0
			if p.Reach.Outcome == judge.Passed && s.Doubt() == nil && (verdict == Reachable) != usable {
				t.Errorf("seed %d: %s The page has it as %s.", seed, Sentence(d), s.Condition())
			}
			if (verdict == NotChecked) != (p.Reach.Outcome == judge.NotChecked) || d.Reachable != (p.Reach.Outcome == judge.Passed) {
				t.Errorf("seed %d: %s The page's probe has %s.", seed, Sentence(d), p.Reach.Outcome)
			}
			if fault := s.Fault(); fault != nil && d.Checked && finding.First(d.Findings, fault.Code) == nil && (d.Reachable || s.State == judge.Unreachable) {
				t.Errorf("seed %d: the page names %s, and the diagnosis %+v", seed, fault.Code, d.Findings)
			}
		}
	}
	for _, verdict := range []Verdict{NotChecked, Reachable, OnlyFromHere, Unusable, Unreachable} {
		if verdicts[verdict] < 10 {
			t.Errorf("the cases are too one-sided: %v", verdicts)
		}
	}
}

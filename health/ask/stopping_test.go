package ask_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/swarmvitals/swarmvitals/health/ask"
	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

func peerIDs(names ...string) []string {
	var ids []string
	for _, name := range names {
		ids = append(ids, healthtest.PeerID(name))
	}
	return ids
}

func TestStopping(t *testing.T) {
	twinID := healthtest.PeerID("twin")
	twin := func(o *seen.Observation) *seen.PeerReading {
		return &o.Reading.Peers[slices.IndexFunc(o.Reading.Peers, func(p seen.PeerReading) bool { return p.ID == twinID })]
	}
	relayThrough := func(relays ...string) func(*seen.Observation) {
		return func(o *seen.Observation) {
			p := twin(o)
			p.Addrs = nil
			for _, id := range peerIDs(relays...) {
				p.Addrs = append(p.Addrs, "/ip4/203.0.113.9/tcp/1/p2p/"+id+"/p2p-circuit")
			}
			p.Probe.Relayed, p.Probe.Addr = true, p.Addrs[0]
		}
	}
	tried := func(result seen.Class) func(*seen.Observation) {
		return func(o *seen.Observation) {
			healthtest.Tried(o, time.Millisecond, map[string]seen.Class{"twin": result})
		}
	}
	// "front" and "twin" hold blocks 0–3 of m, and "back" holds 4–7. "both" also holds all of n.
	for name, c := range map[string]struct {
		stop   string
		only   string
		twin   healthtest.Server
		change func(*seen.Observation)
		want   ask.Safety
		says   string
	}{
		"one of two":           {stop: "front", want: ask.Safe, says: "m would keep"},
		"both of two":          {stop: "front twin", want: ask.Unsafe, says: "m would lose blocks 0–3."},
		"its other model":      {stop: "both", want: ask.Unsafe, says: "n would lose blocks 0–1."},
		"one model alone":      {stop: "both", only: "m", want: ask.Safe},
		"the bootstrap peer":   {stop: "bootstrap", want: ask.Unsafe, says: "new clients could not join"},
		"a dead server":        {stop: "twin", twin: healthtest.Server{State: judge.Unreachable}, want: ask.Safe},
		"a dead twin":          {stop: "front", twin: healthtest.Server{State: judge.Unreachable}, want: ask.Unsafe},
		"a loading twin":       {stop: "front", twin: healthtest.Server{State: judge.Joining}, want: ask.Unsafe},
		"a capped twin":        {stop: "front", twin: healthtest.Server{Capped: true}, want: ask.Unsafe, says: "capped relays"},
		"a twin without room":  {stop: "front", twin: healthtest.Server{Fields: map[string]any{"cache_tokens_left": 8}}, want: ask.Unsafe, says: "no room"},
		"a twin that fails":    {stop: "front", change: tried(seen.Raised), want: ask.Unsafe, says: "would lose"},
		"a twin that is full":  {stop: "front", change: tried(seen.CacheFull), want: ask.Unsafe, says: "full cache"},
		"a twin that was good": {stop: "front", change: func(o *seen.Observation) { healthtest.Tried(o, time.Millisecond, nil) }, want: ask.Safe},
		"a twin not yet tried": {stop: "front", want: ask.Unsure, says: "trial of inference", change: func(o *seen.Observation) {
			delete(healthtest.Tried(o, time.Millisecond, nil).Reading.Trials.Models["m"].Servers, twinID)
		}},
		"no trial has ended yet": {stop: "front", want: ask.Unsure, says: "trial of inference", change: func(o *seen.Observation) {
			o.Reading.Trials = &seen.Trials{Period: time.Minute}
		}},
		"a twin in its crawl of grace": {stop: "front", want: ask.Unsure, says: "failed its last check", change: func(o *seen.Observation) {
			twin(o).Probe, twin(o).Failures = &seen.Probe{Errors: healthtest.Refused("")}, 1
		}},
		"an unchecked twin": {stop: "front", want: ask.Unsure, says: "could not check", change: func(o *seen.Observation) { twin(o).Probe = nil }},
		"a twin that newcomers miss": {stop: "front", want: ask.Unsafe, says: "would lose", change: func(o *seen.Observation) {
			o.Reading.Newcomer = &seen.NewcomerReading{Greetings: []seen.Greeting{{Named: 3, Living: 3, Routes: true}}, Searched: epoch, Unfound: []string{twinID}}
		}},
		"the twin's only relay":    {stop: "front", change: relayThrough("front"), want: ask.Unsure, says: "would lose its relay"},
		"one of the twin's relays": {stop: "front", change: relayThrough("front", "back"), want: ask.Safe},
		"unread blocks": {stop: "front", want: ask.Unsure, says: "no node answered for", change: func(o *seen.Observation) {
			o.Reading.Models[0].Unanswered = []blocks.Range{{Start: 0, End: 1}}
		}},
		"stale data": {stop: "front", want: ask.Unsure, says: "stale", change: func(o *seen.Observation) { *o = *healthtest.Failed(epoch, o) }},
	} {
		c.twin.Name, c.twin.End = "twin", 4
		o := healthtest.Observation(epoch,
			healthtest.Model{Prefix: "m", Blocks: 8, Servers: []healthtest.Server{{Name: "front", End: 4}, c.twin, {Name: "back", Start: 4, End: 8}, {Name: "both", Start: 4, End: 6}}},
			healthtest.Model{Prefix: "n", Blocks: 2, Servers: []healthtest.Server{{Name: "both", End: 2}}})
		if c.change != nil {
			c.change(o)
		}
		got := ask.WhatIf(judge.Assess(o), ask.Change{Stop: peerIDs(strings.Fields(c.stop)...), Only: c.only})
		if got.Safety != c.want || !strings.Contains(got.Summary, c.says) {
			t.Errorf("%s: %s, %q; want %s, %q", name, got.Safety, got.Summary, c.want, c.says)
		}
	}
}

// The forecast must be what a crawl finds once the servers have gone, and must leave the Report as it was.
func TestStoppingForetellsTheNextCrawl(t *testing.T) {
	random := rand.New(rand.NewPCG(15, 3)) //nolint:gosec // repeatable test data
	answers := map[ask.Safety]int{}
	for range 200 {
		all, rest := healthtest.Model{Prefix: "m", Blocks: 8}, healthtest.Model{Prefix: "m", Blocks: 8}
		var stop []string
		for i := range 9 {
			start := max(random.IntN(10)-3, 0)
			s := healthtest.Server{Name: fmt.Sprint(i), Start: start, End: min(start+2+random.IntN(5), 8), Throughput: 50 + 500*random.Float64(), Capped: random.IntN(8) == 0}
			s.State = []judge.State{judge.Joining, judge.Unreachable, judge.Online}[min(random.IntN(10), 2)]
			if all.Servers = append(all.Servers, s); i == 0 || random.IntN(6) == 0 {
				stop = append(stop, s.Name)
			} else {
				rest.Servers = append(rest.Servers, s)
			}
		}
		report := healthtest.Report(epoch, all)
		observed, _ := json.Marshal(report.Observation())
		loss, next := ask.WhatIf(report, ask.Change{Stop: peerIDs(stop...)}).Models[0], healthtest.Report(epoch, rest).Model("m")
		afterwards, _ := json.Marshal(report.Observation())
		figures := func(m *judge.Model) []any { return []any{m.Verdict, m.Missing, m.FastestRoute, m.Capacity, m.Blocks} }
		if diff := cmp.Diff(figures(next), figures(loss.After)) + cmp.Diff(observed, afterwards); diff != "" {
			t.Fatalf("without %v of %+v:\n%s", stop, all, diff)
		}
		if answers[loss.Safety]++; loss.Safety == ask.Safe && (next.Verdict != loss.Before.Verdict || !slices.Equal(next.Missing, loss.Before.Missing)) {
			t.Fatalf("without %v of %+v is called safe, and makes it %s", stop, all, next.Verdict)
		}
	}
	if answers[ask.Safe] < 20 || answers[ask.Unsafe] < 20 {
		t.Errorf("the cases are too one-sided: %v", answers)
	}
}

func BenchmarkStopping(b *testing.B) {
	report, ids := healthtest.Report(epoch, healthtest.Large(10_000)...), peerIDs("host-0")
	for b.Loop() {
		ask.WhatIf(report, ask.Change{Stop: ids})
	}
}

var epoch = time.Unix(1.8e9, 0).UTC()

func TestStoppingIsTheJudgeWithoutThoseServers(t *testing.T) {
	answers := map[ask.Safety]int{}
	for seed := range uint64(1000) {
		o, id := healthtest.Random(epoch, seed), healthtest.PeerID(fmt.Sprint(seed%3))
		stopping := ask.WhatIf(judge.Assess(o), ask.Change{Stop: []string{id}})
		if len(stopping.Models) == 0 {
			continue
		}
		gone := healthtest.Random(epoch, seed)
		m := &gone.Reading.Models[0]
		m.Records = slices.DeleteFunc(m.Records, func(r seen.Record) bool { return r.Subkey == id })
		gone.Reading.Peers = slices.DeleteFunc(gone.Reading.Peers, func(p seen.PeerReading) bool { return p.ID == id })
		loss, want := stopping.Models[0], judge.Assess(gone).Model("m")
		figures := func(m *judge.Model) []any { return []any{m.Verdict, m.Missing, m.FastestRoute, m.Capacity, m.Blocks} }
		if diff := cmp.Diff(figures(want), figures(loss.After)); diff != "" {
			t.Fatalf("seed %d:\n%s", seed, diff)
		}
		answers[loss.Safety]++
		if loss.Safety == ask.Safe && want.Verdict.Compare(loss.Before.Verdict) < 0 && !want.Verdict.Sound() {
			t.Errorf("seed %d: it is called safe, and makes a %s model %s", seed, loss.Before.Verdict, want.Verdict)
		}
	}
	if min(answers[ask.Safe], answers[ask.Unsafe], answers[ask.Unsure]) < 20 {
		t.Errorf("the cases are too one-sided: %v", answers)
	}
}

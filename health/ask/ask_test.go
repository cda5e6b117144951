package ask_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/ask"
	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/weights"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func host(name string, start, end int, throughput float64, adapters ...string) healthtest.Server {
	return healthtest.Server{Name: name, Start: start, End: end, Throughput: throughput, Fields: map[string]any{"adapters": adapters}}
}

func node(name string, start, end int) healthtest.Server {
	return healthtest.Server{Name: name, Start: start, End: end, Throughput: 10, Fields: map[string]any{"version": "kwaai-0.6.2"}}
}

func swarmOf(length int, servers ...healthtest.Server) (*judge.Report, *judge.Model) {
	r := healthtest.Report(noon, healthtest.Model{Prefix: "m", Blocks: length, Servers: servers})
	return r, r.Model("m")
}

// crowded has 80 blocks of Llama-2-70B's shape. The adapter lacks the second half, which one slow server holds.
func crowded() (*judge.Report, *judge.Model) {
	r, m := swarmOf(80, host("north", 0, 40, 1400, "lab/med"), host("east", 0, 40, 1400, "lab/med"), host("home", 40, 80, 120))
	m.Shape = &weights.Config{Architecture: "llama", Blocks: 80, Hidden: 8192, Intermediate: 28672, Heads: 64, KeyValueHeads: 8, HeadSize: 128}
	return r, m
}

func span(start, end int) blocks.Range { return blocks.Range{Start: start, End: end} }

func expectIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %q", part, text)
		}
	}
}

func TestPlanGivesEachMoveItsGainDownloadAndCommand(t *testing.T) {
	_, m := crowded()
	plan, err := ask.PlanFor(m, ask.Operator{Flags: []string{"--max_disk_space", "99GB"}})
	if err != nil || len(plan.Moves) != 1 {
		t.Fatalf("%+v, %v", plan, err)
	}
	move := plan.Moves[0]
	if move.From != span(0, 40) || move.To != span(40, 80) || move.Gain != 1280 || *move.Download/1e9 != 68 {
		t.Errorf("the move is %+v", move)
	}
	expectIn(t, plan.Summary, "One move would raise the weakest block from 120 to 1,400 tokens/s.", "adapter")
	expectIn(t, move.Command, "--block_indices 40:80", "--max_disk_space 99GB --public_name "+move.Name+" --quant_type nf4 --adapters lab/med")
	expectIn(t, finding.First(m.Findings, finding.BlocksImbalanced).Summary(), "120", "1400")
	expectIn(t, finding.First(m.Findings, finding.AdapterMissing).Summary(), "lab/med", "blocks 40–79")
}

func TestPlanSaysWhatMovesCannotDo(t *testing.T) {
	down := host("down", 4, 8, 900)
	down.State = judge.Unreachable
	for says, servers := range map[string][]healthtest.Server{
		"No move fills the gap. The model needs another server, for blocks 4–7.": {host("a", 0, 4, 5), down},
		"One move would make the model whole, with 5 tokens/s":                   {host("a", 0, 4, 5), host("b", 0, 4, 5), down},
		"Only moves that uncover other blocks":                                   {host("a", 0, 4, 5), host("b", 2, 6, 5)},
		"No safe move is worth making":                                           {host("a", 0, 4, 900), host("b", 4, 8, 5)},
		"One move would make the model whole.":                                   {node("a", 0, 4), node("b", 2, 6)},
	} {
		_, m := swarmOf(8, servers...)
		plan, _ := ask.PlanFor(m, ask.Operator{})
		expectIn(t, plan.Summary, says)
		if finding.First(m.Findings, finding.BlocksImbalanced) != nil {
			t.Errorf("%q is an imbalance", says)
		}
	}
}

func TestJoinLeavesSizingAndBalancingToTheServer(t *testing.T) {
	_, m := crowded()
	j, err := ask.Join(m, ask.Offer{Memory: 23.7}, ask.Operator{})
	if err != nil || j.Blocks != 46 || j.Range != span(34, 80) || *j.Download/1e9 != 78 || j.Gain != 1400 || j.Pinned {
		t.Errorf("%+v, %v", j, err)
	}
	if expectIn(t, j.Command, "--adapters lab/med"); strings.Contains(j.Command, "block") {
		t.Errorf("the command is %s", j.Command)
	}
	if j, _ = ask.Join(m, ask.Offer{Memory: 23.7}, ask.Operator{Flags: []string{"--quant_type=int8"}}); j.Blocks != 26 {
		t.Errorf("with the operator's int8 it holds %d blocks", j.Blocks)
	}
	j, _ = ask.Join(m, ask.Offer{Blocks: 8}, ask.Operator{})
	expectIn(t, j.Command, "--num_blocks 8")
	_, err = ask.Join(m, ask.Offer{Memory: 1}, ask.Operator{})
	expectIn(t, err.Error(), "not one block")
}

func TestJoinPinsBlocksOnlyToFillAGap(t *testing.T) {
	_, m := swarmOf(8, host("a", 0, 5, 10, "--new_swarm", "lab/ok"))
	j, _ := ask.Join(m, ask.Offer{Blocks: 3}, ask.Operator{})
	expectIn(t, j.Command+j.Notes[0], "--block_indices 5:8", "--adapters lab/ok \\", "turns off the server's own sizing and balancing")

	loading := host("b", 5, 8, 10)
	loading.State = judge.Joining
	_, m = swarmOf(8, host("a", 0, 5, 100), loading)
	if j, _ = ask.Join(m, ask.Offer{Blocks: 3}, ask.Operator{}); j.Pinned {
		t.Error("blocks that someone is loading are pinned")
	}
	_, m = swarmOf(16, node("a", 0, 8))
	j, _ = ask.Join(m, ask.Offer{Blocks: 6}, ask.Operator{})
	expectIn(t, j.Command, "--start-block 8 --blocks 4")
}

func TestMemoryIsReadAsPeopleTypeIt(t *testing.T) {
	for typed, want := range map[string]float64{
		"24": 24, " 23.7 GiB ": 23.7, "23,7": 23.7, "24GB": 24, "24576MiB": 24, "24\u00a0gb": 24,
		"24576": 0, "24,576": 0, "0": 0, "-8": 0, "NaN": 0, "RTX 3090": 0,
	} {
		if offer, err := ask.ParseOffer("", typed, ""); offer.Memory != want || (err == nil) != (want > 0) {
			t.Errorf("%q gives %v, %v", typed, offer.Memory, err)
		}
	}
}

func ids(names ...string) []string {
	var all []string
	for _, name := range names {
		all = append(all, healthtest.PeerID(name))
	}
	return all
}

func TestWhatIfAddsMovesAndSaysWhatWouldMakeItSafe(t *testing.T) {
	r, m := crowded()
	outcome := ask.WhatIf(r, ask.Change{Stop: ids("home")})
	expectIn(t, string(outcome.Safety)+outcome.Remedy, "unsafe", "once another server holds blocks 40–79. Moving server …", "to blocks 40–79 would do that")

	replaced := ask.Change{Stop: ids("home")}
	if err := replaced.Add(m, span(40, 80), 500); err != nil {
		t.Fatal(err)
	}
	if outcome = ask.WhatIf(r, replaced); outcome.Safety != ask.Safe || outcome.Models[0].After.Throughput() != 500 {
		t.Errorf("with a replacement: %+v", outcome)
	}
	for name, want := range map[string]ask.Safety{"north": ask.Safe, "home": ask.Unsafe} {
		var moved ask.Change
		if err := moved.Move(m, m.Server(healthtest.PeerID(name)), span(40, 80)); err != nil {
			t.Fatal(err)
		}
		outcome = ask.WhatIf(r, moved)
		if outcome.Safety != want || (want == ask.Safe && outcome.Models[0].After.Throughput() != 1400) {
			t.Errorf("moving %s: %+v", name, outcome)
		}
	}
	if err := replaced.Add(m, span(70, 81), 0); err == nil {
		t.Error("a span past the model's end is added")
	}
}

func TestStoppingAnAdaptersOnlyHoldersIsNotSafe(t *testing.T) {
	r, _ := swarmOf(8, host("a", 0, 8, 10, "lora"), host("b", 0, 4, 10, "lora"), host("plain", 0, 8, 10))
	for name, want := range map[string]string{"a": "would lose the adapter lora on blocks 4–7", "b": "would keep", "plain": "would keep"} {
		expectIn(t, ask.WhatIf(r, ask.Change{Stop: ids(name)}).Summary, want)
	}
}

func TestEachBatchOfARollOutIsSafe(t *testing.T) {
	capped := host("capped", 4, 8, 10)
	capped.Capped = true
	r, _ := swarmOf(12, host("a", 0, 4, 10), host("b", 0, 4, 10), host("c", 4, 8, 10), capped, host("sole", 8, 12, 10), host("d", 8, 10, 10))
	rollOut := ask.PlanRollOut(r, ask.Change{Stop: ids("a", "b", "c", "capped", "sole", "d")})
	if held := slices.Sorted(slices.Values(rollOut.HeldBack)); !slices.Equal(held, slices.Sorted(slices.Values(ids("c", "sole")))) {
		t.Errorf("%v are held back", held)
	}
	if len(rollOut.Batches) != 2 || len(slices.Concat(rollOut.Batches...)) != 4 {
		t.Errorf("the batches are %v", rollOut.Batches)
	}
	for _, batch := range rollOut.Batches {
		if outcome := ask.WhatIf(r, ask.Change{Stop: batch}); outcome.Safety != ask.Safe {
			t.Errorf("%v: %+v", batch, outcome.Judgement)
		}
	}
}

func TestWhatIfComparesWithTheMeasuredSpeed(t *testing.T) {
	model := healthtest.Model{Prefix: "m", Blocks: 8, Servers: []healthtest.Server{host("whole", 0, 8, 900), host("a", 0, 4, 900), host("b", 4, 8, 900)}}
	r := judge.Assess(healthtest.Tried(healthtest.Observation(noon, model), 100*time.Millisecond, nil))
	for name, want := range map[string]float64{"whole": 5, "a": 10} {
		if before, after, measured := ask.WhatIf(r, ask.Change{Stop: ids(name)}).Models[0].Speeds(); before != 10 || after != want || !measured {
			t.Errorf("without %s the speed goes from %v to %v (measured: %t)", name, before, after, measured)
		}
	}
}

func TestTheListForClientsKeepsTheModelWhole(t *testing.T) {
	differs := func(m *judge.Model, name string, outvoted ...blocks.Range) {
		s := m.Server(healthtest.PeerID(name))
		s.Right.Outcome, s.Outvoted = judge.Failed, outvoted
	}
	_, m := swarmOf(8, host("front", 0, 4, 10, "a", "b"), host("left", 4, 8, 10, "a"), host("right", 4, 8, 10, "b"))
	differs(m, "left")
	differs(m, "right")
	if advice := ask.AdviseClient(m, ask.Operator{}); len(advice.Blocked) != 0 || len(advice.Unavoidable) != 2 || len(advice.Adapters) != 2 {
		t.Errorf("both sides of a dispute give %+v", advice)
	}
	differs(m, "left", span(7, 8))
	advice := ask.AdviseClient(m, ask.Operator{InitialPeers: []string{"/ip4/192.0.2.1/tcp/1"}})
	if !slices.Equal(advice.Blocked, ids("left")) || !slices.Equal(advice.Adapters, []string{"b"}) || advice.Longest != nil {
		t.Errorf("an outvoted server gives %+v", advice)
	}
	expectIn(t, advice.Snippet, "from petals import", "blocked_servers=[\n        \""+advice.Blocked[0], `"/ip4/192.0.2.1/tcp/1"`, `# active_adapter="b"`)

	for name, tokens := range map[string]int{"front": 8192, "left": 4096, "right": 512} {
		m.Server(healthtest.PeerID(name)).LongestSession = tokens
	}
	if longest := ask.AdviseClient(m, ask.Operator{}).Longest; longest == nil || *longest != 512 {
		t.Errorf("the longest session is %v", longest)
	}
}

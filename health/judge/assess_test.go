package judge_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

// Records stand for runs of keys. The rule is stated block by block, and both must give the same span.
func TestSpansFollowPetalsRuleBlockByBlock(t *testing.T) {
	const numBlocks = 10
	id := healthtest.PeerID("server")
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 0))
		o := healthtest.Observation(epoch, healthtest.Model{Prefix: "m", Blocks: numBlocks})
		var want blocks.Range
		wantState := -1
		for start := random.IntN(4); start < numBlocks; start += random.IntN(3) {
			run := blocks.Range{Start: start, End: min(start+1+random.IntN(3), numBlocks)}
			state, from, to, bounded := random.IntN(3), random.IntN(numBlocks+2), random.IntN(numBlocks+4), random.IntN(2) == 0
			fields := map[string]any{"start_block": from}
			if bounded {
				fields["end_block"] = to
			}
			record := seen.Record{Subkey: id, Range: run, Value: sim.Pack(sim.Tuple{state, 1.0, fields})}
			o.Reading.Models[0].Records = append(o.Reading.Models[0].Records, record)
			for block := run.Start; block < run.End; block++ {
				switch {
				case state > wantState && bounded:
					wantState, want = state, blocks.Range{Start: from, End: min(to, numBlocks)}
				case state > wantState:
					wantState, want = state, blocks.Range{Start: block, End: block + 1}
				case state == wantState:
					want.End = max(want.End, block+1)
				}
			}
			start = run.End
		}
		r := judge.Assess(o)
		switch got := r.Models[0].Servers; {
		case want.Len() <= 0 && (len(got) != 0 || len(r.Skipped) != 1):
			t.Fatalf("seed %d: the empty span %v gave %v, and skipped %v", seed, want, got, r.Skipped)
		case want.Len() > 0 && (len(got) != 1 || got[0].Range != want || int(got[0].Info.State) != wantState):
			t.Fatalf("seed %d: got %+v, want %v in state %d", seed, got, want, wantState)
		}
	}
}

func codes(findings []finding.Finding) []finding.Code {
	list := []finding.Code{}
	for _, f := range findings {
		list = append(list, f.Code)
	}
	return list
}

func TestCoverage(t *testing.T) {
	assess := func(servers ...healthtest.Server) judge.Model {
		return healthtest.Report(epoch, healthtest.Model{Prefix: "m", Blocks: 12, Servers: servers}).Models[0]
	}
	m := assess(
		healthtest.Server{Name: "a", End: 4, Throughput: 10}, healthtest.Server{Name: "b", Start: 2, End: 6, Throughput: 20},
		healthtest.Server{Name: "loading", Start: 6, End: 8, State: judge.Joining}, healthtest.Server{Name: "dead", Start: 6, End: 12, State: judge.Unreachable},
	)
	got := []any{m.Verdict, m.Missing, m.Bottleneck, m.Blocks[3], m.Blocks[7], m.SingleServer, m.Findings[0].Summary(), len(m.Findings)}
	want := []any{
		judge.Broken, []blocks.Range{{Start: 6, End: 12}}, blocks.Range{Start: 6, End: 12},
		judge.Block{Standing: judge.Unproven, Online: 2, Serving: 30, Throughput: 30}, judge.Block{Joining: 1, Throughput: 100},
		[]judge.Hop{{PeerID: healthtest.PeerID("a"), Range: blocks.Range{End: 2}}, {PeerID: healthtest.PeerID("b"), Range: blocks.Range{Start: 4, End: 6}}},
		"m has no online server for blocks 6–11. Someone is loading blocks 6–7.", 1,
	}
	if diff := cmp.Diff(want, got); diff != "" || !strings.Contains(m.Findings[0].Advice(), "--block_indices 8:12") {
		t.Errorf("%s\nadvice: %s", diff, m.Findings[0].Advice())
	}

	capped := healthtest.Server{Name: "capped", End: 12, Capped: true}
	if m := assess(capped, healthtest.Server{Name: "a", End: 11}); m.Verdict != judge.Degraded ||
		!slices.Equal(codes(m.Findings), []finding.Code{finding.RelayLimited, finding.BlocksSingleServer}) {
		t.Errorf("with one block behind a capped relay only: %s, %v", m.Verdict, m.Findings)
	}
	if m := assess(capped, healthtest.Server{Name: "a", End: 12}); m.Verdict != judge.Unconfirmed || len(m.Findings) != 0 {
		t.Errorf("with a direct server beside the capped one: %s, %v", m.Verdict, m.Findings)
	}
}

func TestModelNames(t *testing.T) {
	for _, c := range []struct {
		repository string
		official   bool
		want       []string
	}{
		{"https://huggingface.co/lab/model/", false, []string{"https://huggingface.co/lab/model/", "lab/model", "model"}},
		{"https://example.org", false, []string{"https://example.org", "org/prefix", "prefix"}},
		{"javascript:alert(1)", false, []string{"", "org/prefix", "prefix"}},
		{"lab/model", false, []string{"", "org/prefix", "prefix"}},
		{"lab/model", true, []string{"lab/model", "lab/model", "model"}},
		{"", true, []string{"", "org/prefix", "prefix"}},
	} {
		m := healthtest.Report(epoch, healthtest.Model{Prefix: "org/prefix", Blocks: 1, Repository: c.repository, Official: c.official}).Models[0]
		if got := []string{m.Repository, m.Name, m.ShortName}; !slices.Equal(got, c.want) {
			t.Errorf("%q, official %t: %q, want %q", c.repository, c.official, got, c.want)
		}
	}
}

func BenchmarkAssess(b *testing.B) {
	for _, servers := range []int{100, 1000} {
		o := healthtest.Observation(epoch, healthtest.Large(servers)...)
		b.Run(fmt.Sprint(servers), func(b *testing.B) {
			for b.Loop() {
				judge.Assess(o)
			}
		})
	}
}

package health_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/health/weights"
	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
)

func smallModel(name string) string { return filepath.Join("weights", "testdata", name) }

// hostSmall adds a server of both blocks of a small model.
func (w trying) hostSmall(name, model string) *sim.Node {
	folder := sim.Must(weights.Open(smallModel(model)))
	compute := sim.Compute{Hidden: 32, Model: func(block int, states []float32) []float32 {
		return sim.Must(folder.Run(context.Background(), block, block+1, states)).States
	}}
	n := sim.Must(w.Add(name, sim.NodeOptions{Compute: compute, Client: true}))
	w.Index(sim.PetalsIndex, "m", 2, "")
	w.Announce(n, "m", 0, 2, sim.Info{Throughput: 10, TorchDtype: "float16", QuantType: "none"})
	return n
}

func (w trying) useWeights(prefix, folder string) {
	w.config.Weights = map[string]string{prefix: folder}
	w.restart()
}

func TestTheWeightsDecide(t *testing.T) {
	w := newTrying(t, onlyOnce)
	w.useWeights("m", smallModel("mixtral"))
	wrong := w.hostSmall("wrong", "mistral")
	m := w.expect(judge.Broken, judge.Failed)
	if f := w.expectPeer(wrong, judge.Online, finding.OutputDiffers).Findings[0]; f.Case != finding.OutputNotOfWeights || m.Shape.Experts != 4 {
		t.Errorf("the sole server has %v, and the model the shape %+v", f, m.Shape)
	}

	twin, right := w.hostSmall("twin", "mistral"), w.hostSmall("right", "mixtral")
	m = w.expect(judge.Degraded, judge.Passed)
	w.expectPeer(twin, judge.Online, finding.OutputDiffers)
	w.expectPeer(right, judge.Online)
	if m.Blocks[0].Online != 1 || !strings.HasSuffix(m.DescribeTrials(), "against the model's weights.") {
		t.Errorf("%d servers count. %s", m.Blocks[0].Online, m.DescribeTrials())
	}

	w.useWeights("m", smallModel("mistral"))
	w.expect(judge.Degraded, judge.Passed)
	w.expectPeer(twin, judge.Online)
	w.expectPeer(right, judge.Online, finding.OutputDiffers)
}

func TestTheWeightsAnswersAreUsedAgain(t *testing.T) {
	w := newTrying(t, onlyOnce)
	w.useWeights("m", smallModel("qwen2"))
	w.hostSmall("only", "qwen2")
	seeds := map[string]bool{}
	for range 4 {
		w.expect(judge.Healthy, judge.Passed)
		questions := w.observed.Reading.Trials.Models["m"].Questions
		seeds[string(questions[len(questions)-1].Seed)] = true
		w.age(seen.ComparePeriods * onlyOnce)
	}
	if len(seeds) != 2 {
		t.Errorf("four comparisons of a block had %d inputs", len(seeds))
	}
}

func TestAFolderOfNoUseIsNamedAndStopsNothing(t *testing.T) {
	folder := func(config string) string {
		dir := t.TempDir()
		text := fmt.Sprintf(`{"hidden_size": 32, "num_attention_heads": 4, %s}`, config)
		if err := os.WriteFile(filepath.Join(dir, "config.json"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return dir
	}
	w := newTrying(t, onlyOnce)
	w.hostSmall("only", "qwen2")
	for kind, c := range map[finding.Case][2]string{
		finding.WeightsNotCovered:           {"m", folder(`"model_type": "bloom", "n_layer": 2`)},
		finding.WeightsAbsent:               {"m", folder(`"model_type": "llama", "num_hidden_layers": 2`)},
		finding.WeightsOfAnother:            {"m", folder(`"model_type": "llama", "num_hidden_layers": 80`)},
		finding.WeightsUnmatched:            {"typo", smallModel("llama")},
		finding.Case(finding.WeightsUnused): {"m", t.TempDir()},
	} {
		w.useWeights(c[0], c[1])
		w.expect(judge.Healthy, judge.Passed)
		if f := finding.First(w.lastReport.Findings, finding.WeightsUnused); f == nil || f.Case != kind {
			t.Errorf("the finding is %v, want %s", f, kind)
		}
	}
}

func TestATrustedServerOutweighsAVote(t *testing.T) {
	w := newTrying(t, onlyOnce)
	trusted := w.host("trusted", 0, 4, sim.Compute{}, float32Server)
	w.config.TrustedServers = []string{trusted.ID().String()}
	w.restart()
	tuned := w.host("tuned", 0, 8, sim.Compute{Weights: "instruct"}, float32Server)
	w.host("twin", 0, 8, sim.Compute{Weights: "instruct"}, float32Server)
	m := w.round()
	w.expectPeer(trusted, judge.Online)
	p := w.expectPeer(tuned, judge.Online, finding.OutputDiffers)
	if p.Findings[0].Case != finding.OutputNotOfTrusted || !slices.Equal(p.Servers[0].Outvoted, []blocks.Range{{End: 4}}) {
		t.Errorf("it is outvoted on %v, with %v", p.Servers[0].Outvoted, p.Findings)
	}
	if got := bases(m.CheckedAgainst()); !slices.Equal(got, []judge.Basis{judge.AgainstTrusted, judge.AgainstOthers}) {
		t.Errorf("the output was checked against %v", got)
	}
}

func TestAnOutvotedServerDoesNotRecoverByLoadingAgain(t *testing.T) {
	w := newTrying(t, onlyOnce)
	w.host("a", 0, 8, sim.Compute{}, float32Server)
	w.host("b", 0, 8, sim.Compute{}, float32Server)
	tuned := w.host("tuned", 0, 8, sim.Compute{Weights: "instruct"}, float32Server)
	w.expect(judge.Degraded, judge.Passed)
	w.Announce(tuned, "m", 0, 8, sim.Info{State: sim.Joining})
	w.round()
	w.Announce(tuned, "m", 0, 8, float32Server)
	w.crawl()
	w.expectPeer(tuned, judge.Online, finding.OutputDiffers)
	tuned.SetCompute(sim.Compute{})
	w.expect(judge.Healthy, judge.Passed)
}

// One token in twenty is what bfloat16 misroutes. Judged as a whole, nearly every third of these comparisons would fail.
func TestMisroutedTokensBlameNobody(t *testing.T) {
	w := newTrying(t, everyCrawl)
	w.host("exact", 0, 8, sim.Compute{}, float32Server)
	w.host("coarse", 0, 8, sim.Compute{Noise: 0.008, Misrouted: 0.05}, sim.Info{TorchDtype: "bfloat16", QuantType: "none"})
	for range 10 {
		w.expect(judge.Healthy, judge.Passed)
	}
}

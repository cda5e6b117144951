package health_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/ask"
	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// trying is a watch whose crawler tries inference. Nothing is due a second time unless the test asks for a short period.
type trying struct{ *watch }

func newTrying(t *testing.T, period time.Duration) trying {
	w := trying{newWatch(t, sim.Options{})}
	w.config.InferencePeriod = period
	w.restart()
	return w
}

const (
	everyCrawl = time.Nanosecond
	onlyOnce   = time.Hour
)

// restart replaces the crawler, which then knows only the last Observation.
func (w trying) restart() {
	client := sim.Must(dht.New(dht.Config{InitialPeers: w.InitialPeers(), Timeout: 2 * time.Second}))
	w.t.Cleanup(client.Close)
	w.crawler = sim.Must(health.NewCrawler(client, w.config))
}

var float32Server = sim.Info{Throughput: 10, TorchDtype: "float32", QuantType: "none"}

// host adds a server of some of the 8 blocks.
func (w trying) host(name string, start, end int, compute sim.Compute, info sim.Info) *sim.Node {
	n := sim.Must(w.Add(name, sim.NodeOptions{Compute: compute, Client: true}))
	w.Index(sim.PetalsIndex, "m", 8, "")
	w.Announce(n, "m", start, end, info)
	return n
}

func (w trying) leave(n *sim.Node, start, end int) {
	w.Announce(n, "m", start, end, sim.Info{State: sim.Offline})
	n.Stop()
}

// round is one crawl and its trials, whose results go through JSON as they do in a snapshot.
func (w trying) round() *judge.Model {
	w.t.Helper()
	w.crawl()
	tried := w.crawler.Try(w.t.Context(), w.observed)
	w.observed = &seen.Observation{}
	if err := json.Unmarshal(sim.Must(json.Marshal(tried)), w.observed); err != nil {
		w.t.Fatal(err)
	}
	w.lastReport = judge.Assess(w.observed)
	return w.lastReport.Model("m")
}

func (w trying) expect(verdict judge.Verdict, inference judge.Outcome) *judge.Model {
	w.t.Helper()
	m := w.round()
	if m.Verdict != verdict || m.Inference.Outcome != inference {
		w.t.Fatalf("the model is %s with inference %+v, want %s and %s; findings: %v", m.Verdict, m.Inference, verdict, inference, slices.Collect(w.lastReport.AllFindings()))
	}
	if !verdict.Sound() && m.Cause == nil {
		w.t.Errorf("the verdict %s has no cause", verdict)
	}
	return m
}

func TestASoundSwarmPassesAndIsLeftClean(t *testing.T) {
	w := newTrying(t, onlyOnce)
	const blockTime = 5 * time.Millisecond
	nodes := []*sim.Node{w.host("front", 0, 5, sim.Compute{BlockTime: blockTime}, float32Server), w.host("back", 3, 8, sim.Compute{BlockTime: blockTime}, float32Server)}
	if m := w.crawl().Model("m"); m.Inference.Outcome != judge.NotChecked || nodes[0].Sessions().Total > 0 {
		t.Fatalf("a crawl alone tried inference: %+v", m.Inference)
	}
	m := w.expect(judge.Healthy, judge.Passed)
	if got := m.Inference; got.TokensPerSecond <= 0 || got.TokensPerSecond > 1/(8*blockTime).Seconds() || got.FirstToken < 8*blockTime || len(got.Hops) != 2 {
		t.Errorf("the measurement is %+v, where a token takes at least %v", got, 8*blockTime)
	}
	var before []sim.Sessions
	for _, n := range nodes {
		s := w.expectPeer(n, judge.Online).Servers[0]
		if s.Computes.Outcome != judge.Passed || s.Right.Outcome != judge.Passed || s.Computes.At.IsZero() {
			t.Errorf("%s has the checks %+v and %+v", n.Name(), s.Computes, s.Right)
		}
		testenv.WaitFor(t, "the sessions to end", func() bool { return n.Sessions().Open == 0 })
		if before = append(before, n.Sessions()); n.Sessions().MostOpen != 1 {
			t.Errorf("%s had %+v", n.Name(), n.Sessions())
		}
	}
	w.restart()
	w.expect(judge.Healthy, judge.Passed)
	for i, n := range nodes {
		if n.Sessions() != before[i] {
			t.Errorf("%s was tried again within the period: %+v, then %+v", n.Name(), before[i], n.Sessions())
		}
	}
}

func TestFaultsOfInference(t *testing.T) {
	for name, c := range map[string]struct {
		fault         sim.Compute
		code          finding.Code
		alone, beside judge.Verdict
	}{
		"error":       {sim.Compute{Error: "CUDA error"}, finding.InferenceError, judge.Broken, judge.Healthy},
		"hang":        {sim.Compute{Hangs: true}, finding.InferenceTimeout, judge.Broken, judge.Healthy},
		"NaN":         {sim.Compute{NaN: true}, finding.InferenceInvalid, judge.Broken, judge.Degraded},
		"its input":   {sim.Compute{Fault: sim.Skips}, finding.InferenceInvalid, judge.Broken, judge.Degraded},
		"wrong shape": {sim.Compute{Short: true}, finding.InferenceInvalid, judge.Broken, judge.Healthy},
		"full cache":  {sim.Compute{Error: "Could not allocate 4096 bytes immediately: out of memory"}, finding.CacheFull, judge.Degraded, judge.Healthy},
		"no protocol": {sim.Compute{Protocol: "/kwaai/inference-mux/1.0.0"}, finding.InferenceMissing, judge.Broken, judge.Healthy},
	} {
		t.Run(name, func(t *testing.T) {
			w := newTrying(t, onlyOnce)
			w.host("front", 0, 4, sim.Compute{}, float32Server)
			faulty := w.host("faulty", 4, 8, c.fault, float32Server)
			m := w.expect(c.alone, judge.Failed)
			if s := w.expectPeer(faulty, judge.Online, c.code).Servers[0]; s.Listed != judge.Online || !m.Listed {
				t.Error("the Python monitor's view has changed")
			}
			if c.fault.Error != "" && w.lastReport.Peer(faulty.ID().String()).Findings[0].Detail != c.fault.Error {
				t.Error("the error is not quoted")
			}
			if place, _ := ask.Join(m, ask.Offer{Blocks: 4}, ask.Operator{}); c.alone == judge.Broken && (place.Start != 4 || !slices.Equal(m.Missing, []blocks.Range{place.Range})) {
				t.Errorf("the advice is %v, and %v are missing", place, m.Missing)
			}

			sound := w.host("sound", 4, 8, sim.Compute{}, float32Server)
			if c.fault.Hangs { // its next trial would wait for minutes, and the route must not
				ctx, cancel := context.WithCancel(t.Context())
				var background sync.WaitGroup
				w.crawl()
				observed := w.observed
				background.Go(func() { w.crawler.Try(ctx, observed) })
				testenv.WaitFor(t, "the other route", func() bool { return w.crawl().Model("m").Inference.Outcome == judge.Passed })
				cancel()
				background.Wait()
				m = w.lastReport.Model("m")
			} else {
				m = w.expect(c.beside, judge.Passed)
			}
			if m.Verdict != c.beside || m.FastestRoute.Hops[1].PeerID != sound.ID().String() {
				t.Errorf("the model is %s, with the route %v", m.Verdict, m.FastestRoute)
			}

			faulty.SetCompute(sim.Compute{})
			w.expect(judge.Healthy, judge.Passed)
			w.expectPeer(faulty, judge.Online)
		})
	}
}

func TestOneFailureChangesNothing(t *testing.T) {
	for name, fault := range map[string]sim.Compute{"error": {Error: "CUDA error", Steps: 1}, "late answer": {Hangs: true, Steps: 1}} {
		t.Run(name, func(t *testing.T) {
			w := newTrying(t, onlyOnce)
			n := w.host("busy", 0, 8, fault, float32Server)
			w.expect(judge.Healthy, judge.Passed)
			w.expectPeer(n, judge.Online)
		})
	}
}

func TestAFullCacheDoesNotEndAFault(t *testing.T) {
	w := newTrying(t, everyCrawl)
	n := w.host("only", 0, 8, sim.Compute{Error: "CUDA error"}, float32Server)
	w.expect(judge.Broken, judge.Failed)
	n.SetCompute(sim.Compute{Error: "Could not allocate 4096 bytes immediately: out of memory"})
	w.expect(judge.Broken, judge.Failed)
	w.expectPeer(n, judge.Online, finding.InferenceError)
	n.SetCompute(sim.Compute{})
	w.round()
	w.expectPeer(n, judge.Online)
}

func TestASlowServerStillCounts(t *testing.T) {
	w := newTrying(t, onlyOnce)
	n := w.host("slow", 0, 1, sim.Compute{BlockTime: 900 * time.Millisecond}, sim.Info{InferenceRPS: 500})
	w.host("rest", 1, 8, sim.Compute{}, sim.Info{})
	w.expect(judge.Healthy, judge.Passed)
	w.expectPeer(n, judge.Online, finding.InferenceSlow)
}

func TestAnErrorIsBelievedWhateverItsWords(t *testing.T) {
	w := newTrying(t, everyCrawl)
	n := w.host("drifted", 0, 8, sim.Compute{Error: "not enough values to unpack (expected 5, got 3)"}, float32Server)
	w.expect(judge.Broken, judge.Failed)
	n.SetCompute(sim.Compute{Error: "forward() got an unexpected keyword argument"})
	w.expect(judge.Broken, judge.Failed)
	n.SetCompute(sim.Compute{})
	w.expect(judge.Healthy, judge.Passed)
}

func TestWrongWeightsAreOutvoted(t *testing.T) {
	w := newTrying(t, onlyOnce)
	sound := w.host("sound", 0, 6, sim.Compute{}, float32Server)
	tuned := w.host("tuned", 4, 8, sim.Compute{Weights: "instruct", Blocks: []string{"m.5"}}, float32Server)
	m := w.expect(judge.Degraded, judge.Failed)
	for _, n := range []*sim.Node{sound, tuned} {
		if f := w.expectPeer(n, judge.Online, finding.OutputDiffers).Findings[0]; f.Severity != finding.Warning || !strings.Contains(f.Summary(), "block 5 ") {
			t.Errorf("of two that disagree, %s has %+v", n.Name(), f)
		}
	}
	if m.Cause.Code != finding.WrongOutput {
		t.Errorf("the cause is %+v", m.Cause)
	}

	third := w.host("third", 5, 8, sim.Compute{Noise: 0.008}, sim.Info{TorchDtype: "bfloat16", QuantType: "none"})
	m = w.expect(judge.Degraded, judge.Passed)
	w.expectPeer(sound, judge.Online)
	w.expectPeer(third, judge.Online)
	f := w.expectPeer(tuned, judge.Online, finding.OutputDiffers).Findings[0]
	if f.Severity != finding.Error || !strings.Contains(f.Summary(), finding.ShortID(third.ID().String())) || m.Blocks[5].Online != 2 || m.Blocks[6].Online != 2 {
		t.Errorf("the outvoted server has %+v, and the blocks are %v", f, m.Blocks)
	}

	tuned.SetCompute(sim.Compute{})
	w.expect(judge.Healthy, judge.Passed)
}

func TestNobodyIsBlamedOnTheWordOfAServerThatHasLeft(t *testing.T) {
	w := newTrying(t, onlyOnce)
	first := w.host("first", 0, 8, sim.Compute{}, float32Server)
	if m := w.expect(judge.Healthy, judge.Passed); !slices.Equal(bases(m.CheckedAgainst()), []judge.Basis{judge.AgainstItself}) {
		t.Errorf("a sole server was checked against %v", m.CheckedAgainst())
	}
	tuned := w.host("tuned", 0, 8, sim.Compute{Weights: "instruct"}, float32Server)
	w.expect(judge.Degraded, judge.Failed)
	w.leave(first, 0, 8)
	w.expect(judge.Healthy, judge.Passed)
	w.expectPeer(tuned, judge.Online)
}

func TestHonestServersOfEveryPrecisionAgree(t *testing.T) {
	w := newTrying(t, onlyOnce)
	honest := []struct {
		dtype, quant string
		noise        float64
	}{
		{"float32", "none", 0}, {"float16", "none", 0.002}, {"bfloat16", "none", 0.013}, {"bfloat16", "int8", 0.04},
		{"bfloat16", "nf4", 0.26}, {"float16", "nf4", 0.26}, {"", "", 0.26},
	}
	for i, p := range honest {
		w.host(fmt.Sprint("honest-", i), 0, 8, sim.Compute{Noise: p.noise, Hidden: 512}, sim.Info{TorchDtype: p.dtype, QuantType: p.quant})
	}
	w.expect(judge.Healthy, judge.Passed)

	scrambled := w.host("scrambled", 2, 3, sim.Compute{Noise: 1.6, Hidden: 512}, sim.Info{TorchDtype: "bfloat16", QuantType: "nf4"})
	m := w.expect(judge.Degraded, judge.Passed)
	for _, s := range m.Servers {
		if want := s.PeerID == scrambled.ID().String(); s.WrongOutput() != want {
			t.Errorf("the output of %s %s is in doubt: %t", *cmp.Or(s.Info.TorchDtype, new("")), *cmp.Or(s.Info.QuantType, new("")), !want)
		}
	}
}

// Five periods of the default ten minutes leave time for the crawls in between.
func TestOneBadBlockOfEightyIsFoundInFivePeriods(t *testing.T) {
	for name, later := range map[string]bool{"from the start": false, "later": true} {
		t.Run(name, func(t *testing.T) {
			w := newTrying(t, everyCrawl)
			bad := sim.Compute{Weights: "damaged", Blocks: []string{"m.79"}}
			var n *sim.Node
			for _, name := range []string{"a", "b"} {
				n = sim.Must(w.Add(name, sim.NodeOptions{}))
				w.Announce(n, "m", 0, 80, float32Server)
			}
			w.Index(sim.PetalsIndex, "m", 80, "")
			for range map[bool]int{true: 5}[later] {
				w.expect(judge.Healthy, judge.Passed)
			}
			n.SetCompute(bad)
			for range 4 {
				w.round()
			}
			if got := w.round().Server(n.ID().String()).Differs; !slices.Equal(got, []blocks.Range{{Start: 79, End: 80}}) {
				t.Errorf("it differs on %v", got)
			}
		})
	}
}

func TestServersOfTwoModelsUnderOnePrefixFailTogether(t *testing.T) {
	w := newTrying(t, onlyOnce)
	w.host("small", 0, 4, sim.Compute{}, float32Server)
	w.host("large", 4, 8, sim.Compute{Hidden: 128}, float32Server)
	if m := w.expect(judge.Degraded, judge.Failed); m.Cause.Code != finding.RouteFailed || !strings.Contains(m.Cause.Detail, "hidden size is 128") {
		t.Errorf("the cause is %+v", m.Cause)
	}
}

func TestAnImplausibleHiddenSizeIsNotSent(t *testing.T) {
	w := newTrying(t, onlyOnce)
	n := w.host("huge", 0, 8, sim.Compute{Hidden: 1 << 30}, float32Server)
	if w.expect(judge.Unconfirmed, judge.NotChecked); n.Sessions().Total > 0 {
		t.Error("a session was opened")
	}
}

func TestRelayedServersAreTriedUnlessCapped(t *testing.T) {
	w := newTrying(t, onlyOnce)
	relay := sim.Must(w.Add("relay", sim.NodeOptions{Relay: sim.CappedRelay}))
	capped := w.serve("capped", sim.NodeOptions{Via: relay}, sim.Info{})
	if w.expect(judge.Degraded, judge.NotChecked); capped.Sessions().Total > 0 {
		t.Error("a session went through the capped relay")
	}
	// In its crawl of grace, a server that has died is no better than it was.
	capped.Stop()
	w.expect(judge.Degraded, judge.NotChecked)
	w.expect(judge.Broken, judge.NotChecked)

	w.serve("relayed", sim.NodeOptions{Via: w.Bootstrap()}, sim.Info{})
	w.expect(judge.Healthy, judge.Passed)
}

// A server that restarts under its old identity connects long before it serves, and its old records last for minutes.
func TestAServerThatIsBackWithoutItsHandlersHasNotRecovered(t *testing.T) {
	w := newTrying(t, everyCrawl)
	n := sim.Must(w.Add("sole", sim.NodeOptions{}))
	w.Index(sim.PetalsIndex, "m", 8, "")
	w.Announce(n, "m", 0, 8, float32Server)
	w.expect(judge.Healthy, judge.Passed)
	n.Stop()
	testenv.WaitFor(t, "the model to break", func() bool { return w.round().Verdict == judge.Broken })

	n.SetInfo(sim.Missing)
	sim.Must(0, n.Restart())
	if m := w.crawl().Model("m"); m.Verdict != judge.Unknown {
		t.Errorf("before its trial the model is %s", m.Verdict)
	}
	if m := w.expect(judge.Broken, judge.Failed); len(m.Losses) != 1 || m.Losses[0].At.IsZero() {
		t.Errorf("the losses are %+v", m.Losses)
	}
	n.SetInfo(sim.Answers)
	w.expect(judge.Healthy, judge.Passed)
}

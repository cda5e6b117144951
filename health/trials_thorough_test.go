package health_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

func bases(checked []judge.Checked) []judge.Basis {
	var all []judge.Basis
	for _, c := range checked {
		all = append(all, c.Against)
	}
	return all
}

func failedTasks(m *judge.Model) string {
	var failed []string
	for _, c := range m.Tasks {
		if c.Outcome == judge.Failed {
			failed = append(failed, c.String())
		}
	}
	return strings.Join(failed, ", ")
}

// age moves all trials so far into the past, for the next crawl to take over.
func (w trying) age(by time.Duration) {
	back := func(times ...*time.Time) {
		for _, t := range times {
			if !t.IsZero() {
				*t = t.Add(-by)
			}
		}
	}
	m := w.observed.Reading.Trials.Models["m"]
	for id, s := range m.Servers {
		back(&s.Time, &s.Since, &s.Compared, &s.Thorough.Time, &s.Thorough.Since)
		m.Servers[id] = s
	}
	for i := range m.Questions {
		back(&m.Questions[i].Put, &m.Questions[i].Drawn)
	}
	if m.Route != nil {
		back(&m.Route.Time)
	}
	w.observed.Reading.Trials.Time = seen.Now()
}

func TestFaultsThatShortSessionsHide(t *testing.T) {
	withAdapters := float32Server
	withAdapters.Adapters = []string{"chat", "code"}
	for name, c := range map[string]struct {
		fault   sim.Compute
		verdict judge.Verdict
		kind    finding.Case
		lost    string
	}{
		"long prompts":    {sim.Compute{Fault: sim.LongPrompts}, judge.Degraded, finding.Case(finding.UseFailed), "long prompts"},
		"batches":         {sim.Compute{Fault: sim.Batches}, judge.Degraded, finding.Case(finding.UseFailed), "batches"},
		"backward":        {sim.Compute{Fault: sim.Backward}, judge.Degraded, finding.Case(finding.UseFailed), "training"},
		"half a gradient": {sim.Compute{Fault: sim.WrongGradient}, judge.Degraded, finding.UseWrong, "training"},
		"another forward": {sim.Compute{Fault: sim.WrongForward}, judge.Degraded, finding.OutputInconsistent, "training"},
		"one adapter":     {sim.Compute{BrokenAdapter: "code"}, judge.Degraded, finding.Case(finding.UseFailed), "the adapter code"},
		"short sessions":  {sim.Compute{LongestSession: 512}, judge.Degraded, finding.Case(finding.SessionsLimited), ""},
		"a cheat":         {sim.Compute{Fault: sim.Cheats}, judge.Broken, finding.OutputUnchanged, ""},
		"no cache":        {sim.Compute{Fault: sim.Forgets}, judge.Broken, finding.OutputInconsistent, ""},
		"a short memory":  {sim.Compute{Fault: sim.ForgetsLate}, judge.Broken, finding.OutputInconsistent, ""},
		"a short span":    {sim.Compute{Fault: sim.SkipsInSpans}, judge.Broken, finding.OutputInconsistent, ""},
		"one idle block":  {sim.Compute{Fault: sim.Skips, Blocks: []string{"m.5"}}, judge.Broken, finding.BlocksUnchanged, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newTrying(t, everyCrawl)
			w.host("front", 0, 4, sim.Compute{}, withAdapters)
			faulty := w.host("faulty", 4, 8, c.fault, withAdapters)
			m := w.round()
			findings := w.lastReport.Peer(faulty.ID().String()).Findings
			named := slices.ContainsFunc(findings, func(f finding.Finding) bool { return f.Case == c.kind })
			if m.Verdict != c.verdict || !named || failedTasks(m) != c.lost {
				t.Fatalf("the model is %s and has lost %q. The server has %v", m.Verdict, failedTasks(m), findings)
			}
			if m.Cause.PeerID != faulty.ID().String() {
				t.Errorf("the cause does not name the server: %s", m.Cause.Summary())
			}

			w.Announce(faulty, "m", 4, 8, sim.Info{State: sim.Joining})
			w.crawl()
			w.Announce(faulty, "m", 4, 8, withAdapters)
			if m := w.crawl().Model("m"); m.Verdict.Sound() && c.fault.LongestSession == 0 {
				t.Errorf("loading again has made the model %s", m.Verdict)
			}

			faulty.SetCompute(sim.Compute{})
			m = w.expect(judge.Healthy, judge.Passed)
			const want = "Passed: inference, long prompts, batches, training, 2 adapters. Output was checked against itself."
			if w.expectPeer(faulty, judge.Online); m.DescribeTrials() != want {
				t.Error(m.DescribeTrials())
			}
		})
	}
}

func TestAUseIsNotLostWhileAnotherServerHasIt(t *testing.T) {
	w := newTrying(t, onlyOnce)
	w.host("sound", 0, 8, sim.Compute{}, float32Server)
	faulty := w.host("faulty", 4, 8, sim.Compute{Fault: sim.Backward, LongestSession: 512}, float32Server)
	if m := w.expect(judge.Healthy, judge.Passed); m.Task(judge.Training).Outcome != judge.Passed {
		t.Error(m.DescribeTrials())
	}
	w.expectPeer(faulty, judge.Online, finding.UseFailed, finding.SessionsLimited)
}

func TestTrialsLookLikeClientsAndHarmNobody(t *testing.T) {
	w := newTrying(t, everyCrawl)
	info := float32Server
	info.CacheTokensLeft = 2 * 8 * 2048
	n := w.host("only", 0, 8, sim.Compute{}, info)
	callers := map[string]bool{}
	for range 3 {
		m := w.expect(judge.Healthy, judge.Passed)
		if s := &m.Servers[0]; s.LongestSession != 8192 || s.CacheSize != 2048 {
			t.Errorf("it allows %d tokens, and has cache for %d", s.LongestSession, s.CacheSize)
		}
		callers[n.Sessions().LastCaller.String()] = true
	}
	testenv.WaitFor(t, "the cache to be free", func() bool { return n.Sessions().Held == 0 })
	if got := n.Sessions(); got.SingleTokens > 0 || got.LongestStep < 128 || len(callers) < 3 {
		t.Errorf("%d identities made %+v", len(callers), got)
	}

	info.CacheTokensLeft = 2 * 8 * (2048 - w.observed.Reading.Trials.Models["m"].Servers[n.ID().String()].Held)
	w.Announce(n, "m", 0, 8, info) // as it does during a thorough trial
	m := w.crawl().Model("m")
	if used, known := m.Servers[0].CacheInUse(); m.Verdict != judge.Healthy || m.Capacity.Sessions != 1 || used != 0 || !known {
		t.Errorf("after our own session the model is %s, with %+v and %d tokens in use", m.Verdict, m.Capacity, used)
	}
}

func TestBloomBeesCompressedRepliesFailNothing(t *testing.T) {
	wrap := func(method byte, from int) func(*wire.Tensor) {
		encoder := sim.Must(zstd.NewWriter(nil))
		return func(tensor *wire.Tensor) {
			if plain := tensor.GetBuffer(); len(plain) >= from {
				header := binary.BigEndian.AppendUint64([]byte{'B', 'B', 'L', 'C', 1, method}, uint64(len(plain)))
				tensor.Buffer = encoder.EncodeAll(plain, header)
			}
		}
	}
	w := newTrying(t, onlyOnce)
	w.host("zstd", 0, 4, sim.Compute{Encode: wrap(1, 0)}, float32Server)
	unread := w.host("zipnn", 4, 8, sim.Compute{Encode: wrap(4, 4096)}, float32Server)
	m := w.expect(judge.Healthy, judge.Passed)
	w.expectPeer(unread, judge.Online)
	if got := m.Task(judge.LongPrompts); !slices.Equal(got.Untried, []blocks.Range{{Start: 4, End: 8}}) {
		t.Errorf("long prompts have %+v", got)
	}
}

func TestAWideModelsPromptTakesTheStreamOfForward(t *testing.T) {
	w := newTrying(t, onlyOnce)
	n := sim.Must(w.Add("wide", sim.NodeOptions{Compute: sim.Compute{Hidden: 8192}}))
	w.Announce(n, "m", 0, 1, float32Server)
	w.Index(sim.PetalsIndex, "m", 1, "")
	w.expect(judge.Healthy, judge.Passed)
	forward := w.observed.Reading.Trials.Models["m"].Servers[n.ID().String()].Thorough.Parts[seen.Forward]
	if forward.Error != nil || len(forward.Gaps) == 0 || forward.Widest.Distance != 0 {
		t.Errorf("rpc_forward gave %+v", forward)
	}
}

func TestEveryServerIsTriedThoroughlyWithinTwelvePeriods(t *testing.T) {
	w := newTrying(t, onlyOnce)
	n := w.host("only", 0, 8, sim.Compute{}, float32Server)
	w.expect(judge.Healthy, judge.Passed)
	n.SetCompute(sim.Compute{Fault: sim.Backward})
	w.age(9 * onlyOnce)
	w.expect(judge.Healthy, judge.Passed)
	w.age(2 * onlyOnce)
	w.expect(judge.Degraded, judge.Passed)
}

func TestSlowServersOfAnotherModelStarveNothing(t *testing.T) {
	w := newTrying(t, everyCrawl)
	w.config.Models = []seen.ModelSpec{{Prefix: "m", NumBlocks: 8}}
	w.restart()
	sole := w.host("sole", 0, 8, sim.Compute{}, float32Server)
	w.Index(sim.PetalsIndex, "other", 1, "")
	for i := range 40 {
		n := sim.Must(w.Add(fmt.Sprint("slow-", i), sim.NodeOptions{Client: true, Compute: sim.Compute{BlockTime: time.Hour}}))
		w.Announce(n, "other", 0, 1, float32Server)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var background sync.WaitGroup
	defer background.Wait()
	defer cancel()
	await := func(verdict judge.Verdict) {
		testenv.WaitFor(t, string(verdict), func() bool {
			got, observed := w.crawl().Model("m").Verdict, w.observed
			background.Go(func() { w.crawler.Try(ctx, observed) })
			return got == verdict
		})
	}
	await(judge.Healthy)
	sole.SetCompute(sim.Compute{Error: "CUDA error"})
	await(judge.Broken)
}

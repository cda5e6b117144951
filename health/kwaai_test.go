package health_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/ask"
	"github.com/swarmvitals/swarmvitals/health/dialect"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
)

// kwaaiWatch is a simulated KwaaiNet swarm, and a monitor of it.
type kwaaiWatch struct {
	*sim.Swarm
	t        *testing.T
	crawler  *health.Crawler
	observed *seen.Observation
	report   *judge.Report
}

func watchKwaai(t *testing.T, config health.Config, firstMinute bool) *kwaaiWatch {
	t.Helper()
	t.Parallel()
	w := &kwaaiWatch{Swarm: sim.Must(sim.StartKwaai(firstMinute)), t: t}
	t.Cleanup(w.Close)
	client := sim.Must(dht.New(dht.Config{InitialPeers: w.InitialPeers(), Timeout: 6 * time.Second}))
	t.Cleanup(client.Close)
	w.crawler = sim.Must(health.NewCrawler(client, config))
	return w
}

func (w *kwaaiWatch) add(name string, settings sim.Kwaai) *sim.KwaaiNode {
	return sim.Must(w.AddKwaai(name, settings))
}

var petalsFlag = regexp.MustCompile(`--[a-z]+_[a-z_]+|rpc_info|blocked_servers|run_dht`)

// expect crawls, makes the trials that are due, and checks the verdict and all findings but those about single servers.
func (w *kwaaiWatch) expect(verdict judge.Verdict, want ...finding.Code) *judge.Model {
	w.t.Helper()
	o := w.crawler.Try(w.t.Context(), w.crawler.Crawl(w.t.Context(), w.observed))
	w.observed = &seen.Observation{}
	if err := json.Unmarshal(sim.Must(json.Marshal(o)), w.observed); err != nil {
		w.t.Fatal(err)
	}
	w.report = judge.Assess(w.observed)
	var got []finding.Code
	var sentences []string
	for f := range w.report.AllFindings() {
		if words := f.Summary() + " " + f.Advice(); petalsFlag.MatchString(words) {
			w.t.Errorf("%s is in Petals' words: %s", f.Code, words)
		}
		if f.Code != finding.BlocksSingleServer {
			got, sentences = append(got, f.Code), append(sentences, f.Summary())
		}
	}
	m := w.report.Model(sim.KwaaiPrefix)
	if m.Verdict != verdict || !slices.Equal(got, want) {
		w.t.Fatalf("the model is %s with %v, want %s with %v\n%s\n%s", m.Verdict, got, verdict, want, m.Inference.Summary, strings.Join(sentences, "\n"))
	}
	return m
}

func (w *kwaaiWatch) expectState(n *sim.KwaaiNode, want judge.State) {
	w.t.Helper()
	if p := w.report.Peer(n.ID().String()); p == nil || p.State != want {
		w.t.Errorf("%s is %+v, want %s", n.Name(), p, want)
	}
}

// follow starts the shard that the model's cause advises.
func (w *kwaaiWatch) follow(m *judge.Model, n *sim.KwaaiNode) {
	w.t.Helper()
	var start, size int
	_, command, _ := strings.Cut(m.Cause.Advice(), "kwaainet shard serve --")
	if _, err := fmt.Sscanf(command, "start-block %d --blocks %d", &start, &size); err != nil || !slices.Contains([]int{4, 8, 16, 32}, size) {
		w.t.Fatalf("the advice is %q", m.Cause.Advice())
	}
	n.Set(sim.Kwaai{Start: start, End: min(start+size, sim.KwaaiBlocks)})
}

var (
	kwaaiFront = sim.Kwaai{End: 8}
	kwaaiBack  = sim.Kwaai{Start: 8, End: 16}
)

func TestKwaaiPlaceholderGivesNoEstimate(t *testing.T) {
	w := watchKwaai(t, health.Config{}, false)
	front, back := w.add("front", kwaaiFront), w.add("back", kwaaiBack)
	if m := w.expect(judge.Unconfirmed); m.Dialect != dialect.KwaaiNet || m.Estimate() != nil || m.Throughput() != 0 || m.Capacity != nil {
		t.Errorf("%q has the estimate %v, the throughput %v and the capacity %v", m.Dialect, m.Estimate(), m.Throughput(), m.Capacity)
	}
	front.Set(sim.Kwaai{End: 8, Throughput: 20})
	back.Set(sim.Kwaai{Start: 8, End: 16, Throughput: 30})
	if m := w.expect(judge.Unconfirmed); m.Estimate() == nil || m.Throughput() != 20 {
		t.Errorf("after benchmarks, the estimate is %v and the throughput %v", m.Estimate(), m.Throughput())
	}
}

func TestKwaaiBootstrapPeersFirstMinuteIsNoFault(t *testing.T) {
	w := watchKwaai(t, health.Config{}, true)
	w.add("front", kwaaiFront)
	w.add("back", kwaaiBack)
	w.expect(judge.Unconfirmed)
	w.expect(judge.Unconfirmed)
}

func TestKwaaiDeadShardsAreSeenWithoutATrial(t *testing.T) {
	w := watchKwaai(t, health.Config{}, false)
	w.add("front", sim.Kwaai{End: 8, Shard: sim.ShardDead})
	w.add("back", sim.Kwaai{Start: 8, End: 16, Shard: sim.ShardDead})
	if m := w.expect(judge.Broken, finding.BlocksMissing, finding.InferenceMissing, finding.InferenceMissing); !m.Listed {
		t.Error("the first version of the API no longer lists the servers as online")
	}
}

func TestKwaaiSpansMustTile(t *testing.T) {
	w := watchKwaai(t, health.Config{}, false)
	w.add("front", kwaaiFront)
	w.add("overlap", sim.Kwaai{Start: 4, End: 16})
	back, spare := w.add("back", kwaaiBack), w.add("spare", sim.Kwaai{End: 8, Shard: sim.ShardNone})
	backID := back.ID().String()
	if m := w.expect(judge.Unconfirmed); m.FastestRoute.Hops[1].PeerID != backID || len(m.SingleServer) != 2 {
		t.Errorf("the route is %v, and the sole servers are %v", m.FastestRoute, m.SingleServer)
	}
	if answer := ask.WhatIf(w.report, ask.Change{Stop: []string{backID}}); answer.Safety != ask.Unsafe {
		t.Errorf("stopping the only span that fits is %s: %s", answer.Safety, answer.Summary)
	}

	back.Leave()
	m := w.expect(judge.Broken, finding.SpansDoNotTile)
	w.expectState(back, judge.Offline)
	if m.FastestRoute != nil || m.Cause.PeerID != backID {
		t.Errorf("the route is %v, and the cause %+v", m.FastestRoute, m.Cause)
	}
	w.follow(m, spare)
	w.expect(judge.Unconfirmed)

	w.add("wide", sim.Kwaai{End: 12}) // clients prefer it, and then find no span that starts at its end
	w.follow(w.expect(judge.Broken, finding.SpansDoNotTile), w.add("another", sim.Kwaai{Shard: sim.ShardNone}))
	w.expect(judge.Unconfirmed)
}

func TestKwaaiNodeThatMovedIsOutWhileItsOldRecordsLast(t *testing.T) {
	w := watchKwaai(t, health.Config{}, false)
	w.add("back", kwaaiBack)
	front := w.add("front", kwaaiFront)
	w.expect(judge.Unconfirmed)
	front.Set(kwaaiBack)
	w.expect(judge.Broken, finding.BlocksMissing, finding.BlocksNotServed)
}

func TestKwaaiNodesHaveTheirTrueStates(t *testing.T) {
	w := watchKwaai(t, health.Config{}, false)
	w.add("back", kwaaiBack)
	want := map[*sim.KwaaiNode]judge.State{}
	for _, later := range []bool{false, true} {
		add := func(state judge.State, settings sim.Kwaai) {
			settings.Later = later
			want[w.add(fmt.Sprint("node ", len(want)), settings)] = state
		}
		add(judge.Idle, sim.Kwaai{End: 8, Shard: sim.ShardNone})
		add(judge.Idle, sim.Kwaai{Shard: sim.ShardNone})
		add(judge.WholeModel, sim.Kwaai{End: 8, Shard: sim.ShardNone, Models: []string{"other:7b"}})
		add(judge.WholeModel, sim.Kwaai{Shard: sim.ShardNone, Models: []string{"other:7b"}})
		add(judge.Joining, sim.Kwaai{Start: 8, End: 16, Shard: sim.ShardLoading})
	}
	m := w.expect(judge.Broken, finding.BlocksMissing)
	for n, state := range want {
		w.expectState(n, state)
	}
	if words := m.Cause.Summary() + m.Cause.Advice(); strings.Contains(words, "loading") || !strings.Contains(words, "--start-block 0 --blocks 8") {
		t.Errorf("with idle nodes on the gap, the cause is: %s", words)
	}
}

func TestKwaaiLoadThatMayHaveFailedIsNotWaitedFor(t *testing.T) {
	w := watchKwaai(t, health.Config{}, false)
	w.add("front", kwaaiFront)
	back := w.add("back", sim.Kwaai{Start: 8, End: 16, Shard: sim.ShardLoading})
	w.follow(w.expect(judge.Broken, finding.BlocksMissing), back)
	w.expect(judge.Unconfirmed)
}

func TestKwaaiWholeModelNodeKeepsTheModelUp(t *testing.T) {
	w := watchKwaai(t, health.Config{}, false)
	mac := w.add("mac", sim.Kwaai{End: 8, Shard: sim.ShardNone, Later: true, Models: []string{"tiny:latest"}})
	if m := w.expect(judge.Unconfirmed); !slices.Equal(m.WholeModelNodes, []string{mac.ID().String()}) {
		t.Errorf("it is served whole by %v", m.WholeModelNodes)
	}
	if answer := ask.WhatIf(w.report, ask.Change{Stop: []string{mac.ID().String()}}); answer.Safety != ask.Unsafe {
		t.Errorf("stopping the only node is %s: %s", answer.Safety, answer.Summary)
	}
	w.add("front", kwaaiFront)
	w.expect(judge.Degraded, finding.BlocksMissing)
	mac.Leave()
	w.expect(judge.Broken, finding.BlocksMissing)
}

func TestKwaaiRelayLetsNoLogitsThrough(t *testing.T) {
	w := watchKwaai(t, health.Config{}, false)
	w.add("front", kwaaiFront)
	w.add("back", sim.Kwaai{Start: 8, End: 16, Via: w.Bootstrap(), Vocabulary: 49152})
	if m := w.expect(judge.Broken, finding.BlocksMissing, finding.RelayLimited); !strings.Contains(m.Cause.Advice(), "--public-ip") {
		t.Errorf("the advice is %q", m.Cause.Advice())
	}
}

func TestNoAdviceForKwaaiNetNamesPetalsFlags(t *testing.T) {
	for _, c := range finding.Cases() {
		if advice := finding.New(c, finding.Facts{Dialect: dialect.KwaaiNet}).Advice(); petalsFlag.MatchString(advice) {
			t.Errorf("%s: %s", c, advice)
		}
	}
}

func TestKwaaiSoundSwarmIsTriedFromTokenToLogits(t *testing.T) {
	w := watchKwaai(t, health.Config{InferencePeriod: onlyOnce}, false)
	nodes := []*sim.KwaaiNode{w.add("front", kwaaiFront), w.add("back", kwaaiBack), w.add("twin", kwaaiBack)}
	if m := w.expect(judge.Healthy); m.Inference.TokensPerSecond == 0 || len(m.Inference.Hops) != 2 {
		t.Errorf("the route's trial is %+v", m.Inference)
	} else if line := m.DescribeTrials(); !strings.HasPrefix(line, "Passed: inference, long prompts. Output") {
		t.Errorf("its trials are described as %q", line)
	}
	for _, n := range nodes {
		if sessions, misfits := n.Load(); sessions > 8 || misfits > 0 {
			t.Errorf("%s has %d sessions that it cannot close, and got %d tensors that do not fit their shape", n.Name(), sessions, misfits)
		}
	}
}

func TestKwaaiFaultsOfAShard(t *testing.T) {
	cutShort := func(reply *wire.KwaaiReply) { reply.Output.Data = reply.Output.Data[1:] }
	for name, c := range map[string]struct {
		front sim.Kwaai
		code  finding.Code
	}{
		"it panics":              {sim.Kwaai{End: 8, Shard: sim.ShardPanicked}, finding.InferenceError},
		"it loses its cache":     {sim.Kwaai{End: 8, Forgets: true}, finding.OutputDiffers},
		"its reply does not fit": {sim.Kwaai{End: 8, Tamper: cutShort}, finding.InferenceInvalid},
	} {
		t.Run(name, func(t *testing.T) {
			w := watchKwaai(t, health.Config{InferencePeriod: everyCrawl}, false)
			front, back := w.add("front", kwaaiFront), w.add("back", kwaaiBack)
			w.expect(judge.Healthy)
			front.Set(c.front)
			w.observed.Reading.Trials.Models[sim.KwaaiPrefix].Servers[front.ID().String()] = seen.ServerTrial{}
			w.observed.Reading.Trials.Time = seen.Now()
			w.expect(judge.Broken, finding.BlocksMissing, c.code)
			if _, misfits := back.Load(); misfits > 0 {
				t.Error("a tensor that does not fit its shape was passed on")
			}
			front.Set(kwaaiFront)
			w.expect(judge.Healthy)
		})
	}
}

func TestKwaaiEqualSpansAreCompared(t *testing.T) {
	w := watchKwaai(t, health.Config{InferencePeriod: onlyOnce}, false)
	w.add("front", kwaaiFront)
	w.add("back", kwaaiBack)
	w.add("twin", kwaaiBack)
	other := w.add("other", sim.Kwaai{Start: 8, End: 16, Weights: "other"})
	if m := w.expect(judge.Degraded, finding.WrongOutput, finding.OutputDiffers); m.Cause.PeerID != other.ID().String() {
		t.Errorf("the cause is %+v", m.Cause)
	}
}

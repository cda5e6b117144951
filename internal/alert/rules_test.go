package alert

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

// withRules runs a test in fake time, with an engine that sends to one webhook.
func withRules(t *testing.T, rules string, test func(t *testing.T, e running, ops *hook)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		ops := newHook(t, "ops.test")
		test(t, leading(t, toOps+"rules: ["+rules+"]", &memoryStore{}), ops)
	})
}

func TestFiresOnceAfterItsDelayAndRecoversOnce(t *testing.T) {
	withRules(t, "{when: model_broken, for: 3m}", func(t *testing.T, e running, ops *hook) {
		e.crawls(2, whole())
		began := time.Now()
		e.crawls(3, broken())
		ops.expect(t)
		e.crawls(1, broken())
		alert := ops.expect(t, llamaBroken)[0]
		if !strings.Contains(alert.Summary, "blocks 4–7") || !strings.Contains(alert.Summary, "--block_indices 4:8") ||
			!strings.Contains(alert.Summary, "south") || alert.Model != "llama" || alert.Swarm != "lab" || !alert.StartedAt.Equal(began) {
			t.Errorf("alert = %+v", alert)
		}
		e.crawls(100, broken())
		e.crawls(10, whole())
		if recovery := ops.expect(t, llamaWhole)[0]; recovery.ID != alert.ID {
			t.Errorf("the recovery has ID %s, the alert %s", recovery.ID, alert.ID)
		}
		e.crawls(4, broken())
		if again := ops.expect(t, llamaBroken)[0]; again.ID == alert.ID {
			t.Error("a second outage has the ID of the first")
		}
	})
}

func TestFlappingWithinTheDelaySendsNothing(t *testing.T) {
	withRules(t, "{when: server_down, servers: [south], for: 3m}, {when: model_broken, for: 3m}", func(t *testing.T, e running, ops *hook) {
		for range 50 {
			e.crawls(3, broken())
			e.crawls(1, whole())
		}
		ops.expect(t)
	})
}

func TestStaleCrawlRaisesOnlyTheStaleAlert(t *testing.T) {
	withRules(t, "", func(t *testing.T, e running, ops *hook) {
		e.crawls(1, broken())
		e.crawls(60, stale(span("north", 0, 4)))
		ops.expect(t, "Alert: The monitor cannot read the swarm")
		e.crawls(1, whole())
		ops.expect(t, "Resolved: The monitor reads the swarm again")
	})
}

func TestUnknownIsNeitherFaultNorRecovery(t *testing.T) {
	withRules(t, "{when: model_broken, for: 3m}", func(t *testing.T, e running, ops *hook) {
		unanswered := broken()
		unanswered.Models[0].Verdict = health.Unknown
		e.crawls(2, broken())
		e.crawls(30, unanswered)
		e.crawls(2, broken())
		ops.expect(t) // no part of the half hour counted
		e.crawls(1, broken())
		ops.expect(t, llamaBroken) // nor did it start the delay again
		e.crawls(30, unanswered)
		e.crawls(30, stale(span("north", 0, 8)))
		ops.expect(t)
	})
}

func TestTimeThatWasNotWatchedDoesNotEndTheDelay(t *testing.T) {
	withRules(t, "{when: model_broken, for: 5m}", func(t *testing.T, e running, ops *hook) {
		e.crawls(1, broken())
		time.Sleep(time.Hour) // counts as two periods
		for range 10 {
			e.crawls(1, broken())
			e.crawls(1, stale(span("north", 0, 4)))
		}
		e.crawls(2, broken())
		ops.expect(t)
		e.crawls(2, broken())
		ops.expect(t, llamaBroken)
	})
}

func TestForgettingAModelIsNoRecovery(t *testing.T) {
	withRules(t, "{when: model_broken, for: 0s}", func(t *testing.T, e running, ops *hook) {
		e.crawls(1, broken())
		e.crawls(60, healthtest.Report(time.Now()))
		e.crawls(1, broken())
		ops.expect(t, llamaBroken)
		e.crawls(60, healthtest.Report(time.Now()))
		e.crawls(1, whole())
		ops.expect(t, llamaWhole)
	})
}

func TestRulesCoverWatchedModelsUnlessTheyNameOthers(t *testing.T) {
	report := func() *health.Report {
		return healthtest.Report(time.Now(),
			healthtest.Model{Prefix: "ours-hf", Repository: "https://example.org/lab/ours", Blocks: 2, Official: true},
			healthtest.Model{Prefix: "theirs", Blocks: 2},
			healthtest.Model{Prefix: "impostor", Repository: "https://example.org/x/ours", Blocks: 2})
	}
	for models, want := range map[string]string{"": "ours", "lab/ours": "ours", "ours": "ours", "' Theirs'": "theirs"} {
		withRules(t, "{when: model_broken, for: 0s, models: ["+models+"]}", func(t *testing.T, e running, ops *hook) {
			e.crawls(1, report())
			ops.expect(t, "Alert: Model "+want+" is broken")
		})
	}
	withRules(t, "{when: model_broken, models: [ourz]}", func(t *testing.T, e running, _ *hook) {
		e.crawls(5, report())
		if log := e.stop(); strings.Count(log, "name=ourz") != 1 {
			t.Errorf("want one warning of the misspelt name, got:\n%s", log)
		}
	})
}

func TestLosingTheLastServerIsNoRecoveryOfRedundancy(t *testing.T) {
	withRules(t, "{when: model_single_server, for: 0s}", func(t *testing.T, e running, ops *hook) {
		e.crawls(1, llama(span("north", 0, 8), span("south", 2, 8)))
		alert := ops.expect(t, "Alert: Model llama is one departure from breaking")[0]
		if !strings.Contains(alert.Summary, "Only north") || !strings.Contains(alert.Summary, "blocks 0–1") {
			t.Errorf("summary = %q", alert.Summary)
		}
		e.crawls(5, llama())
		ops.expect(t)
		e.crawls(1, whole())
		ops.expect(t, "Resolved: Model llama has a spare server for every block")
	})
}

func TestBootstrapPeerDown(t *testing.T) {
	withRules(t, "{when: bootstrap_down, for: 0s}", func(t *testing.T, e running, ops *hook) {
		down, unchecked := whole(), whole()
		down.Bootstrap = stale().Bootstrap
		unchecked.Bootstrap = []health.Bootstrap{{PeerID: down.Bootstrap[0].PeerID, Findings: []finding.Finding{finding.New(finding.NotChecked, "")}}}
		name := "Bootstrap peer " + finding.ShortID(down.Bootstrap[0].PeerID)
		e.crawls(1, unchecked)
		ops.expect(t)
		e.crawls(1, down)
		e.crawls(1, whole())
		ops.expect(t, "Alert: "+name+" is down", "Resolved: "+name+" is back")
	})
}

func TestJudgeServer(t *testing.T) {
	id, mine := healthtest.PeerID("mine"), span("mine", 0, 8)
	namesake := healthtest.Server{Name: "restarted", End: 8, Fields: map[string]any{"public_name": "mine"}}
	impostor := healthtest.Server{Name: "impostor", End: 8, Fields: map[string]any{"public_name": id}}
	unanswered, unchecked, failedOnce := llama(), llama(mine), llama(mine)
	failedOnce.Peer(id).Findings = []finding.Finding{finding.New(finding.DialTimeout, "")}
	unanswered.Models[0].Verdict = health.Unknown
	unchecked.Peer(id).Probed = false
	uncheckedSince := llama(in(health.Unreachable, mine))
	uncheckedSince.Peer(id).Probed = false
	for name, test := range map[string]struct {
		report       *health.Report
		byID, byName verdict
	}{
		"online":                 {llama(mine), fine, fine},
		"gone":                   {llama(), faulty, faulty},
		"unreachable":            {llama(in(health.Unreachable, mine)), faulty, faulty},
		"offline":                {llama(in(health.Offline, mine)), faulty, faulty},
		"joining":                {llama(in(health.Joining, mine)), unknown, unknown},
		"one failed probe":       {failedOnce, unknown, unknown},
		"not checked":            {unchecked, unknown, unknown},
		"not checked again":      {uncheckedSince, unknown, unknown},
		"its keys not answered":  {unanswered, unknown, unknown},
		"back under a new ID":    {llama(in(health.Unreachable, mine), namesake), faulty, fine},
		"its ID as a false name": {llama(impostor), faulty, faulty},
	} {
		byID, byName := judgeServer(test.report, id), judgeServer(test.report, "MINE")
		if byID.verdict != test.byID || byName.verdict != test.byName {
			t.Errorf("%s: verdicts %d by ID and %d by name, want %d and %d", name, byID.verdict, byName.verdict, test.byID, test.byName)
		}
	}
	if c := judgeServer(llama(in(health.Unreachable, mine)), id); !strings.Contains(c.summary, "refused") || strings.Contains(c.summary, "203.0.113") {
		t.Errorf("want the cause without the address, got %q", c.summary)
	}
}

func TestEachReceiverIsToldOnceAndAfterItsOwnDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		chat, pager := newHook(t, "chat.test"), newHook(t, "pager.test")
		e := leading(t, `
receivers: [{name: chat, url: "https://chat.test"}, {name: pager, url: "https://pager.test"}]
rules: [{when: model_broken, for: 1m, to: [chat]}, {when: model_broken, for: 30m}]`, &memoryStore{})
		e.crawls(10, broken())
		e.crawls(1, whole())
		chat.expect(t, llamaBroken, llamaWhole)
		pager.expect(t)
		e.crawls(31, broken())
		e.crawls(1, whole())
		chat.expect(t, llamaBroken, llamaWhole)
		pager.expect(t, llamaBroken, llamaWhole)
	})
}

// holds shows the engine one fleet report, and lets ten minutes pass without another.
func (r running) holds(report fleet.Report) {
	r.ObserveFleet(&report)
	time.Sleep(10 * time.Minute)
}

func backend(name string, state fleet.State, models ...fleet.Model) fleet.Backend {
	return fleet.Backend{Name: name, Hash: "hash-" + name, State: state, Reason: "connection refused", Models: models, CheckedAt: time.Now()}
}

func TestBackendsAndTheirModels(t *testing.T) {
	withRules(t, "", func(t *testing.T, e running, ops *hook) {
		qwen := fleet.Model{ID: "qwen"}
		pair := func(a, b fleet.State) fleet.Report {
			return fleet.Report{Backends: []fleet.Backend{backend("a", a, qwen), backend("b", b, qwen)}}
		}
		e.holds(fleet.Report{Backends: []fleet.Backend{{Name: "a", State: fleet.Offline, Models: []fleet.Model{qwen}}}})
		ops.expect(t) // not polled yet
		e.holds(pair(fleet.Offline, fleet.Online))
		ops.expect(t, "Alert: Backend a is offline")
		e.holds(pair(fleet.Loading, fleet.Loading))
		ops.expect(t, "Alert: Model qwen has no online backend")
		e.holds(pair(fleet.Online, fleet.Online))
		ops.expect(t, "Resolved: Backend a is online again", "Resolved: Model qwen has an online backend again")
	})
	withRules(t, "{when: model_no_backend, models: [chat, absent]}", func(t *testing.T, e running, ops *hook) {
		e.holds(fleet.Report{Backends: []fleet.Backend{
			backend("a", fleet.Online, fleet.Model{ID: "qwen", Aliases: []string{"Chat"}}), backend("b", fleet.Offline, fleet.Model{ID: "other"}),
		}})
		ops.expect(t, "Alert: Model absent has no online backend")
	})
}

func TestEndpointThatLosesItsContainers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ops, store := newHook(t, "ops.test"), &memoryStore{}
		up := fleet.Report{ContainersKnown: true, Endpoints: []fleet.Endpoint{{Name: "chat", Instances: make([]fleet.Instance, 2)}}}
		e := leading(t, toOps, store)
		e.holds(up)
		e.stop()

		e = standingBy(t, toOps, store)
		e.ObserveFleet(&fleet.Report{})
		e.Lead(0)
		e.holds(fleet.Report{ContainersKnown: true, Warming: true})
		e.holds(fleet.Report{ContainersKnown: true, ContainersStale: true})
		ops.expect(t)
		e.holds(fleet.Report{ContainersKnown: true})
		ops.expect(t, "Alert: Endpoint chat is down")
		e.holds(up)
		ops.expect(t, "Resolved: Endpoint chat is up again")
	})
}

func TestEndpointThatGoesJustAfterTheStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ops := newHook(t, "ops.test")
		e := leading(t, toOps, &memoryStore{})
		e.holds(fleet.Report{ContainersKnown: true, Warming: true, Endpoints: []fleet.Endpoint{{Name: "chat", Instances: make([]fleet.Instance, 1)}}})
		e.holds(fleet.Report{ContainersKnown: true, Warming: true})
		ops.expect(t)
		e.holds(fleet.Report{ContainersKnown: true})
		ops.expect(t, "Alert: Endpoint chat is down")
	})
}

// Whatever is seen, and across saves, a receiver gets an alert and its recovery in turn, each at a sighting that bears it out.
func TestAlertsAndRecoveriesAlternate(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	rules := []rule{{kind: modelBroken, delay: 2 * time.Minute, to: []string{"ops"}}, {kind: modelBroken, delay: 3 * time.Minute, to: []string{"ops"}}}
	l, now, sent := newLedger(), time.Now(), 0
	var last message
	for range 5000 {
		now = now.Add(time.Minute)
		seen, read := []verdict{unknown, fine, faulty, faulty, faulty}[random.IntN(5)], reading{kinds: []Kind{modelBroken}}
		if seen != unknown || random.IntN(2) == 0 {
			read.conditions = []condition{{kind: modelBroken, subject: "llama", verdict: seen}}
		}
		l.decide("lab", rules, read, now, time.Minute)
		for _, m := range l.Outbox["ops"] {
			alert := m.Status == firing && seen == faulty && last.Status != firing && m.ID != last.ID && m.Time.Sub(m.StartedAt) >= 2*time.Minute
			recovery := m.Status == resolved && seen == fine && last.Status == firing && m.ID == last.ID
			if !alert && !recovery {
				t.Fatalf("on verdict %d, %+v follows %+v", seen, m, last)
			}
			last, sent = m, sent+1
		}
		if seen == fine && last.Status == firing {
			t.Fatal("a recovery is missing")
		}
		clear(l.Outbox)
		saved, err := json.Marshal(l)
		if err == nil {
			l, err = decodeLedger(saved)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if sent < 100 {
		t.Errorf("only %d messages were sent", sent)
	}
}

func TestStateStaysBoundedWhenModelsComeAndGo(t *testing.T) {
	l, now := newLedger(), time.Now()
	rules := []rule{{kind: modelBroken, to: []string{"ops"}}}
	for crawl := range 20 {
		read := reading{kinds: []Kind{modelBroken}}
		for i := range 256 {
			read.conditions = append(read.conditions, condition{kind: modelBroken, subject: fmt.Sprint(crawl, "-", i), verdict: faulty})
		}
		l.decide("lab", rules, read, now, time.Minute)
	}
	if queue := l.Outbox["ops"]; len(l.Faults) != maxVanished+256 || len(queue) != maxQueued || queue[maxQueued-1].Subject != "19-255" {
		t.Errorf("%d faults and %d messages are kept", len(l.Faults), len(queue))
	}
	for _, later := range []time.Duration{0, keepVanished + time.Hour} {
		l.decide("lab", rules, reading{kinds: []Kind{modelBroken}}, now.Add(later), time.Minute)
	}
	if len(l.Faults) != 0 {
		t.Errorf("%d faults are kept for ever", len(l.Faults))
	}
}

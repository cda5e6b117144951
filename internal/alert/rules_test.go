package alert

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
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

func TestStaleCrawlRaisesOnlyTheStaleAlert(t *testing.T) {
	withRules(t, "", func(t *testing.T, e running, ops *hook) {
		e.crawls(1, broken())
		e.crawls(60, stale(span("north", 0, 4)))
		ops.expect(t, "Alert: The monitor cannot read the swarm")
		e.crawls(2, whole())
		ops.expect(t, "Resolved: The monitor reads the swarm again")
	})
}

func TestUnknownIsNeitherFaultNorRecovery(t *testing.T) {
	withRules(t, "{when: model_broken, for: 3m}", func(t *testing.T, e running, ops *hook) {
		unanswered := broken()
		unanswered.Models[0].Verdict = judge.Unknown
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
	report := func() *judge.Report {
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
		if !strings.Contains(alert.Summary, "Only “north”") || !strings.Contains(alert.Summary, "blocks 0–1") {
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
		unchecked.Bootstrap = []judge.Bootstrap{{PeerID: down.Bootstrap[0].PeerID, Findings: []finding.Finding{finding.New(finding.NotChecked, finding.Facts{})}}}
		name := "Bootstrap peer " + finding.ShortID(down.Bootstrap[0].PeerID)
		e.crawls(1, unchecked)
		ops.expect(t)
		e.crawls(1, down)
		e.crawls(1, whole())
		ops.expect(t, "Alert: "+name+" is down", "Resolved: "+name+" is back")
	})
}

func TestEachReceiverIsToldOnceAndAfterItsOwnDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		chat, pager := newHook(t, "chat.test"), newHook(t, "pager.test")
		e := leading(t, `
receivers: [{name: chat, url: "https://chat.test"}, {name: pager, url: "https://pager.test"}]
rules: [{when: model_broken, for: 1m, to: [chat]}, {when: model_broken, for: 30m}]`, &memoryStore{})
		e.crawls(10, broken())
		e.crawls(2, whole())
		chat.expect(t, llamaBroken, llamaWhole)
		pager.expect(t)
		e.crawls(31, broken())
		e.crawls(2, whole())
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

// roundOf is a round a minute after the last, under a model_broken rule for each delay.
func roundOf(now time.Time, list []subject.Condition, delays ...time.Duration) round {
	broken := kind{AlertType: subject.AlertType{Kind: swarm.ModelBroken}, source: subject.Swarm, period: time.Minute}
	r := round{settings: &settings{kinds: []kind{broken}}, swarm: "lab", source: subject.Swarm, now: now, elapsed: time.Minute}
	for _, delay := range delays {
		r.rules = append(r.rules, rule{kind: broken, delay: delay, to: []string{"ops"}})
	}
	r.List = list
	return r
}

// Whatever is seen, and across saves, a receiver gets an alert and its recovery in turn, each at a sighting that bears it out.
// Between them comes at most the word that it is flapping.
func TestAlertsAndRecoveriesAlternate(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	s, now, sent, upFor := newState(), time.Now(), map[string]int{}, 0
	var last message
	var seen subject.State
	for range 5000 {
		now = now.Add(time.Minute)
		if random.IntN(2) == 0 {
			seen = []subject.State{subject.Unknown, subject.Up, subject.Up, subject.Down, subject.Down}[random.IntN(5)]
		}
		var list []subject.Condition
		if seen != subject.Unknown || random.IntN(2) == 0 {
			list = []subject.Condition{{Kind: swarm.ModelBroken, Name: "llama", State: seen}}
		}
		s.decide(roundOf(now, list, 2*time.Minute, 3*time.Minute))
		for _, m := range s.Outbox["ops"] {
			isAlarm, open := m.Status == firing && seen == subject.Down, last.Status == firing
			switch {
			case isAlarm && !open && m.ID != last.ID && (m.Flapping || m.Time.Sub(m.StartedAt) >= 2*time.Minute):
				sent["alert"]++
			case isAlarm && open && m.ID == last.ID && m.Flapping && !last.Flapping:
				sent["flapping"]++
			case m.Status == resolved && seen == subject.Up && open && m.ID == last.ID:
				sent["recovery"]++
			default:
				t.Fatalf("in state %d, %+v follows %+v", seen, m, last)
			}
			last = m
		}
		if upFor++; seen != subject.Up {
			upFor = 0
		}
		if upFor > 6 && (last.Status == firing || len(s.Alerts) > 0) {
			t.Fatal("a steady subject still has an alert")
		}
		clear(s.Outbox)
		saved, err := json.Marshal(s)
		if err == nil {
			s, err = decodeState(saved)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if sent["alert"] < 100 || sent["recovery"] < 100 || sent["flapping"] < 5 {
		t.Errorf("too few messages were sent: %v", sent)
	}
}

func TestStateStaysBoundedWhenModelsComeAndGo(t *testing.T) {
	s, now := newState(), time.Now()
	for crawl := range 20 {
		var list []subject.Condition
		for i := range 256 {
			list = append(list, subject.Condition{Kind: swarm.ModelBroken, Name: fmt.Sprint(crawl, "-", i), State: subject.Down})
		}
		s.decide(roundOf(now, list, 0))
	}
	if queue := s.Outbox["ops"]; len(s.Alerts) != maxVanished+256 || len(queue) != maxQueued || queue[maxQueued-1].Subject != "19-255" {
		t.Errorf("%d alerts and %d messages are kept", len(s.Alerts), len(queue))
	}
	for _, later := range []time.Duration{0, keepVanished + time.Hour} {
		s.decide(roundOf(now.Add(later), nil, 0))
	}
	if len(s.Alerts) != 0 {
		t.Errorf("%d alerts are kept for ever", len(s.Alerts))
	}
}

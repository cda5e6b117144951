package alert

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

func serverDown(r *judge.Report, name string) subject.Condition {
	query := subject.Query{Names: map[subject.AlertKind][]string{swarm.ServerDown: {name}}}
	for _, c := range swarm.Lists(r, time.Minute).Conditions(query).List {
		if c.Kind == swarm.ServerDown {
			return c
		}
	}
	return subject.Condition{State: -1}
}

func TestServerCondition(t *testing.T) {
	id, mine := healthtest.PeerID("mine"), span("mine", 0, 8)
	namesake := healthtest.Server{Name: "restarted", End: 8, Fields: map[string]any{"public_name": "mine"}}
	impostor := healthtest.Server{Name: "impostor", End: 8, Fields: map[string]any{"public_name": id}}
	unanswered, unchecked, failedOnce := llama(), llama(mine), llama(mine)
	failedOnce.Peer(id).Reach.Outcome = judge.Failed
	unanswered.Models[0].PartlyRead = true
	unchecked.Peer(id).Reach.Outcome = judge.NotChecked
	uncheckedSince := llama(in(judge.Unreachable, mine))
	uncheckedSince.Peer(id).Reach.Outcome = judge.NotChecked
	for name, test := range map[string]struct {
		report       *judge.Report
		byID, byName subject.State
	}{
		"online":                 {llama(mine), subject.Up, subject.Up},
		"gone":                   {llama(), subject.Down, subject.Down},
		"unreachable":            {llama(in(judge.Unreachable, mine)), subject.Down, subject.Down},
		"offline":                {llama(in(judge.Offline, mine)), subject.Down, subject.Down},
		"joining":                {llama(in(judge.Joining, mine)), subject.Unknown, subject.Unknown},
		"one failed probe":       {failedOnce, subject.Unknown, subject.Unknown},
		"not checked":            {unchecked, subject.Unknown, subject.Unknown},
		"not checked again":      {uncheckedSince, subject.Unknown, subject.Unknown},
		"its keys not answered":  {unanswered, subject.Unknown, subject.Unknown},
		"back under a new ID":    {llama(in(judge.Unreachable, mine), namesake), subject.Down, subject.Up},
		"its ID as a false name": {llama(impostor), subject.Down, subject.Down},
	} {
		byID, byName := serverDown(test.report, id), serverDown(test.report, "MINE")
		if byID.State != test.byID || byName.State != test.byName {
			t.Errorf("%s: verdicts %d by ID and %d by name, want %d and %d", name, byID.State, byName.State, test.byID, test.byName)
		}
	}
	if c := serverDown(llama(in(judge.Unreachable, mine)), id); !strings.Contains(c.Cause, "refused") || strings.Contains(c.Cause, "203.0.113") {
		t.Errorf("want the cause without the address, got %q", c.Cause)
	}
}

const serverAndModel = "{when: model_broken, for: 0s}, {when: server_down, servers: [south], for: 0s}"

func halves() *judge.Report { return llama(span("north", 0, 4), span("south", 4, 8)) }

func southIs(state string) string {
	return "Server “south” (" + finding.ShortID(healthtest.PeerID("south")) + ") is " + state
}

func TestDepartedServerSendsOneMessageWithCauseAdviceAndPeer(t *testing.T) {
	withRules(t, serverAndModel, func(t *testing.T, e running, ops *hook) {
		config := parseConfig(t, toOps+"rules: ["+serverAndModel+"]")
		config.DashboardURL = "https://health.test"
		e.reconfigure(t, config)
		e.crawls(1, halves())
		e.crawls(12, broken())
		id, m := healthtest.PeerID("south"), ops.expect(t, "Alert: "+southIs("down"))[0]
		if m.PeerID != id || m.URL != "https://health.test/peers/"+id || m.Cause == "" || m.Advice == "" || m.Page != "" ||
			!strings.Contains(m.Summary, "Model llama is broken") || len(m.Related) != 1 || m.Related[0].Subject != "llama" {
			t.Errorf("alert = %+v", m)
		}
		if open := e.Overview().Alerts; len(open) != 2 || !slices.Equal(open[1].ToldWith, []string{m.ID}) {
			t.Errorf("open alerts = %+v", open)
		}
		e.crawls(1, halves())
		if m := ops.expect(t, "Resolved: "+southIs("online again"))[0]; *m.Duration != 720 || !strings.Contains(m.Summary, "lasted 12 min") {
			t.Errorf("recovery = %+v", m)
		}
	})
}

func TestFaultThatOutlastsItsCauseOrEffectIsThenSent(t *testing.T) {
	withRules(t, "{when: model_broken, for: 2m}, {when: server_down, servers: [south]}", func(t *testing.T, e running, ops *hook) {
		e.crawls(1, halves())
		e.crawls(30, broken())
		if m := ops.expect(t, llamaBroken)[0]; m.PeerID != healthtest.PeerID("south") || !strings.Contains(m.Cause, "left") {
			t.Errorf("alert = %+v", m)
		}
		e.crawls(2, llama(span("north", 0, 8)))
		ops.expect(t, llamaWhole, "Alert: Server “south” is down")
	})
}

func TestLaterFaultIsNews(t *testing.T) {
	withRules(t, serverAndModel, func(t *testing.T, e running, ops *hook) {
		e.crawls(1, whole())
		north, south := span("north", 0, 8), span("south", 0, 8)
		alone := healthtest.After(crawlOf(north, south), crawlOf(north))
		e.crawls(1, judge.Assess(alone))
		e.crawls(1, judge.Assess(healthtest.After(alone, crawlOf())))
		ops.expect(t, "Alert: "+southIs("down"), llamaBroken)
	})
}

func TestReceiverThatHearsOnlyOfTheEffectGetsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		chat, pager := newHook(t, "chat.test"), newHook(t, "pager.test")
		e := leading(t, `
receivers: [{name: chat, url: "https://chat.test"}, {name: pager, url: "https://pager.test"}]
rules: [{when: server_down, servers: [south], for: 0s, to: [chat]}, {when: model_broken, for: 0s}]`, &memoryStore{})
		e.crawls(1, halves())
		e.crawls(3, broken())
		chat.expect(t, "Alert: "+southIs("down"))
		pager.expect(t, llamaBroken)
	})
}

func TestDeadBootstrapPeerSendsOneMessage(t *testing.T) {
	withRules(t, "{when: bootstrap_down}, {when: crawl_stale}, {when: model_broken}", func(t *testing.T, e running, ops *hook) {
		relayed := crawlOf(span("north", 0, 4), in(judge.Unreachable, span("south", 4, 8)))
		relayed.Bootstrap = healthtest.Failed(time.Now(), relayed).Bootstrap
		south := &relayed.Reading.Peers[1]
		south.Addrs = []string{relayed.Bootstrap[0].Addrs[0] + "/p2p-circuit"}
		south.Probe.Errors = seen.Errors{{Stage: seen.Connecting, Class: seen.RelayDown, Address: south.Addrs[0]}}
		south.LastFailure.Error = south.Probe.Errors[0]
		e.crawls(1, halves())
		e.crawls(3, judge.Assess(relayed))
		e.crawls(30, stale(span("north", 0, 4)))
		if m := ops.expect(t, llamaBroken)[0]; !strings.Contains(m.Summary, "Bootstrap peer") || !strings.Contains(m.Cause, "relay") {
			t.Errorf("alert = %+v", m)
		}
	})
}

func TestLastBackendOfAModelSendsOneMessage(t *testing.T) {
	withRules(t, "", func(t *testing.T, e running, ops *hook) {
		e.holds(fleet.Report{Backends: []fleet.Backend{backend("a", fleet.Offline, fleet.Model{ID: "qwen"})}})
		if m := ops.expect(t, "Alert: Backend a is offline")[0]; !strings.Contains(m.Summary, "Model qwen has no online backend") {
			t.Errorf("alert = %+v", m)
		}
	})
}

func TestAlertOfARenamedBackendEnds(t *testing.T) {
	withRules(t, "", func(t *testing.T, e running, ops *hook) {
		e.holds(fleet.Report{Backends: []fleet.Backend{backend("a", fleet.Offline)}})
		e.holds(fleet.Report{Backends: []fleet.Backend{backend("b", fleet.Online)}})
		got := ops.expect(t, "Alert: Backend a is offline", "Resolved: No longer watched: Backend a is offline")
		if got[1].ID != got[0].ID || !got[1].Withdrawn || got[1].Duration != nil || len(e.Overview().Alerts) != 0 {
			t.Errorf("messages %+v, open alerts %+v", got, e.Overview().Alerts)
		}
	})
}

func TestEachThresholdIsAnAlertOfItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const slow = "slow"
		configure := func(rules string) Config {
			config := parseConfig(t, toOps+rules)
			config.Sources = []Source{{Name: subject.Swarm, Types: []subject.AlertType{{Kind: slow, Below: "tokens a second"}}, Period: time.Minute}}
			return config
		}
		if err := configure("rules: [{when: slow}]").Validate(); err == nil || !strings.Contains(err.Error(), "needs below, a number of tokens a second") {
			t.Errorf("error = %v", err)
		}
		ops, e := newHook(t, "ops.test"), leading(t, toOps, &memoryStore{})
		e.reconfigure(t, configure("rules: [{when: slow, below: 5}, {when: slow, below: 1.5}]"))
		for _, speed := range []float64{9, 3, 1, 3, 9} {
			lists := swarm.Lists(whole(), time.Minute)
			lists.Conditions = func(q subject.Query) (all subject.Conditions) {
				for _, limit := range q.Thresholds[slow] {
					c := subject.Condition{Kind: slow, Below: limit}.Clear(fmt.Sprint("over ", limit), "")
					if speed < limit {
						c = c.Holds(fmt.Sprint("under ", limit), "")
					}
					all.List = append(all.List, c)
				}
				return all
			}
			e.Engine.Observe(lists)
		}
		ops.expect(t, "Alert: under 5", "Alert: under 1.5", "Resolved: over 1.5", "Resolved: over 5")
	})
}

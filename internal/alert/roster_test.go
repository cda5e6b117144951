package alert

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/roster"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

// withRoster adds a roster in which ann has north by its ID, and bo has south by its ID and west by a pattern.
func withRoster(t *testing.T, config string) Config {
	t.Helper()
	c := parseConfig(t, config)
	var err error
	c.Roster, err = roster.New([]roster.Entry{
		{Owner: "Ann", Site: "oslo", Contact: "ann@example.org", Servers: []string{healthtest.PeerID("north")}},
		{Owner: "bo", Site: "lima", Servers: []string{healthtest.PeerID("south"), "we*"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// present is a swarm in which each of these servers has the whole model.
func present(names ...string) *judge.Report {
	servers := []healthtest.Server{span("spare", 0, 8), span("other", 0, 8)}
	for _, name := range names {
		servers = append(servers, span(name, 0, 8))
	}
	return llama(servers...)
}

func server(name string) string {
	return "Server “" + name + "” (" + finding.ShortID(healthtest.PeerID(name)) + ")"
}

func TestWhichServersARuleCovers(t *testing.T) {
	for rule, want := range map[string][]string{
		"":                                          {"north", "south"},
		"{when: server_down}":                       {"north", "south"},
		"{when: server_down, owners: [BO]}":         {"south", "west"},
		"{when: server_down, sites: [oslo]}":        {"north"},
		"{when: server_down, servers: ['*']}":       {"east", "north", "south", "west"},
		"{when: server_down, servers: ['*st']}":     {"east", "west"},
		"{when: server_down, servers: ['*', east]}": {"east", "north", "south", "west"},
		"{when: server_down, servers: [" + strings.ToLower(finding.ShortID(healthtest.PeerID("east"))) + "]}": {"east"},
	} {
		synctest.Test(t, func(t *testing.T) {
			ops, store, config := newHook(t, "ops.test"), &memoryStore{}, withRoster(t, toOps+"rules: ["+rule+"]")
			e := start(t, config, Options{Store: store})
			e.Lead(0)
			e.crawls(2, present("north", "south", "west", "east"))
			e.stop() // they leave while the monitor is off
			e = start(t, config, Options{Store: store})
			e.Lead(0)
			e.crawls(10, present())
			e.crawls(3, present("north", "south", "west", "east"))
			var all string
			for _, m := range ops.got {
				all += m.headline() + " " + m.body() + "\n"
			}
			for _, name := range want {
				if !strings.Contains(all, "Resolved: "+server(name)+" is online again") {
					t.Errorf("%s: no recovery of %s in\n%s", rule, name, all)
				}
			}
			if len(ops.got) != 2*len(want) || strings.Contains(all, "example.org") || strings.Contains(all, "∗") {
				t.Errorf("%s sent\n%s", rule, all)
			}
		})
	}
}

func TestVolunteerHearsOnlyOfTheirOwnServers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ann := newHook(t, "ann.test")
		e := start(t, withRoster(t, "receivers: [{url: 'https://ann.test', owner: ann}]"), Options{Store: &memoryStore{}})
		e.Lead(0)
		e.crawls(1, present("north", "south"))
		e.crawls(10, llama())
		if m := ann.expect(t, "Alert: "+server("north")+" is down")[0]; m.Owner != "Ann" || m.Site != "oslo" {
			t.Errorf("message = %+v", m)
		}
	})
}

func TestSilenceOfAnOwnerOrASite(t *testing.T) {
	for _, name := range []string{"bo", "site: Lima", "owner:BO"} {
		synctest.Test(t, func(t *testing.T) {
			ops := newHook(t, "ops.test")
			e := start(t, withRoster(t, toOps+"rules: [{when: server_down, servers: ['*']}]"), Options{Store: &memoryStore{}})
			e.Lead(0)
			e.silence(t, SilenceRequest{Subject: name, Duration: time.Hour})
			e.crawls(1, present("north", "south", "west"))
			planned := e.Observe(present())
			e.crawls(10, present())
			ops.expect(t, "Alert: "+server("north")+" is down")
			isPlanned := func(name string) bool {
				return planned(subject.Status{Subject: subject.Peer(healthtest.PeerID(name)), Name: name})
			}
			if !isPlanned("south") || !isPlanned("west") || isPlanned("north") {
				t.Errorf("%s marks the wrong downtime as planned", name)
			}
		})
	}
}

func TestOnlyAPeerIDMakesAServerKnown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ops := newHook(t, "ops.test")
		e := start(t, withRoster(t, toOps+"rules: [{when: stranger_joined}]"), Options{Store: &memoryStore{}})
		e.Lead(0)
		e.crawls(3, whole())
		e.crawls(3, llama(span("north", 0, 8), span("south", 0, 8), span("west", 0, 8)))
		e.crawls(10, whole())
		ops.expect(t, "Alert: "+server("west")+" has joined, and is not in the roster", "Resolved: "+server("west")+", which is not in the roster, has left")
	})
}

func TestServerThatComesBackUnderANewIDHasRecovered(t *testing.T) {
	withRules(t, "{when: server_down, servers: ['*']}", func(t *testing.T, e running, ops *hook) {
		e.crawls(1, present("north"))
		e.crawls(10, present())
		back := present("successor")
		p := back.Peer(healthtest.PeerID("successor"))
		p.Name, p.FirstSeen = "north", time.Now()
		e.crawls(60, back)
		ops.expect(t, "Alert: "+server("north")+" is down", "Resolved: "+server("north")+" is back under a new ID")
	})
}

func TestRulesAndReceiversNameOnlyWhatTheRosterHas(t *testing.T) {
	for config, want := range map[string]string{
		toOps + "rules: [{when: server_down, owners: [anne]}]": "the nearest is “Ann”",
		toOps + "rules: [{when: server_down, sites: [bo]}]":    "no site has the name",
		toOps + "rules: [{when: model_broken, owners: [bo]}]":  "takes no owners",
		"receivers: [{url: 'https://a.test', owner: cy}]":      "no owner has the name",
	} {
		if err := withRoster(t, config).Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", config, err, want)
		}
	}
	if err := parseConfig(t, toOps+"rules: [{when: stranger_joined}]").Validate(); err == nil || !strings.Contains(err.Error(), "needs a roster") {
		t.Errorf("error = %v", err)
	}
}

package alert

import (
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/fleet"
)

// polls shows the engine a backend once a second. In the pattern, x is a failed poll.
func (r running) polls(times int, pattern string) {
	for _, poll := range strings.Repeat(pattern, times) {
		state := fleet.Online
		if poll == 'x' {
			state = fleet.Offline
		}
		r.ObserveFleet(&fleet.Report{Backends: []fleet.Backend{backend("a", state)}})
		time.Sleep(time.Second)
	}
}

const (
	aOffline  = "Alert: Backend a is offline"
	aFlapping = aOffline + " (flapping)"
	aOnline   = "Resolved: Backend a is online again"
)

func TestFlappingSendsOneAlertThatSaysSoAndOneRecovery(t *testing.T) {
	for pattern, alerts := range map[string][]string{
		"x.":   {aFlapping},
		"xxx.": {aFlapping},
		// The first outage outlasts the rule's delay, before anything shows that more will come.
		"xxxxxxx.": {aOffline, aFlapping},
	} {
		withRules(t, "{when: backend_offline, for: 4s}", func(t *testing.T, e running, ops *hook) {
			e.polls(100, pattern)
			sent := ops.expect(t, alerts...)
			if open := e.Overview().Alerts; len(open) != 1 || !open[0].Flapping || open[0].ID != sent[0].ID {
				t.Errorf("open alerts = %+v", open)
			}
			e.polls(10, ".")
			ops.expect(t)
			e.polls(3, ".")
			if m := ops.expect(t, aOnline)[0]; m.ID != sent[0].ID || int(*m.Duration) != 100*len(pattern)-1 || !strings.Contains(m.Summary, "steady again") {
				t.Errorf("after %s, the recovery is %+v", pattern, m)
			}
		})
	}
}

func TestCrashLoopThatIsMostlyDownIsFlapping(t *testing.T) {
	withRules(t, "{when: backend_offline, for: 4s}", func(t *testing.T, e running, ops *hook) {
		e.polls(20, strings.Repeat("x", 30)+"......")
		ops.expect(t, aOffline, aOnline, aOffline, aOnline, aFlapping)
	})
}

func TestBlipsAreNoFlapping(t *testing.T) {
	withRules(t, "{when: backend_offline, for: 4s}", func(t *testing.T, e running, ops *hook) {
		e.polls(20, "xxx.xxx..............")
		e.polls(1, "x.x.x...............")
		ops.expect(t)
		if open := e.Overview().Alerts; len(open) != 0 {
			t.Errorf("open alerts = %+v", open)
		}
	})
}

func TestFlappingThatSettlesIntoAnOutageRecoversLikeOne(t *testing.T) {
	withRules(t, "{when: backend_offline, for: 4s}", func(t *testing.T, e running, ops *hook) {
		e.polls(5, "xxx.")
		e.polls(130, "x")
		e.polls(5, ".")
		ops.expect(t, aFlapping, aOnline)
	})
}

func TestServerInACrashLoopIsFlapping(t *testing.T) {
	withRules(t, "{when: server_down, servers: [south], for: 3m}, {when: model_broken, for: 3m}", func(t *testing.T, e running, ops *hook) {
		e.crawls(1, halves())
		for range 50 {
			e.crawls(3, broken())
			e.crawls(1, halves())
		}
		e.crawls(10, halves())
		ops.expect(t, "Alert: "+southIs("down (flapping)"), "Resolved: "+southIs("online again"))
	})
}

func TestReminders(t *testing.T) {
	const reminder = "Reminder: Model llama is broken"
	withRules(t, "{when: model_broken, for: 0s, repeat: 30m}", func(t *testing.T, e running, ops *hook) {
		e.crawls(61, broken())
		if got := ops.expect(t, llamaBroken, reminder, reminder); got[2].ID != got[0].ID || got[2].Update != 2 || got[2].Status != firing {
			t.Errorf("messages = %+v", got)
		}
		e.crawls(60, stale(span("north", 0, 4)))
		ops.expect(t) // nothing is known to hold
		ops.fail(-1)
		e.crawls(200, broken())
		ops.fail(0)
		e.crawls(6, whole())
		ops.expect(t, reminder, llamaWhole) // and not one for each half hour in which the receiver was down
	})
	for repeat, want := range map[string][]string{"": {llamaBroken, reminder}, ", repeat: 0s": {llamaBroken}} {
		withRules(t, "{when: model_broken, for: 0s"+repeat+"}", func(t *testing.T, e running, ops *hook) {
			for range 25 {
				e.Observe(broken())
				time.Sleep(time.Hour)
			}
			ops.expect(t, want...)
		})
	}
}

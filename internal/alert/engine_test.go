package alert

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
)

const atOnce = toOps + "rules: [{when: model_broken, for: 0s}]"

func (r running) expectFinding(t *testing.T, words string) {
	t.Helper()
	synctest.Wait()
	found := r.Findings()
	if words == "" && len(found) == 0 {
		return
	}
	if words == "" || len(found) != 1 || found[0].Code != finding.AlertsFailing || !strings.Contains(found[0].Summary(), words) {
		t.Fatalf("findings = %+v, want %q", found, words)
	}
}

func TestReceiverThatFailsTwiceGetsTheMessageOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ops := newHook(t, "ops.test")
		ops.fail(2)
		e := leading(t, atOnce, &memoryStore{})
		e.Observe(broken())
		e.expectFinding(t, "cannot be delivered to ops")
		e.crawls(10, broken())
		ops.expect(t, llamaBroken)
		e.expectFinding(t, "")
		if log := e.stop(); strings.Count(log, "cannot deliver") != 1 || strings.Count(log, "delivered again") != 1 {
			t.Errorf("want one line at each end of the fault, got:\n%s", log)
		}
	})
}

func TestRetriesBackOffAndKeepTheOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ops := newHook(t, "ops.test")
		ops.fail(8)
		e := leading(t, atOnce, &memoryStore{})
		e.crawls(1, broken())
		e.crawls(60, whole())
		ops.expect(t, llamaBroken, llamaWhole)
		var waits []float64
		for i := range 8 {
			waits = append(waits, ops.attempts[i+1].Sub(ops.attempts[i]).Seconds())
		}
		if want := []float64{5, 10, 20, 40, 80, 160, 300, 300}; !slices.Equal(waits, want) {
			t.Errorf("waits = %v, want %v", waits, want)
		}
	})
}

func TestHangingReceiverDelaysNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mockHost(t, "slow.test", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		ops := newHook(t, "ops.test")
		e := leading(t, `
receivers: [{name: slow, url: "https://slow.test"}, {name: ops, url: "https://ops.test"}]
rules: [{when: model_broken, for: 0s}]`, &memoryStore{})
		e.Observe(broken())
		e.Observe(whole())
		ops.expect(t, llamaBroken, llamaWhole) // no time has passed
		time.Sleep(time.Minute)
		e.expectFinding(t, "slow")
	})
}

func TestRestartKeepsOpenAlertsAndUndeliveredMessages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ops, store := newHook(t, "ops.test"), Files(filepath.Join(t.TempDir(), "lab"))
		run := func(test func(e running)) {
			e := leading(t, toOps, store)
			test(e)
			e.stop()
			time.Sleep(24 * time.Hour)
		}
		run(func(e running) { e.crawls(2, broken()) })
		run(func(e running) { e.crawls(1, broken()) })
		ops.expect(t) // the day in between did not count
		ops.fail(-1)
		run(func(e running) { e.crawls(2, broken()) })
		ops.fail(0)
		run(func(running) { time.Sleep(time.Second) })
		alert := ops.expect(t, llamaBroken)[0]
		run(func(e running) { e.crawls(10, broken()) })
		run(func(e running) { e.crawls(10, whole()) })
		if recovery := ops.expect(t, llamaWhole)[0]; recovery.ID != alert.ID {
			t.Errorf("the recovery has ID %s, the alert %s", recovery.ID, alert.ID)
		}
	})
}

func TestMessageIsSavedBeforeItIsSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, atCrash := &memoryStore{}, &memoryStore{}
		mockHost(t, "ops.test", func(http.ResponseWriter, *http.Request) { store.with(func() { atCrash.state = store.state }) })
		e := leading(t, atOnce, store)
		e.crawls(1, broken())
		e.stop()
		ops := newHook(t, "ops.test")
		leading(t, atOnce, atCrash)
		ops.expect(t, llamaBroken)
	})
}

func TestOnlyTheLeaderAlerts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ops, store := newHook(t, "ops.test"), &memoryStore{}
		a, b := standingBy(t, atOnce, store), standingBy(t, atOnce, store)
		a.crawls(1, broken())
		ops.expect(t)
		a.Lead(1)
		a.crawls(1, broken())
		ops.expect(t, llamaBroken)

		ops.fail(-1)
		a.crawls(1, whole())
		a.StandBy()
		a.expectFinding(t, "")
		ops.fail(0)
		a.crawls(10, broken())
		ops.expect(t)
		b.Lead(2)
		b.crawls(1, whole())
		ops.expect(t, llamaWhole)

		b.StandBy()
		a.Lead(3)
		a.crawls(1, broken())
		ops.expect(t, llamaBroken) // and not the recovery that it once had to send
		if a.stop(); store.fence != 3 {
			t.Errorf("saved under fence %d, want 3", store.fence)
		}
	})
}

func TestFailingStoreStopsNoAlert(t *testing.T) {
	for _, store := range []*memoryStore{{broken: true}, {hung: true}} {
		synctest.Test(t, func(t *testing.T) {
			ops := newHook(t, "ops.test")
			e := leading(t, atOnce, store)
			began := time.Now()
			for range 10 * maxBacklog {
				e.Observe(broken())
			}
			if waited := time.Since(began); waited > 0 {
				t.Errorf("Observe waited for %s", waited)
			}
			time.Sleep(storeTimeout)
			ops.expect(t, llamaBroken)
			e.expectFinding(t, "state cannot be read or saved")

			e.StandBy()
			e.Lead(0)
			e.crawls(2, broken())
			store.with(func() { store.broken, store.hung = false, false })
			e.crawls(2, broken())
			e.expectFinding(t, "")
			e.stop()
			leading(t, atOnce, store).crawls(1, whole())
			ops.expect(t, llamaWhole)
		})
	}
}

func TestStateThatIsReadLateIsNotLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ops, store := newHook(t, "ops.test"), &memoryStore{}
		ops.fail(-1)
		e := leading(t, atOnce, store)
		e.crawls(1, broken())
		e.stop()

		ops.fail(0)
		store.broken = true
		e = leading(t, atOnce, store)
		e.crawls(2, whole())
		store.with(func() { store.broken = false })
		e.crawls(2, whole())
		ops.expect(t, llamaBroken, llamaWhole)
	})
}

func TestAlertThatFiredAgainBeforeTheStateWasReadIsResolvedUnderBothIDs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ops, store := newHook(t, "ops.test"), &memoryStore{}
		e := leading(t, atOnce, store)
		e.crawls(1, broken())
		e.stop()

		store.broken = true
		e = leading(t, atOnce, store)
		e.Observe(broken())
		alerts := ops.expect(t, llamaBroken, llamaBroken)
		store.with(func() { store.broken = false })
		time.Sleep(slowestTick)
		e.expectFinding(t, "")
		e.stop()

		leading(t, atOnce, store).crawls(1, whole())
		if got := ops.expect(t, llamaWhole, llamaWhole); got[0].ID != alerts[0].ID || got[1].ID != alerts[1].ID {
			t.Errorf("the alerts %+v have the recoveries %+v", alerts, got)
		}
	})
}

func TestLongFaultCausesFewWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		newHook(t, "ops.test")
		store := &memoryStore{}
		e := leading(t, toOps, store)
		e.crawls(60, broken())
		store.with(func() { store.saves = 0 })
		e.crawls(100, broken())
		if e.stop(); store.saves > 21 {
			t.Errorf("%d writes", store.saves)
		}
	})
}

func TestSavedStates(t *testing.T) {
	first, err := os.ReadFile("testdata/state-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		ops, store := newHook(t, "ops.test"), &memoryStore{state: first}
		e := leading(t, toOps, store)
		e.crawls(2, whole())
		if got := ops.expect(t, llamaBroken, llamaWhole); got[0].ID != got[1].ID {
			t.Errorf("the recovery has ID %s, the alert %s", got[1].ID, got[0].ID)
		}
		if e.stop(); strings.Contains(string(store.state), "removed") {
			t.Errorf("a receiver that is no longer configured is kept: %s", store.state)
		}
	})
	for state, kept := range map[string]bool{
		`{"version": 2, "faults": 7}`: true, string(first[:len(first)/2]): false, `{"faults": [null]}`: false, `{"outbox": null}`: false,
	} {
		synctest.Test(t, func(t *testing.T) {
			ops, store := newHook(t, "ops.test"), &memoryStore{state: []byte(state)}
			e := leading(t, atOnce, store)
			e.crawls(5, broken())
			ops.expect(t, llamaBroken)
			if log := e.stop(); (string(store.state) == state) != kept || strings.Count(log, "level=WARN") != 1 {
				t.Errorf("%s became %s, with the log:\n%s", state, store.state, log)
			}
		})
	}
}

func TestEngineWithoutReceiversOnlyShowsAlerts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := leading(t, "", &memoryStore{})
		e.crawls(10, broken())
		if open := e.Overview().Alerts; len(open) != 1 || !open[0].Firing || open[0].Kind != "model_broken" {
			t.Errorf("open alerts = %+v", open)
		}
		if log := e.stop(); log != "" || len(e.Findings()) > 0 {
			t.Errorf("log %q, findings %v", log, e.Findings())
		}
	})
}

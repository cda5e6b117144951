package alert

import (
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

func TestFaultThatOutlastsItsSilenceIsToldAgain(t *testing.T) {
	for _, length := range []time.Duration{5 * time.Second, time.Hour} {
		withRules(t, "{when: model_broken, for: 0s, repeat: 0s}", func(t *testing.T, e running, ops *hook) {
			e.crawls(1, broken())
			first := ops.expect(t, llamaBroken)[0]
			e.silence(t, SilenceRequest{Subject: "llama", Duration: length})
			time.Sleep(length)
			ops.expect(t)
			e.crawls(10, broken())
			if again := ops.expect(t, "Reminder: Model llama is broken")[0]; again.ID != first.ID || !strings.Contains(again.Summary, "silence has ended") {
				t.Errorf("%+v follows %+v", again, first)
			}
		})
	}
}

func TestOnlyModelsThatHaveWorkedAlertByDefault(t *testing.T) {
	listed := func(servers ...healthtest.Server) *judge.Report {
		return healthtest.Report(time.Now(), healthtest.Model{Prefix: "llama", Blocks: 8, Servers: servers})
	}
	synctest.Test(t, func(t *testing.T) {
		ops, store := newHook(t, "ops.test"), &memoryStore{}
		e := leading(t, toOps, store)
		e.crawls(30, listed(span("north", 0, 4)))
		e.crawls(1, listed(span("north", 0, 8)))
		e.stop()
		ops.expect(t)
		leading(t, toOps, store).crawls(5, listed(span("north", 0, 4)))
		ops.expect(t, llamaBroken)
	})
	for _, name := range []string{"llama", "'*'"} {
		withRules(t, "{when: model_broken, models: ["+name+"]}", func(t *testing.T, e running, ops *hook) {
			e.crawls(5, listed(span("north", 0, 4)))
			ops.expect(t, llamaBroken)
		})
	}
}

func TestRecoveryLeavesOutTheTimeWhenTheMonitorWasOff(t *testing.T) {
	for _, killed := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			ops, store := newHook(t, "ops.test"), &memoryStore{}
			e := leading(t, atOnce, store)
			e.crawls(31, broken())
			if killed {
				store.with(func() { store = &memoryStore{state: store.state} })
			}
			e.stop()
			time.Sleep(8 * time.Hour)
			e = leading(t, atOnce, store)
			e.crawls(10, broken())
			e.crawls(1, whole())
			m := ops.expect(t, llamaBroken, llamaWhole)[1]
			if minutes := *m.Duration / 60; minutes > 40 || minutes < 37 || !killed && minutes != 40 || !strings.Contains(m.Summary, "leaves out 8 h") {
				t.Errorf("killed %t: %s", killed, m.Summary)
			}
		})
	}
}

// instance starts an engine whose store is a shared database, with a data folder of its own.
func instance(t *testing.T, store *memoryStore, folder string) running {
	t.Helper()
	return start(t, parseConfig(t, atOnce), Options{Store: store, Handovers: store, Copy: Files(filepath.Join(folder, "lab"))})
}

func (s *memoryStore) goDown(down bool) { s.with(func() { s.broken = down }) }

func TestRestartWhileTheDatabaseIsDownForgetsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ops, store, folder := newHook(t, "ops.test"), &memoryStore{}, t.TempDir()
		var e running
		restart := func() {
			if e.Engine != nil {
				e.stop()
			}
			e = instance(t, store, folder)
			e.Lead(0)
		}
		restart()
		e.crawls(1, broken())
		first := ops.expect(t, llamaBroken)[0]
		early := e.silence(t, SilenceRequest{Subject: "north", Duration: 9 * time.Hour})
		store.goDown(true)
		restart()
		if o := e.Overview(); !o.SilencesKnown || len(o.Silences) != 1 {
			t.Fatalf("after a restart: %+v", o)
		}
		e.crawls(3, broken())
		e.crawls(10, whole())
		if recovery := ops.expect(t, llamaWhole)[0]; recovery.ID != first.ID {
			t.Errorf("the recovery has ID %s, the alert %s", recovery.ID, first.ID)
		}
		late := e.silence(t, SilenceRequest{Subject: "llama", Duration: time.Hour})
		if _, err := e.EndSilence(t.Context(), early.ID); err != nil {
			t.Fatal(err)
		}
		restart()
		e.crawls(5, broken())
		store.goDown(false)
		e.crawls(5, broken())
		ops.expect(t)

		folder = t.TempDir() // the database now has it all
		restart()
		e.crawls(5, broken())
		if silences := e.Silences(); len(silences) != 1 || !silences[0].is(late) {
			t.Errorf("silences = %+v", silences)
		}
		e.crawls(60, broken())
		ops.expect(t, llamaBroken)
	})
}

func TestSilencesThatWereNeverReadAreNotKnown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := instance(t, &memoryStore{broken: true}, t.TempDir())
		e.Lead(0)
		if time.Sleep(time.Minute); e.Overview().SilencesKnown {
			t.Error("an empty list passes for the silences")
		}
	})
}

func TestEveryAlertOfInstancesThatWereAloneIsEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ops, store := newHook(t, "ops.test"), &memoryStore{}
		a, b := instance(t, store, t.TempDir()), instance(t, store, t.TempDir())
		both := func(times int, report *judge.Report) {
			for range times {
				a.Observe(report)
				time.Sleep(time.Second)
				b.crawls(1, report)
			}
		}
		a.Lead(1)
		both(2, broken())
		ops.expect(t, llamaBroken)
		store.goDown(true)
		a.LeadAlone(1)
		b.LeadAlone(0)
		both(2, broken())
		ops.expect(t) // the follower goes on from the leader's alerts
		both(10, whole())
		ops.expect(t, llamaWhole, llamaWhole)
		both(2, broken())
		told := ops.expect(t, llamaBroken, llamaBroken)

		store.goDown(false)
		a.StandBy()
		b.Lead(2)
		both(2, broken())
		ops.expect(t)
		both(2, whole())
		ended := ops.expect(t, llamaWhole, llamaWhole)
		if ended[0].ID != told[0].ID || ended[1].ID != told[1].ID {
			t.Errorf("%+v end %+v", ended, told)
		}
	})
}

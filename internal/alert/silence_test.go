package alert

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

func (r running) silence(t *testing.T, request SilenceRequest) Silence {
	t.Helper()
	s, err := r.AddSilence(t.Context(), request, swarm.Entries(halves()))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestPlannedRestartSendsNothingAndIsMarked(t *testing.T) {
	id := healthtest.PeerID("south")
	for _, name := range []string{" South", id, "/ip4/203.0.113.7/tcp/1/p2p/" + id} {
		withRules(t, serverAndModel, func(t *testing.T, e running, ops *hook) {
			e.crawls(1, halves())
			s := e.silence(t, SilenceRequest{Subject: name, Duration: time.Hour})
			for _, report := range []*judge.Report{
				llama(span("north", 0, 4), in(judge.Unreachable, span("south", 4, 8))), broken(), broken(),
				afterHalves(span("north", 0, 4), in(judge.Joining, span("south", 4, 8))),
			} {
				planned := e.Observe(report)
				if !planned(subject.Status{Subject: subject.Model("llama")}) || !planned(subject.Status{Subject: subject.Peer(id), Name: "south"}) ||
					planned(subject.Status{Subject: subject.Peer(healthtest.PeerID("north")), Name: "north"}) {
					t.Error("want the server's and the model's downtime as planned, and no other")
				}
				time.Sleep(time.Minute)
			}
			if open := e.Overview().Alerts; len(open) != 2 || !open[0].SilencedBy[0].is(s) || !open[1].SilencedBy[0].is(s) {
				t.Errorf("open alerts = %+v", open)
			}
			e.crawls(90, halves())
			ops.expect(t)
		})
	}
}

func TestWhatASilenceCovers(t *testing.T) {
	for request, want := range map[SilenceRequest][]string{
		{Subject: "*"}:                           nil,
		{Subject: "north"}:                       {"Alert: " + southIs("down")},
		{Subject: "llama"}:                       {"Alert: " + southIs("down")},
		{Kind: "Server-Down"}:                    {llamaBroken},
		{Subject: "south", Kind: "server_down"}:  {llamaBroken},
		{Subject: "south", Kind: "model_broken"}: {"Alert: " + southIs("down")},
	} {
		withRules(t, serverAndModel, func(t *testing.T, e running, ops *hook) {
			request.Duration = time.Hour
			e.silence(t, request)
			e.crawls(1, halves())
			e.crawls(3, broken())
			ops.expect(t, want...)
		})
	}
}

func TestSecondFaultDuringPlannedWorkIsSent(t *testing.T) {
	withRules(t, serverAndModel, func(t *testing.T, e running, ops *hook) {
		e.silence(t, SilenceRequest{Subject: "south", Duration: time.Hour})
		e.crawls(1, halves())
		e.crawls(3, broken())
		ops.expect(t)
		e.crawls(1, afterHalves())
		ops.expect(t, llamaBroken)
	})
}

func TestPlannedWorkHidesNoFaultThatCameBeforeIt(t *testing.T) {
	withRules(t, "{when: model_broken}", func(t *testing.T, e running, ops *hook) {
		e.silence(t, SilenceRequest{Subject: "south", Duration: time.Hour})
		e.crawls(1, llama(span("south", 4, 8)))
		empty := judge.Assess(healthtest.After(crawlOf(span("south", 4, 8)), crawlOf()))
		if e.Observe(empty)(subject.Status{Subject: subject.Model("llama")}) {
			t.Error("the model's downtime is marked as planned")
		}
		e.crawls(2, empty)
		ops.expect(t, llamaBroken)
	})
}

func TestSilenceHoldsFromItsStartUntilItEnds(t *testing.T) {
	withRules(t, "{when: model_broken, for: 0s}", func(t *testing.T, e running, ops *hook) {
		e.silence(t, SilenceRequest{Subject: "llama", Start: time.Now().Add(time.Minute), Duration: 30 * time.Minute})
		e.crawls(1, broken())
		e.crawls(10, whole())
		ops.expect(t, llamaBroken, llamaWhole) // a recovery closes what was sent
		e.crawls(20, broken())
		ops.expect(t)
		e.crawls(1, broken())
		ops.expect(t, llamaBroken)

		e.crawls(10, whole())
		s := e.silence(t, SilenceRequest{Kind: "model_broken", Duration: time.Hour})
		e.crawls(5, broken())
		ops.expect(t, llamaWhole)
		if _, err := e.EndSilence(t.Context(), s.ID); err != nil || len(e.Overview().Silences) != 0 {
			t.Errorf("error %v, silences %+v", err, e.Overview().Silences)
		}
		e.crawls(1, broken())
		ops.expect(t, llamaBroken)
		if _, err := e.EndSilence(t.Context(), s.ID); !errors.Is(err, ErrNoSuchSilence) {
			t.Errorf("error = %v", err)
		}
	})
}

func TestSilenceSurvivesARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ops, store := newHook(t, "ops.test"), Files(filepath.Join(t.TempDir(), "lab"))
		e := leading(t, atOnce, store)
		e.silence(t, SilenceRequest{Subject: "llama", Duration: time.Hour})
		e.stop()
		leading(t, atOnce, store).crawls(5, broken())
		ops.expect(t)
	})
}

func TestFollowerTakesSilencesAndShowsTheLeadersAlerts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ops, store := newHook(t, "ops.test"), &memoryStore{}
		a, b := leading(t, atOnce, store), standingBy(t, atOnce, store)
		a.crawls(1, whole())
		b.silence(t, SilenceRequest{Subject: "llama", Duration: 10 * time.Minute})
		a.crawls(2, broken())
		if o := b.Overview(); !o.Known || len(o.Alerts) != 1 || len(o.Alerts[0].SilencedBy) != 1 {
			t.Errorf("the follower shows %+v", o)
		}
		a.StandBy()
		synctest.Wait()
		b.Lead(2)
		b.crawls(8, broken())
		ops.expect(t)
		b.crawls(1, broken())
		m := ops.expect(t, llamaBroken)[0]
		if sent := a.Overview().Receivers[0].LastSent; sent.ID != m.ID || sent.Headline != llamaBroken {
			t.Errorf("the follower shows %+v as last sent", sent)
		}

		store.with(func() { store.broken = true })
		time.Sleep(time.Minute)
		if _, err := a.AddSilence(t.Context(), SilenceRequest{Subject: "llama", Duration: time.Hour}, swarm.Entries(whole())); err == nil || a.Overview().Known {
			t.Error("a follower without its store takes a silence, or claims to know the alerts")
		}
	})
}

func TestBadSilencesAreRefused(t *testing.T) {
	withRules(t, "", func(t *testing.T, e running, _ *hook) {
		refused := func(request SilenceRequest, want string) {
			_, err := e.AddSilence(t.Context(), request, swarm.Entries(halves()))
			if invalid, _ := errors.AsType[InvalidSilenceError](err); !strings.Contains(string(invalid), want) {
				t.Errorf("%+v gives %v, want %q", request, err, want)
			}
		}
		refused(SilenceRequest{Subject: " ", Duration: time.Hour}, "a subject, a kind or both")
		refused(SilenceRequest{Kind: "down", Duration: time.Hour}, "model_broken, ")
		refused(SilenceRequest{Subject: "a"}, "more than zero")
		refused(SilenceRequest{Subject: "a", Duration: 2 * longestSilence}, "at most a year")
		refused(SilenceRequest{Subject: "a\nb", Duration: time.Hour}, "one line")
		refused(SilenceRequest{Subject: "a", Duration: time.Hour, Reason: strings.Repeat("é", longestReason+1)}, "limit of 500")
		refused(SilenceRequest{Subject: "a", Duration: time.Hour, Start: time.Now().Add(-2 * time.Hour)}, "over already")
		refused(SilenceRequest{Subject: "nort", Duration: time.Hour}, "the nearest is “north”")
		refused(SilenceRequest{Subject: "west-*", Duration: time.Hour}, "No name fits")
		refused(SilenceRequest{Subject: healthtest.PeerID("stranger"), Duration: time.Hour}, "has the name or ID")
		refused(SilenceRequest{Subject: "south", Kind: "endpoint_down", Duration: time.Hour}, "No backend, endpoint or model")
		refused(SilenceRequest{Subject: "http://me:secret@gpu.test:8000", Duration: time.Hour}, `"http://gpu.test:8000"`)
		for range maxSilences {
			e.silence(t, SilenceRequest{Subject: "north", Duration: time.Hour})
		}
		refused(SilenceRequest{Subject: "north", Duration: time.Hour}, "the limit")
		time.Sleep(time.Hour)
		e.silence(t, SilenceRequest{Subject: "north", Duration: time.Hour})
	})
}

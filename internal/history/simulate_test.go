package history

import (
	"strings"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/event"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

func TestSimulatedPastIsLabelledAndLeadsToThePresent(t *testing.T) {
	h, err := Open(t.Context(), Options{InMemory: true})
	if err != nil {
		t.Fatal(err)
	}
	defer h.Close()
	now := time.Now().Truncate(time.Millisecond)
	first := healthtest.Observation(now, healthtest.Large(40)...)
	h.Lead(0)
	record(t, h)
	for range 2 { // the second time does nothing
		if err := h.Simulate(t.Context(), swarm.SimulatedPast(first), first.Time); err != nil {
			t.Fatal(err)
		}
	}
	observe(h, judge.Assess(first))
	if err := h.Flush(t.Context()); err != nil {
		t.Fatal(err)
	}

	if last := must(h.LastObserved(t.Context(), subject.Model("model-3"))); !last.Equal(now) {
		t.Errorf("the first real crawl is not recorded: the last one is of %v", last)
	}
	if until, err := h.SimulatedUntil(t.Context()); err != nil || !until.Equal(now) {
		t.Errorf("SimulatedUntil() = %v, %v, want %v", until, err, now)
	}
	page, err := h.Events(t.Context(), Filter{Limit: MaxLimit})
	if err != nil {
		t.Fatal(err)
	}
	kinds := map[subject.EventKind]bool{}
	for _, e := range page.Events {
		kinds[e.Kind] = true
		if !strings.Contains(event.Sentence(e), "Simulated") || !e.Time.Before(now) {
			t.Errorf("event %+v is not of the simulated past", e)
		}
	}
	for _, kind := range []subject.EventKind{swarm.EventServerLeft, swarm.EventServerJoined, swarm.EventServerUnreachable, swarm.EventServerRecovered} {
		if !kinds[kind] {
			t.Errorf("the past has no %s", kind)
		}
	}
	if u, err := h.Uptime(t.Context(), subject.Model("model-3"), Week.Ending(now)); err != nil || u.Unknown == 0 || u.Unknown > 7*time.Hour {
		t.Errorf("the week is %+v, %v, want a few unknown hours", u.Bucket, err)
	}
	if s, err := h.Series(t.Context(), subject.Model("model-3"), Day.Ending(now), figures...); err != nil || len(s.Points) != 289 {
		t.Errorf("the day has %d points, %v, want all 289", len(s.Points), err)
	}
	known, err := h.SearchPeers(t.Context(), "host", MaxLimit)
	if err != nil || len(known) <= 40 {
		t.Fatalf("%d peers are known, %v, want some departed ones beyond the 40", len(known), err)
	}
	departed := known[0]
	if _, err := peer.Decode(departed.ID); err != nil || !departed.Departed || len(departed.Findings) == 0 {
		t.Errorf("the first peer is %+v, %v, want a departed one with a valid ID and findings", departed, err)
	}
	if same, err := h.Namesakes(t.Context(), departed.Name, departed.ID, 0); err != nil || len(same) != 1 || same[0].Departed {
		t.Errorf("its namesakes are %+v, %v, want the present server", same, err)
	}
}

func BenchmarkSimulate(b *testing.B) {
	first := healthtest.Observation(time.Now(), healthtest.Large(40)...)
	for b.Loop() {
		h, err := Open(b.Context(), Options{InMemory: true})
		if err != nil {
			b.Fatal(err)
		}
		if err := h.Simulate(b.Context(), swarm.SimulatedPast(first), first.Time); err != nil {
			b.Fatal(err)
		}
		h.Close()
	}
}

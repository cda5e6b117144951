package history

import (
	"strings"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/internal/event"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

func TestSimulatedPastIsLabelledAndLeadsToThePresent(t *testing.T) {
	h, err := Open(t.Context(), Options{InMemory: true})
	if err != nil {
		t.Fatal(err)
	}
	defer h.Close()
	now := time.Now().Truncate(time.Millisecond)
	first := healthtest.Report(now, healthtest.Large(40)...)
	h.Lead(0)
	for range 2 { // the second time does nothing
		if err := h.Simulate(t.Context(), first); err != nil {
			t.Fatal(err)
		}
	}
	h.Observe(first)
	if err := h.Flush(t.Context()); err != nil {
		t.Fatal(err)
	}

	if until, err := h.SimulatedUntil(t.Context()); err != nil || !until.Equal(now) {
		t.Errorf("SimulatedUntil() = %v, %v, want %v", until, err, now)
	}
	page, err := h.Events(t.Context(), Filter{Limit: MaxLimit})
	if err != nil {
		t.Fatal(err)
	}
	kinds := map[event.Kind]bool{}
	for _, e := range page.Events {
		kinds[e.Kind] = true
		if !strings.Contains(e.Summary, "Simulated") || !e.Time.Before(now) {
			t.Errorf("event %+v is not of the simulated past", e)
		}
	}
	for _, kind := range []event.Kind{event.ServerLeft, event.ServerJoined, event.ServerUnreachable, event.ServerRecovered} {
		if !kinds[kind] {
			t.Errorf("the past has no %s", kind)
		}
	}
	if u, err := h.Uptime(t.Context(), Model("model-3"), Week, now); err != nil || u.Unknown == 0 || u.Unknown > 7*time.Hour {
		t.Errorf("the week is %+v, %v, want a few unknown hours", u.Bucket, err)
	}
	if s, err := h.Series(t.Context(), Model("model-3"), Day, now); err != nil || len(s.Points) != 289 {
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
	first := healthtest.Report(time.Now(), healthtest.Large(40)...)
	for b.Loop() {
		h, err := Open(b.Context(), Options{InMemory: true})
		if err != nil {
			b.Fatal(err)
		}
		if err := h.Simulate(b.Context(), first); err != nil {
			b.Fatal(err)
		}
		h.Close()
	}
}

//go:build integration

package balance_test

import (
	"testing"

	"github.com/swarmvitals/swarmvitals/health/balance"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

func TestIntegrationPlanIsNoWorseThanWherePetalsSettles(t *testing.T) {
	var layouts []balance.Layout
	for seed := range uint64(200) {
		layouts = append(layouts, smallSwarm(seed))
	}
	layouts = append(layouts, lopsided())
	var settled []float64
	testenv.AskPetals(t, "petals", "settle", layouts, &settled)
	if len(settled) != len(layouts) {
		t.Fatalf("Petals settled %d swarms", len(settled))
	}
	better := 0
	for i, l := range layouts {
		got := weakest(follow(t, l, l.Plan()))
		if got < settled[i] {
			t.Errorf("swarm %d: the plan reaches %v, and Petals %v", i, got, settled[i])
		}
		if got > settled[i] {
			better++
		}
	}
	t.Logf("%d plans do better; the lopsided swarm settles at %v", better, settled[200])
}

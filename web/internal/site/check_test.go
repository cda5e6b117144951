package site

import (
	"net/netip"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyClientsWithASpentAllowanceAreRemembered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newChecks(t.Context(), diagnosisLimits)
		for _, client := range []string{"198.51.100.1", "198.51.100.2"} {
			time.Sleep(c.clientEvery)
			if err := c.admit(netip.MustParseAddr(client)); err != nil {
				t.Fatal(err)
			}
		}
		if len(c.clients) != 1 {
			t.Errorf("%d clients are remembered, want 1", len(c.clients))
		}
	})
}

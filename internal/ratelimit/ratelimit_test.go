package ratelimit

import (
	"net/netip"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnAllowanceIsSharedByOneSubscriberAndRefills(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := New(time.Minute, 2)
		for _, client := range []string{"2001:db8::1", "2001:db8::2", "198.51.100.1", "::ffff:198.51.100.1", "198.51.100.2"} {
			limiter.Spend(netip.MustParseAddr(client))
		}
		for client, want := range map[string]bool{"2001:db8::3": true, "2001:db8:0:1::1": false, "198.51.100.1": true, "198.51.100.2": false} {
			if got := limiter.Exhausted(netip.MustParseAddr(client)); got != want {
				t.Errorf("Exhausted(%s) = %t", client, got)
			}
		}
		time.Sleep(time.Minute)
		if limiter.Exhausted(netip.MustParseAddr("198.51.100.1")) {
			t.Error("the allowance did not refill")
		}
	})
}

func TestACrowdIsBoundedAndFreesNobodyWhoKeepsTrying(t *testing.T) {
	limiter, persistent, other := New(time.Hour, 1), netip.MustParseAddr("198.51.100.1"), netip.MustParseAddr("10.0.0.0")
	limiter.Spend(persistent)
	for range maxClients + 50 {
		other = other.Next()
		if limiter.Spend(other); !limiter.Exhausted(persistent) {
			t.Fatal("the crowd has renewed a client's allowance")
		}
	}
	if n := limiter.clients.Len(); n != maxClients {
		t.Errorf("%d clients are remembered, want %d", n, maxClients)
	}
}

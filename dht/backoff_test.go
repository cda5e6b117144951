package dht

import (
	"fmt"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

func TestBackoffTriesTheDeadRarelyAndForgetsThem(t *testing.T) {
	for name, c := range map[string]struct {
		silent      bool
		least, most int // tries in four hours of a search a minute
	}{"gone": {false, 5, 7}, "silent": {true, 48, 60}} {
		b, n, now, tries := backoff{}, &node{peer: "dead"}, time.Now(), 0
		for range 240 {
			now = now.Add(time.Minute)
			if b.startSearch(now); !b[n.peer].paused() {
				tries++
				b.noteFailure(n, c.silent, now)
			}
			b[n.peer].noteName(n.id, now)
		}
		if tries < c.least || tries > c.most {
			t.Errorf("a %s node was tried %d times", name, tries)
		}
		if b[n.peer].noteName(wire.KeyID("restarted"), now); b[n.peer].paused() {
			t.Errorf("a %s node is not tried under a new DHT ID", name)
		}
		if b.startSearch(now.Add(forgetFailedAfter + time.Second)); len(b) > 0 {
			t.Errorf("a %s node that nobody names is not forgotten", name)
		}
	}
}

func TestBackoffSpreadsItsRetriesAndStarvesNoNode(t *testing.T) {
	b, now, tried := backoff{}, time.Now(), map[peer.ID]bool{}
	for i := range 10 * maxRetries {
		b.noteFailure(&node{peer: peer.ID(fmt.Sprint(i))}, false, now)
	}
	for search := range 10 {
		now = now.Add(gonePause + time.Second)
		b.startSearch(now)
		for id, f := range b {
			if !f.paused() {
				tried[id] = true
			}
		}
		if len(tried) != (search+1)*maxRetries {
			t.Fatalf("%d searches have tried %d nodes", search+1, len(tried))
		}
	}
}

package p2p

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/net/blame"
)

func newTestLink() *Link {
	return &Link{network: &Network{watch: new(blame.Watch)}, started: time.Now(), pacer: pacer{admitted: map[*reservation]time.Time{}}}
}

func TestACallWaitsForRoomInTheWindow(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(l *Link, release func())
		at        time.Duration // or zero for at once
	}{
		"until a reply is in":          {meanwhile: func(_ *Link, release func()) { release() }},
		"until the window grows":       {meanwhile: func(l *Link, _ func()) { l.noteReceived(2 * windowFloor) }},
		"until a silent peer's lapses": {meanwhile: func(*Link, func()) {}, at: lapseWhenIdle + tick/2},
	} {
		synctest.Test(t, func(t *testing.T) {
			l, started, admitted := newTestLink(), time.Now(), make(chan struct{}, 1)
			release, _ := l.Reserve(t.Context(), windowFloor)
			go func() {
				_, _ = l.Reserve(t.Context(), windowFloor)
				admitted <- struct{}{}
			}()
			if synctest.Wait(); len(admitted) > 0 {
				t.Fatal("two calls share a window that has room for one")
			}
			c.meanwhile(l, release)
			if <-admitted; time.Since(started) != c.at {
				t.Errorf("%s: it waited %s, want %s", name, time.Since(started), c.at)
			}
		})
	}
}

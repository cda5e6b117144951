package p2p

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func newTestLink() *Link {
	return &Link{started: time.Now(), pacer: pacer{admitted: map[*reservation]time.Time{}}}
}

func TestATimeOutIsExcusedByLoadOnOurOwnLink(t *testing.T) {
	for name, c := range map[string]struct {
		loadedFor       time.Duration
		before, bytes   int // in one tick before the wait, and in each of loadedFor
		delay           delay
		excused, proven bool
	}{
		"a quiet link":            {},
		"a short download":        {loadedFor: time.Second, bytes: 1000},
		"a long download":         {loadedFor: 4 * time.Second, bytes: 1000, excused: true},
		"a download that queues":  {loadedFor: 4 * time.Second, bytes: 1000, delay: queued, excused: true, proven: true},
		"a trickle":               {before: 100_000, loadedFor: 8 * time.Second, bytes: 1000},
		"a trickle that queues":   {before: 100_000, loadedFor: 8 * time.Second, bytes: 1000, delay: queued, excused: true, proven: true},
		"a little delay":          {loadedFor: 8 * time.Second, delay: queued},
		"a link that has stalled": {loadedFor: 4 * time.Second, delay: stalled, excused: true, proven: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			l := newTestLink()
			l.noteReceived(c.before)
			time.Sleep(time.Second)
			started := time.Now()
			for ; time.Since(started) < 8*time.Second; time.Sleep(tick) {
				if time.Since(started) < c.loadedFor {
					l.noteReceived(c.bytes)
					l.record(c.delay, nil, time.Now())
				}
			}
			err := l.Excuse(context.DeadlineExceeded, started)
			if errors.Is(err, ErrCongested) != c.excused || errors.Is(err, context.DeadlineExceeded) == c.excused || errors.Is(LastTry(err), ErrCongested) != c.proven {
				t.Errorf("%s gives %v, and on the last try %v", name, err, LastTry(err))
			}
		})
	}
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

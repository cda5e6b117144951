package p2p

import (
	"context"
	"time"
)

// The window is how many bytes of replies may be awaited at once: what has arrived within a span of time, or a
// floor to start from. So it grows until the link is full, and a reply then takes about that span at any speed.
const (
	windowSpan  = 2 * time.Second
	windowFloor = 256 << 10
	// These apply while the link delays other traffic, the floor for lowFloorFor after that as well.
	// They still claim a share of a link that someone else fills.
	shortWindowSpan = time.Second
	lowWindowFloor  = 64 << 10
	// This applies for as long after the link has cost a call its answer.
	lowestWindowFloor = 16 << 10
	lowFloorFor       = 2 * time.Minute
	// lateFor is how long the link counts as delaying others once the controls have found so.
	lateFor = 2 * time.Second
)

// A peer that is silent uses none of the link. Its reservation lapses after the first of these times if nothing
// at all is arriving, and after the second in any case, unless the link is late.
const (
	lapseWhenIdle = 500 * time.Millisecond
	lapseAnyway   = 3 * time.Second
)

// pacer is the part of a Link that gives calls their turn. The Link's lock guards it.
type pacer struct {
	queue    []*reservation
	admitted map[*reservation]time.Time
	awaited  int  // the bytes of admitted
	ticking  bool // whether a call of lapse is due
	// lostAt is when the link last cost a call its answer.
	lostAt time.Time
}

type reservation struct {
	bytes     int
	turn      chan struct{} // closed when it comes
	abandoned bool
}

// Window returns how many bytes of replies may be awaited at once.
func (l *Link) Window() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.window()
}

func (l *Link) window() int {
	span, floor := windowSpan, windowFloor
	sinceLate := time.Since(l.network.watch.LastLate())
	if sinceLate < lateFor {
		span = shortWindowSpan
	}
	switch {
	case time.Since(l.lostAt) < lowFloorFor:
		floor = lowestWindowFloor
	case sinceLate < lowFloorFor:
		floor = lowWindowFloor
	}
	return max(l.receivedWithin(span), floor)
}

// NoteLoss makes calls start more gently for a while, after the link has cost one its answer.
func (l *Link) NoteLoss() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lostAt = time.Now()
}

// Reserve waits, in turn, until the link has room for a reply of about this size. Its error is ctx's.
func (l *Link) Reserve(ctx context.Context, bytes int) (release func(), err error) {
	r := &reservation{bytes: bytes, turn: make(chan struct{})}
	release = func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		r.abandoned = true
		l.free(r)
		l.admit()
	}
	l.mu.Lock()
	l.queue = append(l.queue, r)
	l.admit()
	l.mu.Unlock()
	select {
	case <-r.turn:
		return release, nil
	case <-ctx.Done():
		release()
		return nil, ctx.Err()
	}
}

func (l *Link) free(r *reservation) {
	if _, ok := l.admitted[r]; ok {
		delete(l.admitted, r)
		l.awaited -= r.bytes
	}
}

// admit gives their turn to the reservations that fit. One that is larger than the window goes alone.
func (l *Link) admit() {
	if len(l.queue) == 0 {
		return
	}
	for window := l.window(); len(l.queue) > 0; l.queue = l.queue[1:] {
		r := l.queue[0]
		if r.abandoned {
			continue
		}
		if l.awaited > 0 && l.awaited+r.bytes > window {
			if !l.ticking {
				l.ticking = true
				time.AfterFunc(tick/2, l.lapse)
			}
			return
		}
		l.admitted[r], l.awaited = time.Now(), l.awaited+r.bytes
		close(r.turn)
	}
	l.queue = nil
}

func (l *Link) lapse() {
	l.mu.Lock()
	defer l.mu.Unlock()
	limit := lapseAnyway
	if l.receivedWithin(tick) == 0 {
		limit = lapseWhenIdle
	}
	late := time.Since(l.network.watch.LastLate()) < lateFor
	for r, since := range l.admitted {
		if !late && time.Since(since) > limit {
			l.free(r)
		}
	}
	l.ticking = false
	l.admit()
}

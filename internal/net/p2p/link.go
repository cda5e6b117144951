package p2p

import (
	"context"
	"sync"
	"time"
)

const (
	// tick is the grain of a Link's history, which is as long as the longest span of the window.
	tick         = 250 * time.Millisecond
	historyTicks = int64(windowSpan/tick) + 1
	// smallRead is the size in bytes under which a read is taken for a keep-alive or a short answer, and not for a download.
	smallRead = 256
)

// Link is the monitor's own connection to the internet, as one Network sees it.
// It counts what arrives (this file), and paces calls to that (link_pace.go).
type Link struct {
	network *Network
	started time.Time

	mu      sync.Mutex
	history [historyTicks]moment // a ring, by tick
	load    Load
	pacer
}

// moment is one tick of the history.
type moment struct {
	tick     int64
	received int // bytes of replies and handshakes
}

// Load is how long replies or handshakes have been arriving, and their bytes.
type Load struct {
	Downloading time.Duration
	Received    int64
}

// Link returns the state of the monitor's own link.
func (n *Network) Link() *Link { return &n.link }

func (l *Link) now() int64 { return int64(time.Since(l.started) / tick) }

func (l *Link) noteReceived(bytes int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.now()
	m := &l.history[now%historyTicks]
	if m.tick != now || m.received == 0 {
		*m = moment{tick: now}
		l.load.Downloading += tick
	}
	m.received += bytes
	l.load.Received += int64(bytes)
	l.admit()
}

// LoadSince returns what has been added to an earlier result. The zero Load stands for the Link's start.
func (l *Link) LoadSince(earlier Load) Load {
	l.mu.Lock()
	defer l.mu.Unlock()
	return Load{l.load.Downloading - earlier.Downloading, l.load.Received - earlier.Received}
}

// AwaitQuiet returns once nothing is being downloaded or waits to be, or with ctx's error.
func (l *Link) AwaitQuiet(ctx context.Context) error {
	for l.Busy() {
		select {
		case <-time.After(tick):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Busy reports whether replies have just arrived, or calls wait for their turn.
func (l *Link) Busy() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.queue) > 0 || l.receivedWithin(tick) > 0
}

// receivedWithin needs the lock held.
func (l *Link) receivedWithin(span time.Duration) (bytes int) {
	oldest := l.now() - int64(span/tick)
	for _, m := range l.history {
		if m.tick >= oldest {
			bytes += m.received
		}
	}
	return bytes
}

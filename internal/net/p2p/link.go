package p2p

import (
	"context"
	"sync"
	"time"
)

const (
	// tick is the grain of a Link's history, and historyTicks its length: ten minutes.
	tick         = 250 * time.Millisecond
	historyTicks = 2400
	// smallRead is the size in bytes under which a read is taken for a keep-alive or a short answer, and not for a download.
	smallRead = 256
	// A download is a trickle if the link has carried trickleShare times as much in a tick, since peakSpan before the wait.
	trickleShare = 4
	peakSpan     = 10 * time.Second
)

// Link is the monitor's own connection to the internet, as one Network sees it. It keeps a history of how loaded
// the link was (this file), measures its delay (link_delay.go), and paces calls to it (link_pace.go).
type Link struct {
	network *Network
	started time.Time

	mu      sync.Mutex
	history [historyTicks]moment // a ring, by tick
	delayMeter
	pacer
}

// moment is one tick of the history.
type moment struct {
	tick     int64
	received int // bytes of replies and handshakes
	delay    delay
	heldBack bool // a call was waiting for its turn
}

// Link returns the state of the monitor's own link.
func (n *Network) Link() *Link { return &n.link }

func (l *Link) tickAt(t time.Time) int64 { return int64(max(t.Sub(l.started), 0) / tick) }

// moment needs the lock held, and a tick that the history covers.
func (l *Link) moment(at int64) *moment {
	m := &l.history[at%historyTicks]
	if m.tick != at {
		*m = moment{tick: at}
	}
	return m
}

// eachMoment calls visit for the ticks from since to now. It needs the lock held.
func (l *Link) eachMoment(since time.Time, visit func(*moment)) {
	now := l.tickAt(time.Now())
	for at := max(l.tickAt(since), now-historyTicks+1); at <= now; at++ {
		visit(l.moment(at))
	}
}

func (l *Link) noteReceived(bytes int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.moment(l.tickAt(time.Now())).received += bytes
	l.admit()
}

// Load says for how much of a span of time the link was in each state.
type Load struct {
	Span time.Duration
	// Downloading is the time in which replies or handshakes were arriving, and Received is their bytes.
	Downloading time.Duration
	Received    int64
	// Limiting is the time in which the link, or the machine, set the pace of our calls.
	Limiting time.Duration

	suspect   time.Duration // enough to lose a sound peer's answer, for all we know
	saturated time.Duration // so, with other peers' late answers as proof
}

// Load describes the time from since to now.
func (l *Link) Load(since time.Time) Load {
	l.mu.Lock()
	defer l.mu.Unlock()
	var load Load
	add := func(total *time.Duration, holds bool) {
		if holds {
			*total += tick
		}
	}
	peak := 0
	l.eachMoment(since.Add(-peakSpan), func(m *moment) { peak = max(peak, m.received) })
	l.eachMoment(since, func(m *moment) {
		downloading := m.received > 0
		// Dials and lookups for silent peers keep up a trickle, which must not excuse those peers' own time-outs.
		filling := downloading && trickleShare*m.received > peak
		saturated := m.delay == stalled || (downloading && m.delay == queued)
		load.Span, load.Received = load.Span+tick, load.Received+int64(m.received)
		add(&load.Downloading, downloading)
		add(&load.Limiting, saturated || (filling && m.heldBack))
		add(&load.suspect, filling || saturated)
		add(&load.saturated, saturated)
	})
	return load
}

// much reports whether part is enough of the span to spoil a wait that lasted so long.
func (load Load) much(part time.Duration) bool { return 4*part > load.Span }

// Excuse returns a *CongestedError in place of err if our own link may be why a peer has not answered since then.
func (l *Link) Excuse(err error, since time.Time) error {
	load := l.Load(since)
	if !load.much(load.suspect) {
		return err
	}
	return &CongestedError{Cause: err, Proven: load.much(load.saturated)}
}

// NoteLoss makes calls start more gently for a while, after the link has cost one its answer.
func (l *Link) NoteLoss() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lostAt = time.Now()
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
	l.eachMoment(time.Now().Add(-span), func(m *moment) { bytes += m.received })
	return bytes
}

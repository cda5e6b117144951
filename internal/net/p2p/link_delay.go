package p2p

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/multiformats/go-multistream"

	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
)

const (
	// measureEvery is the pause between two measurements. The first comes after it, so a quick crawl makes none.
	measureEvery = 2 * tick
	// By how much a round trip must exceed the connection's best for the link to count as queued, and as stalled.
	queuedAfter  = 150 * time.Millisecond
	stalledAfter = time.Second
	// secondOpinions is how many more peers are asked when the first is late.
	secondOpinions = 4
)

// delay is how late the promptest of several peers answers. One late peer is that peer's trouble, and all of them are ours.
type delay int8

const (
	prompt delay = iota
	queued
	stalled
)

// delayMeter is the part of a Link that measures its delay. The Link's lock guards it.
type delayMeter struct {
	waits int           // open streams and dials
	wake  chan struct{} // signals that waits has left zero
	// witness is the connection that answered promptly last time, and is asked first.
	witness *Conn
	// latest is prompt while nothing is measured. delayedAt is when it last was anything else.
	latest    delay
	delayedAt time.Time
}

// beginWait has the link measured until end is called.
func (l *Link) beginWait() (end func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waits++
	select {
	case l.wake <- struct{}{}:
	default:
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.waits--
	}
}

// measureWhileWaiting runs until ctx ends.
func (l *Link) measureWhileWaiting(ctx context.Context) {
	for {
		select {
		case <-l.wake:
		case <-ctx.Done():
			return
		}
		for {
			select {
			case <-time.After(measureEvery):
			case <-ctx.Done():
				return
			}
			l.mu.Lock()
			idle := l.waits == 0
			if idle {
				l.latest = prompt
			}
			l.mu.Unlock()
			if idle {
				break
			}
			l.measure(ctx)
		}
	}
}

// measure finds the link's delay, and enters it in the history.
func (l *Link) measure(ctx context.Context) {
	started, witnesses := time.Now(), l.witnesses()
	if len(witnesses) < 2 { // a single peer's delay may be its own
		l.record(prompt, nil, started)
		return
	}
	found, witness := promptest(ctx, witnesses)
	if ctx.Err() == nil {
		l.record(found, witness, started)
	}
}

// Works reports whether some connected peer answers right now.
func (l *Link) Works(ctx context.Context) bool {
	found, _ := promptest(ctx, l.witnesses())
	return found != stalled
}

func (l *Link) record(found delay, witness *Conn, started time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.latest, l.witness = found, witness
	if found != prompt {
		l.delayedAt = time.Now()
	}
	l.eachMoment(started.Add(-measureEvery), func(m *moment) { m.delay = max(m.delay, found) })
}

// witnesses returns direct connections to distinct peers. Retired ones count: congestion retires many.
func (l *Link) witnesses() []*Conn {
	var conns []*Conn
	l.mu.Lock()
	first := l.witness
	l.mu.Unlock()
	if first != nil && !first.link.IsClosed() {
		conns = append(conns, first)
	}
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	for _, conn := range l.network.pool {
		if len(conns) > secondOpinions {
			break
		}
		if (first == nil || conn.Peer != first.Peer) && !peeraddr.IsRelayed(conn.Addr) && !conn.link.IsClosed() {
			conns = append(conns, conn)
		}
	}
	return conns
}

// promptest asks the first connection, and the others if that one is late. It returns the best outcome, and whose it was.
func promptest(ctx context.Context, conns []*Conn) (delay, *Conn) {
	type outcome struct {
		delay delay
		conn  *Conn
	}
	var echoes sync.WaitGroup
	defer echoes.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outcomes := make(chan outcome, len(conns))
	for i, conn := range conns {
		echoes.Go(func() {
			if i > 0 {
				select {
				case <-time.After(conns[0].bestRoundTrip() + queuedAfter):
				case <-ctx.Done():
				}
			}
			outcomes <- outcome{conn.echo(ctx), conn}
		})
	}
	best := outcome{delay: stalled}
	for range conns {
		if o := <-outcomes; o.delay < best.delay {
			best = o
		}
		if best.delay == prompt {
			break
		}
	}
	return best.delay, best.conn
}

func (c *Conn) bestRoundTrip() time.Duration { return time.Duration(c.roundTrip.Load()) }

// echo times one round trip to the peer's libp2p daemon, which answers however busy its Python process is.
// Proposing a protocol is enough for that, and a refusal is an answer too.
func (c *Conn) echo(ctx context.Context) delay {
	started, best := time.Now(), c.bestRoundTrip()
	ctx, cancel := context.WithTimeout(ctx, best+stalledAfter)
	defer cancel()
	if ctx.Err() != nil {
		return stalled
	}
	muxed, err := c.link.OpenStream(ctx)
	if err != nil {
		return stalled
	}
	c.traffic.calls.Add(1)
	s := &stream{MuxedStream: muxed}
	err = markUnsupported(s.during(ctx, func() error { return multistream.SelectProtoOrFail("/ipfs/ping/1.0.0", muxed) }))
	took := time.Since(started)
	if err != nil && !errors.Is(err, ErrUnsupported) {
		_ = muxed.Reset()
		return stalled
	}
	_ = muxed.Close() // we have the answer
	if c.roundTrip.Store(int64(min(best, took))); took > best+queuedAfter {
		return queued
	}
	return prompt
}

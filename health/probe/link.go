package probe

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
)

const (
	// stepBytes is about what one token of a large model takes in each direction.
	stepBytes = 8 << 10
	// How many echoes of a few bytes are timed, and how many of stepBytes after one that warms the connection up.
	smallEchoes = 3
	stepEchoes  = 5
	// freshDials is how many connections are opened to a peer that sends no echo.
	freshDials = 3
	// longestQueue is the most that our own link can delay a step without the controls being late.
	longestQueue = time.Second
)

// LinkMeter measures links.
type LinkMeter struct {
	Network *p2p.Network
	// Reference returns a direct connection to a peer other than the given one, or nil.
	Reference func(context.Context, peer.ID) *p2p.Conn
}

// Measure times the path to a peer over conn, which may be nil, and by fresh dials of addr if that stays silent.
// It takes up to patience, and half as long again to confirm that the path is slow. The result is empty if our own link may be the slow one.
func (m LinkMeter) Measure(ctx context.Context, id peer.ID, conn *p2p.Conn, addr ma.Multiaddr, patience time.Duration) seen.Link {
	wait := m.Network.Begin(id)
	defer wait.End()
	link := m.measure(ctx, id, conn, addr, patience)
	if !link.Slow() {
		return link
	}
	if ctx.Err() != nil || wait.Trouble() != "" {
		return seen.Link{}
	}
	patience = max(patience/4, 2*time.Second)
	ours := m.measureReference(ctx, id, patience)
	if ours.Slow() {
		return seen.Link{}
	}
	// Our own traffic can have filled our link for a moment, and have ended before the comparison. So a short delay must repeat.
	if conn != nil && max(link.RoundTrip, link.Step) < longestQueue {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if again := timeEchoes(ctx, conn, func() {}); again.Step > 0 && !again.Slow() {
			return again
		}
	}
	link.Compared = ours.Measured()
	return link
}

// measureReference times the path to a peer other than this one. The result is empty if there is none.
func (m LinkMeter) measureReference(ctx context.Context, id peer.ID, patience time.Duration) seen.Link {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	reference := m.Reference(ctx, id)
	if reference == nil {
		return seen.Link{}
	}
	return timeEchoes(ctx, reference, func() {})
}

func (m LinkMeter) measure(ctx context.Context, id peer.ID, conn *p2p.Conn, addr ma.Multiaddr, patience time.Duration) seen.Link {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	echoed, heard := context.WithCancel(ctx)
	var (
		dials    sync.WaitGroup
		attempts [freshDials]p2p.Attempt
		link     seen.Link
	)
	for i := range attempts {
		dials.Go(func() {
			if conn != nil {
				select {
				case <-time.After(patience / 8):
				case <-echoed.Done():
					return
				}
			}
			attempts[i] = m.Network.Dial(echoed, id, p2p.Address{Multiaddr: addr, Trusted: !peeraddr.IsRelayed(addr)})[0]
		})
	}
	if conn != nil {
		link = timeEchoes(ctx, conn, heard)
	}
	dials.Wait()
	heard()
	for _, a := range attempts {
		if a.Conn != nil {
			if !link.Measured() && ctx.Err() == nil {
				link = timeEchoes(ctx, a.Conn, heard)
			}
			a.Conn.Close()
		}
	}
	opened := func(a p2p.Attempt) bool { return a.Stage == p2p.Handshaking }
	if !link.Measured() && !peeraddr.IsRelayed(addr) && slices.ContainsFunc(attempts[:], opened) {
		for _, a := range attempts {
			link.Connect = max(link.Connect, a.Connect)
		}
	}
	return link
}

// timeEchoes calls heard at the first answer.
func timeEchoes(ctx context.Context, conn *p2p.Conn, heard func()) seen.Link {
	var (
		link  seen.Link
		steps []time.Duration
	)
	started := time.Now()
	_ = conn.Echoes(ctx, func(echo p2p.Echo) error { // what was timed before a failure still counts
		if negotiated := time.Since(started); negotiated >= seen.SlowRoundTrip { // a round trip too, and perhaps the only one that ends in time
			heard()
			link.RoundTrip = negotiated
		}
		for range smallEchoes {
			took, err := echo(0)
			if err != nil {
				return err
			}
			heard()
			if link.RoundTrip = min(cmp.Or(link.RoundTrip, took), took); link.RoundTrip >= 4*seen.SlowRoundTrip {
				return nil // it needs no more load from us
			}
		}
		for i := 0; i <= stepEchoes && !link.Slow(); i++ {
			took, err := echo(stepBytes)
			if err != nil && ctx.Err() == nil {
				return err
			}
			if err != nil { // it counts only if it, and not the distance, used the time up
				if took > time.Since(started)/2 {
					link.Step = took
				}
				return err
			}
			if i > 0 {
				steps = append(steps, took)
			}
			if slices.Sort(steps); len(steps) > 1 {
				link.Step = steps[len(steps)-2]
			}
		}
		return nil
	})
	return link
}

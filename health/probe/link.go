package probe

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
)

const (
	// stepBytes is about what one token of a large model takes in each direction.
	stepBytes = 8 << 10
	// How many echoes of a few bytes are timed, and how many of stepBytes after one that warms the connection up.
	smallEchoes = 3
	stepEchoes  = 5
	// slowRoundTrip is more than any distance on Earth explains.
	slowRoundTrip = 500 * time.Millisecond
	// slowStep is what one lost packet costs at least, and what stepBytes take at about 1 Mbit/s.
	slowStep = 200 * time.Millisecond
	// freshDials is how many connections are opened to a peer that sends no echo.
	freshDials = 3
)

// Link is a measurement of the path to a peer. Its kernel and its libp2p daemon give the answers,
// so a hung server process has a fast Link. A time is zero if it was not measured.
type Link struct {
	// RoundTrip is the best time of a few bytes.
	RoundTrip time.Duration `json:"round_trip_ns,omitempty"`
	// Step is the second worst time of 8 KiB there and back. One that did not end counts with the time that it had taken.
	Step time.Duration `json:"step_ns,omitempty"`
	// Connect is the worst time to open a TCP connection, measured only if no echo came and some connection opened.
	Connect time.Duration `json:"connect_ns,omitempty"`
	// Compared means that another peer's link was fast just afterwards, so that a slow path is slow at this peer's end.
	Compared bool `json:"compared,omitempty"`
}

// Measured reports whether the peer answered at all.
func (l Link) Measured() bool { return l.RoundTrip+l.Connect > 0 }

// Slow reports whether the path is slow, lossy or saturated.
func (l Link) Slow() bool { return max(l.RoundTrip, l.Connect) >= slowRoundTrip || l.slowFor(l.Step) }

// Explains reports whether the path is slow enough to be why a call got no answer within the time-out.
func (l Link) Explains(timeout time.Duration) bool {
	return l.Slow() && (l.Step == 0 || l.Step >= timeout/8)
}

func (l Link) slowFor(step time.Duration) bool { return step > l.RoundTrip*3/2+slowStep }

// Describe gives the figures in a clause.
func (l Link) Describe() string {
	switch {
	case l.RoundTrip == 0:
		return fmt.Sprintf("a connection takes up to %s to open", roughly(l.Connect))
	case l.Step == 0:
		return fmt.Sprintf("a round trip takes %s", roughly(l.RoundTrip))
	default:
		return fmt.Sprintf("a round trip takes %s, and one token's worth of data %s", roughly(l.RoundTrip), roughly(l.Step))
	}
}

func roughly(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%d ms", max(d.Milliseconds(), 1))
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

// Finding describes a Slow link.
func (l Link) Finding() finding.Finding {
	whose := "Its link"
	if !l.Compared {
		whose = "Its link, or that of the checking machine,"
	}
	return finding.New(finding.LinkSlow, "%s is slow, lossy or saturated: %s.", whose, l.Describe())
}

// LinkMeter measures links. It serves this module's crawl, and is not part of the Go API.
type LinkMeter struct {
	Network *p2p.Network
	// Reference returns a direct connection to a peer other than the given one, or nil.
	Reference func(context.Context, peer.ID) *p2p.Conn
}

// Measure times the path to a peer over conn, which may be nil, and by fresh dials of addr if that stays silent.
// It takes up to patience, and a quarter more for the comparison. The result is empty if our own link may be the slow one.
func (m LinkMeter) Measure(ctx context.Context, id peer.ID, conn *p2p.Conn, addr ma.Multiaddr, patience time.Duration) Link {
	started := time.Now()
	link := m.measure(ctx, id, conn, addr, patience)
	if !link.Slow() {
		return link
	}
	if load := m.Network.Link().Load(started); ctx.Err() != nil || 4*load.Limiting > load.Span {
		return Link{}
	}
	ctx, cancel := context.WithTimeout(ctx, max(patience/4, 2*time.Second))
	defer cancel()
	if reference := m.Reference(ctx, id); reference != nil {
		ours := timeEchoes(ctx, reference, func() {})
		if link.Compared = ours.Measured(); ours.Slow() {
			return Link{}
		}
	}
	return link
}

func (m LinkMeter) measure(ctx context.Context, id peer.ID, conn *p2p.Conn, addr ma.Multiaddr, patience time.Duration) Link {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	echoed, heard := context.WithCancel(ctx)
	var (
		dials    sync.WaitGroup
		attempts [freshDials]p2p.Attempt
		link     Link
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
func timeEchoes(ctx context.Context, conn *p2p.Conn, heard func()) Link {
	var (
		link  Link
		steps []time.Duration
	)
	started := time.Now()
	_ = conn.Echoes(ctx, func(echo p2p.Echo) error { // what was timed before a failure still counts
		if negotiated := time.Since(started); negotiated >= slowRoundTrip { // a round trip too, and perhaps the only one that ends in time
			heard()
			link.RoundTrip = negotiated
		}
		for range smallEchoes {
			took, err := echo(0)
			if err != nil {
				return err
			}
			heard()
			if link.RoundTrip = min(cmp.Or(link.RoundTrip, took), took); link.RoundTrip >= 4*slowRoundTrip {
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

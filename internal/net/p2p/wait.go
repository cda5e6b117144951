package p2p

import (
	"context"
	"errors"
	"net/netip"
	"strconv"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
	"github.com/multiformats/go-multistream"

	"github.com/swarmvitals/swarmvitals/internal/net/blame"
	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
)

// queuedBy is how late a control may be while we download. Our own queue can starve one call and spare the rest.
const queuedBy = 150 * time.Millisecond

// Wait applies the rule of package blame to the time in which a peer's answers are awaited.
type Wait struct {
	wait    *blame.Wait
	network *Network
	peer    peer.ID
}

// Begin starts a wait for a peer, or with an empty ID for many. The caller calls End.
func (n *Network) Begin(id peer.ID) Wait { return Wait{n.watch.Begin(string(id)), n, id} }

// End lets the controls rest, unless others wait.
func (w Wait) End() { w.wait.End() }

// Trouble returns our own trouble if it has spoiled the wait so far, so that neither silence nor lateness counts.
// Ask only about a result that would count against the peer, since the Network notes the answer.
func (w Wait) Trouble() blame.Trouble {
	trouble := w.wait.Trouble(w.addr())
	if trouble != "" {
		w.network.spoiled.Store(&spoiling{trouble, time.Now()})
	}
	return trouble
}

type spoiling struct {
	trouble blame.Trouble
	at      time.Time
}

// SpoiledSince returns the last trouble that a Wait's Trouble has given, unless that was before since.
func (n *Network) SpoiledSince(since time.Time) blame.Trouble {
	if last := n.spoiled.Load(); last != nil && last.at.After(since) {
		return last.trouble
	}
	return ""
}

// Lost returns how much of the wait so far our own trouble has taken, and which trouble mostly.
func (w Wait) Lost() (time.Duration, blame.Trouble) { return w.wait.Lost(w.addr()) }

// Excuse returns a *blame.Excused in place of the failure of a dial or a call, if our own trouble may have caused it.
func (w Wait) Excuse(ctx context.Context, err error) error {
	if err == nil || isAnswer(err) {
		return err
	}
	silent := map[peeraddr.Class]Attempt{} // one of each distance is enough
	if dialErr, ok := errors.AsType[*DialError](err); ok {
		for _, a := range dialErr.Attempts {
			if !a.refused() && !errors.Is(a.Err, ErrNotAllowed) && !errors.Is(a.Err, ErrNoTransport) {
				silent[peeraddr.Classify(a.Addr)] = a
			}
		}
	}
	if len(silent) == 0 { // even a refusal can hide a silence: that of the lookup which would have found a better address
		return w.wait.Excuse(ctx, w.addr(), err)
	}
	for _, a := range silent {
		if trouble := blame.TroubleOf(w.wait.Excuse(ctx, addrPort(a.Addr).Addr(), a.Err)); trouble != "" {
			return &blame.Excused{Trouble: trouble, Cause: err}
		}
	}
	return err
}

// addr is zero if the peer is not connected.
func (w Wait) addr() netip.Addr {
	if conn := w.network.LastConn(w.peer); conn != nil {
		return addrPort(conn.Addr).Addr()
	}
	return netip.Addr{}
}

// addrPort returns where the packets for addr go, which for a circuit is its relay. It is zero for a name.
func addrPort(addr ma.Multiaddr) netip.AddrPort {
	ip, _ := manet.ToIP(addr) // nil gives the zero value
	host, _ := netip.AddrFromSlice(ip)
	_, digits := peeraddr.Port(addr)
	port, _ := strconv.ParseUint(digits, 10, 16)
	return netip.AddrPortFrom(host.Unmap(), uint16(port))
}

// noteAnswer offers the peer as a control.
func (c *Conn) noteAnswer() {
	c.answered.Store(int64(time.Since(c.opened)))
	if !c.network.guest && !peeraddr.IsRelayed(c.Addr) {
		c.network.watch.Heard(blame.Control{Name: string(c.Peer), Addr: addrPort(c.Addr), RoundTrip: c.bestRoundTrip(), Echo: c.echo})
	}
}

// Lasts reports whether the connection was open at some time, and has answered a call since another.
func (c *Conn) Lasts(openAt, answeredSince time.Time) bool {
	return c.opened.Before(openAt) && c.opened.Add(time.Duration(c.answered.Load())).After(answeredSince)
}

func (c *Conn) bestRoundTrip() time.Duration { return time.Duration(c.roundTrip.Load()) }

// echo makes one round trip to the peer's libp2p daemon, which answers however busy its Python process is.
// Proposing a protocol is enough for that, and a refusal is an answer too.
func (c *Conn) echo(ctx context.Context) error {
	started, best := time.Now(), c.bestRoundTrip()
	muxed, err := c.link.OpenStream(ctx)
	if err != nil {
		return err
	}
	c.traffic.calls.Add(1)
	s := &stream{MuxedStream: muxed}
	err = markUnsupported(s.during(ctx, func() error { return multistream.SelectProtoOrFail(pingProtocol, muxed) }))
	took := time.Since(started)
	if err != nil && !errors.Is(err, ErrUnsupported) {
		_ = muxed.Reset()
		return err
	}
	_ = muxed.Close() // we have the answer
	c.roundTrip.Store(int64(min(best, took)))
	if took > best+queuedBy && c.network.link.Busy() {
		return context.DeadlineExceeded
	}
	return nil
}

package simswarm

import (
	"context"
	"net"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/transport"
	manet "github.com/multiformats/go-multiaddr/net"
)

// freezingUpgrader puts every TCP connection of a node under SetSilent, below the handshake.
type freezingUpgrader struct {
	transport.Upgrader
	p *process
}

func (u freezingUpgrader) GateMaListener(l manet.Listener) transport.GatedMaListener {
	if shared := u.p.node.swarm.options.SharedPort; shared != nil {
		_ = l.Close() // the transport has only just opened it
		l = shared.listen(u.p.node)
	}
	return u.Upgrader.GateMaListener(freezingListener{l, u.p})
}

func (u freezingUpgrader) UpgradeGatedMaListener(t transport.Transport, l transport.GatedMaListener) transport.Listener {
	return quietListener{u.Upgrader.UpgradeGatedMaListener(t, l), u.p}
}

// quietListener keeps libp2p from logging an error when a node stops between two calls of Accept.
type quietListener struct {
	transport.Listener
	p *process
}

func (l quietListener) Accept() (transport.CapableConn, error) {
	c, err := l.Listener.Accept()
	if err != nil && l.p.ctx.Err() != nil {
		err = transport.ErrListenerClosed
	}
	return c, err
}

func (u freezingUpgrader) Upgrade(ctx context.Context, t transport.Transport, c manet.Conn, dir network.Direction,
	remote peer.ID, scope network.ConnManagementScope,
) (transport.CapableConn, error) {
	return u.Upgrader.Upgrade(ctx, t, u.p.freezable(c), dir, remote, scope)
}

type freezingListener struct {
	manet.Listener
	p *process
}

func (l freezingListener) Accept() (manet.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return l.p.freezable(c), nil
}

type freezingConn struct {
	manet.Conn
	node   *Node
	ctx    context.Context // ends at Close
	cancel context.CancelFunc
}

func (p *process) freezable(c manet.Conn) manet.Conn {
	ctx, cancel := context.WithCancel(p.ctx)
	return &freezingConn{c, p.node, ctx, cancel}
}

func (c *freezingConn) thaw() error {
	if ended := c.node.silence.Load(); ended != nil {
		select {
		case <-*ended:
		case <-c.ctx.Done():
			return net.ErrClosed
		}
	}
	return nil
}

func (c *freezingConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	if err := c.thaw(); err != nil {
		return 0, err
	}
	return n, err
}

func (c *freezingConn) Write(b []byte) (int, error) {
	if err := c.thaw(); err != nil {
		return 0, err
	}
	if limiter := c.node.swarm.bandwidth.Load(); limiter != nil {
		return c.writeThrottled(b, limiter)
	}
	return c.Conn.Write(b)
}

func (c *freezingConn) Close() error {
	c.cancel()
	return c.Conn.Close()
}

// SetKeepAlive and SetKeepAlivePeriod keep the TCP transport from logging that a wrapped connection lacks them.
func (c *freezingConn) SetKeepAlive(bool) error                { return nil }
func (c *freezingConn) SetKeepAlivePeriod(time.Duration) error { return nil }

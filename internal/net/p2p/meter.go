package p2p

import (
	"time"

	manet "github.com/multiformats/go-multiaddr/net"
)

// meteredConn tells its Conn of bytes as they arrive. Above it, they would appear only a whole TLS record at a time.
type meteredConn struct {
	manet.Conn
	owner *Conn
}

func (m meteredConn) Read(p []byte) (int, error) {
	n, err := m.Conn.Read(p)
	m.owner.noteReceived(n)
	return n, err
}

// noteReceived counts bytes towards the Link's load, if they can be part of a reply or of the handshake.
func (c *Conn) noteReceived(bytes int) {
	if bytes >= smallRead && c.awaited.Load() > 0 {
		c.lastReceived.Store(int64(time.Since(c.network.link.started)))
		c.network.link.noteReceived(bytes)
	}
}

// Receiving reports whether part of a reply has arrived within the last second.
func (c *Conn) Receiving() bool {
	return time.Since(c.network.link.started)-time.Duration(c.lastReceived.Load()) < time.Second
}

package simswarm

import (
	"slices"

	"golang.org/x/time/rate"
)

const packetSize = 1400

// SetBandwidth limits what all nodes send together, in bits a second, as the narrow link of their one visitor would.
// Connections take turns by the packet and nothing is lost, as behind a router with fair queueing. Zero lifts the limit.
func (s *Swarm) SetBandwidth(bitsPerSecond float64) {
	if bitsPerSecond == 0 {
		s.bandwidth.Store(nil)
		return
	}
	s.bandwidth.Store(rate.NewLimiter(rate.Limit(bitsPerSecond/8), 8*packetSize))
}

func (c *freezingConn) writeThrottled(b []byte, limiter *rate.Limiter) (written int, err error) {
	for packet := range slices.Chunk(b, packetSize) {
		if err := limiter.WaitN(c.ctx, len(packet)); err != nil {
			return written, err
		}
		n, err := c.Conn.Write(packet)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

// DropConnections closes the node's connections while it goes on running, as a router that restarts does.
func (n *Node) DropConnections() {
	if p := n.process(); p != nil {
		for _, conn := range p.host.Network().Conns() {
			_ = conn.Close() // it may have ended already
		}
	}
}

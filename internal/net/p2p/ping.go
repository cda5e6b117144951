package p2p

import (
	"context"
	"io"
	"time"
)

const pingProtocol = "/ipfs/ping/1.0.0"

// pingSize is the unit in which libp2p's ping protocol sends bytes back.
const pingSize = 32

// Echo times the trip of about so many bytes to the peer and back. If it fails, the time is how long it waited.
type Echo func(bytes int) (time.Duration, error)

// Echoes lets measure have bytes sent back by the peer's libp2p daemon, which answers even when its Python process hangs.
func (c *Conn) Echoes(ctx context.Context, measure func(Echo) error) error {
	return c.converse(ctx, pingProtocol, func(s *stream) error {
		return measure(func(bytes int) (time.Duration, error) {
			data, started := make([]byte, max(bytes/pingSize, 1)*pingSize), time.Now()
			_, err := s.Write(data)
			if err == nil {
				_, err = io.ReadFull(s, data)
			}
			return time.Since(started), err
		})
	})
}

package fleet

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/net/blame"
)

// way is the network between the monitor and one backend. Each host that answers is a control for the others.
type way struct {
	controls *blame.Watch
	host     string
	dialled  atomic.Pointer[netip.Addr]
}

// addr is where the host was last dialled, and zero if it never was.
func (w *way) addr() netip.Addr {
	if addr := w.dialled.Load(); addr != nil {
		return *addr
	}
	addr, _ := netip.ParseAddr(w.host) // a name is not known yet
	return addr
}

func (w *way) dial(ctx context.Context, network, address string) (net.Conn, error) {
	started := time.Now()
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	var remote net.Addr
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		remote = failed.Addr
	} else if err == nil {
		remote = conn.RemoteAddr()
	}
	if tcp, ok := remote.(*net.TCPAddr); ok {
		w.dialled.Store(new(tcp.AddrPort().Addr()))
		if err == nil {
			w.controls.Heard(blame.Control{Name: w.host, Addr: tcp.AddrPort(), RoundTrip: time.Since(started)})
		}
	}
	return conn, err
}

package simswarm

import (
	"net"
	"net/netip"
	"sync"

	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

// SharedPort puts all nodes behind one listener, each at an IP address of its own. That saves a descriptor a node,
// and lets a swarm live in a network namespace. A stopped node's connections are then closed, not refused.
type SharedPort struct {
	listener net.Listener

	mu    sync.Mutex
	next  netip.Addr
	addrs map[*Node]netip.Addr
	nodes map[netip.Addr]*nodeListener
}

// NewSharedPort serves a listener until that is closed. It must get the connections for first and the addresses after it.
func NewSharedPort(listener net.Listener, first netip.Addr) *SharedPort {
	s := &SharedPort{listener: listener, next: first, addrs: map[*Node]netip.Addr{}, nodes: map[netip.Addr]*nodeListener{}}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go s.hand(conn)
		}
	}()
	return s
}

func (s *SharedPort) hand(conn net.Conn) {
	s.mu.Lock()
	to := s.nodes[conn.LocalAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()]
	s.mu.Unlock()
	if wrapped, err := manet.WrapNetConn(conn); err == nil && to != nil {
		select {
		case to.conns <- wrapped:
			return
		case <-to.closed:
		}
	}
	_ = conn.Close() // nobody is there
}

func (s *SharedPort) listen(n *Node) manet.Listener {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.addrs[n].IsValid() {
		s.addrs[n], s.next = s.next, s.next.Next()
	}
	l := &nodeListener{
		addr:  &net.TCPAddr{IP: s.addrs[n].AsSlice(), Port: s.listener.Addr().(*net.TCPAddr).Port},
		conns: make(chan manet.Conn), closed: make(chan struct{}),
	}
	s.nodes[s.addrs[n]] = l
	return l
}

// nodeListener is one node's share of a SharedPort.
type nodeListener struct {
	addr   net.Addr
	conns  chan manet.Conn
	closed chan struct{}
	once   sync.Once
}

func (l *nodeListener) Accept() (manet.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *nodeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *nodeListener) Addr() net.Addr          { return l.addr }
func (l *nodeListener) Multiaddr() ma.Multiaddr { return Must(manet.FromNetAddr(l.addr)) }

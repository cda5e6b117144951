package p2p

import "github.com/libp2p/go-libp2p/core/peer"

// OnDrop has dropped called whenever a connection from Connect ends without our doing, until stop is called.
// It runs with the Network's lock held, so it must neither block nor use the Network.
func (n *Network) OnDrop(dropped func(peer.ID)) (stop func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.onDrop[&dropped] = struct{}{}
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.onDrop, &dropped)
	}
}

// forget removes a connection that has ended.
func (n *Network) forget(conn *Conn, dropped bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.open, conn)
	if n.pool[conn.Peer] == conn {
		delete(n.pool, conn.Peer)
	}
	if dropped && conn.pooled {
		for tell := range n.onDrop {
			(*tell)(conn.Peer)
		}
	}
}

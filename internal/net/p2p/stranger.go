package p2p

import (
	"context"

	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
)

// Stranger is a connection under an identity that is made for it, and ends with it.
type Stranger struct {
	*Conn
	own, parent *Network
}

// AsStranger connects once more to the peer of one of the Network's connections, at the same address. The caller calls Close.
func (n *Network) AsStranger(ctx context.Context, known *Conn) (*Stranger, error) {
	own, err := NewNetwork(n.dialTimeout, n.policy)
	if err != nil {
		return nil, err
	}
	own.UseControlsOf(n)
	s := &Stranger{own: own, parent: n}
	if s.Conn, err = s.follow(ctx, known); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// follow dials what the parent has dialled. A direct address has no name left to resolve, so the policy has had its say.
func (s *Stranger) follow(ctx context.Context, known *Conn) (*Conn, error) {
	relayed := peeraddr.IsRelayed(known.Addr)
	if relayed {
		_, relayID := peeraddr.SplitRelay(known.Addr)
		if relay := s.parent.LastConn(relayID); relay != nil && !peeraddr.IsRelayed(relay.Addr) {
			if _, err := s.follow(ctx, relay); err != nil {
				return nil, err
			}
		}
	}
	return s.own.Connect(ctx, known.Peer, []Address{{Multiaddr: known.Addr, Trusted: !relayed}})
}

// Begin starts a wait for the peer. The caller calls End.
func (s *Stranger) Begin() Wait { return s.own.Begin(s.Peer) }

// Close ends the connection and the identity, and adds its traffic to that of the Network it came from.
func (s *Stranger) Close() {
	s.own.Close()
	used, total := s.own.Traffic(), &s.parent.traffic
	total.calls.Add(used.Calls)
	total.dials.Add(used.Dials)
	total.sent.Add(used.Sent)
	total.received.Add(used.Received)
}

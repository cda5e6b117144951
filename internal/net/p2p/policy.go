package p2p

import (
	ma "github.com/multiformats/go-multiaddr"

	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
)

// Policy says which addresses learned from the swarm may be dialled, besides public ones.
type Policy struct{ Private, Loopback bool }

// Allows judges an address whose name has been resolved. For a relayed address it judges the relay's.
func (p Policy) Allows(addr ma.Multiaddr) bool {
	class := peeraddr.Classify(addr)
	return class == peeraddr.Public || (class == peeraddr.Private && p.Private) || (class == peeraddr.Loopback && p.Loopback)
}

package simswarm

import (
	"bufio"
	"cmp"
	"crypto/sha256"

	pb "github.com/libp2p/go-libp2p-kad-dht/pb"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	ma "github.com/multiformats/go-multiaddr"
	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

func (s *Swarm) kadProtocol() protocol.ID {
	return protocol.ID(cmp.Or(s.options.KadProtocol, "/ipfs/kad/1.0.0"))
}

// kadID is a key's place in libp2p's DHT. Its first 160 bits order peers as all 256 do.
func kadID(key []byte) wire.ID {
	sum := sha256.Sum256(key)
	return wire.ID(sum[:])
}

// serveKad answers as kad-dht does in server mode when it holds no values: with the nearest peers.
func (p *process) serveKad(stream network.Stream) {
	defer stream.Close()
	requests := bufio.NewReaderSize(stream, 256)
	for {
		var request pb.Message
		if protodelim.UnmarshalFrom(requests, &request) != nil {
			return
		}
		p.node.count(string(stream.Protocol()))
		if !p.pause(p.ctx, 0) {
			return
		}
		reply := &request
		switch request.GetType() {
		case pb.Message_ADD_PROVIDER:
			continue
		case pb.Message_PING, pb.Message_PUT_VALUE:
		default:
			reply = pb.NewMessage(request.GetType(), nil, request.GetClusterLevel())
			reply.CloserPeers = pb.RawPeerInfosToPBPeers(p.closerPeers(request.GetKey(), stream.Conn().RemotePeer()))
		}
		if _, err := protodelim.MarshalTo(stream, reply); err != nil {
			return
		}
	}
}

func (p *process) closerPeers(key []byte, asker peer.ID) []peer.AddrInfo {
	var peers []peer.AddrInfo
	target := peer.ID(key)
	addrs := p.addrsOf(target)
	if len(addrs) > 0 {
		peers = append(peers, peer.AddrInfo{ID: target, Addrs: addrs})
	}
	if p.node.options.attack == InventedNeighbours {
		for range bucketSize {
			peers = append(peers, peer.AddrInfo{ID: inventedPeer(), Addrs: p.addrs})
		}
		return peers
	}
	for _, c := range p.kadTable.nearest(kadID(key), asker) {
		if !c.unlisted && (c.peer != target || len(addrs) == 0) {
			peers = append(peers, peer.AddrInfo{ID: c.peer, Addrs: c.addrs})
		}
	}
	return peers
}

// addrsOf returns what p's address book says of a peer. A peer that joins connects to the
// bucket's worth of nodes nearest to it, so those know it even when it is a client.
func (p *process) addrsOf(id peer.ID) []ma.Multiaddr {
	member := p.node.swarm.node(id)
	if member == nil {
		return p.host.Peerstore().Addrs(id)
	}
	c := member.last.Load()
	if c.unlisted || c.forgotten() {
		return nil
	}
	ahead := 0
	for _, n := range p.node.swarm.Nodes() {
		if other := n.process(); other != nil && !n.options.NoKad && nearer(&other.kadID, &p.kadID, &c.kadID) {
			if ahead++; ahead == bucketSize {
				return nil
			}
		}
	}
	return c.addrs
}

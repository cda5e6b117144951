package dht

import (
	"bytes"
	"crypto/subtle"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

func TestNearestIsTheOrderOfXORDistance(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for size := range 60 {
		nodes := table{nodes: map[peer.ID]*node{}}
		for i := range size {
			id := wire.KeyID(fmt.Sprint(random.IntN(2 * size))) // some are equal
			clear(id[:random.IntN(3)*9])                        // and some share long prefixes
			nodes.place(nodes.add(peer.ID(fmt.Sprint(i))), id)
		}
		key := wire.KeyID(fmt.Sprint("key", size))
		var distances [][]byte
		for n := range nodes.nearest(key) {
			distance := make([]byte, len(key))
			subtle.XORBytes(distance, key[:], n.id[:])
			distances = append(distances, distance)
		}
		if len(distances) != size || !slices.IsSortedFunc(distances, bytes.Compare) {
			t.Fatalf("%d nodes gave the distances %x", size, distances)
		}
	}
}

func TestAutoAllowsTheClassesOfTheInitialPeers(t *testing.T) {
	const end = "/tcp/1/p2p/12D3KooWRoJsPay4bca3uPFs5JPmja3FDTsjqXswa816UgcUbpuR"
	for _, c := range []struct {
		config            Config
		private, loopback bool
	}{
		{Config{InitialPeers: []string{"/ip4/203.0.113.7" + end}}, false, false},
		{Config{InitialPeers: []string{"/ip4/100.64.0.7" + end}}, true, false},
		{Config{InitialPeers: []string{"/ip4/203.0.113.7" + end, "/ip6/::1" + end}}, false, true},
		{Config{InitialPeers: []string{"/ip4/203.0.113.7" + end}, DialPrivate: On, DialLoopback: On}, true, true},
		{Config{InitialPeers: []string{"/ip4/10.0.0.7" + end, "/ip4/127.0.0.1" + end}, DialPrivate: Off, DialLoopback: Off}, false, false},
	} {
		client, err := New(c.config)
		if err != nil {
			t.Fatal(err)
		}
		private, loopback := client.policy().Allows(ma.StringCast("/ip4/192.168.0.9")), client.policy().Allows(ma.StringCast("/ip4/127.0.0.9"))
		if client.Close(); private != c.private || loopback != c.loopback {
			t.Errorf("%+v allows private %t and loopback %t", c.config, private, loopback)
		}
	}
}

package dht

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/record"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
)

const (
	// maxListings bounds the book when nodes invent peers. A peer that was looked up is listed regardless.
	maxListings = 2 * maxNodes
	// maxListed is how many addresses are kept for one peer, and maxAddrBytes the size of each.
	maxListed    = 2 * p2p.MaxAddrs
	maxAddrBytes = 512
	// listingLife is how long an unused listing is kept.
	listingLife = time.Hour
)

// addressBook holds what the swarm has said of its peers' addresses.
type addressBook struct {
	mu    sync.Mutex
	peers map[peer.ID]*listing
}

type listing struct {
	// worked is the address of the last connection, signed the peer's own word, and heard that of others.
	// heard stays encoded: most of it is never dialled.
	worked ma.Multiaddr
	signed []ma.Multiaddr
	heard  [][]byte
	failed bool // the last dial did
	used   time.Time
}

func (b *addressBook) addrs(id peer.ID) []p2p.Address {
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.peers[id]
	if l == nil {
		return nil
	}
	l.used = time.Now()
	var addrs []p2p.Address
	add := func(addr ma.Multiaddr) {
		if bare, owner := peer.SplitAddr(addr); len(bare) > 0 && (owner == "" || owner == id) && !p2p.Contains(addrs, bare) {
			addrs = append(addrs, p2p.Address{Multiaddr: bare})
		}
	}
	add(l.worked)
	for _, addr := range l.signed {
		add(addr)
	}
	for _, raw := range l.heard {
		if addr, err := ma.NewMultiaddrBytes(raw); err == nil {
			add(addr)
		}
	}
	return addrs
}

// dials reports whether a dial of the peer has ever worked, and whether the last one failed.
func (b *addressBook) dials(id peer.ID) (worked, failed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if l := b.peers[id]; l != nil {
		return l.worked != nil, l.failed
	}
	return false, false
}

// listing needs the lock held.
func (b *addressBook) listing(id peer.ID) *listing {
	if b.peers[id] == nil {
		b.peers[id] = &listing{used: time.Now()}
	}
	return b.peers[id]
}

// overhear notes the addresses of a peer that nobody asked about, unless some are known.
func (b *addressBook) overhear(id peer.ID, addrs [][]byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if l := b.peers[id]; (l == nil && len(b.peers) < maxListings) || (l != nil && len(l.heard) == 0) {
		b.listing(id).heard = boundAddrs(addrs, p2p.MaxAddrs/2)
	}
}

// replace takes the outcome of a lookup. It draws from each node's answer in turn,
// so that no one of them can crowd out the others.
func (b *addressBook) replace(id peer.ID, answers [][][]byte) {
	var heard [][]byte
	for i := range maxListed {
		for _, answer := range answers {
			if i < len(answer) {
				heard = append(heard, answer[i])
			}
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.listing(id)
	l.heard = boundAddrs(heard, maxListed)
	if l.failed {
		l.worked = nil
	}
}

func boundAddrs(addrs [][]byte, limit int) [][]byte {
	var kept [][]byte
	for _, addr := range addrs {
		if len(kept) < limit && len(addr) <= maxAddrBytes && !slices.ContainsFunc(kept, func(k []byte) bool { return slices.Equal(k, addr) }) {
			kept = append(kept, addr)
		}
	}
	return kept
}

func (b *addressBook) setSigned(id peer.ID, addrs []ma.Multiaddr) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.listing(id).signed = addrs[:min(len(addrs), maxListed)]
}

// noteDial records the address that worked, or with nil that none did.
func (b *addressBook) noteDial(id peer.ID, worked ma.Multiaddr) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if l := b.peers[id]; l != nil {
		if l.failed = worked == nil; !l.failed {
			l.worked = worked
		}
	}
}

func (b *addressBook) prune() {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.peers, func(_ peer.ID, l *listing) bool { return time.Since(l.used) > listingLife })
}

// rustPeerRecord is a peer record as rust-libp2p signs it by default, under a domain of its own.
type rustPeerRecord struct{ *peer.PeerRecord }

func (rustPeerRecord) Domain() string { return "libp2p-routing-state" }

// openSignedAddrs returns the addresses in a signed peer record, if this peer signed it about itself.
func openSignedAddrs(id peer.ID, signed []byte) ([]ma.Multiaddr, error) {
	var rec peer.PeerRecord
	envelope, err := record.ConsumeTypedEnvelope(signed, &rec)
	if err != nil {
		envelope, err = record.ConsumeTypedEnvelope(signed, rustPeerRecord{&rec})
	}
	if err != nil {
		return nil, errors.New("it is not a validly signed peer record")
	}
	if rec.PeerID != id || !id.MatchesPublicKey(envelope.PublicKey) {
		return nil, errors.New("it is the record of another peer")
	}
	return rec.Addrs, nil
}

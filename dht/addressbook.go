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
	// goneFor is how long lookups do not ask a peer whose port was closed.
	goneFor = 30 * time.Minute
	// wideLookupEvery is how often all of a peer's neighbours are asked about it while it keeps failing.
	wideLookupEvery = 5 * time.Minute
)

// addressBook holds what the swarm has said of its peers' addresses.
type addressBook struct {
	mu    sync.Mutex
	peers map[peer.ID]*listing
	// elder is the book of the client that made this one as a newcomer. It is asked only who is gone.
	elder *addressBook
}

type listing struct {
	// worked is the address of the last connection, signed the peer's own word, and heard that of others.
	// heard stays encoded: most of it is never dialled.
	worked ma.Multiaddr
	signed []ma.Multiaddr
	heard  [][]byte
	failed bool // the last dial did
	used   time.Time
	// Lookups for other peers do not ask this one until these times.
	goneUntil, silentUntil time.Time
	lastWideLookup         time.Time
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

// update changes a peer's listing, if it has one or the book has room.
func (b *addressBook) update(id peer.ID, change func(*listing)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.peers[id] != nil || len(b.peers) < maxListings {
		change(b.listing(id))
	}
}

func (b *addressBook) noteConnection(id peer.ID, addr ma.Multiaddr) {
	b.update(id, func(l *listing) {
		l.worked, l.failed = addr, false
		l.goneUntil, l.silentUntil, l.lastWideLookup = time.Time{}, time.Time{}, time.Time{}
	})
}

func (b *addressBook) noteFailure(id peer.ID, gone bool) {
	b.update(id, func(l *listing) {
		if l.failed = true; gone {
			l.goneUntil = time.Now().Add(goneFor)
		}
	})
}

func (b *addressBook) noteSilence(id peer.ID, until time.Time) {
	b.update(id, func(l *listing) { l.silentUntil = until })
}

// takeWideLookup reports whether it is time to ask all of a peer's neighbours, and if so notes that they have been.
func (b *addressBook) takeWideLookup(id peer.ID) bool {
	due := true
	b.update(id, func(l *listing) {
		if due = time.Since(l.lastWideLookup) > wideLookupEvery; due {
			l.lastWideLookup = time.Now()
		}
	})
	return due
}

// isDead reports whether a peer's port was closed lately or, with silentToo, whether it is backed off for its silence.
func (b *addressBook) isDead(id peer.ID, silentToo bool) bool {
	if b.elder != nil && b.elder.isDead(id, false) {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	l, now := b.peers[id], time.Now()
	return l != nil && (now.Before(l.goneUntil) || (silentToo && now.Before(l.silentUntil)))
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

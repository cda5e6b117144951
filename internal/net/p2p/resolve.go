package p2p

import (
	"context"
	"errors"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	madns "github.com/multiformats/go-multiaddr-dns"
)

// maxResolved is how many addresses one name can stand for, and maxQueries how many lookups it can cause.
const (
	maxResolved = 8
	maxQueries  = 16
)

// isName reports whether addr starts with a DNS name.
func isName(addr ma.Multiaddr) bool { return len(addr) > 0 && madns.Matches(addr[:1]) }

// Resolve returns the IP addresses that addr stands for. Of a /dnsaddr's, it keeps those of this peer.
func Resolve(ctx context.Context, id peer.ID, addr ma.Multiaddr) ([]ma.Multiaddr, error) {
	var (
		resolved []ma.Multiaddr
		failure  = errors.New("the name has no record for this kind of address")
	)
	for queue, queries := []ma.Multiaddr{addr}, 0; len(queue) > 0 && len(resolved) < maxResolved; queue = queue[1:] {
		next, owner := peer.SplitAddr(queue[0])
		switch {
		case owner != "" && owner != id:
		case !isName(next):
			resolved = append(resolved, next)
		case queries < maxQueries:
			queries++
			found, err := madns.Resolve(ctx, next)
			if err != nil {
				failure = err
			}
			queue = append(queue, found...)
		}
	}
	if len(resolved) == 0 {
		return nil, failure
	}
	return resolved, nil
}

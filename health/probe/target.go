package probe

import (
	"errors"
	"fmt"
	"strings"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
)

// ParseTarget reads a pasted peer ID, multiaddr, or list of one peer's multiaddrs.
// The address is nil for a peer ID. It is otherwise the first one, without the ID.
func ParseTarget(target string) (peer.ID, ma.Multiaddr, error) {
	id, addrs, err := ParseWholeTarget(target)
	if len(addrs) == 0 {
		return id, nil, err
	}
	return id, addrs[0], err
}

// ParseWholeTarget is ParseTarget with all of the addresses.
func ParseWholeTarget(target string) (peer.ID, []ma.Multiaddr, error) {
	const longestID = 128
	text := p2p.Trim(target)
	bare := strings.TrimPrefix(text, "/p2p/")
	if strings.ContainsAny(bare, "/:") {
		return parseAddresses(text)
	}
	if len(bare) <= longestID {
		if id, err := peer.Decode(bare); err == nil {
			return id, nil, nil
		}
		if id, err := peer.Decode(strings.Join(strings.Fields(bare), "")); err == nil {
			return "", nil, fmt.Errorf("%q has a stray space; use %s", text, id)
		}
	}
	if p2p.IsShortID(bare) {
		return "", nil, fmt.Errorf("%q looks like the end of a peer ID, which only the swarm can complete", text)
	}
	return "", nil, fmt.Errorf("%.200q is neither a peer ID nor a multiaddr; a whole peer ID starts with 12D3 or Qm", text)
}

func parseAddresses(text string) (owner peer.ID, addrs []ma.Multiaddr, err error) {
	texts := p2p.SplitAddresses(text)
	if len(texts) == 0 {
		texts = []string{text}
	} else if len(texts) > p2p.MaxAddrs {
		return "", nil, fmt.Errorf("the target has over %d addresses", p2p.MaxAddrs)
	}
	for _, text := range texts {
		id, addr, err := p2p.ParseAddress(text)
		switch {
		case err != nil:
			return "", nil, fmt.Errorf("%.200q is not a usable address: %w", text, err)
		case owner != "" && id != owner:
			return "", nil, errors.New("the addresses are those of several peers, and a diagnosis checks one peer at a time; start with " + texts[0])
		}
		owner, addrs = id, append(addrs, addr)
	}
	return owner, addrs, nil
}

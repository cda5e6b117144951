package p2p

import (
	"net/netip"

	ma "github.com/multiformats/go-multiaddr"
)

// Class is the kind of network that an address is on.
type Class int

// The classes.
const (
	// Forbidden addresses are link-local, multicast, unspecified, reserved or no IP addresses at all.
	Forbidden Class = iota
	Loopback
	Private
	Public
)

var (
	nat64    = netip.MustParsePrefix("64:ff9b::/96")
	reserved = []netip.Prefix{netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("240.0.0.0/4")}
	// Besides what netip calls private: carrier-grade NAT and Tailscale, benchmarking, site-local, local NAT64.
	alsoPrivate = []netip.Prefix{
		netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("198.18.0.0/15"),
		netip.MustParsePrefix("fec0::/10"), netip.MustParsePrefix("64:ff9b:1::/48"),
	}
)

// Classify returns the class of the IP address that addr starts with.
func Classify(addr ma.Multiaddr) Class {
	if len(addr) == 0 || (addr[0].Code() != ma.P_IP4 && addr[0].Code() != ma.P_IP6) {
		return Forbidden
	}
	ip, _ := netip.AddrFromSlice(addr[0].RawValue())
	if ip = ip.Unmap(); nat64.Contains(ip) {
		ip = netip.AddrFrom4([4]byte(ip.AsSlice()[12:]))
	}
	in := func(prefixes []netip.Prefix) bool {
		for _, prefix := range prefixes {
			if prefix.Contains(ip) {
				return true
			}
		}
		return false
	}
	switch {
	case ip.IsLoopback():
		return Loopback
	case !ip.IsGlobalUnicast() || in(reserved):
		return Forbidden
	case ip.IsPrivate() || in(alsoPrivate):
		return Private
	default:
		return Public
	}
}

// Policy says which addresses learned from the swarm may be dialled, besides public ones.
type Policy struct{ Private, Loopback bool }

// Allows judges an address whose name has been resolved. For a relayed address it judges the relay's.
func (p Policy) Allows(addr ma.Multiaddr) bool {
	class := Classify(addr)
	return class == Public || (class == Private && p.Private) || (class == Loopback && p.Loopback)
}

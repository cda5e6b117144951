// Package peeraddr says what kind of network a multiaddr is on, and which relay it leads through. It dials nothing.
package peeraddr

import (
	"net/netip"

	"github.com/libp2p/go-libp2p/core/peer"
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
	if !IsIP(addr) {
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

// IsRelayed reports whether addr leads through a relay.
func IsRelayed(addr ma.Multiaddr) bool {
	_, err := addr.ValueForProtocol(ma.P_CIRCUIT)
	return err == nil
}

// SplitRelay returns the relay of a relayed address. Its address is empty if addr names the relay by ID alone.
func SplitRelay(addr ma.Multiaddr) (ma.Multiaddr, peer.ID) {
	relay, _ := ma.SplitFunc(addr, func(c ma.Component) bool { return c.Code() == ma.P_CIRCUIT })
	return peer.SplitAddr(relay)
}

// Parse returns nil for text that is no multiaddr. Such an address is Forbidden, and not relayed.
func Parse(text string) ma.Multiaddr {
	addr, _ := ma.NewMultiaddr(text)
	return addr
}

// IsIP reports whether addr starts with an IP address, and not with a name.
func IsIP(addr ma.Multiaddr) bool {
	return len(addr) > 0 && (addr[0].Code() == ma.P_IP4 || addr[0].Code() == ma.P_IP6)
}

// Port returns the transport, "TCP" or "UDP", and the port of the first hop. The port is empty if addr has none.
func Port(addr ma.Multiaddr) (transport, port string) {
	if port, err := addr.ValueForProtocol(ma.P_UDP); err == nil {
		return "UDP", port
	}
	port, _ = addr.ValueForProtocol(ma.P_TCP)
	return "TCP", port
}

package blame

import (
	"net"
	"net/netip"
	"slices"
	"sync"
)

// A control speaks only for its own zone: a prompt neighbour says nothing about the link to the internet,
// and a full link to the internet does not excuse a neighbour.
const (
	thisMachine = iota
	thisNetwork
	beyond
	zoneCount
)

var ownAddrs = sync.OnceValue(func() []netip.Addr {
	var own []netip.Addr
	addrs, _ := net.InterfaceAddrs() // without them, only loopback is known to be ours
	for _, addr := range addrs {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
			own = append(own, prefix.Addr())
		}
	}
	return own
})

func zoneOf(addr netip.Addr) int {
	switch addr = addr.Unmap(); {
	case addr.IsLoopback() || slices.Contains(ownAddrs(), addr):
		return thisMachine
	case addr.IsPrivate():
		return thisNetwork
	default:
		return beyond
	}
}

// zonesOf returns the zones that an address may be in, which for the zero value is all of them.
func zonesOf(addr netip.Addr) []int {
	if !addr.IsValid() {
		return []int{thisMachine, thisNetwork, beyond}
	}
	return []int{zoneOf(addr)}
}

// hasRoute asks the kernel, and sends nothing.
func hasRoute(addr netip.AddrPort) bool {
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(addr))
	if err == nil {
		_ = conn.Close() // nothing was sent
	}
	return !unrouted(err)
}

// unplugged reports whether no interface but loopback is running.
func unplugged() bool {
	interfaces, err := net.Interfaces()
	return err == nil && !slices.ContainsFunc(interfaces, func(i net.Interface) bool {
		return i.Flags&net.FlagRunning != 0 && i.Flags&net.FlagLoopback == 0
	})
}

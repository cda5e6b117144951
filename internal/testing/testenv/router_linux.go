package testenv

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// Behind makes the host a router with NAT, and returns a new host on its inner side, whose /24 the router has the address .1 of.
// Rules that forward a port go into the chain "arriving" of the table "ip nat".
func (h *Host) Behind(t testing.TB, ip string) *Host {
	t.Helper()
	inner := newNamespace(t)
	inner.IP = ip
	gateway := ip[:strings.LastIndex(ip, ".")] + ".1"
	for _, line := range []string{
		fmt.Sprintf("ip link add name inner up type veth peer name eth0 netns %d", inner.holder),
		"ip address add " + gateway + "/24 dev inner",
		"nft add table ip nat",
		"nft add chain ip nat arriving { type nat hook prerouting priority 0 ; }",
		"nft add chain ip nat leaving { type nat hook postrouting priority 100 ; }",
		"nft add rule ip nat leaving oifname eth0 masquerade",
	} {
		h.Run(t, line)
	}
	if err := h.inside(func() error { return os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0) }); err != nil {
		t.Fatal(err)
	}
	inner.Run(t, "ip address add "+ip+"/24 dev eth0")
	inner.Run(t, "ip link set eth0 up")
	inner.Run(t, "ip route add default via "+gateway)
	return inner
}

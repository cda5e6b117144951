package httpx

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// Proxies are the networks whose forwarding headers are believed.
type Proxies []netip.Prefix

// ParseProxies reads --trusted-proxies.
func ParseProxies(typed []string) (Proxies, error) {
	entries := SplitList(typed)
	if len(entries) == 0 {
		entries = []string{"127.0.0.0/8", "::1"}
	}
	if len(entries) == 1 && strings.EqualFold(entries[0], "none") {
		return nil, nil
	}
	var trusted Proxies
	for _, entry := range entries {
		network, err := netip.ParsePrefix(entry)
		if addr := ParseHost(entry); addr.IsValid() {
			network, err = addr.Prefix(addr.BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("--trusted-proxies: %q is neither an IP address nor a network such as 10.0.0.0/8", entry)
		}
		trusted = append(trusted, network)
	}
	return trusted, nil
}

func (p Proxies) trust(addr netip.Addr) bool {
	return slices.ContainsFunc(p, func(network netip.Prefix) bool { return network.Contains(addr) })
}

// Client returns the address that a request came from. Each proxy appends its caller to X-Forwarded-For,
// so everything before the last untrusted entry is the client's own invention.
func (p Proxies) Client(r *http.Request) netip.Addr {
	hops := r.Header.Values("X-Forwarded-For")
	if len(hops) == 0 {
		hops = r.Header.Values("X-Real-Ip")
	}
	client := remoteAddr(r)
	for _, hop := range slices.Backward(strings.Split(strings.Join(hops, ","), ",")) {
		caller := ParseHost(strings.TrimSpace(hop))
		if !p.trust(client) || !caller.IsValid() {
			break
		}
		client = caller
	}
	return client
}

// Scheme returns the scheme by which the client reached the outermost proxy.
func (p Proxies) Scheme(r *http.Request) string {
	if r.TLS != nil || p.trust(remoteAddr(r)) && r.Header.Get("X-Forwarded-Proto") == "https" {
		return "https"
	}
	return "http"
}

func remoteAddr(r *http.Request) netip.Addr { return ParseHost(r.RemoteAddr) }

// ParseHost reads an IP address with or without a port. It returns the zero Addr for anything else.
func ParseHost(text string) netip.Addr {
	addr, err := netip.ParseAddr(text)
	if err != nil {
		withPort, _ := netip.ParseAddrPort(text)
		addr = withPort.Addr()
	}
	return addr.Unmap().WithZone("")
}

package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// proxies are the networks whose forwarding headers are believed.
type proxies []netip.Prefix

func parseProxies(typed []string) (proxies, error) {
	entries := splitList(typed)
	if len(entries) == 0 {
		entries = []string{"127.0.0.0/8", "::1"}
	}
	if len(entries) == 1 && strings.EqualFold(entries[0], "none") {
		return nil, nil
	}
	var trusted proxies
	for _, entry := range entries {
		network, err := netip.ParsePrefix(entry)
		if addr := parseHost(entry); addr.IsValid() {
			network, err = addr.Prefix(addr.BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("--trusted-proxies: %q is neither an IP address nor a network such as 10.0.0.0/8", entry)
		}
		trusted = append(trusted, network)
	}
	return trusted, nil
}

// splitList returns the items of a list that is repeated, or separated by commas or white space.
func splitList(typed []string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(typed, " "), ",", " "))
}

func (p proxies) trust(addr netip.Addr) bool {
	return slices.ContainsFunc(p, func(network netip.Prefix) bool { return network.Contains(addr) })
}

// client returns the address that a request came from. Each proxy appends its caller to X-Forwarded-For,
// so everything before the last untrusted entry is the client's own invention.
func (p proxies) client(r *http.Request) netip.Addr {
	hops := r.Header.Values("X-Forwarded-For")
	if len(hops) == 0 {
		hops = r.Header.Values("X-Real-Ip")
	}
	client := remoteAddr(r)
	for _, hop := range slices.Backward(strings.Split(strings.Join(hops, ","), ",")) {
		caller := parseHost(strings.TrimSpace(hop))
		if !p.trust(client) || !caller.IsValid() {
			break
		}
		client = caller
	}
	return client
}

func remoteAddr(r *http.Request) netip.Addr { return parseHost(r.RemoteAddr) }

// parseHost reads an IP address with or without a port. It returns the zero Addr for anything else.
func parseHost(text string) netip.Addr {
	addr, err := netip.ParseAddr(text)
	if err != nil {
		withPort, _ := netip.ParseAddrPort(text)
		addr = withPort.Addr()
	}
	return addr.Unmap().WithZone("")
}

// hasToken reports whether the request bears the operator's token.
func (s *Server) hasToken(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	given, wanted := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(s.opts.Token))
	return s.opts.Token != "" && strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(given[:], wanted[:]) == 1
}

package probe

import (
	"context"
	"net"
	"slices"
	"syscall"
	"testing"

	ma "github.com/multiformats/go-multiaddr"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
)

// These faults cannot be produced on loopback. The tests of internal/doctor produce the rest.
func TestExplainDial(t *testing.T) {
	const v4, v6, udp, lan = "/ip4/203.0.113.7/tcp/1", "/ip6/2001:db8::1/tcp/1", "/ip4/203.0.113.7/udp/1/quic-v1", "/ip4/10.0.0.7/tcp/1"
	for name, c := range map[string]struct {
		errs map[string]error
		want []finding.Code
	}{
		"we have no IPv6":              {map[string]error{v6: syscall.ENETUNREACH, lan: p2p.ErrNotAllowed}, []finding.Code{finding.NotChecked}},
		"and its IPv4 port is closed":  {map[string]error{v6: syscall.ENETUNREACH, v4: syscall.ECONNREFUSED, lan: p2p.ErrNotAllowed}, []finding.Code{finding.PortClosed}},
		"we are out of sockets":        {map[string]error{v6: syscall.EMFILE, v4: syscall.ECONNREFUSED}, []finding.Code{finding.NotChecked}},
		"UDP is silent when closed":    {map[string]error{udp: context.DeadlineExceeded, v4: syscall.ECONNREFUSED}, []finding.Code{finding.PortClosed}},
		"its loopback address is ours": {map[string]error{v4: context.DeadlineExceeded, "/ip4/127.0.0.1/tcp/1": syscall.ECONNREFUSED}, []finding.Code{finding.DialTimeout}},
		"two causes":                   {map[string]error{v6: context.DeadlineExceeded, v4: syscall.EHOSTUNREACH}, []finding.Code{finding.DialTimeout, finding.DialFailed}},
	} {
		var attempts []p2p.Attempt
		for text, err := range c.errs {
			attempts = append(attempts, p2p.Attempt{Source: ma.StringCast(text), Addr: ma.StringCast(text), Stage: p2p.Connecting, Err: err})
		}
		if got := explainDial(attempts); !slices.EqualFunc(got, c.want, func(f finding.Finding, code finding.Code) bool { return f.Code == code }) {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}

func TestASilentResolverIsNoDeadServer(t *testing.T) {
	attempt := func(addr string, stage p2p.Stage, err error) p2p.Attempt {
		return p2p.Attempt{Source: ma.StringCast(addr), Addr: ma.StringCast(addr), Stage: stage, Err: err}
	}
	byName := func(err error) p2p.Attempt { return attempt("/dns4/example.org/tcp/1", p2p.Resolving, err) }
	silent := byName(&net.DNSError{IsTimeout: true})
	for name, c := range map[string]struct {
		attempts []p2p.Attempt
		want     finding.Code
	}{
		"no answer":                 {[]p2p.Attempt{silent}, finding.NotChecked},
		"the resolver fails":        {[]p2p.Attempt{byName(&net.DNSError{IsTemporary: true})}, finding.NotChecked},
		"no such name":              {[]p2p.Attempt{byName(&net.DNSError{IsNotFound: true})}, finding.DNSFailed},
		"it also lists loopback":    {[]p2p.Attempt{silent, attempt("/ip4/127.0.0.1/tcp/1", p2p.Connecting, syscall.ECONNREFUSED)}, finding.NotChecked},
		"its public port is closed": {[]p2p.Attempt{silent, attempt("/ip4/203.0.113.7/tcp/1", p2p.Connecting, syscall.ECONNREFUSED)}, finding.PortClosed},
	} {
		if got := explainProbe(c.attempts)[0].Code; got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

func TestHidesPublicAddress(t *testing.T) {
	public, docker, name := ma.StringCast("/ip4/203.0.113.7/tcp/1"), ma.StringCast("/ip4/172.17.0.2/tcp/1"), ma.StringCast("/dns/example.org/tcp/1")
	if !hidesPublicAddress(public, []ma.Multiaddr{docker}) {
		t.Error("a container's address passes")
	}
	if hidesPublicAddress(docker, []ma.Multiaddr{docker}) || hidesPublicAddress(public, []ma.Multiaddr{docker, name}) || hidesPublicAddress(public, nil) {
		t.Error("a private swarm, a name or no address at all is taken for the fault")
	}
}

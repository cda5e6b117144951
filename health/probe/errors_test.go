package probe

import (
	"context"
	"net"
	"strings"
	"syscall"
	"testing"

	ma "github.com/multiformats/go-multiaddr"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/net/blame"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
)

// These faults cannot be produced on loopback. The tests of internal/doctor produce the rest.
func TestTheCauseIsOnTheSideWhereTheDialFailed(t *testing.T) {
	const (
		v4, v6, udp = "/ip4/203.0.113.7/tcp/1", "/ip6/2001:db8::1/tcp/1", "/ip4/203.0.113.7/udp/1/quic-v1"
		lan, own    = "/ip4/198.19.201.7/tcp/1", "/ip4/127.0.0.1/tcp/1"
		name, local = "/dns4/example.org/tcp/1", "/dns4/gpu-box.local/tcp/1"
	)
	type errs = map[string]error
	silent, absent := &net.DNSError{IsTimeout: true}, &net.DNSError{IsNotFound: true}
	for what, c := range map[string]struct {
		errs errs
		// want has the cases of the findings, and counts is whether the failure says something of the peer.
		want   string
		counts bool
	}{
		"we have no IPv6":              {errs{v6: syscall.ENETUNREACH, lan: p2p.ErrNotAllowed}, "not_checked/no_route", false},
		"and its IPv4 port is closed":  {errs{v6: syscall.ENETUNREACH, v4: syscall.ECONNREFUSED, lan: p2p.ErrNotAllowed}, "port_closed", true},
		"we are out of sockets":        {errs{v6: syscall.EMFILE, v4: syscall.ECONNREFUSED}, "not_checked", false},
		"our firewall forbids it":      {errs{v4: syscall.EPERM}, "not_checked/forbidden", false},
		"UDP is silent when closed":    {errs{udp: context.DeadlineExceeded, v4: syscall.ECONNREFUSED}, "port_closed", true},
		"its loopback address is ours": {errs{v4: context.DeadlineExceeded, own: syscall.ECONNREFUSED}, "dial_timeout", true},
		"two causes":                   {errs{v6: context.DeadlineExceeded, v4: syscall.EHOSTUNREACH}, "dial_timeout dial_failed/host_down", true},
		"no route to its own network":  {errs{lan: syscall.ENETUNREACH, own: syscall.ECONNREFUSED}, "private_address_only/no_route", false},
		"a silent foreign network":     {errs{lan: context.DeadlineExceeded}, "dial_timeout/private", true},
		"beside a public address":      {errs{lan: context.DeadlineExceeded, v4: context.DeadlineExceeded}, "dial_timeout dial_timeout/private", true},
		"a silent resolver":            {errs{name: silent, own: syscall.ECONNREFUSED}, "dns_failed/resolver", false},
		"a failing resolver":           {errs{name: &net.DNSError{IsTemporary: true}}, "dns_failed/resolver", false},
		"and a closed public port":     {errs{name: silent, v4: syscall.ECONNREFUSED}, "port_closed", true},
		"no network for the resolver":  {errs{name: &blame.Excused{Trouble: blame.Interface, Cause: silent}}, "not_checked/own_network_dns", false},
		"no such name":                 {errs{name: absent}, "dns_failed", true},
		"a name of its own network":    {errs{local: absent}, "dns_failed/local_name", true},
	} {
		var dial p2p.DialError
		for text, err := range c.errs {
			a := p2p.Attempt{Source: ma.StringCast(text), Addr: ma.StringCast(text), Stage: p2p.Connecting, Err: err}
			if strings.HasPrefix(text, "/dns") {
				a.Stage = p2p.Resolving
			}
			dial.Attempts = append(dial.Attempts, a)
		}
		result := Record(nil, 0, &dial)
		var got []string
		for _, e := range result.Errors.Telling() {
			got = append(got, string(judge.Explain(e).Case))
		}
		if strings.Join(got, " ") != c.want || result.Failed() != c.counts {
			t.Errorf("%s: %v, and it counts: %t; want %s", what, got, result.Failed(), c.want)
		}
	}
}

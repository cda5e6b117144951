package probe

import (
	"context"
	"slices"
	"syscall"
	"testing"

	ma "github.com/multiformats/go-multiaddr"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
)

func TestABootstrapPeerIsDownOnlyIfItWasDialled(t *testing.T) {
	failed := func(addr string, err error) p2p.Attempt {
		return p2p.Attempt{Source: ma.StringCast(addr), Addr: ma.StringCast(addr), Stage: p2p.Connecting, Err: err}
	}
	dial := func(attempts ...p2p.Attempt) error { return &p2p.DialError{Attempts: attempts} }
	var (
		webSocket = failed("/ip4/203.0.113.7/tcp/80/ws", p2p.ErrNoTransport)
		noRoute   = failed("/ip6/2001:db8::1/tcp/1", syscall.ENETUNREACH)
		noSockets = failed("/ip4/203.0.113.7/tcp/2", syscall.EMFILE)
		refused   = failed("/ip4/203.0.113.7/tcp/1", syscall.ECONNREFUSED)
	)
	for name, c := range map[string]struct {
		err  error
		want finding.Code
	}{
		"a transport that we lack":       {dial(webSocket), finding.NotChecked},
		"no route from here":             {dial(noRoute), finding.NotChecked},
		"a closed port":                  {dial(refused), finding.BootstrapDown},
		"a closed port beside WebSocket": {dial(webSocket, refused), finding.BootstrapDown},
		"an address that we gave up":     {dial(refused, noSockets), finding.NotChecked},
		"a call that we gave up":         {context.Canceled, finding.NotChecked},
		"a call without an answer":       {context.DeadlineExceeded, finding.BootstrapNotAnswering},
	} {
		var got []finding.Code
		for _, f := range ExplainNode(dht.Node{ID: "peer", Initial: true, Err: c.err}) {
			got = append(got, f.Code)
		}
		if !slices.Equal(got, []finding.Code{c.want}) {
			t.Errorf("%s gives %v, want %s", name, got, c.want)
		}
	}
}

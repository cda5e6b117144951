package probe

import (
	"context"
	"errors"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
)

// AdviceIfFrozen is the advice of a dial that timed out after the connection was accepted.
const AdviceIfFrozen = "Restart the server, which may be frozen. If a proxy or tunnel holds the port, check where it forwards to."

// AdviceIfExited is for a server that was loading its blocks, and accepts no connection.
const AdviceIfExited = "Look at the end of its log, for a lack of memory or disk space, and start it again."

// Connect returns why a peer accepts no connection, or nil if it does. The cause is NotChecked if it says nothing about the peer.
func Connect(ctx context.Context, client *dht.Client, id peer.ID) *finding.Finding {
	err := client.Peers().Use(ctx, id, func(ctx context.Context, conn *p2p.Conn) error {
		return conn.Echoes(ctx, func(p2p.Echo) error { return nil }) // an open connection may lead nowhere by now
	})
	if dialErr, ok := errors.AsType[*p2p.DialError](err); ok {
		return &explainProbe(dialErr.Attempts)[0]
	}
	if err == nil || errors.Is(err, p2p.ErrUnsupported) {
		return nil
	}
	return new(withDetail(finding.New(finding.NotChecked, "Its connection gave no answer."), err))
}

// ExplainUnlisted rewords a NoAddress finding for a peer that announces blocks. Addresses outlast records,
// so it has not merely left. Nodes on a public address drop the private addresses that they are told.
func ExplainUnlisted(f finding.Finding, usesRelay bool) finding.Finding {
	f.Summary = "It announces blocks, and no node knows an address for it: it is behind NAT, or has only a private address, which public nodes do not pass on."
	f.Advice = "Start the server with --public_ip YOUR_ADDRESS --port PORT, and forward that port to it. If it has stopped, its records will soon expire."
	if usesRelay {
		f.Summary = "It announces blocks from behind NAT, and has not found a relay, so no node knows an address for it."
	}
	return f
}

// ExplainTwoClocks is for a peer whose clock is so many seconds ahead of ours, when there is no third to say which is right.
func ExplainTwoClocks(ahead float64) finding.Finding {
	f := finding.New(finding.ClockSkew, "The only node's clock is %s the checking machine's. With no third clock to compare, either may be wrong.", finding.DescribeSkew(ahead))
	f.Advice = "Check both machines with timedatectl, and synchronise them with NTP. hivemind refuses to join when clocks differ by over 3 s."
	return f
}

// ExplainRelayWait is for a server behind NAT that is too new to be expected to have a relay.
func ExplainRelayWait() finding.Finding {
	return finding.New(finding.WaitingForRelay, "It is behind NAT, and is not yet reachable through a relay.")
}

// ExplainUnneededRelay is for a server that announces a relay and is reached directly at a public address.
func ExplainUnneededRelay() finding.Finding {
	return finding.New(finding.RelayUnneeded, "It announces that it uses a relay, and accepts direct connections at a public address.")
}

// ExplainPrivate is for a server that is reached only because the check runs on its own machine or network.
func ExplainPrivate() finding.Finding {
	f := finding.New(finding.PrivateAddressOnly, "It has only addresses on the checking machine's own network, and the bootstrap peers admit users from beyond that.")
	f.Severity = finding.Warning
	f.Advice = "Start the server with --public_ip YOUR_ADDRESS --port PORT, or with --announce_maddrs, and forward that port to it."
	return f
}
